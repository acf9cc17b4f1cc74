"""Predicts a UE's channel from its past estimates, with a linear predictor for each delay.

The predictors are fitted by forward-backward least squares over all antennas, so no speed is
needed. Their result is used only while it has lately beaten holding the last estimate.
"""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mimolink.csi.signal.layout import Csi, Layout

ORDER = 8
RETENTION = 0.97  # of the normal equations, at each estimate
LOADING = 1e-4  # of their diagonal
SCORE_RETENTION = 0.8
LEAD = 0.9  # the most that the predictor's errors may be of holding's
LARGEST_JUMP = 1e3  # in norm. Past it, the history is of another channel.

Taps = NDArray[np.complex64]  # (delays, antenna pairs)


class Predictor:
    """One UE's. Samples are (1, *layout.shape)."""

    _scores: NDArray[np.float64]  # the running errors of predicting, and of holding

    def __init__(self, layout: Layout, periods: int) -> None:
        self._layout, self._periods = layout, periods
        self._rows = layout.grid_or_plain.live_rows if layout.in_frequency else slice(None)
        self._forget(0.0)

    @staticmethod
    def state_bytes(layout: Layout, periods: int) -> int:
        return (ORDER + 2 * periods - 1) * layout.sample_bytes + 16 * layout.length * (
            ORDER + 1
        ) ** 2

    def predict(self, csi: Csi) -> Csi:
        """The channel that will hold `periods` after this estimate."""
        norm = float(np.linalg.norm(csi.astype(complex)))
        if not self._scale / LARGEST_JUMP < norm < self._scale * LARGEST_JUMP:
            self._forget(norm)
            if not norm:
                return csi
        taps, history = self._to_taps(csi), self._history
        if len(self._pending) == self._periods:
            errors = _errors(taps, np.stack([self._pending[0], history[self._periods - 1]]))
            self._scores = SCORE_RETENTION * self._scores + errors
        recent = np.stack([taps, *history], axis=1)  # (delays, newest first, antenna pairs)
        history.appendleft(taps)
        if recent.shape[1] <= self._periods:
            return csi
        weights = self._fit(recent).astype(np.complex64)
        self._pending.append((weights.mT @ recent[:, : weights.shape[1]])[:, 0])
        predicted, held = self._scores
        return self._to_csi(self._pending[-1], csi) if (predicted < LEAD * held).all() else csi

    def _forget(self, scale: float) -> None:
        self._history: deque[Taps] = deque(maxlen=ORDER + self._periods - 1)
        self._pending: deque[Taps] = deque(maxlen=self._periods)
        self._scale = scale
        self._scores = np.zeros((2, 2))
        self._normal: Any = None

    def _fit(self, recent: Taps) -> NDArray[np.complex128]:
        """(delays, order, 1). Until the history is full, a lower order has more equations."""
        periods, count = self._periods, recent.shape[1]
        gram = (recent.conj() @ recent.mT).astype(complex)
        gram += gram[:, ::-1, ::-1].conj()
        order = ORDER if count == ORDER + periods else min(count - periods, (count + 2) // 2)
        lags = np.array([0, *range(periods, periods + order)])
        shifts = np.arange(count - lags[-1])[:, None, None]
        normal = gram[:, shifts + lags[:, None], shifts + lags].sum(1)
        if self._normal is not None and self._normal.shape == normal.shape:
            normal += RETENTION * self._normal
        self._normal = normal
        loading = LOADING * normal[:, 1:2, 1:2].real + 1e-20
        return np.linalg.solve(normal[:, 1:, 1:] + loading * np.eye(order), normal[:, 1:, :1])

    def _to_taps(self, csi: Csi) -> Taps:
        values = (csi.astype(complex) / self._scale).astype(np.complex64)
        if self._layout.in_frequency:
            values = fft.ifft(values[..., self._rows, :], axis=-2).mT
        return np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)

    def _to_csi(self, taps: Taps, held: Csi) -> Csi:
        csi = np.zeros(held.shape, complex)
        if self._layout.in_frequency:
            response = fft.fft(taps, axis=0).reshape(len(taps), -1, self._layout.antennas)
            csi[..., self._rows, :] = response.swapaxes(0, 1)
        else:
            csi[:] = taps.T.reshape(held.shape)
        with np.errstate(over="ignore"):
            predicted = (csi * self._scale).astype(np.complex64)
        return predicted if np.isfinite(predicted).all() else held


def _errors(truth: Taps, guesses: Taps) -> NDArray[np.float64]:
    """(guesses, 2): the NMSE, and 1 - the squared cosine on each subcarrier.

    Where packets have random phases, a guess of nearly nothing wins the first, but not the second.
    """
    truth, guesses = fft.fft(truth, axis=0), fft.fft(guesses, axis=1)
    own, others = np.vecdot(truth, truth).real, np.vecdot(guesses, guesses).real
    overlaps = np.vecdot(guesses, truth)
    nmse = (own + others - 2 * overlaps.real).sum(1) / (own.sum() + 1e-30)
    misses = 1 - (abs(overlaps) ** 2 / (own * others + 1e-30)).mean(1)
    return np.column_stack([nmse, misses if truth.shape[1] > 1 else nmse]).clip(0, 2)

"""A linear equaliser from antennas to streams, trained on the pilots for least squared error.

A short burst has few pilots for so many taps, and most taps of most channels are zero. So each tap
has a prior variance that is fitted too, by automatic relevance determination (Tipping, "Sparse
Bayesian learning and the relevance vector machine", 2001).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import fft, ifft, next_fast_len

from mimolink.core.arrays import Complex128Array, Float64Array, IntArray
from mimolink.radio.modem.pulses import Signal

DELAYS = np.arange(-16, 41)  # in symbols: undoing an echo takes taps at several times its delay
PILOTS_FOR_A_TAP = 3  # at the least
ROUNDS = 12
SPARSITY = 0.8  # a tap is kept only where it is over twice what noise alone would fit
LEAST_ERROR = 1e-7


def affordable_delays(pilots: int, antennas: int) -> IntArray:
    """As many of `DELAYS` as so many pilots can train."""
    share = pilots / (PILOTS_FOR_A_TAP * antennas * len(DELAYS))
    return DELAYS[(share * DELAYS[0] <= DELAYS) & (share * DELAYS[-1] >= DELAYS)]


@dataclass(frozen=True)
class Equaliser:
    delays: IntArray
    taps: Complex128Array  # (delays, antennas, streams)
    errors: Float64Array  # (streams,): the mean square error of its estimates

    @classmethod
    def train(cls, delays: IntArray, heard: Complex128Array, pilots: Signal) -> Self:
        """heard: (pilots, delays, antennas), so long before each of the (pilots, streams)."""
        inputs = heard.reshape(len(heard), -1)
        gram, matches = inputs.conj().T @ inputs, inputs.conj().T @ pilots
        taps, errors = zip(*(_fit(gram, match, len(pilots)) for match in matches.T), strict=True)
        return cls(delays, np.stack(taps, axis=1).reshape(*heard.shape[1:], -1), np.array(errors))

    def __call__(self, symbols: Signal) -> Signal:
        """(symbols, antennas) to estimates of (symbols, streams)."""
        size = next_fast_len(len(symbols) + len(self.delays))
        spectrum = np.zeros((self.taps.shape[2], size), np.complex64)
        for antenna, taps in zip(symbols.T, self.taps.transpose(1, 2, 0), strict=True):
            spectrum += fft(antenna, size) * fft(taps.astype(np.complex64), size)
        return np.asarray(ifft(spectrum)[:, -self.delays[0] :][:, : len(symbols)].T)


def _fit(
    gram: Complex128Array, match: Complex128Array, count: int
) -> tuple[Complex128Array, float]:
    """One stream's taps and error, from XᴴX and Xᴴp, for `count` pilots p of unit power."""
    power = max(gram.diagonal().real.mean() / count, 1e-30)
    deviations, error = np.full(len(gram), power**-0.5), 0.1
    for _ in range(ROUNDS):
        # The posterior covariance of the taps, each in units of its prior deviation.
        scaled = deviations[:, None] * gram * deviations / error
        covariance = np.linalg.inv(scaled + np.eye(len(gram)))
        taps = deviations * (covariance @ (deviations * match)) / error
        determined = 1 - covariance.diagonal().real
        residual = count + np.vdot(taps, gram @ taps - 2 * match).real
        error = max(residual / max(count - determined.sum(), 1), LEAST_ERROR)
        deviations = abs(taps) / np.sqrt(determined + SPARSITY)
    return taps, error

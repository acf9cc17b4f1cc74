"""Fits a window of taps to a response, on the even band that holds its subcarriers and nulls."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Complex128Array, Float64Array, IntArray
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.filling import extrapolate_guards
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.offset_search import (
    STEPS,
    autocorrelation,
    best_offsets,
    energies_by_offset,
    window_kernel,
)

MOST_PADDING = 4 / 3
RIDGE, EXACT_RIDGE = 0.02, 1e-9
EXACT_ANTENNAS = 4  # enough to tell whether a window holds a response exactly
EXACT_MARGIN = 10  # how many times less it must then miss than the usual window does
LEAST_MISS = 1e-6  # of the energy: a usual window that misses less is good enough
GUESS_ERROR = 1e-3  # of the predicted fill, over the energy


def band_length(grid: Grid) -> int:
    """Guards that were cut out are put back, up to the FFT's size, if that is near."""
    fft_size = 2 ** width_for(grid.span)
    was_cut = len(grid.subcarriers) < grid.span and fft_size <= MOST_PADDING * grid.span
    return fft_size if was_cut else grid.span


class _Modes(NamedTuple):
    """The SVD of a DFT's live rows."""

    responses: Complex128Array  # (subcarriers, modes)
    shares: Float64Array  # squared singular values: how much of each mode is seen
    profiles: Complex128Array  # (taps, modes)


class Band:
    """Fits a window's taps to the live rows of a grid: by a DFT, or with nulls by ridge regression.

    Responses are (samples, UE antennas, subcarriers, antennas), and windows have taps in place of
    subcarriers.
    """

    def __init__(self, grid: Grid, taps: int) -> None:
        length = band_length(grid)
        self._grid_places = grid.positions + (length - grid.span + 1) // 2
        self.rows, self.places = grid.live_rows, self._grid_places[grid.live_rows]
        self._is_plain = np.array_equal(self._grid_places, np.arange(length))
        self.dft = np.fft.fft(np.eye(taps), length, axis=0, norm="ortho").astype(np.complex64)
        self._inverse_dft = self.dft.T.conj()
        turns = np.arange(STEPS * length) / (STEPS * length)
        self._roots, self._bins = np.exp(2j * np.pi * turns).astype(np.complex64), np.arange(length)

    def fit(self, response: Csi, movable: bool) -> tuple[IntArray, Csi]:
        """Each sample's timing offset, which is zero unless it is movable, and its window."""
        (length, taps), band = self.dft.shape, response
        has_nulls, offsets = len(self.places) < length, np.zeros(len(band), np.int64)
        if has_nulls or not self._is_plain:
            band = np.zeros((*response.shape[:2], length, response.shape[3]), np.complex64)
            band[:, :, self.places] = response[:, :, self.rows]
        if not has_nulls:
            offsets = best_offsets(band, taps) if movable else offsets
            return offsets, self._inverse_dft @ self._advanced(band, offsets)
        filled, ridges = self._filled(band), np.full(len(band), RIDGE)
        if movable:
            offsets, ridges = self._exact_offsets(band, best_offsets(filled, taps))
        guess = self._inverse_dft @ self._advanced(filled, offsets)
        missed = self._advanced(band, offsets) - self.dft @ guess
        return offsets, guess + self._regress(missed, ridges[:, None, None, None])

    def response(self, offsets: IntArray, windows: Csi) -> Csi:
        """Undo `fit`, at every row of the grid."""
        band = self._advanced(self.dft @ windows, -offsets)
        return band if self._is_plain else band.take(self._grid_places, axis=2)

    def _advanced(self, band: Csi, offsets: IntArray) -> Csi:
        ramps = self._roots.take(offsets[:, None] * self._bins % len(self._roots))
        return band * ramps[:, None, :, None]

    @cached_property
    def _modes(self) -> _Modes:
        length, taps = self.dft.shape
        seen = np.isin(self._bins, self.places)[:, None]
        dft = np.fft.fft(np.eye(taps), length, axis=0, norm="ortho")
        responses, values, profiles = np.linalg.svd(dft * seen, full_matrices=False)
        return _Modes(responses * seen, values**2, profiles.T.conj())

    def _filled(self, band: Csi) -> Csi:
        """Gaps are interpolated from the window's taps, and guards are then extrapolated."""
        first, stop = self.places[0], self.places[-1] + 1
        filled = band.copy()
        if len(gaps := np.setdiff1d(np.arange(first, stop), self.places)):
            offsets = best_offsets(band, self.dft.shape[1])
            smooth = self.dft @ self._regress(self._advanced(band, offsets), np.array(RIDGE))
            filled[:, :, gaps] = self._advanced(smooth, -offsets)[:, :, gaps]
        rows = filled.reshape(-1, *band.shape[2:])
        return extrapolate_guards(rows, first, stop).reshape(band.shape)

    def _regress(self, band: Csi, ridges: Float64Array) -> Csi:
        responses, shares, profiles = self._modes
        gains = np.sqrt(shares)[:, None] / (shares[:, None] + ridges)
        modes = responses.T.conj().astype(np.complex64) @ band
        return profiles.astype(np.complex64) @ (gains.astype(np.float32) * modes)

    def _exact_offsets(self, band: Csi, usual: IntArray) -> tuple[IntArray, Float64Array]:
        """Prefer a window that holds a response exactly, and give each sample's ridge.

        A response that was once cut to its first taps, as the benchmark's are, has such a window.
        With no guards to show its edges, only the least-squares residual at each offset finds it.
        """
        length, taps = self.dft.shape
        if len(self.places) <= taps:
            return usual, np.full(len(band), RIDGE)
        columns = band.swapaxes(2, 3).reshape(len(band), -1, length)
        strongest = np.argsort(np.linalg.norm(columns, axis=2))[:, -EXACT_ANTENNAS:, None]
        bands = np.take_along_axis(columns, strongest, axis=1).astype(complex).mT[:, None]
        # Modes that are seen whole add nothing to the plain energy of the window.
        responses, shares, _ = self._modes
        held = shares / (shares + EXACT_RIDGE) - shares
        partial = held > EXACT_RIDGE
        lags = autocorrelation(bands)
        series = lags * window_kernel(length, taps)
        for probe in responses.T[partial].conj() * np.sqrt(held[partial])[:, None]:
            series += autocorrelation(bands * probe[:, None])
        missed = 1 - energies_by_offset(series, STEPS) / np.maximum(lags[:, :1].real, 1e-30)
        least = np.maximum(missed.min(1), EXACT_RIDGE)
        exact = EXACT_MARGIN * least + LEAST_MISS < missed[np.arange(len(band)), usual]
        ridges = np.minimum(least / GUESS_ERROR, RIDGE)
        return np.where(exact, missed.argmin(1), usual), np.where(exact, ridges, RIDGE)

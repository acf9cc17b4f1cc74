"""Fits a window of taps to a response with null subcarriers, on the even band that holds them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Complexes, Integers, Reals
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.filling import extrapolate_guards
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.offset_search import STEPS, best_offsets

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


def band_places(grid: Grid) -> Integers:
    return grid.positions + (band_length(grid) - grid.span + 1) // 2


@dataclass(frozen=True)
class Band:
    """Fits a window's taps to the live rows of a grid, by ridge regression.

    Responses are (samples, UE antennas, subcarriers, antennas), and windows have taps in place of
    subcarriers.
    """

    rows: Integers  # the live ones,
    places: Integers  # and where they lie in the band
    dft: Csi  # (subcarriers, taps)
    # The SVD of the DFT's live rows. A share is a squared singular value: how much is seen.
    responses: Complexes  # (subcarriers, modes)
    shares: Reals
    profiles: Complexes  # (taps, modes)

    def fit(self, response: Csi, movable: bool) -> tuple[Integers, Csi]:
        length, taps = self.dft.shape
        band = np.zeros((*response.shape[:2], length, response.shape[3]), np.complex64)
        band[:, :, self.places] = response[:, :, self.rows]
        offsets, ridges = np.zeros(len(band), np.int64), np.full(len(band), RIDGE)
        if len(self.places) == length:
            offsets = best_offsets(band, taps) if movable else offsets
            return offsets, self.dft.T.conj() @ _advanced(band, offsets)
        filled = self._filled(band)
        if movable:
            offsets, ridges = self._exact_offsets(band, best_offsets(filled, taps))
        guess = self.dft.T.conj() @ _advanced(filled, offsets)
        missed = _advanced(band, offsets) - self.dft @ guess
        return offsets, guess + self._regress(missed, ridges[:, None, None, None])

    def _filled(self, band: Csi) -> Csi:
        """Gaps are interpolated from the window's taps, and guards are then extrapolated."""
        first, stop = self.places[0], self.places[-1] + 1
        filled = band.copy()
        if len(gaps := np.setdiff1d(np.arange(first, stop), self.places)):
            offsets = best_offsets(band, self.dft.shape[1])
            smooth = self.dft @ self._regress(_advanced(band, offsets), np.array(RIDGE))
            filled[:, :, gaps] = _advanced(smooth, -offsets)[:, :, gaps]
        rows = filled.reshape(-1, *band.shape[2:])
        return extrapolate_guards(rows, first, stop).reshape(band.shape)

    def _regress(self, band: Csi, ridges: Reals) -> Csi:
        gains = np.sqrt(self.shares)[:, None] / (self.shares[:, None] + ridges)
        modes = self.responses.T.conj().astype(np.complex64) @ band
        return self.profiles.astype(np.complex64) @ (gains.astype(np.float32) * modes)

    def _exact_offsets(self, band: Csi, usual: Integers) -> tuple[Integers, Reals]:
        """Prefer a window that holds a response exactly, and give each sample's ridge.

        A response that was once cut to its first taps, as the benchmark's are, has such a window.
        With no guards to show its edges, only the least-squares residual at each offset finds it.
        """
        length, taps = self.dft.shape
        if len(self.places) <= taps:
            return usual, np.full(len(band), RIDGE)
        columns = band.swapaxes(2, 3).reshape(len(band), -1, length)
        strongest = np.argsort(np.linalg.norm(columns, axis=2))[:, -EXACT_ANTENNAS:, None]
        columns = np.take_along_axis(columns, strongest, axis=1).astype(complex)
        # Modes that are seen whole add nothing to the plain energy of the window.
        held = self.shares / (self.shares + EXACT_RIDGE) - self.shares
        partial = held > EXACT_RIDGE
        probes = self.responses.T[partial].conj() * np.sqrt(held[partial])[:, None]
        terms = _window_terms(columns, taps)
        for probe in probes:
            terms += length * _power_terms(columns * probe)
        energy = np.maximum((abs(columns) ** 2).sum((1, 2)), 1e-30)[:, None]
        missed = 1 - 2 * STEPS * length * np.fft.irfft(terms, length * STEPS) / energy
        least = np.maximum(missed.min(1), EXACT_RIDGE)
        exact = EXACT_MARGIN * least + LEAST_MISS < missed[np.arange(len(band)), usual]
        ridges = np.minimum(least / GUESS_ERROR, RIDGE)
        return np.where(exact, missed.argmin(1), usual), np.where(exact, ridges, RIDGE)


@lru_cache(maxsize=16)
def band_of(grid: Grid, taps: int) -> Band:
    length, places = band_length(grid), band_places(grid)[grid.live_rows]
    dft = np.fft.fft(np.eye(taps), length, axis=0, norm="ortho")
    seen = np.isin(np.arange(length), places)[:, None]
    responses, values, profiles = np.linalg.svd(dft * seen, full_matrices=False)
    return Band(
        grid.live_rows,
        places,
        dft.astype(np.complex64),
        responses * seen,
        values**2,
        profiles.T.conj(),
    )


def _power_terms(columns: Csi | Complexes) -> Complexes:
    """The Fourier series of power against delay, of (samples, columns, subcarriers)."""
    subcarriers = columns.shape[2]
    power = (abs(np.fft.ifft(columns, 2 * subcarriers)) ** 2).sum(1, dtype=np.float64)
    return np.fft.rfft(power)[:, :subcarriers]


def _window_terms(columns: Csi | Complexes, taps: int) -> Complexes:
    """The Fourier series of a window's energy by offset, which `best_offsets` maximises."""
    return _power_terms(columns) * np.fft.fft(np.ones(taps), columns.shape[2]).conj()


def _advanced(response: Csi, offsets: Integers) -> Csi:
    subcarriers = response.shape[-2]
    turns = np.outer(offsets, np.arange(subcarriers)) / (subcarriers * STEPS)
    ramps = np.exp(2j * np.pi * turns).astype(np.complex64)
    return response * ramps.reshape(len(response), *(1,) * (response.ndim - 3), subcarriers, 1)

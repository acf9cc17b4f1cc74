"""Finds the timing offset at which a window of taps holds the most of a frequency response.

The window's energy against its offset is a Fourier series. Its terms are the response's
autocorrelation times a Dirichlet kernel, so three FFTs give it at every offset.
A band is (..., subcarriers, columns), in ascending frequency, with no gaps.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from mimolink.core.arrays import Complex128Array, Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled_in_place
from mimolink.csi.signal.layout import Csi

STEPS = 64  # of an offset, to a tap
SEARCHED_STEPS = 16  # a parabola finds those between
CACHED = 16


def delay_powers(band: Csi | Complex128Array, delays: int) -> Float32Array | Float64Array:
    """(..., delays): the power delay profile, summed over the columns."""
    taps = fft.ifft(band, delays, axis=-2)
    return np.vecdot(taps, taps).real


def autocorrelation(bands: Csi | Complex128Array) -> Complex128Array:
    """(samples, UE antennas, subcarriers, antennas) to (samples, lags in subcarriers)."""
    subcarriers = bands.shape[2]
    delays = fft.next_fast_len(2 * subcarriers, real=True)
    powers = delay_powers(bands, delays).sum(1, dtype=np.float64)
    return delays * np.fft.rfft(powers)[:, :subcarriers]


@lru_cache(CACHED)
def window_kernel(subcarriers: int, taps: int) -> Complex128Array:
    """Times an autocorrelation, it gives the Fourier series of a window's energy."""
    return np.fft.fft(np.ones(taps), subcarriers).conj() / subcarriers


def energies_by_offset(series: Complex128Array, steps: int) -> Float64Array:
    """(samples, offsets), in so many steps to a tap."""
    return np.fft.irfft(series, steps * series.shape[1], norm="forward")


def best_offsets(bands: Csi, taps: int) -> IntArray:
    """Of (samples, UE antennas, subcarriers, antennas), whose squares float32 must hold."""
    subcarriers, offsets = bands.shape[2], np.zeros(len(bands), np.int64)
    if subcarriers > taps:  # or every window holds it all
        series = autocorrelation(bands) * window_kernel(subcarriers, taps)
        _highest_peaks(energies_by_offset(series, SEARCHED_STEPS), offsets)
    return offsets


@compiled_in_place
def _highest_peaks(energies: Float64Array, offsets: IntArray) -> None:
    """Peaks of nearly one height are common, so each is measured at the top of its parabola."""
    count, finer = energies.shape[1], STEPS // SEARCHED_STEPS
    for sample in range(len(energies)):
        most, at, after = 0.0, energies[sample, count - 1], energies[sample, 0]
        for place in range(count):
            before, at, after = at, after, energies[sample, place + 1 if place + 1 < count else 0]
            if at > before and at >= after:
                shift = (after - before) / (2 * (at - before) + 2 * (at - after))
                height = at + shift * (after - before) / 4
                if height > most:
                    most, offsets[sample] = height, round(finer * (place + shift)) % (finer * count)

"""Finds a photograph's symbols in a longer recording, and their frequency offset, by its pilots."""

import numpy as np
from scipy.fft import fft, ifft, next_fast_len
from scipy.special import betaincc

from mimolink.core.arrays import IntArray
from mimolink.image.codec import Burst
from mimolink.image.streams import Matrices

CANDIDATES = 64  # starts that are tried coherently
COARSE, FINE = 4, 512  # frequencies tried, for each turn over the span of the pilots
FALSE_ALARMS = 1e-3  # how often noise may pass for pilots, where they are many
ENOUGH_FIT = 1 / 3  # as at -3 dB, which a small image's few pilots cannot tell from noise


def find_burst(recording: Matrices, length: int, places: IntArray, pilots: Matrices) -> Burst:
    """`length` rows of a recording of (samples, antennas), with the frequency offset removed.

    places: (pilots,), evenly spaced to within a sample. pilots: (pilots, streams).
    """
    unit = recording / max(float(abs(recording).max()), 1e-30)
    scores = _differential_correlation(unit, places, pilots)[: len(recording) - length + 1]
    starts = np.argsort(-scores)[:CANDIDATES]
    start = max(starts, key=lambda at: _fit_by_frequency(unit[at + places], pilots, COARSE).max())
    fit = _fit_by_frequency(unit[start + places], pilots, FINE)
    turns = np.fft.fftfreq(len(fit), places[-1] / (len(places) - 1))[fit.argmax()]
    rotation = np.exp(-2j * np.pi * turns * np.arange(length)).astype(np.complex64)
    # The share of noise that a fit explains is beta distributed, and widest if all antennas agree.
    count, streams = pilots.shape
    chance = betaincc(streams, count - streams, min(fit.max(), 1)) * len(scores) * COARSE * count
    lacks_pilots = bool(chance > FALSE_ALARMS and fit.max() < ENOUGH_FIT)
    unexplained = max(1 - fit.max(), 1e-10) * count / (count - streams)
    symbols = recording[start : start + length] * rotation[:, None]
    return Burst(symbols, lacks_pilots, max(float(1 / unexplained - 1), 1e-3), float(turns))


def _differential_correlation(
    recording: Matrices, places: IntArray, pilots: Matrices
) -> np.ndarray:
    """For each start, how well the steps between pilots match. A frequency offset only turns it."""
    gaps, steps = np.diff(places), np.vecdot(pilots[:-1], pilots[1:])
    size, spectrum = next_fast_len(len(recording)), np.complex64(0)
    for gap in np.unique(gaps):
        expected = np.zeros(size, np.complex64)
        expected[places[:-1][gaps == gap]] = steps[gaps == gap]
        heard = np.vecdot(recording[:-gap], recording[gap:])
        spectrum = spectrum + fft(heard, size) * fft(expected).conj()
    return np.asarray(abs(ifft(spectrum)))


def _fit_by_frequency(heard: Matrices, pilots: Matrices, oversampling: int) -> np.ndarray:
    """The share of the energy that a least-squares channel explains, at each frequency offset."""
    basis, size = np.linalg.qr(pilots)[0].conj(), oversampling * len(pilots)
    energy = np.zeros(size)
    for antenna in heard.T:
        energy += (abs(fft(antenna * basis.T, size)) ** 2).sum(0)
    return energy / (np.vdot(heard, heard).real + 1e-30)

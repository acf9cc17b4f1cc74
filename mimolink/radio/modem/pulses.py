"""Root-raised-cosine pulses: the transmitter's shaping and the receiver's matched filter."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, fftfreq, ifft, next_fast_len

from mimolink.core.arrays import Float32Array, Float64Array

Signal = NDArray[np.complex64]  # time runs along the first axis

ROLL_OFF = 0.25
OVERSAMPLING = 4  # samples a symbol, after the matched filter
LARGEST_OFFSET = 0.5  # of the carrier, at which the receiver looks for the signal
SPECTRUM_BINS = 64  # for each symbol rate
NOISE_FLOOR = 1e-3  # of the mean density: stands in for the noise of a recording that has none


def root_raised_cosine(frequencies: Float64Array) -> Float32Array:
    """The pulse's amplitude spectrum."""
    edge = np.clip((abs(frequencies) - (1 - ROLL_OFF) / 2) / ROLL_OFF, 0, 1).astype(np.float32)
    return np.asarray(np.cos(np.pi / 2 * edge))


def shape_pulses(symbols: Signal, samples_per_symbol: int) -> Signal:
    """(symbols, streams) to samples of the same power. They repeat with no seam."""
    spectrum = np.tile(fft(symbols, axis=0), (samples_per_symbol, 1))
    pulse = root_raised_cosine(fftfreq(len(spectrum), 1 / samples_per_symbol))
    return np.asarray(ifft(spectrum * pulse[:, None], axis=0) * samples_per_symbol)


class MatchedFilter:
    """Filters (samples, antennas) about any carrier, and resamples them to `OVERSAMPLING`."""

    def __init__(self, samples: Signal, samples_per_symbol: int) -> None:
        self._symbols = next_fast_len(-(-len(samples) // samples_per_symbol))
        self._spectrum = fft(samples, self._symbols * samples_per_symbol, axis=0)

    def nearest_carrier(self, frequency: float) -> float:
        """The filter moves by whole bins of the FFT."""
        return float(round(frequency * self._symbols) / self._symbols)

    def __call__(self, carrier: float) -> Signal:
        edge, carrier_bin = int(self._symbols * (1 + ROLL_OFF) / 2), round(carrier * self._symbols)
        band = np.arange(-edge, edge + 1)
        passed = self._spectrum.take(band + carrier_bin, axis=0, mode="wrap")
        spectrum = np.zeros((OVERSAMPLING * self._symbols, passed.shape[1]), np.complex64, "F")
        spectrum[band] = passed * root_raised_cosine(band / self._symbols)[:, None]
        return np.asarray(ifft(spectrum, axis=0, overwrite_x=True))

    def power_spectrum(self) -> tuple[Float64Array, Float64Array]:
        """Ascending frequencies, and the density at each in dB over the mean."""
        power = np.fft.fftshift(np.vecdot(self._spectrum, self._spectrum).real)
        width = -(-self._symbols // SPECTRUM_BINS)
        density = power[: len(power) // width * width].reshape(-1, width).mean(1, dtype=float)
        frequencies = ((np.arange(len(density)) + 0.5) * width - len(power) / 2) / self._symbols
        return frequencies, 10 * np.log10(density / (density.mean() + 1e-30) + NOISE_FLOOR)

    def rough_carrier(self) -> float:
        """Where the pulse's spectrum best covers the recording's."""
        frequencies, density_db = self.power_spectrum()
        carriers = frequencies[abs(frequencies) <= LARGEST_OFFSET]
        density_db -= density_db.min()
        cover = root_raised_cosine(frequencies - carriers[:, None]) @ density_db
        return self.nearest_carrier(carriers[cover.argmax()])

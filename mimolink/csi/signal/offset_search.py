"""Finds the timing offset at which a window of taps holds the most of a frequency response.

The window's energy against its offset is a Fourier series. Its terms are the response's
autocorrelation times a Dirichlet kernel, so three FFTs give it at every offset.
"""

from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Floats, Integers, Reals
from mimolink.csi.signal.devices import CPU, Device, Stream
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    lanes,
    own_samples,
    own_scratch,
    parts_of,
    room_for,
    turned,
)

STEPS = 64  # to a tap
FRACTIONS = STEPS // 2  # of a bin of the FFT, which is half a tap or less
CACHED = 8


class OffsetSearch:
    def __init__(self, subcarriers: int, taps: int, device: Device) -> None:
        bits = (2 * subcarriers - 1).bit_length()
        self._size = size = 2**bits
        twiddles = np.exp(-2j * np.pi * np.arange(size // 2) / size)
        bit_reversal = np.arange(size).reshape((2,) * bits).T.ravel()
        turns = np.outer(np.arange(subcarriers), np.arange(FRACTIONS)) / (size * FRACTIONS)
        probes = np.fft.fft(np.ones(taps), subcarriers)[:, None] * np.exp(-2j * np.pi * turns)
        tables = twiddles.view(float), bit_reversal, probes.view(float)
        self._tables = tuple(map(device.constant, tables))

    def run_on(self, stream: Stream, band: Floats) -> Integers:
        """band: (samples, UE antennas, subcarriers, 2 * antennas), in ascending frequency."""
        offsets, columns = stream.empty((len(band),), np.int64), max(band.shape[3] // 2, FRACTIONS)
        room = room_for(2 * self._size, 2 * FRACTIONS, 2 * self._size * columns)
        stream.run(_search, (room, np.float64), band, *self._tables, offsets)
        return offsets


offset_search = lru_cache(CACHED)(OffsetSearch)


def best_offsets(response: Csi, taps: int) -> Integers:
    """Of (samples, UE antennas, subcarriers, antennas), on the CPU."""
    if response.shape[2] == taps:  # every window holds it all
        return np.zeros(len(response), np.int64)
    with CPU.stream() as stream:
        search = offset_search(response.shape[2], taps, CPU)
        return search.run_on(stream, stream.upload_csi(response))


@compiled_kernel
def _search(
    scratch: Reals,
    band: Floats,
    twiddles: Reals,
    bit_reversal: Integers,
    probes: Reals,
    offsets: Integers,
) -> None:
    _, ue_antennas, subcarriers, columns = band.shape
    size, antennas = len(bit_reversal), columns // 2
    team, start = own_scratch(scratch)
    powers, memory = carve(scratch[team, start:], 2 * size, 1)
    peaks, memory = carve(memory, 2, FRACTIONS)  # for each fraction: the most energy, and its bin
    profiles, _ = carve(memory, 2 * size, antennas)
    energies, _ = carve(memory, 2 * size, FRACTIONS)
    for sample in own_samples(len(band)):
        _clear(powers, 0)
        for ue in range(ue_antennas):
            for row in range(subcarriers):
                for antenna in lanes(antennas):
                    re, im = parts_of(antenna)
                    profiles[2 * row, antenna] = band[sample, ue, row, re]
                    profiles[2 * row + 1, antenna] = band[sample, ue, row, im]
            _clear(profiles, 2 * subcarriers)
            _fft(profiles, twiddles)
            for delay in lanes(size):
                row, power = 2 * bit_reversal[delay], 0.0
                for antenna in range(antennas):
                    power += profiles[row, antenna] ** 2 + profiles[row + 1, antenna] ** 2
                powers[2 * delay, 0] += power
            barrier()
        _fft(powers, twiddles)
        for lag in range(subcarriers):
            real, imaginary = powers[2 * bit_reversal[lag], 0], powers[2 * bit_reversal[lag] + 1, 0]
            for j in lanes(FRACTIONS):
                energies[2 * lag, j], energies[2 * lag + 1, j] = turned(
                    real, imaginary, probes[lag, 2 * j], probes[lag, 2 * j + 1]
                )
        _clear(energies, 2 * subcarriers)
        _fft(energies, twiddles)
        share = _highest(energies, bit_reversal, peaks) / (size * FRACTIONS)
        for _ in lanes(1):
            offsets[sample] = round(share * STEPS * subcarriers) % (STEPS * subcarriers)
        barrier()


@compiled_step
def _clear(columns: Reals, first_row: int) -> None:
    for row in range(first_row, len(columns)):
        for column in lanes(columns.shape[1]):
            columns[row, column] = 0
    barrier()


@compiled_step
def _fft(columns: Reals, twiddles: Reals) -> None:
    """Radix-2, in place, down each column. Rows are real and imaginary in turn.

    The result is in bit-reversed order. Each column belongs to one lane throughout.
    """
    size = len(columns) // 2
    half = size // 2
    while half:
        stride = size // half
        for first in range(0, size, 2 * half):
            for index in range(half):
                cosine, sine = twiddles[index * stride], twiddles[index * stride + 1]
                top, bottom = 2 * (first + index), 2 * (first + index + half)
                a_re, a_im = columns[top], columns[top + 1]
                b_re, b_im = columns[bottom], columns[bottom + 1]
                for j in lanes(columns.shape[1]):
                    real, imaginary = a_re[j] - b_re[j], a_im[j] - b_im[j]
                    a_re[j], a_im[j] = a_re[j] + b_re[j], a_im[j] + b_im[j]
                    b_re[j], b_im[j] = turned(real, imaginary, cosine, sine)
        half //= 2
    barrier()


@compiled_step
def _highest(energies: Reals, bit_reversal: Integers, peaks: Reals) -> float:
    """Where the real parts peak, in fractions of a bin."""
    for j in lanes(FRACTIONS):
        peaks[0, j], peaks[1, j] = energies[0, j], 0
    for place in range(len(bit_reversal)):
        row = energies[2 * bit_reversal[place]]
        for j in lanes(FRACTIONS):
            peaks[1, j] = place if row[j] > peaks[0, j] else peaks[1, j]
            peaks[0, j] = max(peaks[0, j], row[j])
    barrier()
    best = 0
    for j in range(FRACTIONS):
        if peaks[0, j] > peaks[0, best]:
            best = j
    return FRACTIONS * peaks[1, best] + best

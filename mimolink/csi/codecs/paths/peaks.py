"""Finds new paths: the peaks of the residual's correlation with a grid of atoms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.paths.atoms import Geometry, Matrix, correlate_delays, row_energies

SEPARATION = 3.2  # taps or bins between new paths: nearer peaks often come of one cluster


class Dictionary(NamedTuple):
    """The grid on which new paths are sought, at half a tap and half a bin."""

    delays: Float64Array
    profiles: Float32Array
    angles: Float64Array  # (angles, axes), as parameters with no delay
    vectors: Matrix  # (antennas, angles)
    sidelobe: float  # a peak under this share of the highest may be no more than its sidelobe


def sidelobe_of(*masks: NDArray[np.bool_]) -> float:
    """`Dictionary.sidelobe`, from what is live along each axis. Gaps raise grating lobes."""
    highest = 0.0
    for mask in masks:
        sizes, axes = 2 * np.array(mask.shape), range(mask.ndim)
        pattern = abs(np.fft.fftn(mask, sizes.tolist(), axes) / mask.sum()) ** 2
        near = np.ix_(*(abs(np.fft.fftfreq(size)) * size / 2 <= SEPARATION for size in sizes))
        pattern[near] = 0
        highest = max(highest, pattern.max())
    return float(np.clip(2 * highest, 0.15, 0.99))


@compiled
def find_peaks(
    residual: Matrix, dictionary: Dictionary, geometry: Geometry, found: Float64Array
) -> Float64Array:
    """Fill rows of `found` with parameters, strongest first, and return each one's energy."""
    delays, grid = _correlation_powers(residual, dictionary)
    angles, least = dictionary.angles, dictionary.sidelobe * _highest(grid)
    peaks, count = np.empty(len(found)), 0
    highest = np.empty(len(grid))  # at each delay
    for delay in range(len(grid)):
        highest[delay] = _highest(grid[delay])
    while count < len(found):
        delay = angle = 0
        for other in range(len(grid)):
            delay = other if highest[other] > highest[delay] else delay
        if highest[delay] <= least:
            break
        while grid[delay, angle] < highest[delay]:
            angle += 1
        peaks[count], found[count, 0] = highest[delay], delays[delay]
        for axis in range(1, found.shape[1]):
            found[count, axis] = angles[angle, axis]
        far = np.zeros(len(angles), np.float32)
        for other in range(len(angles)):
            for axis in range(1, found.shape[1]):
                if _is_far(angles[other, axis], found[count, axis], geometry.sizes[axis]):
                    far[other] = 1
        for other in range(len(grid)):
            if not _is_far(delays[other], found[count, 0], geometry.sizes[0]):
                for angle in range(len(angles)):
                    grid[other, angle] *= far[angle]
                highest[other] = _highest(grid[other])
        count += 1
    return peaks[:count]


@compiled
def _is_far(one: float, other: float, period: int) -> bool:
    apart = abs(one - other)
    return min(apart, abs(period - apart)) > SEPARATION


@compiled
def _correlation_powers(
    residual: Matrix, dictionary: Dictionary
) -> tuple[Float64Array, Float32Array]:
    """The delays that may hold a peak, and the energy that a path would take at their angles."""
    beams = correlate_delays(dictionary.profiles, residual)
    bounds, strongest = row_energies(beams), 0  # no path can take more than its delay's energy
    for row in range(len(beams)):
        strongest = row if bounds[row] > bounds[strongest] else strongest
    least = dictionary.sidelobe * _highest(
        _beam_powers(beams[strongest : strongest + 1], dictionary.vectors)
    )
    delays, kept = np.empty(len(beams)), 0
    for row in range(len(beams)):
        if bounds[row] > least or row == strongest:
            for port in range(beams.shape[1]):
                beams[kept, port] = beams[row, port]
            delays[kept], kept = dictionary.delays[row], kept + 1
    return delays, _beam_powers(beams[:kept], dictionary.vectors)


@compiled
def _beam_powers(beams: Matrix, vectors: Matrix) -> Float32Array:
    """From (delays, ports) to (delays, angles), summed over the groups."""
    antennas, angles = vectors.shape
    matches, groups = np.dot(beams.reshape(-1, antennas), vectors), beams.shape[1] // antennas
    powers = np.zeros((len(beams), angles), np.float32)
    for delay in range(len(beams)):
        for row in range(delay * groups, (delay + 1) * groups):
            for angle in range(angles):
                match = matches[row, angle]
                powers[delay, angle] += match.real * match.real + match.imag * match.imag
    return powers


@compiled_in_place
def _highest(powers: Float32Array) -> float:
    """Floats above zero are ordered as their bits are, and a maximum of integers is vectorised."""
    ranks, highest = powers.reshape(-1).view(np.int32), np.int32(0)
    for index in range(len(ranks)):
        highest = max(highest, ranks[index])
    return float(np.int32(highest).view(np.float32))

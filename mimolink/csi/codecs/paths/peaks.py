"""Finds new paths: the peaks of the residual's correlation with a grid of atoms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Reals
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.paths.atoms import Geometry, Matrix, correlate_delays, row_energies

SEPARATION = 3.2  # taps or bins between new paths: nearer peaks often come of one cluster


class Dictionary(NamedTuple):
    """The grid on which new paths are sought, at half a tap and half a bin."""

    delays: Reals
    profiles: Floats
    angles: Reals  # (angles, axes), as parameters with no delay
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
def find_peaks(residual: Matrix, dictionary: Dictionary, geometry: Geometry, found: Reals) -> Reals:
    """Fill rows of `found` with parameters, strongest first, and return each one's energy."""
    delays, grid = _correlation_powers(residual, dictionary)
    angles, powers, least = (
        dictionary.angles,
        grid.reshape(-1),
        dictionary.sidelobe * _highest(grid),
    )
    candidates, remaining = np.empty(len(powers), np.int64), 0
    for index in range(len(powers)):
        if powers[index] > least:
            candidates[remaining], remaining = index, remaining + 1
    peaks, count = np.empty(len(found)), 0
    while remaining and count < len(found):
        best = candidates[0]
        for index in candidates[:remaining]:
            if powers[index] > powers[best]:
                best = index
        peaks[count], found[count, 0] = powers[best], delays[best // len(angles)]
        for axis in range(1, found.shape[1]):
            found[count, axis] = angles[best % len(angles), axis]
        kept = 0
        for index in candidates[:remaining]:
            delay, angle = divmod(index, len(angles))
            distance = 0.0
            for axis in range(found.shape[1]):
                apart = abs((angles[angle, axis] if axis else delays[delay]) - found[count, axis])
                distance = max(distance, min(apart, abs(geometry.sizes[axis] - apart)))
            if distance > SEPARATION:
                candidates[kept], kept = index, kept + 1
        remaining, count = kept, count + 1
    return peaks[:count]


@compiled
def _correlation_powers(residual: Matrix, dictionary: Dictionary) -> tuple[Reals, Floats]:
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
def _beam_powers(beams: Matrix, vectors: Matrix) -> Floats:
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
def _highest(powers: Floats) -> float:
    """Floats above zero are ordered as their bits are, and a maximum of integers is vectorised."""
    ranks, highest = powers.reshape(-1).view(np.int32), np.int32(0)
    for index in range(len(ranks)):
        highest = max(highest, ranks[index])
    return float(np.int32(highest).view(np.float32))

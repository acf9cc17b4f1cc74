"""A channel's strongest beams, by orthogonal least squares, and the basis that they span.

A steering vector that is centred on the array is real in the angle domain, but for one fixed phase
at each angle. With those phases taken out of the channel too, all of this is real arithmetic, on
(angles, 2 * taps). It is in float64, which close beams need.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Integers, Reals
from mimolink.csi.codecs.transnet.teams import barrier, carve, compiled_step, dot, dot_rows, lanes
from mimolink.csi.transforms import angle_matrix

OVERSAMPLING = 16  # directions for each antenna
STRIDE = 8  # the search tries every eighth direction, then the best one's neighbours
NEIGHBOURS = STRIDE + 1
LEAST_NEW_SHARE = 0.01  # of a beam's energy, outside the span of the earlier beams


class Directions(NamedTuple):
    steering: Reals  # (directions, angles): unit vectors
    coarse: Reals  # (2 * angles, angles): every eighth of them
    interpolation: Reals  # (neighbours, 4 * angles): two periods of Dirichlet kernels


def angle_phases(antennas: int) -> NDArray[np.complex128]:
    """The phase that every steering vector has at each angle."""
    angles = np.arange(antennas) - antennas // 2
    return np.exp(-1j * np.pi * angles * (antennas - 1) / antennas)


def direction_tables(antennas: int) -> Directions:
    """Power against direction has 2N - 1 Fourier terms, so the 2N coarse powers give all others."""
    step, lags = 2 * np.pi / (OVERSAMPLING * antennas), np.arange(antennas)
    phases = step * np.outer(np.arange(OVERSAMPLING * antennas), lags - lags.mean())
    in_angles = np.exp(1j * phases) @ angle_matrix(antennas).T / np.sqrt(antennas)
    steering = (in_angles / angle_phases(antennas)).real.copy()
    gaps = STRIDE * np.arange(4 * antennas) - (np.arange(NEIGHBOURS)[:, None] - STRIDE // 2)
    kernels = (np.cos(step * gaps[..., None] * lags).sum(2) - 0.5) / antennas
    return Directions(steering, steering[::STRIDE].copy(), kernels)


def search_sizes(angles: int) -> list[int]:
    """Of the matrices that `search` carves."""
    return [angles * rows for rows in (angles, 2 * angles, 2, 4, 4)] + [2 * angles + NEIGHBOURS]


@compiled_step
def search(
    channel: Reals, tables: Directions, memory: Reals, basis: Reals, directions: Integers
) -> None:
    """Fill `basis`, (beams, angles), and `directions`. Each beam takes the most that it can."""
    angles = len(channel)
    covariance, memory = carve(memory, angles, angles)  # of the residual
    steered, memory = carve(memory, 2 * angles, angles)
    update, memory = carve(memory, 2, angles)
    responses, memory = carve(memory, 2, 2 * angles)
    # At each coarse direction: the residual's power, and the direction's share within the basis.
    spectra, memory = carve(memory, 2, 2 * angles)
    gains = memory[: 2 * angles + NEIGHBOURS]

    dot_rows(covariance, channel, channel)
    dot_rows(steered, tables.coarse, covariance)
    for coarse in lanes(2 * angles):
        spectra[0, coarse] = dot(steered[coarse], tables.coarse[coarse])
        spectra[1, coarse] = 0
    barrier()
    for beam in range(len(basis)):
        direction = _best_direction(spectra, tables.interpolation, gains)
        for _ in lanes(1):
            directions[beam] = direction
        extend(basis, beam, tables.steering[direction])
        # Taking out the unit vector v adds vwᵀ + wvᵀ to the covariance C, for w = v(vᵀCv)/2 - Cv.
        vector, product = basis[beam], steered[:1]
        dot_rows(product, basis[beam : beam + 1], covariance)
        energy = dot(vector, product[0])
        for angle in lanes(angles):
            update[0, angle] = vector[angle]
            update[1, angle] = energy / 2 * vector[angle] - product[0, angle]
        barrier()
        for row in range(angles):
            v, w = update[0, row], update[1, row]
            for angle in lanes(angles):
                covariance[row, angle] += v * update[1, angle] + w * update[0, angle]
        dot_rows(responses, update, tables.coarse)
        for coarse in lanes(2 * angles):
            spectra[0, coarse] += 2 * responses[0, coarse] * responses[1, coarse]
            spectra[1, coarse] += responses[0, coarse] * responses[0, coarse]
        barrier()


@compiled_step
def extend(basis: Reals, count: int, steering: Reals) -> None:
    """Modified Gram-Schmidt: basis[count] becomes the new part of `steering`, at unit length."""
    vector = basis[count]
    for angle in lanes(len(vector)):
        vector[angle] = steering[angle]
    barrier()
    for earlier in range(count):
        overlap = dot(basis[earlier], vector)
        barrier()
        for angle in lanes(len(vector)):
            vector[angle] -= overlap * basis[earlier, angle]
        barrier()
    scale = 1 / math.sqrt(max(dot(vector, vector), 1e-6))
    barrier()
    for angle in lanes(len(vector)):
        vector[angle] *= scale
    barrier()


@compiled_step
def _best_direction(spectra: Reals, interpolation: Reals, gains: Reals) -> int:
    """The direction whose part outside the basis holds the most of the residual."""
    count = spectra.shape[1]
    for coarse in lanes(count):
        gains[coarse] = _gain(spectra[0, coarse], spectra[1, coarse])
    barrier()
    best = _argmax(gains[:count])
    for neighbour in lanes(NEIGHBOURS):
        kernel = interpolation[neighbour, count - best :]
        gains[count + neighbour] = _gain(dot(spectra[0], kernel), dot(spectra[1], kernel))
    barrier()
    return (STRIDE * best + _argmax(gains[count:]) - STRIDE // 2) % (STRIDE * count)


@compiled_step
def _gain(power: float, old_share: float) -> float:
    return max(power, 0.0) / (1 - old_share) if 1 - old_share > LEAST_NEW_SHARE else -1.0


@compiled_step
def _argmax(values: Reals) -> int:
    best, most = 0, values[0]
    for index in range(len(values)):
        if values[index] > most:
            best, most = index, values[index]
    return best

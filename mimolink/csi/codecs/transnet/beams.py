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
from mimolink.csi.signal.teams import barrier, carve, compiled_step, dot, dot_rows, gram, lanes
from mimolink.csi.signal.transforms import angle_matrix

OVERSAMPLING = 16  # directions for each antenna
STRIDE = 8  # the search tries every eighth direction, then the best one's neighbours
NEIGHBOURS = STRIDE + 1
LEAST_NEW_SHARE = 0.01  # of a beam's energy, outside the span of the earlier beams


class Directions(NamedTuple):
    """The coarse directions are every eighth: each angle's own, and those halfway between."""

    steering: Reals  # (directions, angles): unit vectors
    halfway: Reals  # (angles, angles): the steering vectors between the angles
    slopes: Reals  # (angles, angles): from a row of a covariance to the power's slope at that angle
    hermite: Reals  # (angles, 2 * angles): from the angles' powers and slopes to the powers halfway
    interpolation: Reals  # (neighbours, 4 * angles): two periods of Dirichlet kernels


def angle_phases(antennas: int) -> NDArray[np.complex128]:
    """The phase that every steering vector has at each angle."""
    angles = np.arange(antennas) - antennas // 2
    return np.exp(-1j * np.pi * angles * (antennas - 1) / antennas)


def direction_tables(antennas: int) -> Directions:
    """Power against direction has 2N - 1 Fourier terms.

    So its values and slopes at the N angles give the 2N coarse powers, and those give all others.
    """
    step, lags = 2 * np.pi / (OVERSAMPLING * antennas), np.arange(antennas)
    directions, offsets = step * np.arange(OVERSAMPLING * antennas), lags - lags.mean()
    on_array = np.exp(1j * np.outer(directions, offsets)) / np.sqrt(antennas)
    to_angles = angle_matrix(antennas).T / angle_phases(antennas)
    steering, turning = ((each @ to_angles).real for each in (on_array, 1j * offsets * on_array))

    own = OVERSAMPLING * np.fft.fftshift(lags)  # each angle's direction
    slopes = 2 * steering[own].diagonal()[:, None] * turning[own]
    orders = np.arange(1 - antennas, antennas)
    terms = np.exp(1j * np.outer(directions, orders))
    known = np.vstack([terms[own], 1j * orders * terms[own]])
    halfway = np.s_[STRIDE::OVERSAMPLING]
    hermite = (terms[halfway] @ np.linalg.pinv(known)).real

    gaps = STRIDE * np.arange(4 * antennas) - (np.arange(NEIGHBOURS)[:, None] - STRIDE // 2)
    kernels = (np.cos(step * gaps[..., None] * lags).sum(2) - 0.5) / antennas
    return Directions(
        *map(np.ascontiguousarray, (steering, steering[halfway], slopes, hermite, kernels))
    )


def search_sizes(angles: int) -> list[int]:
    """Of the matrices that `search` carves."""
    return [angles * rows for rows in (angles, 2, 2, 4)] + [2 * angles + NEIGHBOURS]


@compiled_step
def search(
    channel: Reals, tables: Directions, memory: Reals, basis: Reals, directions: Integers
) -> None:
    """Fill `basis`, (beams, angles), and `directions`. Each beam takes the most that it can."""
    angles = len(channel)
    covariance, memory = carve(memory, angles, angles)  # of the residual
    update, memory = carve(memory, 2, angles)
    halfway, memory = carve(memory, 2, angles)  # the update's responses there
    # At each coarse direction: the residual's power, and the direction's share within the basis.
    spectra, memory = carve(memory, 2, 2 * angles)
    gains = memory[: 2 * angles + NEIGHBOURS]

    gram(covariance, channel)
    for angle in lanes(angles):
        update[0, angle] = covariance[angle, angle]
        update[1, angle] = dot(tables.slopes[angle], covariance[angle])
    barrier()
    dot_rows(halfway[:1], update.reshape(1, 2 * angles), tables.hermite)
    for place in lanes(angles):
        spectra[0, 2 * place] = update[0, _angle_at(place, angles)]
        spectra[0, 2 * place + 1] = halfway[0, place]
        spectra[1, 2 * place] = spectra[1, 2 * place + 1] = 0
    barrier()
    for beam in range(len(basis)):
        direction = _best_direction(spectra, tables.interpolation, gains)
        for _ in lanes(1):
            directions[beam] = direction
        extend(basis, beam, tables.steering[direction])
        # Taking out the unit vector v adds vwᵀ + wvᵀ to the covariance C, for w = v(vᵀCv)/2 - Cv.
        vector, product = basis[beam], halfway[:1]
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
        dot_rows(halfway, update, tables.halfway)
        for place in lanes(angles):
            angle = _angle_at(place, angles)
            _take_out(spectra, 2 * place, update[0, angle], update[1, angle])
            _take_out(spectra, 2 * place + 1, halfway[0, place], halfway[1, place])
        barrier()


@compiled_step
def _angle_at(place: int, angles: int) -> int:
    """Directions count from broadside, which is the middle angle."""
    angle = place + angles // 2
    return angle if angle < angles else angle - angles


@compiled_step
def _take_out(spectra: Reals, coarse: int, v: float, w: float) -> None:
    spectra[0, coarse] += 2 * v * w
    spectra[1, coarse] += v * v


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

"""A channel's strongest beams, by orthogonal least squares, and the basis that they span.

Each beam is the steering vector s whose part outside the basis so far holds the most of the
residual: it maximises sᵀCs / sᵀPs, where C is the residual's covariance, and P projects off the
basis.

A steering vector that is centred on the array is real in the angle domain, but for one fixed phase
at each angle. With those phases taken out of the channel too, all of this is real arithmetic, on
(angles, 2 * taps). It is in float64, which close beams need.
"""

import math

import numpy as np

from mimolink.core.arrays import Complex128Array, Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.signal.transforms import angle_matrix

OVERSAMPLING = 16  # directions for each antenna
STRIDE = 8  # the search tries every eighth direction, the coarse ones, then the best's neighbours
NEIGHBOURS = np.arange(STRIDE + 1) - STRIDE // 2
LEAST_NEW_SHARE = 0.01  # of a beam's energy, outside the span of the earlier beams
LEAST_NEW_NORM = 1e-3  # for a decoder, which may be sent one direction twice
LINE_VALUES = 8  # in a cache line

SearchTables = tuple[
    Float64Array, Float64Array, Float64Array, Float64Array
]  # numba finds a named tuple's type slowly


def angle_phases(antennas: int) -> Complex128Array:
    """The phase that every steering vector has at each angle."""
    angles = np.arange(antennas) - antennas // 2
    return np.exp(-1j * np.pi * angles * (antennas - 1) / antennas)


def steering_vectors(antennas: int, derivative: int = 0) -> Float64Array:
    """(directions, angles), of unit length; or their derivative by direction, in radians."""
    radians = 2 * np.pi * np.arange(OVERSAMPLING * antennas) / (OVERSAMPLING * antennas)
    places = 1j * (np.arange(antennas) - (antennas - 1) / 2)
    on_array = places**derivative * np.exp(np.outer(radians, places)) / np.sqrt(antennas)
    return (on_array @ angle_matrix(antennas).T / angle_phases(antennas)).real.copy()


def interpolation_weights(antennas: int, directions: IntArray, coarse: IntArray) -> Float64Array:
    """(directions, coarse): the Dirichlet kernel, which gives any power from the coarse ones.

    It is exact, since power against direction has only 2N - 1 Fourier terms for N antennas.
    """
    kernel = np.fft.irfft(np.ones(antennas), OVERSAMPLING * antennas) * STRIDE
    return kernel.take(np.subtract.outer(directions, STRIDE * coarse), mode="wrap")


def search_tables(antennas: int) -> SearchTables:
    """For `find_beams`. The coarse directions are each angle's own, and those halfway between.

    halfway: (angles, angles), the steering vectors of those.
    slopes: (angles, angles), from a row of a covariance to the power's slope at that angle.
    hermite: (coarse, 2 * angles), from each angle's power and slope to the coarse powers.
    weights: (neighbours, 2 * coarse), which interpolate around the first direction, twice round.
    """
    own = OVERSAMPLING * np.fft.fftshift(np.arange(antennas))  # each angle's direction
    steering, turning = steering_vectors(antennas), steering_vectors(antennas, derivative=1)
    slopes = 2 * steering[own].diagonal()[:, None] * turning[own]
    orders = 1j * np.arange(1 - antennas, antennas)
    terms = np.exp(np.outer(np.pi * np.arange(2 * antennas) / antennas, orders))
    known = np.stack([terms[own // STRIDE], orders * terms[own // STRIDE]], 1)
    hermite = (terms @ np.linalg.pinv(known.reshape(2 * antennas, -1))).real.copy()
    weights = interpolation_weights(antennas, NEIGHBOURS, np.arange(4 * antennas))
    return steering[STRIDE::OVERSAMPLING].copy(), slopes, hermite, weights


@compiled
def find_beams(
    channel: Float64Array,
    steering: Float64Array,
    tables: SearchTables,
    basis: Float64Array,
    directions: IntArray,
) -> None:
    """Fill `basis`, (beams, angles), and `directions`."""
    halfway, slopes, hermite, weights = tables
    angles, coarse = len(channel), len(hermite)
    covariance, vectors = empty_matrix(angles, angles), empty_matrix(3, coarse)
    # At each coarse direction: the residual's power, and the direction's share within the basis.
    powers, shares, scratch = vectors[0], vectors[1], vectors[2]
    _gram(channel, covariance)
    for angle in range(angles):
        scratch[2 * angle] = covariance[angle, angle]
        scratch[2 * angle + 1] = dot(slopes[angle], covariance[angle])
    for i in range(coarse):
        powers[i], shares[i] = dot(hermite[i], scratch), 0
    for beam in range(len(basis)):
        directions[beam] = _best_direction(powers, shares, weights)
        extend_basis(basis, beam, steering[directions[beam]])
        _take_out(basis[beam], scratch, covariance, halfway, powers, shares)


@compiled_in_place
def extend_basis(basis: Float64Array, count: int, steering: Float64Array) -> None:
    """Modified Gram-Schmidt: basis[count] becomes the new part of `steering`, at unit length."""
    vector = basis[count]
    for angle in range(len(vector)):
        vector[angle] = steering[angle]
    for earlier in range(count):
        overlap = dot(basis[earlier], vector)
        for angle in range(len(vector)):
            vector[angle] -= overlap * basis[earlier, angle]
    factor = 1 / max(math.sqrt(dot(vector, vector)), LEAST_NEW_NORM)
    for angle in range(len(vector)):
        vector[angle] *= factor


@compiled
def empty_matrix(rows: int, columns: int) -> Float64Array:
    """It starts at a cache line, which makes these short loops a third quicker."""
    memory = np.empty(rows * columns + LINE_VALUES)
    start = -(np.int64(memory.ctypes.data) // memory.itemsize) % LINE_VALUES
    return memory[start : start + rows * columns].reshape(rows, columns)


@compiled_in_place
def dot(first: Float64Array, second: Float64Array) -> float:
    """Over the length of `first`. On so few values, it is quicker than BLAS."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@compiled_in_place
def _gram(rows: Float64Array, out: Float64Array) -> None:
    """out = rows @ rows.T. Four rows at a time share each load of a fifth."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for row in range(m + 1):
            w = x = y = z = 0.0
            for column in range(rows.shape[1]):
                value = rows[row, column]
                w, x = w + value * rows[i, column], x + value * rows[j, column]
                y, z = y + value * rows[k, column], z + value * rows[m, column]
            out[row, i], out[row, j], out[row, k], out[row, m] = w, x, y, z
            out[i, row], out[j, row], out[k, row], out[m, row] = w, x, y, z


@compiled_in_place
def _take_out(
    v: Float64Array,
    w: Float64Array,
    covariance: Float64Array,
    halfway: Float64Array,
    powers: Float64Array,
    shares: Float64Array,
) -> None:
    """Taking the unit vector v out of the residual adds vwᵀ + wvᵀ to C, for w = v(vᵀCv)/2 - Cv."""
    for i in range(len(v)):
        w[i] = dot(v, covariance[i])
    energy = dot(v, w)
    for i in range(len(v)):
        w[i] = v[i] * energy / 2 - w[i]
    for i in range(len(v)):
        v_i, w_i = v[i], w[i]
        for j in range(len(v)):
            covariance[i, j] += v_i * w[j] + w_i * v[j]
    angle = len(v) // 2  # directions count from broadside
    for i in range(len(v)):
        along_v, along_w = dot(halfway[i], v), dot(halfway[i], w)
        powers[2 * i] += 2 * v[angle] * w[angle]
        powers[2 * i + 1] += 2 * along_v * along_w
        shares[2 * i] += v[angle] * v[angle]
        shares[2 * i + 1] += along_v * along_v
        angle = angle + 1 if angle + 1 < len(v) else 0


@compiled_in_place
def _best_direction(powers: Float64Array, shares: Float64Array, weights: Float64Array) -> int:
    count, best, most = len(powers), 0, -math.inf
    for coarse in range(count):
        gain = _gain(powers[coarse], shares[coarse])
        if gain > most:
            best, most = coarse, gain
    direction, most = 0, -math.inf
    for neighbour in range(len(weights)):
        around = weights[neighbour, count - best :]
        gain = _gain(dot(powers, around), dot(shares, around))
        if gain > most:
            direction, most = STRIDE * best + neighbour - STRIDE // 2, gain
    return direction % (STRIDE * count)


@compiled_in_place
def _gain(power: float, old_share: float) -> float:
    return power / (1 - old_share) if 1 - old_share > LEAST_NEW_SHARE else -1.0

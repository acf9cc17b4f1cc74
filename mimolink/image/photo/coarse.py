"""The coarse values: the strongest coefficients, quantised and arithmetic-coded.

An edge or a line makes a block's coefficients depend on one another, in a way that differs from
block to block. So each is predicted from those before it, in its own block, in the planes beneath,
and in the blocks to the left and above. A Kalman filter learns the predictor's weights within each
block, and the innovation's variance sets the spread that the coder expects.
"""

import math

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, Float64Array, IntArray
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled_exactly
from mimolink.image.photo import trellis
from mimolink.image.photo.binary_coder import code_bit
from mimolink.image.photo.ldpc import Bits
from mimolink.image.photo.transform import BLOCK, Pyramid
from mimolink.image.photo.trellis import INDEX_LIMIT, STEP, mass_below, multiple_of, next_state
from mimolink.image.photo.variances import LEVELS, VARIANCES, Levels

LEAST_EXCESS_DB = 3  # a coefficient whose variance is nearer the residual's is not quantised
# Of a quantised value, by its excess, and rounded so as to be the same on any machine.
DEVIATIONS = np.rint(16 * np.sqrt(10 ** (np.arange(LEVELS) / 10) - 0.9)) / 16

# The taps in a coefficient's own block: how far back, down and across.
OFFSETS = np.array(
    [(0, 1), (1, 0), (0, 2), (2, 0), (0, 3), (3, 0), (0, 4), (4, 0)]
    + [(down, across) for down in (1, 2) for across in (-2, -1, 1, 2)]
)
PLANE_TAPS, BORDER_TAPS = len(OFFSETS), len(OFFSETS) + 3  # where the other kinds start
CLOSEST_TAPS = (0, 1, PLANE_TAPS, PLANE_TAPS + 1)  # left, above, and brightness
# Of each weight: its usual value, its variance about that, and how much of it the next block keeps.
# These and the constants of the innovation were fitted to the training photographs.
USUAL = np.r_[np.zeros(BORDER_TAPS), [0.33, 0.06, 0.14, 0.05] * 2]
SPREAD = np.r_[0.07 / np.square(OFFSETS).sum(1), [0.07] * 3, [0.07, 0.007, 0.007, 0.007] * 2]
MEMORY = np.r_[[0.12] * PLANE_TAPS, [0.9] * 3, [0.7] * 8]
LEARNING_RATE = 0.001  # of the usual values, over the image
INNOVATION, QUANTISING_NOISE, DOUBT, CROWDING = 0.62, 0.36, 1.3, 0.01
PRIOR_VALUES = 24  # beside which a plane's own innovations weigh, in a block
LARGEST = 6  # deviations


def is_quantised(levels: Levels, residual_level: int) -> np.ndarray:
    return levels >= residual_level + LEAST_EXCESS_DB


def step_of(residual_level: int) -> float:
    return STEP * math.sqrt(VARIANCES[residual_level])


def quantise(
    values: Float32Array, levels: Levels, residual_level: int, pyramid: Pyramid
) -> IntArray:
    """(blocks, 256) multiples of the step, which leave errors of about this level."""
    multiples, cancelled = np.zeros(values.shape, np.int64), cancellation.flag()
    no_state, no_bits = np.zeros(0, np.int64), np.zeros(0, np.uint8)
    scaled = values / np.float32(step_of(residual_level))
    grids = (_grids(each, pyramid) for each in (levels, scaled, multiples))
    for level, steps, chosen in zip(*grids, strict=True):
        strong, excess = is_quantised(level, residual_level), _excess(level, residual_level)
        # The coder's expectations barely depend on how the neighbours are rounded.
        nearest = np.zeros(level.shape, np.int64)
        nearest[strong] = np.rint(steps[strong])
        cancellation.check()
        expected = _code(no_state, no_bits, nearest, excess, False, cancelled)
        cancellation.check()
        chosen[strong] = trellis.quantise(STEP * steps[strong].astype(float), *expected, cancelled)
        cancellation.check()
    return multiples


def code(
    state: IntArray,
    bits: Bits,
    multiples: IntArray,
    levels: Levels,
    residual_level: int,
    pyramid: Pyramid,
) -> None:
    """Write `multiples`, or read into it."""
    for level, grid in zip(_grids(levels, pyramid), _grids(multiples, pyramid), strict=True):
        packed, excess = grid.copy(), _excess(level, residual_level)
        _code(state, bits, packed, excess, True, cancellation.flag())
        cancellation.check()
        grid[:] = packed


def _grids(per_block: np.ndarray, pyramid: Pyramid) -> list[np.ndarray]:
    """Views of each level in the order of coding: (rows, columns, planes, 16, 16)."""
    levels = pyramid.split(per_block.reshape(-1, BLOCK, BLOCK))
    return [np.moveaxis(level, 0, 2) for level in levels]


def _excess(levels: Levels, residual_level: int) -> Levels:
    """In dB, and zero for a coefficient that is not quantised."""
    excess = (levels - np.uint8(residual_level)) * is_quantised(levels, residual_level)
    return np.ascontiguousarray(excess)


@compiled_exactly
def _code(
    state: IntArray, bits: Bits, multiples: IntArray, excess: Levels, coding: bool, cancelled: Flag
) -> tuple[Float64Array, Float64Array]:
    """Returns each coarse value's expected mean and variance. coding: false for those alone."""
    count, size = np.count_nonzero(excess), len(USUAL)
    means, variances = np.empty(count), np.empty(count)
    known = np.zeros(excess.shape, np.float32)  # the values so far, over their deviations
    usual, weights = USUAL.copy(), USUAL.copy()
    taps, gains, covariance = np.empty(size), np.empty(size), np.empty((size, size))
    at = trellis_state = 0
    for row, column, plane in np.ndindex(excess.shape[:3]):
        if cancelled[0]:
            break
        if plane % 3 == 0:
            covariance[:] = 0
            for tap in range(size):
                covariance[tap, tap] = SPREAD[tap]
                weights[tap] = usual[tap] + MEMORY[tap] * (weights[tap] - usual[tap])
        surprises = seen = float(PRIOR_VALUES)
        for down, across in np.ndindex(BLOCK, BLOCK):
            place = row, column, plane, down, across
            if not excess[place]:
                continue
            _read_taps(taps, known, place)
            mean = doubt = crowding = 0.0
            gains[:] = 0
            for tap in range(size):
                if taps[tap]:
                    mean += weights[tap] * taps[tap]
                    for other in range(size):
                        gains[other] += covariance[tap, other] * taps[tap]
            for tap in range(size):
                doubt += gains[tap] * taps[tap]
            for tap in CLOSEST_TAPS:
                crowding += taps[tap] * taps[tap]
            deviation = DEVIATIONS[excess[place]]
            noise = INNOVATION + QUANTISING_NOISE / (deviation * deviation)
            spread = noise + DOUBT * doubt + CROWDING * crowding
            means[at] = mean * deviation
            variances[at] = spread * surprises / seen * deviation * deviation
            if coding:
                odd, sign = trellis_state & 1, -1 if multiples[place] < 0 else 1
                index = sign * ((abs(int(multiples[place])) + 1) // 2)
                index = _code_index(state, bits, index, odd, means[at], variances[at])
                multiples[place] = multiple_of(index, odd)
                trellis_state = next_state(trellis_state, index)
            known[place] = min(max(STEP * multiples[place] / deviation, -LARGEST), LARGEST)
            error, share = known[place] - mean, 1 / (noise + doubt)
            surprises, seen, at = surprises + error * error / spread, seen + 1, at + 1
            for tap in range(size):
                gain = gains[tap] * share
                weights[tap] += gain * error
                usual[tap] += LEARNING_RATE * error * taps[tap]
                for other in range(size):
                    covariance[tap, other] -= gain * gains[other]
    return means, variances


@compiled_exactly
def _read_taps(
    taps: Float64Array, known: Float32Array, place: tuple[int, int, int, int, int]
) -> None:
    row, column, plane, down, across = place
    taps[:] = 0
    for tap in range(PLANE_TAPS):
        above, left = down - OFFSETS[tap, 0], across - OFFSETS[tap, 1]
        if above >= 0 and 0 <= left < BLOCK:
            taps[tap] = known[row, column, plane, above, left]
    colour = plane % 3
    for beneath in range(colour):
        value = known[row, column, plane - colour + beneath, down, across]
        taps[PLANE_TAPS + colour - 1 + beneath] = value
    # A feature that crosses a border appears mirrored in the next block: odd frequencies turn over.
    for side in range(2):
        if (row if side else column) == 0:
            continue
        frequency, first = down if side else across, BORDER_TAPS + 4 * side
        for other, tap in (
            (frequency, min(frequency, 1)),
            (abs(frequency - 1), 2 + (frequency > 1)),
        ):
            if side:
                value = known[row - 1, column, plane, other, across]
            else:
                value = known[row, column - 1, plane, down, other]
            taps[first + tap] = -value if other & 1 else value


@compiled_exactly
def _code_index(
    state: IntArray, bits: Bits, index: int, odd: int, mean: float, variance: float
) -> int:
    """By halving the range of indices."""
    first, beyond = -INDEX_LIMIT, INDEX_LIMIT
    low, high = mass_below(first, odd, mean, variance), mass_below(beyond, odd, mean, variance)
    while beyond - first > 1:
        middle = (first + beyond) // 2
        mass = mass_below(middle, odd, mean, variance)
        if code_bit(state, bits, int(index >= middle), mass - low, high - low):
            first, low = middle, mass
        else:
            beyond, high = middle, mass
    return first

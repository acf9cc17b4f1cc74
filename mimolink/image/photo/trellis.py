"""Entropy-constrained trellis-coded quantisation (Marcellin and Fischer, 1990).

Each value is rounded to an even multiple of the step, or else to an odd multiple or zero. The
parities of the indices so far drive a convolutional code, whose state says which. At the same rate,
the error is about 1 dB less than a scalar quantiser's. Values are in units of the RMS error.
"""

import math

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled, compiled_exactly

STATES, FEEDBACK, FORWARD = 64, 0o103, 0o024  # Ungerboeck's code for amplitude modulation
STEP = 2.05
ODD_ZERO = 1.3  # half the width of an odd state's cell for zero, at a variance of 1
INDEX_LIMIT = 1 << 15
MASS = 1 << 29  # of the indices' distribution, in the counts that the arithmetic coder takes


@compiled
def next_state(state: int, index: int) -> int:
    return (state ^ FEEDBACK * (state & 1) ^ FORWARD * (index & 1)) >> 1


@compiled
def multiple_of(index: int, odd: int) -> int:
    return 2 * index - odd * ((index > 0) - (index < 0))


@compiled_exactly
def mass_below(index: int, odd: int, mean: float, variance: float) -> int:
    """The cumulative distribution of indices, for quantised values of this mean and variance.

    It is Student's, with 8 degrees of freedom, over each index's cell. An odd state has use for
    zero only at low rates, so that cell narrows as the variance grows.
    """
    edge = STEP * (2 * index - 1 + odd * (-1 if index > 0 else 1))
    if odd and 0 <= index <= 1:
        edge = (2 * index - 1) * ODD_ZERO / ((variance + 0.9) * math.sqrt(variance + 0.9))
    edge -= mean
    # The cells' width adds to the variance, so Student's own is less.
    sine = edge / math.sqrt(6 * variance * variance / (variance + 2) + edge * edge)
    square = sine * sine
    share = 0.5 + sine * (35 - square * (35 - square * (21 - 5 * square))) / 32
    return int(MASS * share) + 2 * index  # so that every index has some


@compiled
def quantise(
    values: Float64Array, means: Float64Array, variances: Float64Array, cancelled: Flag
) -> IntArray:
    """The multiples of the step with the least squared error plus 2 · nats, by Viterbi's algorithm.

    means, variances: what the entropy coder will expect of each.
    """
    count = len(values)
    came_from = np.empty((count, STATES), np.uint8)  # the state before, and the index's parity
    chosen, costs = np.empty((count, 4), np.int64), np.empty(4)  # by state's and index's parity
    totals, following = np.full(STATES, 1e30), np.empty(STATES)
    totals[0] = 0
    multiples = np.zeros(count, np.int64)
    for at in range(count):
        if cancelled[0]:
            return multiples
        mean, variance = means[at], variances[at]
        nearest = round((mean + (values[at] - mean) * variance / (variance + 1)) / STEP / 2)
        costs[:] = 1e30
        for odd in range(2):
            below = mass_below(nearest - 2, odd, mean, variance)
            for index in range(nearest - 2, nearest + 3):
                above = mass_below(index + 1, odd, mean, variance)
                multiple, branch = multiple_of(index, odd), 2 * odd + (index & 1)
                cost = (values[at] - STEP * multiple) ** 2 - 2 * math.log(above - below)
                if cost < costs[branch]:
                    costs[branch], chosen[at, branch] = cost, multiple
                below = above
        following[:] = 1e31
        for path in range(2 * STATES):
            total, after = totals[path >> 1] + costs[path & 3], next_state(path >> 1, path)
            if total < following[after]:
                following[after], came_from[at, after] = total, path
        totals, following = following, totals
    state = totals.argmin()
    for at in range(count - 1, -1, -1):
        path = came_from[at, state]
        multiples[at], state = chosen[at, path & 3], np.int64(path) >> 1
    return multiples

"""Entropy-coded trellis-coded quantisation (ECTCQ) of one row of real values.

Ungerboeck's eight-state trellis picks one of two quantisers for each value: the even multiples of
the step, or the odd ones and zero. Each index's parity drives it on. The prior's scale is the
value's forecast magnitude times a level, which is learned along the row.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.compiled import compiled
from mimolink.csi.codecs.paths.transform.priors import (
    INDICES,
    STEP,
    SYMBOLS,
    Priors,
    code_index,
    scale_index,
    trailing_bits,
)
from mimolink.csi.coding.arithmetic import Bits

STATES, FEEDBACK, INPUT = 8, 0o13, 0o4  # the trellis's parity checks
FIRST_STATE = 1  # in state 0, only a value of two steps or more leads anywhere else
LEVEL = 64  # a level of one, in fixed point
WEIGHT = 8  # of one value, in the mean that is the level


class Forecast(NamedTuple):
    """What is expected of each value in a row, before any of it is known."""

    magnitudes: IntArray  # in fixed point
    tails: IntArray
    level: int  # at the start
    weight: int  # of that level


@compiled
def level_of(value: int, magnitude: int) -> int:
    """A value over its forecast magnitude."""
    return min(abs(value) * STEP * LEVEL // magnitude, 256 * LEVEL)


@compiled
def _next_state(state: int, index: int) -> int:
    return (state >> 1) ^ (state & 1) * (FEEDBACK >> 1) ^ (index & 1) * (INPUT >> 1)


@compiled
def _value(index: int, state: int) -> int:
    return max(2 * index - (state & 1), 0)


@compiled
def viterbi(values: Float64Array, forecast: Forecast, priors: Priors, price: float) -> IntArray:
    """The signed indices of least squared error plus `price` a bit. Values are in steps."""
    costs, totals = np.full((2, STATES), np.inf), np.zeros((2, STATES), np.int64)
    choices = np.zeros((len(values), STATES, 2), np.int64)  # the state before, and the index
    costs[0, FIRST_STATE], totals[0, FIRST_STATE] = 0, forecast.level * forecast.weight
    for position in range(len(values)):
        now, then, weight = position % 2, 1 - position % 2, forecast.weight + WEIGHT * position
        size, magnitude = abs(values[position]), forecast.magnitudes[position]
        for state in range(STATES):
            costs[then, state] = np.inf
        tail, to_scale = forecast.tails[position], magnitude / (weight * LEVEL)
        to_level = STEP * LEVEL / magnitude  # the search needs no exact division
        for state in range(STATES):
            odd, scale = state & 1, scale_index(int(totals[now, state] * to_scale))
            below, shift = int(min((size + odd) / 2, INDICES - 2)), trailing_bits(scale)
            for index in range(below if below > 1 else 0, below + 2):
                value, after = _value(index, state), _next_state(state, index)
                bits = priors.costs[tail, scale, odd, min(index >> shift, SYMBOLS - 1)]
                cost = costs[now, state] + (size - value) ** 2 + price * bits
                if cost < costs[then, after]:
                    level = min(int(value * to_level), 256 * LEVEL)
                    costs[then, after], totals[then, after] = (
                        cost,
                        totals[now, state] + WEIGHT * level,
                    )
                    choices[position, after, 0], choices[position, after, 1] = state, index
    state, indices = 0, np.zeros(len(values), np.int64)
    for other in range(STATES):
        if costs[len(values) % 2, other] < costs[len(values) % 2, state]:
            state = other
    for position in range(len(values) - 1, -1, -1):
        state, index = choices[position, state, 0], choices[position, state, 1]
        indices[position] = -index if values[position] < 0 else index
    return indices


@compiled
def read_or_write_row(
    coder: IntArray, bits: Bits, indices: IntArray, forecast: Forecast, priors: Priors
) -> IntArray:
    """Write the indices, or read them. Returns the values that they stand for, in steps."""
    values = np.zeros(len(indices), np.int64)
    state, total = FIRST_STATE, forecast.level * forecast.weight
    for position in range(len(indices)):
        magnitude, weight = forecast.magnitudes[position], forecast.weight + WEIGHT * position
        scale = scale_index(total * magnitude // (weight * LEVEL))
        cumulative = priors.cumulative[forecast.tails[position], scale, state & 1]
        index = code_index(coder, bits, indices[position], scale, cumulative)
        value = _value(abs(index), state)
        values[position], state = -value if index < 0 else value, _next_state(state, abs(index))
        total += WEIGHT * level_of(value, magnitude)
    return values

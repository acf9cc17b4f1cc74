"""Trellis-coded quantisation of unit Gaussians, each at its own fractional rate.

A value is looked up from the last WINDOW bits that have been sent by its turn, and the Viterbi
algorithm finds the best bits. Rates and decoded values are the same on every machine.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mimolink.core.arrays import Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.bitstream import Bits
from mimolink.csi.coding.viterbi import ANY, best_windows, new_bits

WINDOW = 10
WINDOWS = 1 << WINDOW
LEVELS = 2 * WINDOWS  # each turn has its own stretch of them
STRIDE = 37
PARTS = 8  # of a bit, in which rates are shared out
MOST_RATE = 5  # bits a value
LEAD = WINDOW - MOST_RATE  # bits go so far ahead of their values, or the last serve too few
HEADROOM = 0.45  # for the finest values, which a network drives past unit variance
EFFICIENCY = 0.9  # the share of its bits that an ideal quantiser would need

# By rate, in parts: the share of a value's variance that is kept, and the spread of its levels.
# Rounding them leaves no trace of a machine's own powers.
_KEPT = 1 - 4 ** (-EFFICIENCY * np.arange(PARTS * MOST_RATE + 1) / PARTS)
FIDELITIES = _KEPT.astype(np.float32)
SPREADS = (np.sqrt(_KEPT) * (1 + HEADROOM * _KEPT**8)).astype(np.float16).astype(np.float32)


def levels_by_turn(levels: Float32Array) -> Float32Array:
    """LEVELS unit Gaussians to each turn's WINDOWS of them, end to end in one row.

    A model indexes them with a window's newest bit lowest, and the search has it highest.
    """
    reversed_windows = np.arange(WINDOWS).reshape((2,) * WINDOW).T.ravel()
    stretches = sliding_window_view(levels, WINDOWS)[STRIDE * np.arange(WINDOWS) % WINDOWS]
    return stretches.take(reversed_windows, axis=1).reshape(1, -1)


class Allocation(NamedTuple):
    """How each row shares out its bits. Values take turns, from the largest variance down."""

    turns: IntArray  # (rows,): the values that get any bits
    order: IntArray  # each turn's value
    shifts: IntArray  # the bits that each turn adds
    rates: IntArray  # by value, in parts

    @property
    def fidelities(self) -> Float32Array:
        return FIDELITIES.take(self.rates)


class TrellisQuantiser:
    """A sample has a row of values for each layer, and one row of bits for them all."""

    def __init__(self, starts: IntArray, bits: IntArray, levels: Float32Array) -> None:
        """starts, bits: each layer's first bit, and its bits. levels: from `levels_by_turn`."""
        self._starts, self._bits, self._most_bits = starts, bits, bits.max()
        self._levels = levels

    def allocate(self, log_variances: Float64Array) -> Allocation:
        """log_variances: (rows, values), in bits."""
        rows, values = log_variances.shape
        if self._most_bits > MOST_RATE * values:  # the loops check no bounds
            raise ValueError(f"{values} values cannot take {self._most_bits} bits")
        allocation = Allocation(np.empty(rows, np.int64), *np.zeros((3, rows, values), np.int64))
        _water_fill(log_variances, self._bits, *allocation)
        return allocation

    def quantise(self, values: Float32Array, allocation: Allocation, bits: Bits) -> None:
        """Write each layer's part of `bits`."""
        _quantise(values, self._starts, self._levels, *allocation, bits)

    def restore(self, bits: Bits, allocation: Allocation) -> Float32Array:
        values = np.zeros(allocation.rates.shape, np.float32)
        _restore(bits, self._starts, self._levels, *allocation, values)
        return values


@compiled
def _water_fill(
    log_variances: Float64Array,
    layer_bits: IntArray,
    turns: IntArray,
    order: IntArray,
    shifts: IntArray,
    rates: IntArray,
) -> None:
    """Reverse water-filling, in parts of a bit. Of equal claims to a part, the first has it."""
    values = log_variances.shape[1]
    heights, claimants = np.empty(values, np.int64), np.empty(values, np.int64)
    keys = np.empty(values)
    for row in range(len(log_variances)):
        bits = layer_bits[row % len(layer_bits)]
        for value in range(values):
            heights[value] = round(log_variances[row, value] * (PARTS / 2))
        level = _water_level(heights, PARTS * bits)
        count = 0
        for value in range(values):
            if heights[value] >= level:
                claimants[count], keys[count], count = value, log_variances[row, value], count + 1
        for index in range(count):
            order[row, _sorted_position(keys[:count], index)] = claimants[index]
        spare, spent, sent, turn = PARTS * bits - _parts_above(heights, level), 0, 0, 0
        while spent < PARTS * bits:
            value = order[row, turn]
            rate = min(heights[value] - level, PARTS * MOST_RATE)
            if spare and rate < PARTS * MOST_RATE:
                rate, spare = rate + 1, spare - 1
            spent += rate
            rates[row, value], shifts[row, turn] = rate, min(spent // PARTS + LEAD, bits) - sent
            sent, turn = sent + shifts[row, turn], turn + 1
        turns[row] = turn


@compiled_in_place
def _water_level(heights: IntArray, parts: int) -> int:
    """A level that spends no more than these parts, where one lower spends them all."""
    low = high = heights[0]
    for value in range(len(heights)):
        low, high = min(low, heights[value]), max(high, heights[value])
    low -= PARTS * MOST_RATE
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _parts_above(heights, middle) >= parts else (low, middle)
    return high


@compiled_in_place
def _parts_above(heights: IntArray, level: int) -> int:
    parts = 0
    for value in range(len(heights)):
        parts += min(max(heights[value] - level, 0), PARTS * MOST_RATE)
    return parts


@compiled_in_place
def _sorted_position(keys: Float64Array, index: int) -> int:
    """Of one key, in a stable sort from the largest down."""
    own, place = keys[index], 0
    for other in range(len(keys)):
        place += (keys[other] > own) | ((keys[other] == own) & (other < index))
    return place


@compiled
def _quantise(
    values: Float32Array,
    first_bits: IntArray,
    levels: Float32Array,
    turns: IntArray,
    order: IntArray,
    shifts: IntArray,
    rates: IntArray,
    bits: Bits,
) -> None:
    """A value's error is weighed by the inverse of what its rate is expected to leave."""
    for row in range(len(values)):
        count = turns[row]
        targets, gains = np.empty((count, 1), np.float32), np.empty(count, np.float32)
        starts = np.empty(count, np.int64)
        for turn in range(count):
            value, starts[turn] = order[row, turn], turn % WINDOWS * WINDOWS
            weight = 1 / math.sqrt(1 - FIDELITIES[rates[row, value]])
            targets[turn, 0] = weight * values[row, value]
            gains[turn] = weight * SPREADS[rates[row, value]]
        windows = best_windows(targets, gains, shifts[row], starts, levels, WINDOW, 0, ANY)
        sample, first = row // len(first_bits), first_bits[row % len(first_bits)]
        for place, bit in enumerate(new_bits(windows, shifts[row], WINDOW)):
            bits[sample, first + place] = bit


@compiled_in_place
def _restore(
    bits: Bits,
    first_bits: IntArray,
    levels: Float32Array,
    turns: IntArray,
    order: IntArray,
    shifts: IntArray,
    rates: IntArray,
    values: Float32Array,
) -> None:
    for row in range(len(values)):
        sample, first = row // len(first_bits), first_bits[row % len(first_bits)]
        window, read = np.int64(0), 0
        for turn in range(turns[row]):
            for _ in range(shifts[row, turn]):
                window += WINDOWS * np.int64(bits[sample, first + read])
                window, read = window // 2, read + 1
            value, level = order[row, turn], levels[0, turn % WINDOWS * WINDOWS + window]
            values[row, value] = SPREADS[rates[row, value]] * level

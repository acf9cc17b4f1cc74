"""Trellis-coded quantisation of unit Gaussians, each at its own fractional rate.

A value is looked up from the last WINDOW bits that have been sent by its turn, and the Viterbi
algorithm finds the best bits. That comes far nearer the rate-distortion bound than rounding does.
Rates and decoded values are the same on every machine, to the last bit.
"""

import math
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Floats, Integers, Reals
from mimolink.csi.signal.devices import NO_SCRATCH, Device, Stream
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    lanes,
    own_samples,
    own_scratch,
    room_for,
)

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


class Allocation(NamedTuple):
    """How each row shares out its bits. Values take turns, from the largest variance down."""

    turns: Integers  # (rows,): the values that get any bits
    order: Integers  # each turn's value
    ends: Integers  # the bits sent before the first turn, and by each
    spreads: Floats  # by turn
    fidelities: Floats  # by value


class Trellis:
    """A sample has a row of values for each layer, and one row of fields for all their bits."""

    def __init__(self, starts: Integers, bits: Integers, levels: Floats, device: Device) -> None:
        """starts, bits: each layer's first field, and its fields. levels: LEVELS unit Gaussians."""
        self._starts, self._bits = device.constant(starts), device.constant(bits)
        self._levels, self._most_bits = device.constant(levels), int(bits.max())
        self._by_rate = device.constant(np.stack([FIDELITIES, SPREADS]))

    def allocate_on(self, stream: Stream, log_variances: Reals) -> Allocation:
        """log_variances: (rows, values), in bits."""
        rows, values = shape = log_variances.shape
        if self._most_bits > MOST_RATE * values:  # the kernel checks no bounds
            raise ValueError(f"{values} values cannot take {self._most_bits} bits")
        allocation = Allocation(
            stream.empty((rows,), np.int64),
            stream.empty(shape, np.int64),
            stream.empty((rows, values + 1), np.int64),
            stream.empty(shape, np.float32),
            stream.empty(shape, np.float32),
        )
        scratch = room_for(values), np.int64
        stream.run(_water_fill, scratch, log_variances, self._bits, self._by_rate, *allocation)
        return allocation

    def quantise_on(
        self, stream: Stream, values: Floats, allocation: Allocation, fields: Integers
    ) -> None:
        scratch = room_for(WINDOWS, (self._most_bits + 1) * WINDOWS), np.float32
        stream.run(_viterbi, scratch, values, self._starts, self._levels, *allocation, fields)

    def restore_on(self, stream: Stream, fields: Integers, allocation: Allocation) -> Floats:
        turns, order, ends, spreads, _ = allocation
        values = stream.empty(order.shape, np.float32)
        tables = self._starts, self._levels
        stream.run(_look_up, NO_SCRATCH, values, *tables, turns, order, ends, spreads, fields)
        return values


@compiled_kernel
def _water_fill(
    scratch: Integers,
    log_variances: Reals,
    layer_bits: Integers,
    by_rate: Floats,
    turns: Integers,
    order: Integers,
    ends: Integers,
    spreads: Floats,
    fidelities: Floats,
) -> None:
    """Reverse water-filling, in parts of a bit. Of equal claims to a part, the first has it."""
    team, start = own_scratch(scratch)
    heights = scratch[team, start : start + log_variances.shape[1]]
    for row in own_samples(len(log_variances)):
        bits = layer_bits[row % len(layer_bits)]
        for value in lanes(len(heights)):
            heights[value] = round(log_variances[row, value] * (PARTS / 2))
            fidelities[row, value] = 0
        barrier()
        level = _water_level(heights, PARTS * bits)
        for value in lanes(len(heights)):
            if heights[value] >= level:
                order[row, _sorted_position(log_variances[row], value)] = value
        barrier()
        for _ in lanes(1):
            spare, spent, turn = PARTS * bits - _parts_above(heights, level), 0, 0
            ends[row, 0] = 0
            while spent < PARTS * bits:
                value = order[row, turn]
                rate = min(heights[value] - level, PARTS * MOST_RATE)
                if spare and rate < PARTS * MOST_RATE:
                    rate, spare = rate + 1, spare - 1
                fidelities[row, value], spreads[row, turn] = by_rate[0, rate], by_rate[1, rate]
                spent, turn = spent + rate, turn + 1
                ends[row, turn] = min(spent // PARTS + LEAD, bits)
            turns[row] = turn
        barrier()


@compiled_step
def _water_level(heights: Integers, parts: int) -> int:
    """A level that spends no more than these parts, where one lower spends them all."""
    low = high = heights[0]
    for value in range(len(heights)):
        low, high = min(low, heights[value]), max(high, heights[value])
    low -= PARTS * MOST_RATE
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _parts_above(heights, middle) >= parts else (low, middle)
    return high


@compiled_step
def _parts_above(heights: Integers, level: int) -> int:
    parts = 0
    for value in range(len(heights)):
        parts += min(max(heights[value] - level, 0), PARTS * MOST_RATE)
    return parts


@compiled_step
def _sorted_position(keys: Reals, index: int) -> int:
    """Of one key, in a stable sort from the largest down."""
    own, place = keys[index], 0
    for other in range(len(keys)):
        place += (keys[other] > own) | ((keys[other] == own) & (other < index))
    return place


@compiled_kernel
def _viterbi(
    scratch: Floats,
    values: Floats,
    starts: Integers,
    levels: Floats,
    turns: Integers,
    order: Integers,
    ends: Integers,
    spreads: Floats,
    fidelities: Floats,
    fields: Integers,
) -> None:
    team, start = own_scratch(scratch)
    survivors, memory = carve(scratch[team, start:], 1, WINDOWS)
    for row in own_samples(len(values)):
        # For each count of bits and each window, the least weighted error of any bits that end so.
        costs = carve(memory, ends[row, turns[row]] + 1, WINDOWS)[0]
        for window in lanes(WINDOWS):
            costs[0, window] = math.inf if window else 0
        barrier()
        for turn in range(turns[row]):
            before, end, index = ends[row, turn], ends[row, turn + 1], order[row, turn]
            if end > before:
                _shift_in(costs[before], end - before, survivors[0], costs[end])
            value, spread = values[row, index], spreads[row, turn]
            weight = np.float32(1) / (np.float32(1) - fidelities[row, index])
            own_costs, own_levels = costs[end], levels[STRIDE * turn % WINDOWS :]
            for window in lanes(WINDOWS):
                error = value - spread * own_levels[window]
                own_costs[window] += weight * error * error
            barrier()
        for _ in lanes(1):
            bits = fields[row // len(starts), starts[row % len(starts)] :]
            _trace_back(costs, ends[row, : turns[row] + 1], bits)
        barrier()


@compiled_step
def _shift_in(before: Floats, step: int, survivors: Floats, after: Floats) -> None:
    """Move the window on by `step` bits. Of those that differ only in what leaves, one survives."""
    states = WINDOWS >> step
    for state in lanes(states):
        survivors[state] = before[state]
    for dropped in range(1, 1 << step):
        rivals = before[dropped * states :]
        for state in lanes(states):
            survivors[state] = min(survivors[state], rivals[state])
    barrier()
    for window in lanes(WINDOWS):
        after[window] = survivors[np.uint64(window >> step)]
    barrier()


@compiled_step
def _trace_back(costs: Floats, ends: Integers, bits: Integers) -> None:
    window = _cheapest(costs[len(costs) - 1], 0, 1)
    for turn in range(len(ends) - 1, 0, -1):
        before, end = ends[turn - 1], ends[turn]
        for place in range(end - 1, before - 1, -1):
            bits[place], window = window & 1, window >> 1
        window = _cheapest(costs[before], window, WINDOWS >> (end - before))


@compiled_step
def _cheapest(costs: Floats, first: int, stride: int) -> int:
    best = first
    for window in range(first, WINDOWS, stride):
        if costs[window] < costs[best]:
            best = window
    return best


@compiled_kernel
def _look_up(
    _: Floats,
    values: Floats,
    starts: Integers,
    levels: Floats,
    turns: Integers,
    order: Integers,
    ends: Integers,
    spreads: Floats,
    fields: Integers,
) -> None:
    for row in own_samples(len(values)):
        bits = fields[row // len(starts), starts[row % len(starts)] :]
        for value in lanes(values.shape[1]):
            values[row, value] = 0
        barrier()
        for turn in lanes(turns[row]):
            end, window = ends[row, turn + 1], 0
            for place in range(max(end - WINDOW, 0), end):
                window = 2 * window + bits[place]
            level = levels[STRIDE * turn % WINDOWS + window]
            values[row, order[row, turn]] = spreads[row, turn] * level

"""An integer arithmetic coder (Witten, Neal and Cleary's), with one call to write or to read.

It ends on any bit. Library range coders emit whole 32-bit words, a quarter of a small codeword.
"""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_in_place

CIRCLE_BITS = 31
CIRCLE = 1 << CIRCLE_BITS
PRECISION = 62
HALF, QUARTER = 1 << PRECISION - 1, 1 << PRECISION - 2
LOW, HIGH, VALUE, POSITION, PENDING, READING = range(6)  # a coder's state

Bits = NDArray[np.uint8]  # one to a byte. Past the end, writes are counted and reads are zero.


@compiled
def start(bits: Bits, reading: bool) -> IntArray:
    """A coder's state. A copy of it goes on from the same point, to try another ending."""
    state = np.zeros(6, np.int64)
    state[HIGH], state[READING] = 2 * HALF - 1, reading
    for position in range(PRECISION if reading else 0):
        state[VALUE] = 2 * state[VALUE] + (int(bits[position]) if position < len(bits) else 0)
        state[POSITION] += 1
    return state


@compiled_in_place
def finish(state: IntArray, bits: Bits) -> int:
    """The length of what was written. The half-way point is always inside the last interval."""
    if state[LOW] or state[PENDING]:
        if state[POSITION] < len(bits):
            bits[state[POSITION]] = 1
        # The pending bits would be zeros, which a reader supplies.
        state[POSITION], state[PENDING] = state[POSITION] + 1, 0
    return int(state[POSITION])


@compiled_in_place
def code(state: IntArray, bits: Bits, symbol: int, cells: int, flat: int, boxes: IntArray) -> int:
    """Write `symbol`, or read one. Either way, return it.

    A symbol is one of `cells` equal arcs of a circle. Its prior is a mixture of uniform densities:
    one of height `flat` all round, and `boxes`, whose rows are (start, width, height).
    """
    if state[READING]:
        total = _masses(0, 0, flat, boxes)[2]
        target, symbol, beyond = _target(state, total), 0, cells
        while beyond - symbol > 1:
            middle = (symbol + beyond) // 2
            if _masses(edge(middle, cells), 0, flat, boxes)[0] <= target:
                symbol = middle
            else:
                beyond = middle
    low, high, total = _masses(edge(symbol, cells), edge(symbol + 1, cells), flat, boxes)
    _narrow(state, bits, low, high, total)
    return symbol


@compiled_in_place
def code_uniform(state: IntArray, bits: Bits, symbol: int, cells: int) -> int:
    """As `code`, for `cells` symbols that are equally likely."""
    if state[READING]:
        symbol = min(((_target(state, CIRCLE) + 1) * cells - 1) >> CIRCLE_BITS, cells - 1)
    _narrow(state, bits, edge(symbol, cells), edge(symbol + 1, cells), CIRCLE)
    return symbol


@compiled_in_place
def code_by_table(state: IntArray, bits: Bits, symbol: int, cumulative: IntArray) -> int:
    """As `code`, with a prior of cumulative counts, which rise from 0 to under `CIRCLE`."""
    if state[READING]:
        target, symbol = _target(state, cumulative[-1]), 0
        while symbol + 2 < len(cumulative) and cumulative[symbol + 1] <= target:
            symbol += 1
    _narrow(state, bits, cumulative[symbol], cumulative[symbol + 1], cumulative[-1])
    return symbol


@compiled_in_place
def _target(state: IntArray, total: int) -> int:
    """Where the code lies in the interval, on a scale of 0 to `total`."""
    return (state[VALUE] - state[LOW]) // ((state[HIGH] - state[LOW] + 1) // total)


@compiled_in_place
def _narrow(state: IntArray, bits: Bits, low: int, high: int, total: int) -> None:
    """Keep a part of the interval, and double it, bit by bit, to over a quarter of the range."""
    unit = (state[HIGH] - state[LOW] + 1) // total
    bottom = state[LOW] + unit * low
    top = state[LOW] + unit * high - 1 if high < total else state[HIGH]
    value, position, pending, reading = (
        state[VALUE],
        state[POSITION],
        state[PENDING],
        state[READING],
    )
    while True:
        if top < HALF or bottom >= HALF:
            shift = bottom & HALF
            for index in range(0 if reading else pending + 1):
                if position < len(bits):
                    bits[position] = (shift > 0) ^ (index > 0)
                position += 1
            pending = 0
        elif bottom >= QUARTER and top < 3 * QUARTER:
            shift, pending = QUARTER, pending + 1
        else:
            break
        bottom, top = 2 * (bottom - shift), 2 * (top - shift) + 1
        if reading:
            value = 2 * (value - shift) + (int(bits[position]) if position < len(bits) else 0)
            position += 1
    state[LOW], state[HIGH], state[VALUE] = bottom, top, value
    state[POSITION], state[PENDING] = position, pending


@compiled_in_place
def bits_used(state: IntArray) -> int:
    """The bits that the symbols so far have taken, to within two. A reader and a writer agree."""
    return int(state[POSITION] + (-PRECISION if state[READING] else state[PENDING]))


@compiled
def edge(cell: int, cells: int) -> int:
    """Where a cell starts on the circle."""
    return (cell << CIRCLE_BITS) // cells


@compiled_in_place
def put_box(boxes: IntArray, row: int, first: int, width: int, weight: int) -> None:
    """A box with the mass that a flat prior of this weight would have."""
    width = min(max(width, 1), CIRCLE)
    boxes[row, 0], boxes[row, 1], boxes[row, 2] = first % CIRCLE, width, weight * CIRCLE // width


@compiled_in_place
def _masses(low: int, high: int, flat: int, boxes: IntArray) -> tuple[int, int, int]:
    """The prior's integrals from 0: to `low`, to `high`, and all round."""
    below, above, total = flat * low, flat * high, flat * CIRCLE
    for row in range(len(boxes)):
        first, width, height = boxes[row, 0], boxes[row, 1], boxes[row, 2]
        wrapped = max(first + width - CIRCLE, 0)
        below += height * (min(max(low - first, 0), width) + min(wrapped, low))
        above += height * (min(max(high - first, 0), width) + min(wrapped, high))
        total += height * width
    return below, above, total

"""A binary arithmetic coder (Witten, Neal and Cleary, 1987), all in integers.

One call writes or reads: it is given the value to write, and returns the value either way.
"""

from collections.abc import Callable

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled_in_place
from mimolink.image.photo.ldpc import Bits

PRECISION = 32
HALF, QUARTER = 1 << PRECISION - 1, 1 << PRECISION - 2
LOW, HIGH, VALUE, PLACE, PENDING, READING = range(6)  # a coder's state
MOST_SYMBOL_BITS, SPARE_BITS = 64, 1 << 16  # on average, which no coder here comes near


def start(bits: Bits, reading: bool) -> IntArray:
    """Past the end of `bits`, writes are counted and reads are zero."""
    state = np.zeros(6, np.int64)
    state[HIGH], state[READING] = 2 * HALF - 1, reading
    if reading:
        first = bits[:PRECISION].astype(np.int64)
        state[VALUE], state[PLACE] = first @ (HALF >> np.arange(len(first))), PRECISION
    return state


def write(code: Callable[..., None], symbols: int, *what: object) -> Bits:
    """Return what `code(state, bits, *what)` writes. Any bits may follow it."""
    state = start(bits := np.zeros(MOST_SYMBOL_BITS * symbols + SPARE_BITS, np.uint8), False)
    code(state, bits, *what)
    # The pending bits and two more name a quarter that lies wholly inside the interval.
    upper, place, length = state[LOW] >= QUARTER, state[PLACE], state[PLACE] + state[PENDING] + 2
    bits[place], bits[place + 1 : length] = upper, not upper
    return bits[:length].copy()


def read(code: Callable[..., None], bits: Bits, *into: object) -> Bits:
    """Undo `write`, and return the bits that follow."""
    code(state := start(bits, reading=True), bits, *into)
    return bits[state[PLACE] - PRECISION + 2 :]


@compiled_in_place
def code_bit(state: IntArray, bits: Bits, bit: int, zeros: int, total: int) -> int:
    """A bit that is zero `zeros` times in `total`."""
    split = state[LOW] + (state[HIGH] - state[LOW] + 1) * zeros // total
    if state[READING]:
        bit = int(state[VALUE] >= split)
    state[LOW if bit else HIGH] = split if bit else split - 1
    while True:
        settled = state[HIGH] < HALF or state[LOW] >= HALF
        if not settled and (state[LOW] < QUARTER or state[HIGH] >= 3 * QUARTER):
            return bit
        shift = state[LOW] & HALF if settled else QUARTER
        state[LOW], state[HIGH] = 2 * (state[LOW] - shift), 2 * (state[HIGH] - shift) + 1
        if state[READING]:
            following = bits[state[PLACE]] if state[PLACE] < len(bits) else 0
            state[VALUE] = 2 * (state[VALUE] - shift) + following
            state[PLACE] += 1
        elif settled:
            for index in range(state[PENDING] + 1):
                if state[PLACE] < len(bits):
                    bits[state[PLACE]] = (shift > 0) != (index > 0)
                state[PLACE] += 1
            state[PENDING] = 0
        else:
            state[PENDING] += 1


@compiled_in_place
def code_weighted(state: IntArray, bits: Bits, symbol: int, cumulative: IntArray) -> int:
    """One of len(cumulative) - 1 symbols, by halving their range."""
    first, beyond = 0, len(cumulative) - 1
    while beyond - first > 1:
        middle, base = (first + beyond) // 2, cumulative[first]
        lower, total = cumulative[middle] - base, cumulative[beyond] - base
        if code_bit(state, bits, int(symbol >= middle), lower, total):
            first = middle
        else:
            beyond = middle
    return first

"""Priors of a quantiser's index: Student's t at many scales, as tables of integer counts.

They are built by IEEE arithmetic alone, with no exponentials or sums, so every machine agrees.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.arithmetic import Bits, code_by_table, code_uniform

STEP = 256  # a magnitude of one step, in fixed point
LEAST_MAGNITUDE = 4
INDICES = 2**14
SYMBOLS = 40  # an index's leading bits. The last symbol is an escape.
SCALES = 84  # four to an octave, from the least magnitude up
FINE_SCALES = 40  # past these, each octave adds a trailing bit, which is uniform
HEAVY, MODERATE, LIGHT = range(3)
TAILS = ((3, 1.10), (5, 0.95), (21, 0.83))  # degrees of freedom, and mean magnitude at unit scale
# The odd quantiser fits a zero in between ±1. These are the weights of 0 and ±1 there, beside 1
# for the even quantiser's zero and 2 for any other pair.
ODD_WEIGHTS = (0.8, 2.7)
LEAST_VARIANCE = 0.13  # squared steps, so that ±1 stays within reach at low rates


class Priors(NamedTuple):
    """By tail, scale, quantiser (even or odd) and symbol."""

    cumulative: IntArray
    costs: Float32Array  # in bits, with the sign and any trailing bits


@cache
def priors() -> Priors:
    scale = np.arange(SCALES)[:, None, None]
    mean = (4.5 + scale % 4) * (1 << scale // 4) / STEP
    shift = np.maximum((scale - FINE_SCALES) // 4 + 1, 0)
    odd, symbol = np.arange(2)[:, None], np.arange(SYMBOLS)
    index = (symbol + 0.5) * (1 << shift) - 0.5
    value = np.maximum(2 * index - odd, 0)
    weight = np.select(
        [(index == 0) & (odd == 1), (index == 1) & (odd == 1)], ODD_WEIGHTS, 1.0 + (index > 0)
    )
    counts = np.empty((len(TAILS), SCALES, 2, SYMBOLS), np.int64)
    for tail, (freedom, unit_mean) in enumerate(TAILS):
        variance = mean * mean / (unit_mean * unit_mean) + LEAST_VARIANCE * mean / (mean + 0.02)
        base, density = 1 + value * value / (freedom * variance), weight
        for _ in range((freedom + 1) // 2):
            density = density / base
        counts[tail] = density * 2**22 + 64
    cumulative = np.cumsum(np.pad(counts, [(0, 0)] * 3 + [(1, 0)]), axis=3)
    costs = np.log2(cumulative[..., -1:] / counts) + shift + (index > 0)
    costs[..., -1] += np.log2(INDICES) - shift[..., 0]
    return Priors(cumulative, costs.astype(np.float32))


@compiled
def scale_index(magnitude: int) -> int:
    """The scale for a mean magnitude: the exponent and two leading bits of its float."""
    bits = np.float32(max(magnitude, LEAST_MAGNITUDE)).view(np.int32)
    return min((int(bits) >> 21) - 4 * (127 + 2), SCALES - 1)


@compiled
def trailing_bits(scale: int) -> int:
    return max((scale - FINE_SCALES) // 4 + 1, 0)


@compiled_in_place
def code_index(state: IntArray, bits: Bits, index: int, scale: int, cumulative: IntArray) -> int:
    """Write a signed index, or read one."""
    shift, size = trailing_bits(scale), abs(index)
    symbol = code_by_table(state, bits, min(size >> shift, SYMBOLS - 1), cumulative)
    if symbol == SYMBOLS - 1:
        size = code_uniform(state, bits, size, INDICES)
    elif shift:
        size = (symbol << shift) + code_uniform(state, bits, size % (1 << shift), 1 << shift)
    else:
        size = symbol
    return -size if size and code_uniform(state, bits, int(index < 0), 2) else size

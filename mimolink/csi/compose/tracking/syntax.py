"""The bits of an update: signed integers, then a point of a polar lattice for each coefficient.

Ring m of the lattice has radius m, and 6m points. Priors are heavy-tailed, and in integers.
"""

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.arithmetic import (
    Bits,
    bits_used,
    code_by_table,
    code_uniform,
    finish,
    start,
)

ONE = 2**16  # a spread or a variance of one
TOTAL = 2**24
RING_POINTS = 6
MOST_RINGS = 255
MOST_INTEGER = 4095


@compiled
def read_or_write_update(
    bits: Bits,
    reading: bool,
    integers: IntArray,
    spreads: IntArray,
    points: IntArray,
    variances: IntArray,
) -> int:
    """Write `integers` and `points`, or read into them. Returns the length written.

    It counts the zeros at the end, which need not be sent, so that few random bits are a codeword.

    points: (coefficients, 2), of each one's ring and its place on that ring.
    """
    coder, table = start(bits, reading), np.array([0, 0, TOTAL])
    for index in range(len(integers)):
        value, spread, size = integers[index], 2 * spreads[index], 0
        while size < MOST_INTEGER:  # Lomax: P(size > r) = (spread / (spread + r))²
            ratio = 2**12 * (spread + max(2 * size - 1, 0) * ONE) // (spread + (2 * size + 1) * ONE)
            if not _goes_on(coder, bits, abs(value) > size, ratio * ratio, table):
                break
            size += 1
        negative = code_uniform(coder, bits, int(value < 0), 2) if size else 0
        integers[index] = -size if negative else size
    for index in range(len(points)):
        variance, ring = 4 * variances[index], 0
        while ring < MOST_RINGS:  # P(radius > r) = variance / (variance + r²)
            inner, outer = max(2 * ring - 1, 0) ** 2 * ONE, (2 * ring + 1) ** 2 * ONE
            odds = TOTAL * (variance + inner) // (variance + outer)
            if not _goes_on(coder, bits, points[index, 0] > ring, odds, table):
                break
            ring += 1
        if ring:
            points[index, 0] = ring
            points[index, 1] = code_uniform(coder, bits, points[index, 1], RING_POINTS * ring)
    return 0 if reading else max(bits_used(coder), finish(coder, bits))


@compiled
def _goes_on(coder: IntArray, bits: Bits, truth: bool, odds: int, table: IntArray) -> int:
    table[1] = TOTAL - min(max(odds, 1), TOTAL - 1)
    return code_by_table(coder, bits, int(truth), table)


@compiled
def integer_cost(value: int, spread: int) -> float:
    """In bits."""
    size, scale = abs(value), spread / ONE
    mass = (scale / (scale + max(size - 0.5, 0))) ** 2 - (scale / (scale + size + 0.5)) ** 2
    return float((size > 0) - np.log2(mass))


@compiled_in_place
def integers_cost(integers: IntArray, spreads: IntArray) -> float:
    total = 0.0
    for index in range(len(integers)):
        total += integer_cost(integers[index], spreads[index])
    return total


@compiled
def ring_cost(ring: int, variance: int) -> float:
    """The bits of a point on this ring."""
    scale = variance / ONE
    if not ring:
        return float(np.log2(1 + 4 * scale))
    mass = scale / (scale + (ring - 0.5) ** 2) - scale / (scale + (ring + 0.5) ** 2)
    return float(np.log2(RING_POINTS * ring / mass))

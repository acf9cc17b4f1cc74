"""Successive-cancellation list decoding of a polar code, on log-likelihood ratios.

It is the min-sum form, so the ratios' scale does not matter. A node at stage s of the code's tree
has 2^s values for each path: rows 2^s to 2^(s+1) of one array, with a column for each path. Paths
are never copied. Each stage notes which column a path had when its node was entered.
"""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled_in_place
from mimolink.radio.crc import Bits
from mimolink.radio.qam import Llrs

Penalties = NDArray[np.float64]  # of each path: the sum of the ratios that it went against

LIST_SIZE = 8  # as 3GPP's evaluations assume
FROZEN, DATA, PARITY = range(3)
PARITY_PERIOD = 5  # a parity-check bit is the sum of the data bits at multiples of this before it
UNUSED = 1e30  # the penalty of a place in the list that no path has reached


def decode_lists(llrs: Llrs, roles: NDArray[np.uint8]) -> Bits:
    """(words, size) to (words, LIST_SIZE, data bits), with the likeliest first."""
    size, data_bits = len(roles), np.count_nonzero(roles == DATA)
    lists = np.empty((len(llrs), LIST_SIZE, data_bits), np.uint8)
    beliefs, signs = np.empty((2, 2 * size, LIST_SIZE), np.float32)
    choices = np.empty((data_bits, LIST_SIZE), np.int64)
    for word, paths in zip(llrs, lists, strict=True):
        beliefs[size:] = word[:, None]
        origins = np.zeros((size.bit_length(), LIST_SIZE), np.int64)
        penalties = np.full(2 * LIST_SIZE, UNUSED)
        penalties[0] = 0
        _decode(roles, beliefs, signs, origins, choices, penalties, paths)
        paths[:] = paths[penalties[:LIST_SIZE].argsort()]
    return lists


@compiled_in_place
def _decode(
    roles: NDArray[np.uint8],
    beliefs: Llrs,
    signs: Llrs,
    origins: IntArray,
    choices: IntArray,
    penalties: Penalties,
    paths: Bits,
) -> None:
    """signs: the coded bits of finished left children, as ±1.

    origins: a row for each stage, and then one of parity-check registers.
    choices: for each data bit and path, twice its parent plus the bit.
    """
    stages, registers, decided = len(origins) - 1, origins[-1], 0
    for place, role in enumerate(roles):
        _descend(beliefs, signs, origins, place, stages)
        if role == DATA:
            _fork(beliefs[1], penalties, origins, choices[decided])
        finished = 0  # the stage of the largest node that ends here
        while place >> finished & 1:
            finished += 1
        for path in range(LIST_SIZE):
            if role == DATA:
                bit = choices[decided, path] & 1
                registers[path] ^= bit << place % PARITY_PERIOD
            else:
                bit = registers[path] >> place % PARITY_PERIOD & (role == PARITY)
                penalties[path] += max(beliefs[1, path] * (2 * bit - 1), 0)
            signs[(2 << finished) - 1, path] = 1 - 2 * bit
        for stage in range(finished):
            half, right = 1 << stage, (2 << finished) - (1 << stage)
            for row in range(half):
                for path in range(LIST_SIZE):
                    left = signs[half + row, origins[stage, path]]
                    signs[right - half + row, path] = left * signs[right + row, path]
        decided += role == DATA
    for last in range(LIST_SIZE):
        path = last
        for index in range(decided - 1, -1, -1):
            path, paths[last, index] = choices[index, path] >> 1, choices[index, path] & 1


@compiled_in_place
def _descend(beliefs: Llrs, signs: Llrs, origins: IntArray, place: int, stages: int) -> None:
    """Find the beliefs of every node that starts at this place, down to its own."""
    for stage in range(stages - 1, -1, -1):
        half = 1 << stage
        if place & half - 1:
            continue
        for row in range(half, 2 * half):
            first, second, child = beliefs[row + half], beliefs[row + 2 * half], beliefs[row]
            if place & half:
                for path in range(LIST_SIZE):
                    origin = origins[stage, path]
                    child[path] = second[origin] + signs[row, path] * first[origin]
            else:
                for path in range(LIST_SIZE):
                    size = min(abs(first[path]), abs(second[path]))
                    child[path] = size if (first[path] < 0) == (second[path] < 0) else -size
        for path in range(LIST_SIZE):
            origins[stage, path] = path


@compiled_in_place
def _fork(beliefs: Llrs, penalties: Penalties, origins: IntArray, choices: IntArray) -> None:
    """Each path takes its likelier bit. Then the best of the other bits displace the worst."""
    others = penalties[LIST_SIZE:]
    for path in range(LIST_SIZE):
        choices[path] = 2 * path + (beliefs[path] < 0)
        others[path] = penalties[path] + abs(beliefs[path])
    while True:
        best, worst = 0, 0
        for path in range(LIST_SIZE):
            best = path if others[path] < others[best] else best
            worst = path if penalties[path] > penalties[worst] else worst
        if not others[best] < penalties[worst]:
            return
        penalties[worst], others[best], others[worst] = others[best], UNUSED, UNUSED
        choices[worst] = choices[best] ^ 1
        for stage in range(len(origins)):
            origins[stage, worst] = origins[stage, best]

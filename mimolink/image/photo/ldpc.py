"""A systematic LDPC code of rate 1/2 and any length: irregular repeat-accumulate.

Its edges are pseudo-random, and it is decoded by layered belief propagation (Jin, Khandekar and
McEliece, 2000).
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array
from mimolink.core.compiled import compiled
from mimolink.radio.sequences import fixed_bytes

Bits = NDArray[np.uint8]  # one to a byte

Degrees = dict[int, int]  # for each degree, the percentage of message bits that have it

LOWEST_DEGREE = 3  # of the other message bits
MOST_ITERATIONS = 80
MOST_STALLED = 12  # iterations that mend no more checks than an earlier one
FLIPPED_BITS = 8
SUREST = 1e13  # as odds


class RepeatAccumulate:
    def __init__(self, bits: int, profile: Degrees) -> None:
        counts = [bits * percentage // 100 for percentage in profile.values()]
        degrees = np.repeat([*profile, LOWEST_DEGREE], [*counts, bits - sum(counts)])
        degrees[-1] += -degrees.sum() % bits  # so that all checks have one degree
        owners = np.repeat(np.arange(bits), degrees)
        # A bit's edges fall in separate stretches of the checks: near ones would cancel.
        stretches = np.arange(len(owners)) - (degrees.cumsum() - degrees)[owners]
        jitter = fixed_bytes("ldpc", 4 * len(owners)).view("<u4") >> 1
        cancellation.check()
        places = ((stretches << 31) + jitter) // degrees[owners]
        shuffled = np.sort(places << 31 | owners) & (2**31 - 1)
        self._edges = shuffled.astype(np.int32).reshape(bits, -1)  # of each check

    def encode(self, message: Bits) -> Bits:
        checks = np.bitwise_xor.reduce(message[self._edges], axis=1)
        return np.concatenate([message, np.bitwise_xor.accumulate(checks)])

    def decode(self, llrs: Float32Array) -> Iterator[Bits]:
        """Messages for a CRC to judge. llrs: positive for a zero.

        The likeliest comes first. The rest flip its least sure bits, which removes the error floor.
        """
        bits = len(self._edges)
        parities = bits + np.arange(bits, dtype=np.int32)
        # The first check has no earlier parity bit, and is given one that is surely zero.
        edges = np.column_stack([self._edges, parities, np.roll(parities, 1)])
        edges[0, -1] = 2 * bits
        odds = np.append(np.exp(llrs.clip(-25, 25), dtype=float), SUREST**4)
        messages, fewest, stalled = np.ones(edges.shape, np.float32), bits + 1, 0
        for _ in range(MOST_ITERATIONS):
            cancellation.check()
            failing = _sweep(edges, odds, messages)
            fewest, stalled = (failing, 0) if failing < fewest else (fewest, stalled + 1)
            if not failing or stalled > MOST_STALLED:
                break
        likeliest = (odds[:bits] < 1).astype(np.uint8)
        doubtful = np.argpartition(abs(np.log(odds[:bits])), FLIPPED_BITS)[:FLIPPED_BITS]
        for flips in itertools.product(np.arange(2, dtype=np.uint8), repeat=FLIPPED_BITS):
            message = likeliest.copy()
            message[doubtful] ^= flips
            yield message


@compiled
def _sweep(edges: NDArray[np.int32], odds: NDArray[np.float64], messages: Float32Array) -> int:
    """One iteration of the sum-product rule, on odds. Returns how many checks failed."""
    degree, failing = edges.shape[1], 0
    leanings, before = np.empty(degree), np.empty(degree)
    for check in range(len(edges)):
        product, parity = 1.0, False
        for edge in range(degree):
            belief = odds[edges[check, edge]]
            parity ^= belief < 1
            old = messages[check, edge]
            before[edge], leanings[edge] = product, (belief - old) / (belief + old)
            product *= leanings[edge]
        failing += parity
        after = 1.0
        for edge in range(degree - 1, -1, -1):
            others = before[edge] * after
            after *= leanings[edge]
            message = np.float32((1 + others + 1 / SUREST) / (1 - others + 1 / SUREST))
            odds[edges[check, edge]] *= np.float64(message) / messages[check, edge]
            messages[check, edge] = message
    return failing

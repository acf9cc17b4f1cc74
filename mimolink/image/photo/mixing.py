"""Context mixing, as in Mahoney's PAQ (2005), all in integers.

Each of several contexts counts the zeros and ones that have followed it. A logistic regression,
learned as the bits go by, mixes their log odds. It has a weight for each context and for how much
that context has seen, so it learns how far to trust one that has come up only once.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled_in_place
from mimolink.image.photo.binary_coder import code_bit
from mimolink.image.photo.ldpc import Bits

NAT, SUREST, CERTAIN = 256, 11 * 256, 1 << 16  # the units of log odds and of probability
PROBABILITIES = np.rint(CERTAIN * expit(np.arange(-SUREST, SUREST + 1) / NAT)).astype(np.int64)
LONGEST_MEMORY = 255  # a context's counts are halved at this
LOGARITHMS = np.rint(NAT * np.log(np.arange(LONGEST_MEMORY + 1) + 0.4)).astype(np.int64)
CONFIDENCES, UNIT_WEIGHT = 8, 1 << 16
MULTIPLIER, MASK = 48271, 2**47 - 1  # of the hash
FIRST_WEIGHTS = 1.6  # in all
FIRST_RATE, LAST_RATE, HALF_LIFE = 24, 3, 2000  # of learning, which slows with each surprise


class Mixer(NamedTuple):
    contexts: IntArray  # the caller sets these before each bit
    counts: np.ndarray  # (hashes, 4): a check on the hash, zeros, ones, and padding
    weights: IntArray  # (kinds of bit, contexts, confidences)
    surprises: IntArray  # (kinds of bit,): how many so far
    inputs: IntArray  # (contexts, 3): a bit's row of counts, confidence and log odds

    @classmethod
    def create(cls, kinds: int, contexts: int, symbols: int) -> Self:
        """symbols: about how many there are to code."""
        return cls(
            np.zeros(contexts, np.int64),
            np.zeros((1 << min((4 * symbols).bit_length(), 20), 4), np.uint8),
            np.full((kinds, contexts, CONFIDENCES), int(FIRST_WEIGHTS * UNIT_WEIGHT) // contexts),
            np.zeros(kinds, np.int64),
            np.zeros((contexts, 3), np.int64),
        )


@compiled_in_place
def joined(context: int, value: int) -> int:
    """A hash of both."""
    return (context * MULTIPLIER + value + 1024) & MASK


@compiled_in_place
def code_mixed(state: IntArray, bits: Bits, bit: int, mixer: Mixer, kind: int, used: int) -> int:
    """kind: which set of weights. used: how many of the contexts."""
    contexts, counts, weights, surprises, inputs = mixer
    total = 0
    for each in range(used):
        hashed = joined(joined(contexts[each], kind + 16 * each), 0) * MULTIPLIER
        row, check = (hashed >> 16) & (len(counts) - 1), (hashed >> 8) & 255
        if counts[row, 0] != check:
            counts[row, 0], counts[row, 1], counts[row, 2] = check, 0, 0
        zeros, ones = np.int64(counts[row, 1]), np.int64(counts[row, 2])
        seen = zeros + ones
        confidence = (seen > 1) + (seen > 3) + (seen > 15) + 4 * (zeros > 0 and ones > 0)
        odds = LOGARITHMS[ones] - LOGARITHMS[zeros]
        inputs[each, 0], inputs[each, 1], inputs[each, 2] = row, confidence, odds
        total += weights[kind, each, confidence] * odds
    one = PROBABILITIES[min(max(total // UNIT_WEIGHT, -SUREST), SUREST) + SUREST]
    bit = code_bit(state, bits, bit, CERTAIN - one, CERTAIN)
    error = bit * CERTAIN - one
    surprises[kind] += abs(error) > CERTAIN // 16
    step = error * (LAST_RATE + FIRST_RATE * HALF_LIFE // (HALF_LIFE + surprises[kind]))
    for each in range(used):
        row = inputs[each, 0]
        weights[kind, each, inputs[each, 1]] += (step * inputs[each, 2] + (1 << 17)) >> 18
        counts[row, 1 + bit] += 1
        if counts[row, 1 + bit] == LONGEST_MEMORY:
            counts[row, 1], counts[row, 2] = counts[row, 1] // 2, counts[row, 2] // 2
    return bit

"""5G's channel code for uplink control information: TS 38.212, 6.3.1.2 to 6.3.1.5.

A payload is cut into one block or two. Each gets a CRC, a polar code (5.3.1), and is punctured,
shortened or repeated to its length and interleaved (5.4.1).
"""

import math
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.radio.crc import Bits, passes_crc, with_crc
from mimolink.radio.list_decoder import DATA, FROZEN, PARITY, PARITY_PERIOD, decode_lists
from mimolink.radio.qam import Llrs

LEAST_PAYLOAD_BITS, MOST_PAYLOAD_BITS = 12, 1706
LONG_CRC_FROM = 20  # payload bits. Fewer get a CRC of 6 bits, and 3 parity-check bits.
MOST_BLOCK_BITS = 8192  # after rate matching
# Table 5.4.1.1-1
SUB_BLOCK_ORDER = np.array([
    0, 1, 2, 4, 3, 5, 6, 7, 8, 16, 9, 17, 10, 18, 11, 19,
    12, 20, 13, 21, 14, 22, 15, 23, 24, 25, 26, 28, 27, 29, 30, 31,
])  # fmt: skip
CERTAIN = 1e20  # the likelihood ratio of a shortened bit, which is known to be zero


def block_sizes(payload_bits: int, coded_bits: int) -> tuple[int, int, int, int]:
    """The number of blocks, and each one's payload, CRC and parity-check bits."""
    blocks = 2 if payload_bits >= 1013 or (payload_bits >= 360 and coded_bits >= 1088) else 1
    checks = (11, 0) if payload_bits >= LONG_CRC_FROM else (6, 3)
    return blocks, -(-payload_bits // blocks), *checks


def fits(payload_bits: int, coded_bits: int) -> bool:
    """Whether the standard has such a code."""
    blocks, *sizes = block_sizes(payload_bits, coded_bits)
    is_allowed = LEAST_PAYLOAD_BITS <= payload_bits <= MOST_PAYLOAD_BITS
    return is_allowed and sum(sizes) <= coded_bits // blocks <= MOST_BLOCK_BITS


class PolarCode:
    """For sizes that `fits` allows. `coded_bits` is even."""

    def __init__(self, payload_bits: int, coded_bits: int) -> None:
        self._blocks, own, self._crc_bits, parity_bits = block_sizes(payload_bits, coded_bits)
        self._filler_bits = self._blocks * own - payload_bits
        data_bits, length = own + self._crc_bits, coded_bits // self._blocks
        size = _mother_length(data_bits, length)
        sent, unusable, self._shortened = _rate_matching(data_bits, length, size)
        self._sent = sent[_triangular_interleaver(length)]
        usable = np.setdiff1d(_polar_sequence(), [*unusable, *range(size, 1024)], True)
        self._roles = _roles(usable[-data_bits - parity_bits :], parity_bits, length, size)

    def encode(self, payloads: Bits, mask: int = 0) -> Bits:
        """(words, payload bits) to (words, coded bits). mask: of the CRC."""
        filled = np.hstack([np.zeros((len(payloads), self._filler_bits), np.uint8), payloads])
        blocks = with_crc(filled.reshape(self._blocks * len(payloads), -1), self._crc_bits, mask)
        bits, is_data = np.zeros((len(blocks), len(self._roles)), np.uint8), self._roles == DATA
        bits[:, is_data] = blocks
        for place in np.flatnonzero(self._roles == PARITY):
            earlier = slice(place % PARITY_PERIOD, place, PARITY_PERIOD)
            bits[:, place] = (bits * is_data)[:, earlier].sum(1) & 1
        for stage in range(len(self._roles).bit_length() - 1):
            pairs = bits.reshape(len(bits), -1, 2, 1 << stage)
            pairs[:, :, 0] ^= pairs[:, :, 1]
        return bits[:, self._sent].reshape(len(payloads), -1)

    def decode(self, llrs: Llrs, mask: int = 0) -> tuple[Bits, NDArray[np.bool_]]:
        """(words, coded bits), in any scale, to payloads and whether each passed its CRC."""
        by_block = llrs.reshape(self._blocks * len(llrs), -1)
        combined = np.zeros((len(by_block), len(self._roles)), np.float32)
        np.add.at(combined.T, self._sent, by_block.T)
        combined[:, self._shortened] = CERTAIN
        lists = decode_lists(combined, self._roles)
        sound = passes_crc(lists, self._crc_bits, mask)
        blocks = lists[np.arange(len(lists)), sound.argmax(1), : -self._crc_bits]
        passed = np.asarray(sound.any(1).reshape(len(llrs), -1).all(1))
        return blocks.reshape(len(llrs), -1)[:, self._filler_bits :], passed


polar_code = lru_cache(64)(PolarCode)


@cache
def _polar_sequence() -> IntArray:
    return np.loadtxt(Path(__file__).with_name("polar_sequence.txt"), np.int64).ravel()


def _mother_length(data_bits: int, length: int) -> int:
    size = 1 << (length - 1).bit_length()
    if 16 * length <= 9 * size and 16 * data_bits < 9 * length:
        size //= 2
    return max(min(size, 1 << (8 * data_bits - 1).bit_length(), 1024), 32)


def _rate_matching(data_bits: int, length: int, size: int) -> tuple[IntArray, IntArray, IntArray]:
    """The coded bits that are sent, the inputs that must be frozen, and the shortened bits."""
    order = np.arange(size).reshape(32, -1)[SUB_BLOCK_ORDER].ravel()
    if length >= size:
        return np.resize(order, length), order[:0], order[:0]
    if 16 * data_bits > 7 * length:
        return order[:length], order[length:], order[length:]
    weak = 3 * size / 4 - length / 2 if 4 * length >= 3 * size else 9 * size / 16 - length / 4
    return order[-length:], np.union1d(order[:-length], np.arange(math.ceil(weak))), order[:0]


def _triangular_interleaver(length: int) -> IntArray:
    """Bits fill a triangle by its rows, and leave by its columns."""
    side = math.ceil((math.sqrt(8 * length + 1) - 1) / 2)
    columns = np.concatenate([np.arange(width) for width in range(side, 0, -1)])
    return np.argsort(columns[:length], kind="stable")


def _roles(used: IntArray, parity_bits: int, length: int, size: int) -> NDArray[np.uint8]:
    """What each input of the polar transform holds. used: the least reliable first."""
    roles, parities, data = np.full(size, FROZEN, np.uint8), used[:parity_bits], used[parity_bits:]
    if parity_bits and length - len(data) + 3 > 192:  # one goes to the best of the lightest rows
        parities = np.append(parities[:-1], data[::-1][np.bitwise_count(data[::-1]).argmin()])
    roles[used], roles[parities] = DATA, PARITY
    return roles

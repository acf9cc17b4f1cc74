"""Cyclic redundancy checks, as TS 38.212 (5.1) computes them: from a register of zeros."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]  # one to a byte

# The generator polynomials by their degree: gCRC6, gCRC11, gCRC16 and gCRC24A.
POLYNOMIALS = {6: 0x61, 11: 0xE21, 16: 0x11021, 24: 0x1864CFB}


def crc(bits: Bits, width: int) -> Bits:
    """(..., length) to (..., width)."""
    remainders = np.bitwise_xor.reduce(bits * _remainders(bits.shape[-1], width), axis=-1)
    return (remainders[..., None] >> np.arange(width - 1, -1, -1) & 1).astype(np.uint8)


def with_crc(bits: Bits, width: int) -> Bits:
    return np.concatenate([bits, crc(bits, width)], axis=-1)


def passes_crc(bits: Bits, width: int) -> NDArray[np.bool_]:
    """For each row that ends in its CRC."""
    return ~crc(bits, width).any(-1)


@lru_cache(64)
def _remainders(length: int, width: int) -> NDArray[np.uint32]:
    """The CRC of each bit alone."""
    remainders, remainder = np.empty(length, np.uint32), 1 << width - 1
    for place in reversed(range(length)):
        remainder <<= 1
        if remainder >> width:
            remainder ^= POLYNOMIALS[width]
        remainders[place] = remainder
    return remainders

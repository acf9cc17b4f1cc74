"""Cyclic redundancy checks, as TS 38.212 (5.1) computes them: from a register of zeros."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]  # one to a byte

# The generator polynomials by their degree: 5G's gCRC6, 11, 16 and 24A, and LTE's gCRC8.
POLYNOMIALS = {6: 0x61, 8: 0x19B, 11: 0xE21, 16: 0x11021, 24: 0x1864CFB}


def crc(bits: Bits, width: int, mask: int = 0) -> Bits:
    """(..., length) to (..., width). The mask's low bits are added, as 5G adds a UE's identity."""
    remainders = np.bitwise_xor.reduce(bits * _remainders(bits.shape[-1], width), axis=-1)
    return ((remainders[..., None] ^ mask) >> np.arange(width - 1, -1, -1) & 1).astype(np.uint8)


def with_crc(bits: Bits, width: int, mask: int = 0) -> Bits:
    return np.concatenate([bits, crc(bits, width, mask)], axis=-1)


def passes_crc(bits: Bits, width: int, mask: int = 0) -> NDArray[np.bool_]:
    """For each row that ends in its CRC."""
    return (crc(bits[..., :-width], width, mask) == bits[..., -width:]).all(-1)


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

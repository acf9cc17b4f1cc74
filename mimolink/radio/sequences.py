"""Pseudo-random sequences that both ends make from a label, on any machine."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array


def fixed_bytes(label: str, count: int) -> NDArray[np.uint8]:
    """Pseudo-random bytes from SHAKE128, which no library's version can change."""
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(count), np.uint8)


def fixed_signs(label: str, *shape: int) -> Float32Array:
    count = int(np.prod(shape))
    bits = np.unpackbits(fixed_bytes(label, -(-count // 8)), count=count)
    return (1 - 2 * bits.astype(np.float32)).reshape(shape)

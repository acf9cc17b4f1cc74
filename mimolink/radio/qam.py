"""QPSK to 256-QAM, with the Gray labels of TS 38.211 (5.1) and unit mean power.

A symbol's even bits choose its real part, and its odd bits its imaginary part.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from mimolink.radio.crc import Bits

Symbols = NDArray[np.complex64]
Llrs = NDArray[np.float32]  # positive for a zero

MODULATIONS = {2: "QPSK", 4: "16-QAM", 6: "64-QAM", 8: "256-QAM"}  # by the bits in a symbol


@cache
def axis_levels(symbol_bits: int) -> tuple[Bits, NDArray[np.float32]]:
    """One axis's labels, (levels, its bits) in counting order, and their amplitudes."""
    width = symbol_bits // 2
    labels = np.arange(2**width)[:, None] >> np.arange(width - 1, -1, -1) & 1
    levels = np.zeros(2**width)
    for place, signs in enumerate(1 - 2 * labels.T[::-1]):
        levels = signs * (2**place - levels)
    return labels.astype(np.uint8), (levels / np.sqrt(2 * np.mean(levels**2))).astype(np.float32)


def modulate(bits: Bits, symbol_bits: int) -> Symbols:
    """(words, symbols * symbol_bits) to (words, symbols)."""
    by_axis = bits.reshape(len(bits), -1, symbol_bits // 2, 2).mT
    levels = axis_levels(symbol_bits)[1][by_axis @ 2 ** np.arange(symbol_bits // 2)[::-1]]
    return levels.reshape(len(bits), -1).view(np.complex64)


def demodulate(received: Symbols, symbol_bits: int) -> Llrs:
    """(words, symbols) to each bit's max-log likelihood ratio, times the noise's variance."""
    labels, levels = axis_levels(symbol_bits)
    axes = np.stack([received.real, received.imag], -1)
    distances = np.stack([level * (level - 2 * axes) for level in levels])
    llrs = [distances[ones].min(0) - distances[~ones].min(0) for ones in labels.T == 1]
    return np.stack(llrs, 2, dtype=np.float32).reshape(len(received), -1)

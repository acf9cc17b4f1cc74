"""Codewords that start with the prefix of their mode: try each mode, and keep the best."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.coding.bitstream import Bits

Prefix = tuple[int, ...]  # its bits. No mode's is the start of another's.


def numbered(number: int, width: int) -> Prefix:
    return tuple(number >> place & 1 for place in reversed(range(width)))


class Best:
    """Each sample's best codeword so far: that of least loss, and of those the shortest."""

    def __init__(self, samples: int, width: int) -> None:
        self.bits = np.zeros((samples, width), np.uint8)
        self.lengths = np.zeros(samples, np.int64)
        self.losses = np.full(samples, np.inf)

    def offer(
        self,
        prefix: Prefix,
        rows: IntArray,
        payloads: Bits,
        lengths: IntArray,
        losses: Float64Array,
    ) -> NDArray[np.bool_]:
        """One mode's payloads for these rows, with their lengths. Returns which of them won."""
        start, held = len(prefix), self.losses[rows]
        won = np.where(losses == held, start + lengths < self.lengths[rows], losses < held)
        if won.any():
            rows, end = rows[won], start + payloads.shape[1]
            self.bits[rows, :start], self.bits[rows, start:end] = prefix, payloads[won]
            self.bits[rows, end:] = 0
            self.lengths[rows], self.losses[rows] = start + lengths[won], losses[won]
        return won


def decode_modes(
    bits: Bits,
    decoders: Mapping[Prefix, Callable[[Bits], NDArray[np.complex64]]],
    shape: tuple[int, ...],
) -> NDArray[np.complex64]:
    """Each row through the decoder of its prefix. One that no mode starts with gives zeros."""
    decoded = np.zeros((len(bits), *shape), np.complex64)
    for prefix, decode in decoders.items():
        chosen = (bits[:, : len(prefix)] == prefix).all(1)
        if chosen.all():
            return decode(bits[:, len(prefix) :])
        if chosen.any():
            decoded[chosen] = decode(bits[chosen, len(prefix) :])
    return decoded

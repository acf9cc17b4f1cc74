"""Rows of bits, most significant first: the one place where codewords' fields are packed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.core.arrays import Integers

Packed = NDArray[np.uint8]  # (rows, bytes)
Bits = NDArray[np.uint8]  # (rows, bits), one to a byte


def width_for(choices: int) -> int:
    """The bits that tell this many choices apart."""
    return (choices - 1).bit_length()


def bytes_for(bits: int) -> int:
    return -(-bits // 8)


def pack_bits(bits: Bits, width: int) -> Packed:
    """Rows of `width` bits: these, and then zeros."""
    packed = np.packbits(bits, axis=1)
    missing = bytes_for(width) - packed.shape[1]
    return np.hstack([packed, np.zeros((len(bits), missing), np.uint8)]) if missing else packed


def unpack_bits(packed: Packed, width: int) -> Bits:
    return np.unpackbits(packed, axis=1, count=width)


class BitFields:
    """Unsigned fields of fixed widths, from 0 to 32, at the start of rows of `bits` bits."""

    def __init__(self, widths: ArrayLike, bits: int | None = None) -> None:
        widths = np.array(widths, np.int64)
        ends = widths.cumsum()
        self._used = int(widths.sum())
        self._bits = self._used if bits is None else bits
        if self._used > self._bits:
            raise ValueError(f"these fields do not fit in {bits} bits")
        # For each bit: the field that it belongs to, and its place there.
        self._fields = np.arange(len(widths)).repeat(widths)
        self._shifts = (ends[self._fields] - 1 - np.arange(self._used)).astype(np.uint32)
        self._ends, self._starts = ends, ends - widths

    def to_bits(self, fields: Integers) -> Bits:
        """(rows, fields) to (rows, the sum of the widths)."""
        return (fields.astype(np.uint32).take(self._fields, 1) >> self._shifts).astype(np.uint8) & 1

    def from_bits(self, bits: Bits) -> Integers:
        """The fields at the start of each row."""
        sums = np.zeros((len(bits), self._used + 1), np.uint32)  # they wrap, and differences hold
        np.cumsum(bits[:, : self._used] << self._shifts, axis=1, out=sums[:, 1:], dtype=np.uint32)
        return (sums.take(self._ends, 1) - sums.take(self._starts, 1)).astype(np.int64)

    def pack(self, fields: Integers) -> Packed:
        return pack_bits(self.to_bits(fields), self._bits)

    def unpack(self, packed: Packed) -> Integers:
        return self.from_bits(unpack_bits(packed, self._used))

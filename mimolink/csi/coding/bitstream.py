"""Rows of bits, most significant first: the one place where codewords' fields are packed."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled_in_place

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


def first_field(packed: Packed, width: int) -> IntArray:
    """The number that starts each row. It needs no compiled loop, and so suits a client."""
    return unpack_bits(packed, width) @ (1 << np.arange(width))[::-1]


class BitFields:
    """Unsigned fields of fixed widths, from 0 to 32, at the start of rows of `bits` bits."""

    def __init__(self, widths: ArrayLike, bits: int | None = None) -> None:
        self.widths = np.array(widths, np.int64)
        self.used = int(self.widths.sum())
        self.bits = self.used if bits is None else bits
        if self.used > self.bits:
            raise ValueError(f"these fields do not fit in {bits} bits")

    def pack(self, fields: IntArray) -> Packed:
        """(rows, fields) to (rows, bytes)."""
        if fields.shape[1] != len(self.widths):  # the loops check no bounds
            raise ValueError(f"{len(self.widths)} fields cannot be {fields.shape}")
        packed = np.zeros((len(fields), bytes_for(self.bits)), np.uint8)
        _pack(np.array(fields, np.int64, order="C"), self.widths, packed)
        return packed

    def unpack(self, packed: Packed) -> IntArray:
        """The fields at the start of each row."""
        if 8 * packed.shape[1] < self.used:
            raise ValueError(f"{self.used} bits cannot be {packed.shape} bytes")
        fields = np.empty((len(packed), len(self.widths)), np.int64)
        _unpack(np.array(packed, np.uint8, order="C"), self.widths, fields)
        return fields

    def to_bits(self, fields: IntArray) -> Bits:
        """(rows, fields) to (rows, the sum of the widths)."""
        return unpack_bits(self.pack(fields), self.used)

    def from_bits(self, bits: Bits) -> IntArray:
        return self.unpack(np.packbits(bits[:, : self.used], axis=1))


@compiled_in_place
def _pack(fields: IntArray, widths: IntArray, packed: Packed) -> None:
    for row in range(len(fields)):
        buffer = buffered = byte = 0
        for field, width in enumerate(widths):
            buffer = buffer << width | fields[row, field] & (1 << width) - 1
            buffered += width
            while buffered >= 8:
                buffered -= 8
                packed[row, byte] = buffer >> buffered & 0xFF
                byte += 1
        if buffered:
            packed[row, byte] = buffer << 8 - buffered & 0xFF


@compiled_in_place
def _unpack(packed: Packed, widths: IntArray, fields: IntArray) -> None:
    for row in range(len(fields)):
        buffer, buffered, byte = np.int64(0), 0, 0
        for field, width in enumerate(widths):
            while buffered < width:
                buffer = buffer << 8 | np.int64(packed[row, byte])
                buffered, byte = buffered + 8, byte + 1
            buffered -= width
            fields[row, field] = buffer >> buffered & (1 << width) - 1

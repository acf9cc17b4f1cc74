"""What is fixed for a batch of codewords, and so travels once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.nesting import (
    SLOT_BITS,
    Checked,
    Choice,
    Nested,
    Nesting,
    Periodic,
    Tracked,
    mismatched_header,
)
from mimolink.csi.codecs.quantity import CHANNEL, Precoders, Quantity
from mimolink.csi.coding.bitstream import BitFields, Packed, bytes_for, unpack_bits, width_for
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.radio.crc import passes_crc


@dataclass(frozen=True)
class Header:
    nesting: Nesting
    layout: Layout
    bits: int  # the most that one sample takes
    target_nmse_db: float | None = None  # with one, each codeword starts with its own length
    snr_db: float | None = None  # of the input, for the encoder: estimated if None, exact if inf
    quantity: Quantity = CHANNEL

    @classmethod
    def of_modes(cls, modes: Sequence[Self]) -> Self:
        """For codewords that each start with the number of their mode."""
        bits = width_for(len(modes)) + max(mode.bits for mode in modes)
        return replace(modes[0], nesting=Choice(tuple(mode.as_nested for mode in modes)), bits=bits)

    def __post_init__(self) -> None:
        if self.bits < 1:
            raise InvalidInputError(f"a sample needs at least 1 bit, not {self.bits}.")
        if self.bits > limits.BITS:
            raise LimitExceededError(
                f"{self.bits} bits a sample is past the limit of {limits.BITS}."
            )
        if self.target_nmse_db is not None and not -math.inf < self.target_nmse_db < 0:
            raise InvalidInputError(
                f"the target NMSE must be a negative number of dB, not {self.target_nmse_db}."
            )

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.nesting, self.layout, self.bits, self.target_nmse_db, self.snr_db))

    @property
    def codec(self) -> str:
        return self.nesting.name

    @property
    def model_id(self) -> str:
        return self.nesting.id

    @property
    def is_tracked(self) -> bool:
        return isinstance(self.unchecked.nesting, Tracked | Periodic)

    @cached_property
    def unchecked(self) -> Self:
        """The header of what precedes the check bits: itself, if there are none."""
        return self.of_nested(self.nesting.inner) if isinstance(self.nesting, Checked) else self

    @cached_property
    def row_bytes(self) -> int:
        return bytes_for(self.bits)

    @property
    def precoder_layout(self) -> Layout:
        """That of the ideal precoders, as an input: 3GPP's target CSI."""
        if not isinstance(quantity := self.quantity, Precoders):
            raise InvalidInputError("these codewords hold a channel, which precoders cannot score.")
        shape = quantity.layers(self.layout), quantity.bands(self.layout), self.layout.antennas
        return Layout(shape, Domain.PRECODERS, self.layout.panel)

    @property
    def as_nested(self) -> Nested:
        return Nested(self.nesting, self.bits)

    def of_nested(self, part: Nested) -> Self:
        """The header that a part of these codewords would have alone."""
        return replace(self, nesting=part.nesting, bits=part.bits)

    @cached_property
    def modes(self) -> tuple[Self, ...]:
        """The header of each codec that a sample may use: itself alone, for one codec."""
        if not isinstance(self.nesting, Choice):
            return (self,)
        modes = tuple(map(self.of_nested, self.nesting.modes))
        if self.target_nmse_db is not None or self.of_modes(modes) != self:
            raise mismatched_header()
        return modes

    @cached_property
    def length_bits(self) -> int:
        """The width of the length field at the start of each codeword."""
        return 0 if self.target_nmse_db is None else self.bits.bit_length()

    @cached_property
    def prefix_bits(self) -> int:
        """The width of a codeword's first field, which is its length, mode or slot, if any."""
        if isinstance(self.nesting, Periodic):
            return SLOT_BITS
        return self.length_bits + width_for(len(self.modes))

    @cached_property
    def prefix(self) -> BitFields:
        return BitFields([self.prefix_bits])

    @cached_property
    def mode_lengths(self) -> tuple[int, ...]:
        """The most bits that a codeword of each mode takes."""
        return tuple(width_for(len(self.modes)) + mode.bits for mode in self.modes)

    @cached_property
    def length_by_prefix(self) -> IntArray:
        values = np.arange(2**self.prefix_bits)
        if isinstance(self.nesting, Periodic):
            return np.where(values, SLOT_BITS, self.bits)
        if self.length_bits:
            return values.clip(self.length_bits, self.bits)
        return np.take(self.mode_lengths, values, mode="clip")

    def modes_of(self, packed: Packed) -> IntArray:
        """Each codeword's index into `unchecked.modes`."""
        if not (last := len(self.unchecked.modes) - 1):
            return np.zeros(len(packed), np.int64)
        return np.minimum(packed[:, 0] >> 8 - self.unchecked.prefix_bits, last, dtype=np.int64)

    def fails_check(self, packed: Packed) -> NDArray[np.bool_]:
        """Whether each codeword fails its check bits. A tracked one is left to its stream."""
        if not isinstance(self.nesting, Checked) or self.is_tracked:
            return np.zeros(len(packed), bool)
        return ~passes_crc(unpack_bits(packed, self.bits), self.nesting.width)

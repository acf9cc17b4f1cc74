"""A batch of codewords, and the header that they share."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import mul
from typing import Self

import numpy as np

from mimolink.core import limits
from mimolink.core.arrays import Integers
from mimolink.csi.codecs.quantity import CHANNEL, Quantity
from mimolink.csi.coding.bitstream import BitFields, Packed, bytes_for, width_for
from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, LimitExceededError

MOST_MODES = 4
MODE = re.compile(r"([\w.-]+):([0-9]{1,5})")  # a model's id, and its bits


@dataclass(frozen=True)
class Header:
    """What is fixed for a batch, and so travels once.

    Where each sample chooses among several codecs, `codec` is NAME+NAME, `model_id` is
    ID:BITS+ID:BITS, and each codeword starts with the number of its mode.
    """

    codec: str
    model_id: str
    layout: Layout
    bits: int  # the most that one sample takes
    target_nmse_db: float | None = None  # with one, each codeword starts with its own length
    snr_db: float | None = None  # of the input, for the encoder: estimated if None, exact if inf
    quantity: Quantity = CHANNEL

    @classmethod
    def of_modes(cls, modes: Sequence[Self]) -> Self:
        return replace(
            modes[0],
            codec="+".join(mode.codec for mode in modes),
            model_id="+".join(f"{mode.model_id}:{mode.bits}" for mode in modes),
            bits=width_for(len(modes)) + max(mode.bits for mode in modes),
        )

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
        return hash((self.model_id, self.layout, self.bits, self.target_nmse_db, self.snr_db))

    @cached_property
    def row_bytes(self) -> int:
        return bytes_for(self.bits)

    @cached_property
    def modes(self) -> tuple[Self, ...]:
        """The header of each codec that a sample may use: itself alone, for one codec."""
        if "+" not in self.model_id:
            return (self,)
        names, found = self.codec.split("+"), list(map(MODE.fullmatch, self.model_id.split("+")))
        if all(found) and len(names) == len(found) <= MOST_MODES and self.target_nmse_db is None:
            modes = tuple(
                replace(self, codec=name, model_id=mode[1], bits=int(mode[2]))
                for name, mode in zip(names, filter(None, found), strict=True)
            )
            if self.of_modes(modes) == self:
                return modes
        raise InvalidInputError("the codewords' codec, model id and bits do not belong together.")

    @cached_property
    def length_bits(self) -> int:
        """The width of the length field at the start of each codeword."""
        return 0 if self.target_nmse_db is None else self.bits.bit_length()

    @cached_property
    def prefix_bits(self) -> int:
        """The width of a codeword's first field, which is its length or its mode, if any."""
        return self.length_bits + width_for(len(self.modes))

    @cached_property
    def prefix(self) -> BitFields:
        return BitFields([self.prefix_bits])

    @cached_property
    def mode_lengths(self) -> tuple[int, ...]:
        """The most bits that a codeword of each mode takes."""
        return tuple(width_for(len(self.modes)) + mode.bits for mode in self.modes)

    @cached_property
    def length_by_prefix(self) -> Integers:
        values = np.arange(2**self.prefix_bits)
        if self.length_bits:
            return values.clip(self.length_bits, self.bits)
        return np.take(self.mode_lengths, values, mode="clip")

    def modes_of(self, packed: Packed) -> Integers:
        """Each codeword's index into `modes`."""
        if len(self.modes) == 1:
            return np.zeros(len(packed), np.int64)
        return np.minimum(packed[:, 0] >> 8 - self.prefix_bits, len(self.modes) - 1, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Codewords:
    """`packed` has a row of bytes for each sample: its bits, then zeros that need not be sent."""

    header: Header
    packed: Packed = field(repr=False)
    arrangement: Arrangement | None = None  # the axes of the array that was encoded
    nmse_db: float | None = None  # as the encoder measured it

    def __post_init__(self) -> None:
        packed, row_bytes = self.packed, self.header.row_bytes
        if packed.dtype != np.uint8 or packed.shape[1:] != (row_bytes,) or not len(packed):
            raise InvalidInputError(
                f"the codewords are cut or padded: at {self.header.bits} bits they are uint8 of "
                f"shape (samples, {row_bytes}), not {packed.dtype} of shape {packed.shape}."
            )

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, samples: slice) -> Self:
        return replace(self, packed=self.packed[samples], nmse_db=None)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        if any(part.header != first.header for part in parts):
            raise InvalidInputError("only codewords of one model, shape and budget can be joined.")
        return cls(first.header, np.concatenate([part.packed for part in parts]), first.arrangement)

    @cached_property
    def mode_counts(self) -> list[int]:
        """The samples in each of the header's modes."""
        modes = self.header.modes
        if len(modes) == 1:
            return [len(self.packed)]
        return np.bincount(self.header.modes_of(self.packed), minlength=len(modes)).tolist()

    @property
    def used(self) -> list[Header]:
        """The modes that any sample is in."""
        return list(compress(self.header.modes, self.mode_counts))

    @property
    def codec(self) -> str:
        """The name of the codec that was used, or of several, joined by +."""
        return "+".join(mode.codec for mode in self.used)

    @property
    def fallback_samples(self) -> int:
        """The samples that went through paths, since no default model served them well."""
        return self.mode_counts[-1] if len(self.mode_counts) > 1 else 0

    @property
    def fell_back_from(self) -> str | None:
        return self.header.modes[0].codec if self.fallback_samples else None

    @property
    def lengths(self) -> Integers:
        """The bits that each sample takes, all counted."""
        return self.header.length_by_prefix[self.header.prefix.unpack(self.packed)[:, 0]]

    @property
    def bits_by_mode(self) -> list[int]:
        if self.header.length_bits:
            return [int(self.lengths.sum())]
        return list(map(mul, self.header.mode_lengths, self.mode_counts))

    @property
    def total_bits(self) -> int:
        return sum(self.bits_by_mode)

    @property
    def bits_per_sample(self) -> float:
        return self.total_bits / len(self)

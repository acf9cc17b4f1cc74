"""A batch of codewords, with the header that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import mul
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.coding.bitstream import Packed, first_field
from mimolink.csi.io.arrangement import Arrangement
from mimolink.errors import InvalidInputError

LEAST_UNUSED_BITS = 24  # fewer zeros may end any codeword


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

    @property
    def failed(self) -> NDArray[np.bool_]:
        """Whether each fails its check bits, and so decodes to zeros."""
        return self.header.fails_check(self.packed)

    @cached_property
    def mode_counts(self) -> list[int]:
        """The samples in each of the header's modes."""
        modes = self.header.unchecked.modes
        if len(modes) == 1:
            return [len(self.packed)]
        return np.bincount(self.header.modes_of(self.packed), minlength=len(modes)).tolist()

    @property
    def used(self) -> list[Header]:
        """The modes that any sample is in."""
        return list(compress(self.header.unchecked.modes, self.mode_counts))

    @property
    def codec(self) -> str:
        """The name of the codec that was used, or of several, joined by +."""
        return "+".join(mode.codec for mode in self.used)

    @property
    def fallback_samples(self) -> int:
        """The samples that paths sent in place of the default model."""
        return self.mode_counts[-1] if len(self.mode_counts) > 1 else 0

    @property
    def fell_back_from(self) -> str | None:
        return self.header.unchecked.modes[0].codec if self.fallback_samples else None

    @property
    def lengths(self) -> IntArray:
        """The bits that each sample takes, all counted."""
        return self.header.length_by_prefix[first_field(self.packed, self.header.prefix_bits)]

    @property
    def bits_by_mode(self) -> list[int]:
        if self.header.prefix_bits and len(self.header.modes) == 1:
            return [int(self.lengths.sum())]
        if not self.header.prefix_bits:  # one length, whatever the mode
            return [self.header.bits * count for count in self.mode_counts]
        return list(map(mul, self.header.mode_lengths, self.mode_counts))

    @property
    def total_bits(self) -> int:
        return sum(self.bits_by_mode)

    @property
    def unused_bits(self) -> int:
        """The zeros that pad codewords which had no more to say, as at a noise floor."""
        if np.count_nonzero(self.packed[:, -2:-1]) == len(self) or self.header.length_bits:
            return 0
        used = 8 * (self.header.row_bytes - (self.packed[:, ::-1] != 0).argmax(1))
        unused = self.lengths - used * self.packed.any(1)
        return int(unused[unused >= LEAST_UNUSED_BITS].sum())

    @property
    def bits_per_sample(self) -> float:
        return self.total_bits / len(self)


def check_codewords(given: object) -> None:
    if not isinstance(given, Codewords):
        raise InvalidInputError(
            f"decode takes the codewords that encode gave, not a {type(given).__name__}. "
            "What transmit gave goes to receive."
        )

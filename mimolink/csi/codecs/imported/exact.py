"""Latent values that are sent exactly: a network's own levels or indices, or Release 20's."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.coding.bitstream import width_for
from mimolink.errors import InvalidInputError

RELEASE_20 = "32x1,32x2,64x2,96x2,128x2,192x2"


@dataclass(frozen=True, eq=False)
class LevelCoder:
    """Each of the first `sent` values is its nearest level. The decoder gets 0 for the others."""

    levels: Float32Array  # ascending
    sent: int
    values: int

    @classmethod
    def of_indices(cls, count: int, values: int) -> Self:
        return cls(np.arange(count, dtype=np.float32), values, values)

    @cached_property
    def depths(self) -> IntArray:
        return width_for(len(self.levels)) * (np.arange(self.values) < self.sent)

    @property
    def bits(self) -> int:
        return int(self.depths.sum())

    def quantise(self, values: Float32Array) -> IntArray:
        edges = (self.levels[1:] + self.levels[:-1]) / 2
        return np.searchsorted(edges, np.nan_to_num(values), "right") * (self.depths > 0)

    def restore(self, codes: IntArray) -> Float32Array:
        return self.levels.take(codes, mode="clip") * (self.depths > 0)


class Payload(NamedTuple):
    """A layer, as so many values between 0 and 1, each uniformly quantised.

    One bit has the levels 1/4 and 3/4, and two have 1/8, 3/8, 5/8 and 7/8.
    """

    values: int
    depth: int  # the bits of a value

    @classmethod
    def parse_list(cls, text: str) -> tuple[Self, ...]:
        """Such as 32x1,64x2, or all for Release 20's. The result ascends in bits."""
        names = (RELEASE_20 if text == "all" else text).replace(",", " ").split()
        if not names or not all(re.fullmatch(r"[1-9][0-9]{0,2}x[1-8]", name) for name in names):
            raise InvalidInputError(
                f"a payload is VALUESxBITS, such as 64x2, a list of those, or all; not {text!r}."
            )
        payloads = {cls(*map(int, name.split("x"))) for name in names}
        if len({payload.bits for payload in payloads}) < len(payloads):
            raise InvalidInputError(f"two payloads of {text} have the same bits. Leave one out.")
        return tuple(sorted(payloads, key=lambda payload: payload.bits))

    @property
    def bits(self) -> int:
        return self.values * self.depth

    def coder(self, values: int) -> LevelCoder:
        """For an encoder of so many values, of which it sends the first."""
        levels = (np.arange(2**self.depth) + 0.5) / 2**self.depth
        return LevelCoder(levels.astype(np.float32), self.values, values)

    def __str__(self) -> str:
        return f"{self.values}x{self.depth}"

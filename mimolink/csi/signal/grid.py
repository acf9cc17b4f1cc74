"""Subcarriers as a radio gives them: each row's index, and the rows and antennas that are null."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.core.arrays import IntArray
from mimolink.errors import InvalidInputError, LimitExceededError

Mask = NDArray[np.bool_]

LONGEST_TEXT = 2**16
_NUMBER = r"-?[0-9]{1,6}"
_RANGE = re.compile(rf"({_NUMBER})(?:\.\.({_NUMBER})(?::([1-9][0-9]{{0,5}}))?)?")
_MATLAB_RANGE = re.compile(rf"({_NUMBER})(?::({_NUMBER}))?:({_NUMBER})")
_GRID = re.compile(r"([^;]*)(?:;null=([^;]*))?(?:;dead=([^;]*))?")


@dataclass(frozen=True)
class Grid:
    """The rows of a frequency response, as text such as `0..31,-32..-1;null=0,29..35;dead=7`.

    Null rows and dead antennas hold no channel, and are numbered from 0 as they stand in the array.
    """

    subcarriers: tuple[int, ...]  # the index of each row
    null_rows: tuple[int, ...] = ()
    dead_antennas: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.subcarriers)) < max(len(self.subcarriers), 1):
            raise InvalidInputError("each row needs a subcarrier of its own: list each index once.")
        if self.span > limits.SUBCARRIERS:
            raise LimitExceededError(
                f"these subcarriers span {self.span} steps, and the limit is {limits.SUBCARRIERS}."
            )
        _check_subset(self.null_rows, len(self.subcarriers), "null rows")
        _check_subset(self.dead_antennas, limits.ANTENNAS, "dead antennas")

    @classmethod
    def ascending(cls, rows: int) -> Self:
        return cls(parse_subcarriers("ascending", rows))

    @classmethod
    def with_nulls(cls, subcarriers: tuple[int, ...], heard: Mask) -> Self:
        """heard: (rows, antennas). A row or an antenna with no true entry is null."""
        nulls = (tuple(np.flatnonzero(~heard.any(axis)).tolist()) for axis in (1, 0))
        return cls(subcarriers, *nulls)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Undo `str`."""
        if len(text) > LONGEST_TEXT or not (parts := _GRID.fullmatch(text)):
            raise InvalidInputError(
                f"a grid reads like -32..31;null=0..3,32;dead=7, not {text[:64]!r}."
            )
        return cls(*(_parse_ranges(part) if part else () for part in parts.groups()))

    def __str__(self) -> str:
        parts = {"": self.subcarriers, ";null=": self.null_rows, ";dead=": self.dead_antennas}
        return "".join(label + as_ranges(values) for label, values in parts.items() if values)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.subcarriers, self.null_rows, self.dead_antennas))

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse samples of ([UE antennas,] subcarriers, antennas) that it cannot describe."""
        *ue_antennas, rows, antennas = shape
        if rows != len(self.subcarriers):
            raise InvalidInputError(
                f"{len(self.subcarriers)} subcarriers are listed, but a sample has {rows}. "
                "Give one index for each row, null or not."
            )
        _check_subset(self.dead_antennas, antennas, "dead antennas")
        if (entries := math.prod((*ue_antennas, self.span, antennas))) > limits.SAMPLE_VALUES:
            raise LimitExceededError(
                f"with the gaps between its subcarriers, a sample has {entries} entries, and the "
                f"limit is {limits.SAMPLE_VALUES}."
            )

    @cached_property
    def positions(self) -> IntArray:
        """Each row's place, from 0, on the coarsest even grid that holds them all."""
        steps = np.array(self.subcarriers) - min(self.subcarriers)
        return steps // (np.gcd.reduce(steps) or 1)

    @cached_property
    def span(self) -> int:
        """The length of that even grid."""
        return int(self.positions.max()) + 1

    @cached_property
    def live_rows(self) -> IntArray:
        """The rows that are not null, in ascending frequency."""
        rows = np.argsort(self.subcarriers)
        return rows[~np.isin(rows, self.null_rows)]

    @property
    def is_plain(self) -> bool:
        """Ascending, even and full: what a layout with no grid means."""
        return not self.dead_antennas and np.array_equal(self.live_rows, np.arange(self.span))

    def live(self, antennas: int) -> Mask:
        """(rows, antennas): false at each null row and dead antenna."""
        mask = np.ones((len(self.subcarriers), antennas), bool)
        mask[list(self.null_rows)] = mask[:, list(self.dead_antennas)] = False
        return mask


def parse_subcarriers(text: str, rows: int) -> tuple[int, ...]:
    """Each row's index, from `ascending`, `fft`, or ranges such as `-28..-2:2,-1,1..27:2,28`."""
    centred = np.arange(rows) - rows // 2
    orders = {"ascending": centred, "fft": np.fft.ifftshift(centred)}
    if (name := text.strip().lower()) in orders:
        return tuple(orders[name].tolist())
    return _parse_ranges(
        _respelt(text), "the subcarriers as ascending, fft, or indices such as -28..-1,1..28"
    )


def parse_nulls(text: str, rows: int) -> tuple[int, ...]:
    """The numbers of some rows, from `none`, or ranges such as `0,1,29..35`."""
    if text.strip().lower() == "none":
        return ()
    nulls = sorted(set(_parse_ranges(_respelt(text), "the nulls as none, or as 0,1,29..35")))
    if nulls[0] < 0 or nulls[-1] >= rows or len(nulls) == rows:
        raise InvalidInputError(
            f"the nulls are rows of the array, from 0 to {rows - 1}, and must leave one live. "
            f"{as_ranges(nulls)[:64]} are not."
        )
    return tuple(nulls)


def _respelt(text: str) -> str:
    """MATLAB's `[-28:2:-2 1:28]`, or a list as Python or NumPy prints it, in our spelling."""
    bare = re.sub(r"^\s*(?:array)?[\[({]+|[\])}]+\s*$", "", text[:LONGEST_TEXT])
    parts = re.split(r"[,\s]+", re.sub(r" ?(\.\.|:) ?", r"\1", bare).strip(", \t\n"))
    for at, part in enumerate(parts):
        if match := _MATLAB_RANGE.fullmatch(part):
            first, step, last = int(match[1]), int(match[2] or 1), int(match[3])
            if step and (last - first) / step >= 1:  # else it may be a slice of Python's
                parts[at] = f"{first}..{last}:{abs(step)}"
    return ",".join(parts)


def _parse_ranges(text: str, usage: str = "indices such as -28..-1,1..28") -> tuple[int, ...]:
    """Ranges are FIRST..LAST[:STEP], hold both their ends, and may count down."""
    values: list[int] = []
    for part in text.split(",", limits.SUBCARRIERS):
        if not (match := _RANGE.fullmatch(part.strip())):
            raise InvalidInputError(
                f"{part[:32]!r} is no index or range. Give {usage}, with any step as in 0..28:2."
            )
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        run = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
        if len(values) + len(run) > limits.SUBCARRIERS:
            raise LimitExceededError(f"more than {limits.SUBCARRIERS} indices are listed.")
        values += run
    return tuple(values)


def as_ranges(values: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for value in values:
        run = runs[-1] if runs else []
        if len(run) == 1 or (run and value - run[-1] == run[1] - run[0]):
            run.append(value)
        elif len(run) == 2:  # a pair is no range, but its second value may start one
            runs.append([run.pop(), value])
        else:
            runs.append([value])
    return ",".join(map(_as_range, runs))


def _as_range(run: list[int]) -> str:
    step = abs(run[-1] - run[0]) // max(len(run) - 1, 1)
    if len(run) < (3 if step == 1 else 4):
        return ",".join(map(str, run))
    return f"{run[0]}..{run[-1]}" + (f":{step}" if step > 1 else "")


def _check_subset(members: Sequence[int], size: int, what: str) -> None:
    if len(members) >= size or any(low >= high for low, high in pairwise((-1, *members, size))):
        raise InvalidInputError(
            f"the {what} must be in ascending order, from 0 to {size - 1}, and leave one live."
        )

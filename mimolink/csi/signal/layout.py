"""What the axes of a CSI sample mean."""

import math
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.csi.signal.grid import Grid
from mimolink.errors import InvalidInputError, LimitExceededError

Csi = NDArray[np.complex64]

BENCHMARK_SUBCARRIERS = 257
BLOCK_BYTES = 2 * limits.MIB


class Domain(StrEnum):
    ANGLE_DELAY = "angle-delay"
    FREQUENCY = "frequency"
    PRECODERS = "precoders"


AXES = {
    Domain.ANGLE_DELAY: ("angle", "delay"),
    Domain.FREQUENCY: ("subcarrier", "antenna"),
    Domain.PRECODERS: ("subband", "port"),
}
OUTER_AXIS = {Domain.ANGLE_DELAY: "ue", Domain.FREQUENCY: "ue", Domain.PRECODERS: "layer"}


class Panel(NamedTuple):
    """An antenna array, whose ports count through rows first, then columns, then polarisations."""

    polarisations: int
    columns: int
    rows: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[12](x[1-9][0-9]{0,2}){2}", text):
            raise InvalidInputError(
                f"a panel is POLARISATIONSxCOLUMNSxROWS, such as 2x8x2, not {text!r}."
            )
        return cls(*map(int, text.split("x")))

    def __str__(self) -> str:
        return "x".join(map(str, self))


@dataclass(frozen=True)
class Layout:
    """One sample: ([UE antennas,] angles, taps), or ([UE antennas,] subcarriers, antennas).

    Precoders are ([layers,] subbands, ports), and their layers count as `ue_antennas`.
    """

    shape: tuple[int, ...]
    domain: Domain = Domain.ANGLE_DELAY
    panel: Panel | None = None  # a linear array, if none
    grid: Grid | None = None  # ascending, even subcarriers with no nulls, if none

    def __post_init__(self) -> None:
        if len(self.shape) not in (2, 3) or min(self.shape) < 1:
            raise InvalidInputError(
                f"a sample of shape {self.shape} is not CSI. A batch is (samples, angles, taps) or "
                "(samples, subcarriers, antennas), with any UE antennas as the second axis."
            )
        for what, count, most in (
            ("antennas", self.antennas, limits.ANTENNAS),
            ("UE antennas", self.ue_antennas, limits.UE_ANTENNAS),
            ("taps or subcarriers", self.length, limits.SUBCARRIERS),
            ("entries", self.size, limits.SAMPLE_VALUES),
        ):
            if count > most:
                raise LimitExceededError(
                    f"a sample of {self} has {count} {what}, and the limit is {most}. "
                    "If those are not its axes, give its domain or axes."
                )
        if self.panel and (math.prod(self.panel) != self.antennas or min(self.panel) < 1):
            raise InvalidInputError(f"a {self.panel} panel does not have {self.antennas} antennas.")
        if self.grid:
            if not self.in_frequency:
                raise InvalidInputError("only a frequency response has subcarriers.")
            self.grid.check(self.shape)

    @classmethod
    def parse(cls, shape: tuple[int, ...], domain: Domain, panel: str, grid: str) -> Self:
        """With its panel and grid as text, which is empty for none."""
        parsed = Grid.parse(grid) if grid else None
        layout = cls(shape, domain, Panel.parse(panel) if panel else None, parsed)
        return replace(layout, grid=None) if parsed and parsed.is_plain else layout

    @cached_property
    def grid_or_plain(self) -> Grid:
        return self.grid or Grid.ascending(self.length)

    @cached_property
    def in_frequency(self) -> bool:
        return self.domain == Domain.FREQUENCY

    @cached_property
    def of_precoders(self) -> bool:
        return self.domain == Domain.PRECODERS

    @cached_property
    def antennas(self) -> int:
        return self.shape[-2 if self.domain == Domain.ANGLE_DELAY else -1]

    @cached_property
    def length(self) -> int:
        """The number of taps, subcarriers or subbands."""
        return self.shape[-1 if self.domain == Domain.ANGLE_DELAY else -2]

    @cached_property
    def ue_antennas(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def most_antennas(self) -> int:
        """At the larger end."""
        return max(self.antennas, self.ue_antennas)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def sample_bytes(self) -> int:
        return self.size * np.dtype(np.complex64).itemsize

    @cached_property
    def block(self) -> int:
        """The samples to read, or to send, at a time."""
        return min(max(BLOCK_BYTES // self.sample_bytes, 1), limits.BATCH)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The names of a batch's axes."""
        return ("sample", *(OUTER_AXIS[self.domain],) * (len(self.shape) - 2), *AXES[self.domain])

    def zeroed(self, csi: Csi) -> Csi:
        """Samples with zeros at the nulls. They are copied only if they held something there."""
        if not self.grid:
            return csi
        rows, antennas = list(self.grid.null_rows), list(self.grid.dead_antennas)
        if (rows and csi[..., rows, :].any()) or (antennas and csi[..., antennas].any()):
            csi = csi.copy()
            csi[..., rows, :] = csi[..., antennas] = 0
        return csi

    def __str__(self) -> str:
        return f"shape {self.shape} ({', '.join(self.axes[1:])})"


def check_finite(csi: Csi, first_sample: int = 0, origin: str = "the batch") -> None:
    # The energy is far quicker to find, but overflows before any one value does.
    if math.isfinite(np.vdot(csi, csi).real) or np.isfinite(csi).all():
        return
    sample = int(np.argmin(np.isfinite(csi).reshape(len(csi), -1).all(1)))
    value = "NaN" if np.isnan(csi[sample]).any() else "an infinite value, or one too large"
    raise InvalidInputError(
        f"sample {first_sample + sample} of {origin} holds {value}. "
        "Remove or repair it, and send it again."
    )

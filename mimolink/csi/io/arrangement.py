"""The axes of a user's array, and the way between them and a plain batch of samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.signal.layout import AXES, OUTER_AXIS, Csi, Domain, Layout, Panel
from mimolink.errors import InvalidInputError

SAMPLE_AXES = ("sample", "time")
PORT_AXES = ("polarisation", "antenna", "column", "row")
PRECODER_AXES = ("layer", "subband", "port")
BATCH_ORDER = (*SAMPLE_AXES, "ue", "angle", "delay", "subcarrier", *PORT_AXES, *PRECODER_AXES)


@dataclass(frozen=True)
class Arrangement:
    """The name and size of each axis of a complex array.

    A batch is (samples, *layout.shape). Its samples count through `time` first, and then through
    the `sample` axes from the last to the first, so each UE's reports lie side by side.
    """

    names: tuple[str, ...]
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        named = [name for name in self.names if name != "sample"]
        inner = set(named) - {"time", "ue"}
        in_frequency = inner <= {"subcarrier", *PORT_AXES} and not (
            "antenna" in inner and inner & {"column", "row"}
        )
        of_precoders = {"subband", "port"} <= {*named} <= {"time", *PRECODER_AXES}
        if (
            len(set(named)) < len(named)
            or not inner
            or not (in_frequency or of_precoders or inner <= {"angle", "delay"})
        ):
            raise InvalidInputError(
                f"{','.join(self.names)} are not the axes of CSI. Name angle and delay, or "
                "subcarrier and antenna (or polarisation, column and row), with any of sample, "
                "time, ue and part (real, imaginary). Only sample may be named twice. "
                "Precoders have subband, port and layer, in place of subcarrier, antenna and ue."
            )

    @classmethod
    def parse(cls, text: str, layout: Layout, samples: int) -> Self:
        """Undo `str`, for so many samples. A name with no size has the layout's."""
        usual = dict(zip(layout.axes, (samples, *layout.shape), strict=True))
        axes = [axis.partition("=") for axis in text.split(",")]
        parsed = cls(
            tuple(name for name, _, _ in axes),
            tuple(int(size) if size.isdecimal() else usual.get(name, 0) for name, _, size in axes),
        )
        if (parsed.samples, parsed.domain, parsed.sample_shape) != (
            samples,
            layout.domain,
            layout.shape,
        ):
            raise InvalidInputError(f"the axes {text} are not those of {samples} of {layout}.")
        return parsed

    def __str__(self) -> str:
        return ",".join(map("{}={}".format, self.names, self.shape))

    def size(self, *names: str) -> int:
        """The product of the sizes of the axes with these names."""
        return math.prod(n for name, n in zip(self.names, self.shape, strict=True) if name in names)

    @cached_property
    def samples(self) -> int:
        return self.size(*SAMPLE_AXES)

    @property
    def steps(self) -> int | None:
        """The length of the `time` axis, if there is one."""
        return self.size("time") if "time" in self.names else None

    @property
    def domain(self) -> Domain:
        if "subband" in self.names:
            return Domain.PRECODERS
        in_taps = {*self.names} & {*AXES[Domain.ANGLE_DELAY]}
        return Domain.ANGLE_DELAY if in_taps else Domain.FREQUENCY

    @property
    def sample_shape(self) -> tuple[int, ...]:
        outer = OUTER_AXIS[self.domain]
        matrix = self.size("angle", "subcarrier", "subband"), self.size("delay", "port", *PORT_AXES)
        return (self.size(outer), *matrix) if outer in self.names else matrix

    @property
    def counts(self) -> dict[str, int]:
        """The samples, UE antennas, subcarriers or taps, and antennas."""
        if self.domain == Domain.PRECODERS:
            return {"samples": self.samples} | {f"{n}s": self.size(n) for n in PRECODER_AXES}
        length = "subcarriers" if self.domain == Domain.FREQUENCY else "taps"
        return {
            "samples": self.samples,
            "ue_antennas": self.size("ue"),
            length: self.size("subcarrier", "delay"),
            "antennas": self.size("angle", *PORT_AXES),
        }

    def layout(self, panel: Panel | None = None) -> Layout:
        """Axes of polarisations, columns and rows state the panel themselves."""
        if {*self.names} & {"polarisation", "column", "row"}:
            sizes = self.size("polarisation"), self.size("antenna", "column"), self.size("row")
            own = Panel.parse("x".join(map(str, sizes)))
            splits_antennas = panel and "antenna" in self.names and panel[0] == own[0]
            if panel not in (None, own) and not splits_antennas:
                raise InvalidInputError(f"the axes {self} are of a {own} panel, not of {panel}.")
            panel = panel or own
        return Layout(self.sample_shape, self.domain, panel)

    def with_samples(self, samples: int) -> Self:
        """The same axes for another count: the first `sample` axis changes, or one is added.

        Where the other sample axes do not divide the count, they are merged into the first.
        """
        if samples == self.samples:
            return self
        axes = list(zip(self.names, self.shape, strict=True))
        if "sample" not in self.names:
            axes.insert(0, ("sample", 1))
        first = [name for name, _ in axes].index("sample")
        others = self.samples // axes[first][1]
        axes[first] = ("sample", samples if samples % others else samples // others)
        if samples % others:
            axes = [
                axis for at, axis in enumerate(axes) if at == first or axis[0] not in SAMPLE_AXES
            ]
        return type(self)(*zip(*axes, strict=True))

    def restore(self, csi: Csi) -> Csi:
        """A batch, as a view with these axes."""
        fitted = self.with_samples(len(csi))
        return csi.reshape(fitted._batch_shape).transpose(fitted._from_batch)

    def restore_precoders(self, precoders: NDArray[Any]) -> NDArray[Any]:
        """A batch of precoders: with these axes if they are such, or as (samples, [time,] ...)."""
        if self.domain == Domain.PRECODERS:
            layers = np.moveaxis(precoders.reshape(*precoders.shape[:3], -1), -1, 1)
            sizes = zip(self.names, self.shape, strict=True)
            shape = tuple(layers.shape[1] if name == "layer" else size for name, size in sizes)
            return type(self)(self.names, shape).restore(layers)
        steps = self.with_samples(len(precoders)).steps
        return precoders.reshape(-1, steps, *precoders.shape[1:]) if steps else precoders

    def precoder_axes(self, has_layers: bool) -> str:
        """Those that `restore_precoders` gives."""
        if self.domain == Domain.PRECODERS:
            return ",".join(self.names)
        return f"sample,{'time,' * bool(self.steps)}subband,port{',layer' * has_layers}"

    def to_batch(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array with these axes, or one of its `pieces`, as a batch."""
        return values.transpose(self._to_batch).reshape(self._any_batch)

    def pieces(self, start: int, stop: int) -> Iterator[tuple[slice, ...]]:
        """Indices into the array that hold samples `start` to `stop` of the batch, in order."""
        axes = [axis for axis in self._to_batch if self.names[axis] in SAMPLE_AXES]
        for box in _boxes([self.shape[axis] for axis in axes], start, stop):
            index = [slice(None)] * len(self.names)
            for axis, span in zip(axes, box, strict=False):
                index[axis] = span
            yield tuple(index)

    @cached_property
    def _to_batch(self) -> list[int]:
        return sorted(range(len(self.names)), key=lambda axis: BATCH_ORDER.index(self.names[axis]))

    @cached_property
    def _from_batch(self) -> list[int]:
        return np.argsort(self._to_batch).tolist()

    @cached_property
    def _batch_shape(self) -> list[int]:
        return [self.shape[axis] for axis in self._to_batch]

    @cached_property
    def _any_batch(self) -> tuple[int, ...]:
        return (-1, *self.sample_shape)


def _boxes(shape: list[int], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """Cut a range of row-major positions into boxes. Trailing axes that are whole are omitted."""
    if not shape:
        yield ()
        return
    row = math.prod(shape[1:])
    while start < stop:
        first, inside = divmod(start, row)
        if not inside and (rows := (stop - start) // row):
            yield (slice(first, first + rows),)
            start += rows * row
        else:
            end = min(stop - first * row, row)
            yield from ((slice(first, first + 1), *box) for box in _boxes(shape[1:], inside, end))
            start = first * row + end

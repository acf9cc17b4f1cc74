"""A user's CSI, from a file, a folder or an array, as clean blocks of complex64."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.core.tensors import as_array
from mimolink.csi.io import benchmark
from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.io.axes import Axes
from mimolink.csi.io.form import Form, forms_of
from mimolink.csi.io.inference import is_plainly_in_taps
from mimolink.csi.io.options import ReadOptions, check_options
from mimolink.csi.io.stored_array import Stored
from mimolink.csi.signal.grid_detection import find_grid
from mimolink.csi.signal.layout import Csi, Domain, check_finite
from mimolink.errors import InvalidInputError

BENCHMARK_AXES = "sample,ue,angle,delay"


class CsiSource:
    """CSI, read a block at a time. Make one with `of` or `open`, which take `ReadOptions`.

    `layout` describes one sample, and `arrangement` the user's own axes, for giving results back.
    """

    def __init__(self, arrays: list[Stored], origin: str, options: ReadOptions) -> None:
        if options.get("subcarriers") and not (options.get("domain") or options.get("axes")):
            options = options | {"domain": Domain.FREQUENCY}
        self.origin, self._forms = origin, forms_of(arrays, options)
        first, *others = self._forms
        self.layout, self.arrangement = first.reading.layout, first.reading.arrangement
        self._starts = [0, *accumulate(form.reading.arrangement.samples for form in self._forms)]
        if others:
            self.arrangement = _joined(self._forms, origin, options).with_samples(len(self))
        if self.layout.in_frequency:  # one grid for the whole, so that its codewords join
            subcarriers = options.get("subcarriers") or arrays[0].stated.get("subcarriers")
            self.layout = replace(self.layout, grid=find_grid(self.blocks(), subcarriers))
        elif options.get("subcarriers"):
            raise InvalidInputError(
                f"{origin} is read as angles and taps, which have no subcarriers. "
                "Give --domain frequency, or leave out --subcarriers."
            )

    @classmethod
    def of(cls, csi: "ArrayLike | CsiSource", **options: Unpack[ReadOptions]) -> "CsiSource":
        """From an array or a tensor. A source is returned as it is."""
        if options:
            check_options(options)
        if isinstance(csi, CsiSource):
            if any(options.values()):
                raise InvalidInputError("a CsiSource is already read: give options as it is made.")
            return csi
        values = csi if type(csi) is np.ndarray else as_array(csi)
        if _needs_no_probe(values, options):
            options["axes"] = BENCHMARK_AXES
        return cls([Stored.of(values).with_fields_joined()], "the CSI", options)

    @classmethod
    def like(cls, csi: "ArrayLike | CsiSource", axes: Axes) -> "CsiSource":
        """More CSI with the axes of another source, complex or in any real form."""
        if isinstance(csi, CsiSource):
            return csi
        values = as_array(csi)
        _, own_axes = benchmark.unflattened(Stored.of(values))
        is_benchmarks = own_axes and len(axes) > 2 and axes != ("sample", "delay", "angle")
        return cls.of(values, axes=None if is_benchmarks else ",".join(axes))

    @classmethod
    def open(
        cls,
        path: str | PathLike[str],
        variable: str | None = None,
        /,
        **options: Unpack[ReadOptions],
    ) -> Self:
        """From a file, or from the files in and below a folder, in natural order."""
        from mimolink.csi.io.stored import open_arrays  # noqa: PLC0415 (not needed for arrays)

        check_options(options)
        options["variable"] = variable or options.get("variable")
        return cls(open_arrays(Path(path), options), Path(path).absolute().name, options)

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def axes(self) -> Axes:
        return self.arrangement.names

    @property
    def summary(self) -> dict[str, Any]:
        """What was read: samples, UE antennas, subcarriers or taps, antennas, axes, panel, grid."""
        panel, grid = self.layout.panel, self.layout.grid
        return self.arrangement.counts | {
            "axes": ",".join(self.axes),
            "panel": panel and str(panel),
            "grid": grid and str(grid),
        }

    def blocks(self, least: int = 1) -> Iterator[Csi]:
        size = max(self.layout.block, least)
        return (self.read(start, start + size) for start in range(0, len(self), size))

    def read(self, start: int = 0, stop: int | None = None) -> Csi:
        """(samples, *layout.shape), finite, with any offset removed."""
        start, stop, _ = slice(start, stop).indices(len(self))
        blocks = []
        while start < stop:
            at = bisect_right(self._starts, start) - 1
            first, end = self._starts[at], min(stop, self._starts[at + 1])
            blocks.append(_read(self._forms[at], start - first, end - first))
            start = end
        if len(blocks) == 1:
            return blocks[0]
        return np.concatenate([np.empty((0, *self.layout.shape), np.complex64), *blocks])


def _needs_no_probe(values: NDArray[Any], options: ReadOptions) -> bool:
    is_batch = values.dtype.kind == "c" and values.size and values.ndim <= 4
    if not is_batch or options.get("axes") or options.get("subcarriers"):
        return False
    domain = options.get("domain")
    return domain == Domain.ANGLE_DELAY if domain else is_plainly_in_taps(values)


def _read(form: Form, start: int, stop: int) -> Csi:
    stored, reading, offset = form
    arrangement = reading.arrangement
    pieces = [
        arrangement.to_batch(stored.read_complex(at, reading.part))
        for at in arrangement.pieces(start, stop)
    ]
    raw = np.concatenate(pieces) if pieces[1:] else pieces[0]
    if offset:
        raw = np.where(_peaks(raw) != 0, (raw - offset).T, 0).T  # a blank sample stays blank
    if raw.dtype == np.complex64:
        csi = np.ascontiguousarray(raw)
    else:
        with np.errstate(over="ignore"):
            csi = np.ascontiguousarray(raw, np.complex64)
    check_finite(csi, start, stored.origin)
    if raw.itemsize > csi.itemsize:
        peaks = _peaks(raw)
        if (lost := (peaks > 0) & (peaks < np.finfo(np.float32).tiny)).any():
            raise InvalidInputError(
                f"sample {start + lost.argmax()} of {stored.origin} is too small for complex64. "
                "Scale it up."
            )
    return csi


def _peaks(batch: NDArray[Any]) -> NDArray[Any]:
    return abs(batch).reshape(len(batch), -1).max(1)


def _joined(forms: list[Form], origin: str, options: ReadOptions) -> Arrangement:
    """The axes of several arrays in a row. A `time` that they lack runs along the row."""
    kinds = {(form.reading.layout, form.reading.arrangement.steps): form for form in forms}
    if len(kinds) > 1:
        examples = ", and ".join(
            f"{form.stored.origin} has {layout}"
            + f" at {steps} times" * bool(steps)
            + f" on a {layout.panel} panel" * bool(layout.panel)
            for (layout, steps), form in list(kinds.items())[:2]
        )
        raise InvalidInputError(f"{origin} mixes shapes: {examples}. Give CSI of one shape.")
    each = max((form.reading.arrangement for form in forms), key=lambda each: len(each.names))
    if (options.get("axes") or "").startswith("time,") and not {"time", "sample"} & {*each.names}:
        return Arrangement(("time", *each.names), (len(forms), *each.shape))
    return each

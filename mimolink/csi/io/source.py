"""A user's CSI, from a file, a folder or an array, as clean blocks of complex64."""

from bisect import bisect_right
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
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
from mimolink.csi.io.findings import Findings
from mimolink.csi.io.form import Form, forms_of
from mimolink.csi.io.inference import is_plainly_in_taps
from mimolink.csi.io.options import ReadOptions, check_options, domain_of, overridden
from mimolink.csi.io.stored_array import Stored
from mimolink.csi.signal.grid import parse_nulls
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel, check_finite
from mimolink.csi.signal.survey import Survey
from mimolink.errors import InvalidInputError

BENCHMARK_AXES = "sample,ue,angle,delay"
LEAST_SURVEYED_TAPS = 256  # samples of an array: a survey would slow the coding of fewer


class CsiSource:
    """CSI, read a block at a time. Make one with `of` or `open`, which take `ReadOptions`.

    `layout` describes one sample, and `arrangement` the user's own axes, for giving results back.
    One layout holds for the whole, so that its codewords join.
    """

    def __init__(self, arrays: list[Stored], origin: str, options: ReadOptions) -> None:
        if options.get("precoders"):
            if options.get("domain") not in (None, Domain.PRECODERS):
                raise InvalidInputError("precoders have no --domain. Give one or the other.")
            options = options | {"domain": Domain.PRECODERS}
        if _states_rows(options) and not (options.get("domain") or options.get("axes")):
            options = options | {"domain": Domain.FREQUENCY}
        self.origin, forms = origin, forms_of(arrays, options)
        self.layout, self.arrangement = forms[0].reading.layout, forms[0].reading.arrangement
        self._starts = [0, *accumulate(form.reading.arrangement.samples for form in forms)]
        if forms[1:]:
            self.arrangement = _joined(forms, origin, options).with_samples(len(self))
        self.stated = overridden(arrays[0].stated, options) if arrays[0].stated else options.copy()
        if self.layout.panel:  # which axes can state too
            self.stated["panel"] = str(self.layout.panel)
        nulls = self.stated.get("nulls") if self.layout.in_frequency else None
        null_rows = list(parse_nulls(nulls, self.layout.length)) if nulls else []
        self._as_stored = partial(_read_all, forms, self._starts, null_rows)
        self._is_surveyed = False

    @classmethod
    def of(cls, csi: "ArrayLike | CsiSource", **options: Unpack[ReadOptions]) -> "CsiSource":
        """From an array or a tensor. A source is returned as it is."""
        if options:
            check_options(options)
        if isinstance(csi, CsiSource):
            if any(options.values()):
                raise InvalidInputError("a CsiSource is already read: give options as it is made.")
            return csi
        source = cls.unsurveyed(csi, options)
        is_quick = source.layout.domain == Domain.ANGLE_DELAY and len(source) < LEAST_SURVEYED_TAPS
        return (
            source
            if is_quick and not (source.layout.panel or _states_rows(options))
            else source._surveyed()
        )

    @classmethod
    def unsurveyed(cls, csi: ArrayLike, options: ReadOptions) -> Self:
        """With its axes, but with nothing else found or left out."""
        values = csi if type(csi) is np.ndarray else as_array(csi)
        arrays = [Stored.of(values).with_fields_joined()]
        if not _needs_no_probe(values, options):
            return cls(arrays, "the CSI", options)
        source = cls(arrays, "the CSI", options | {"axes": BENCHMARK_AXES})
        del source.stated["axes"]
        return source

    @classmethod
    def like(cls, csi: "ArrayLike | CsiSource", axes: Axes) -> "CsiSource":
        """The truth of another source: with its axes, and complex or in any real form."""
        if isinstance(csi, CsiSource):
            return csi
        values = as_array(csi)
        _, own_axes = benchmark.unflattened(Stored.of(values))
        is_benchmarks = (
            own_axes
            and len(axes) > 2
            and "subband" not in axes
            and axes != ("sample", "delay", "angle")
        )
        names = ",".join(axes)
        stated = (
            ReadOptions() if is_benchmarks else ReadOptions(axes=names, domain=domain_of(names))
        )
        return cls.unsurveyed(values, stated)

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
        return cls(
            open_arrays(Path(path), options), Path(path).absolute().name, options
        )._surveyed()

    def _surveyed(self) -> Self:
        survey = Survey(self.layout, self.stated.get("subcarriers"), self.stated.get("nulls"))
        self.layout, self._is_surveyed = survey.read_all(self._as_stored, len(self)), True
        return self

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def axes(self) -> Axes:
        return self.arrangement.names

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.layout, self._as_stored, len(self), self.stated)

    @property
    def shared_snr_db(self) -> float | None:
        """What an encoder is told of the noise, if its caller states nothing."""
        return self.findings.shared_snr_db if self._is_surveyed else None

    @property
    def summary(self) -> dict[str, Any]:
        """What was read: samples, UE antennas, subcarriers or taps, antennas, axes, panel, grid."""
        found = {"panel": self.findings.panel, "grid": self.findings.grid}
        return self.arrangement.counts | {"axes": ",".join(self.axes)} | found

    @property
    def layout_with_line(self) -> Layout:
        """With a stated line as a panel, so that a calibration looks for no other."""
        panel = self.stated.get("panel")
        return replace(self.layout, panel=Panel.parse(panel)) if panel else self.layout

    def with_nulls_of(self, layout: Layout) -> Self:
        """As the truth of CSI of that layout, whose nulls are not scored."""
        truth = copy(self)
        truth.layout = replace(self.layout, grid=layout.grid)
        return truth

    def blocks(self, least: int = 1) -> Iterator[Csi]:
        size = max(self.layout.block, least)
        return (self.read(start, start + size) for start in range(0, len(self), size))

    def read(self, start: int = 0, stop: int | None = None) -> Csi:
        """(samples, *layout.shape): finite, with any offset removed, and zeros at the nulls."""
        return self.layout.zeroed(self._as_stored(start, stop))


def _read_all(
    forms: list[Form], starts: list[int], null_rows: list[int], start: int, stop: int | None
) -> Csi:
    """starts: the first sample of each form, and the end."""
    start, stop, _ = slice(start, stop).indices(starts[-1])
    blocks = []
    while start < stop:
        at = bisect_right(starts, start) - 1
        first, end = starts[at], min(stop, starts[at + 1])
        blocks.append(_read(forms[at], null_rows, start - first, end - first))
        start = end
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate([np.empty((0, *forms[0].reading.layout.shape), np.complex64), *blocks])


def _states_rows(options: ReadOptions) -> bool:
    return bool(options.get("subcarriers") or options.get("nulls"))


def _needs_no_probe(values: NDArray[Any], options: ReadOptions) -> bool:
    is_batch = values.dtype.kind == "c" and values.size and values.ndim <= 4
    if not is_batch or options.get("axes") or options.get("precoders") or _states_rows(options):
        return False
    domain = options.get("domain")
    return domain == Domain.ANGLE_DELAY if domain else is_plainly_in_taps(values)


def _read(form: Form, null_rows: list[int], start: int, stop: int) -> Csi:
    stored, reading, offset = form
    arrangement = reading.arrangement
    pieces = [
        arrangement.to_batch(stored.read_complex(at, reading.part))
        for at in arrangement.pieces(start, stop)
    ]
    raw = np.concatenate(pieces) if pieces[1:] else pieces[0]
    if null_rows:  # which may hold NaN
        raw = raw.copy()
        raw[..., null_rows, :] = 0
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

"""Matches the axes that a user names to the shape of an array."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal

from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.signal.layout import AXES, Domain, Layout, Panel
from mimolink.errors import InvalidInputError, MimolinkError

Axes = tuple[str, ...]
Shape = tuple[int, ...]
# Which named axes an array is likeliest to lack: MATLAB drops the last, and a cell's element is
# one sample.
Lack = Literal["last", "sample"]

PART = "part"  # real, then imaginary
PRESETS = {
    "sionna": "sample,sample,ue,sample,antenna,time,subcarrier",
    "deepmimo": "sample,ue,antenna,subcarrier,time",
    "nr-toolbox": "subcarrier,time,ue,antenna",
}
OFTEN_ABSENT = ("time", "ue", "layer", "sample", "polarisation", "row")  # the likeliest first


@dataclass(frozen=True)
class Reading:
    """One way to read an array. `part` is a real array's axis of real and imaginary parts."""

    arrangement: Arrangement
    layout: Layout
    part: int | None

    @property
    def axes(self) -> str:
        """As `--axes` takes them."""
        names = list(self.arrangement.names)
        if self.part is not None:
            names.insert(self.part, PART)
        return ",".join(names)

    @property
    def subcarrier_axis(self) -> int | None:
        """Counted back from the end of the complex array."""
        names = self.arrangement.names
        return names.index("subcarrier") - len(names) if "subcarrier" in names else None

    def __str__(self) -> str:
        counts = self.arrangement.counts.items()
        return ", ".join(f"{name.replace('ue_', 'UE ')}: {count}" for name, count in counts)


def parse_domain(text: str) -> Domain:
    if text not in AXES:
        raise InvalidInputError(f"the domain is {' or '.join(AXES)}, not {text!r}.")
    return Domain(text)


def part_axes(shape: Shape) -> list[int]:
    """The axes of a real array that could be its real and imaginary parts."""
    pairs = [axis for axis, size in enumerate(shape) if size == 2]
    return pairs[1:] if len(shape) > 3 and pairs[1:] and pairs[0] == 0 else pairs  # two samples


@lru_cache(1024)
def named_reading(
    axes: str,
    shape: Shape,
    is_complex: bool,
    panel: str | None = None,
    may_lack: Lack | None = None,
) -> Reading:
    """The reading that `axes` states. Axes of size one may be unnamed, or named though absent."""
    words = PRESETS.get(axes.strip(), axes).replace("polarization", "polarisation").split(",")
    names = tuple(word.strip() for word in words)
    parts = [] if is_complex or PART in names else part_axes(shape)
    if len(parts) > 1 and axes in PRESETS and shape[-1] == 2:  # beside a UE's two antennas
        parts = parts[-1:]
    part = parts[0] if len(parts) == 1 and (axes in PRESETS or len(names) < len(shape)) else None
    sizes = tuple(size for axis, size in enumerate(shape) if axis != part)
    errors = []
    for matched in _matches(names, sizes, "last" if axes == "nr-toolbox" else may_lack):
        if part is not None:
            matched = (*matched[:part], PART, *matched[part:])
        try:
            return _reading(matched, shape, is_complex, Panel.parse(panel) if panel else None)
        except MimolinkError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    raise InvalidInputError(
        f"the axes {axes} do not describe an array of shape {shape}. Name each axis that is longer "
        f"than one, in order, or give one of {', '.join(PRESETS)}."
    )


def _matches(names: Axes, shape: Shape, may_lack: Lack | None) -> Iterator[Axes]:
    """Ways to give each axis a name, the likeliest first."""
    spare = len(shape) - len(names)
    if spare >= 0:
        ones = [axis for axis, size in enumerate(shape) if size == 1]
        ways = []
        for unnamed in combinations(ones, spare):
            rest = iter(names)
            ways.append(
                tuple("sample" if at in unnamed else next(rest) for at in range(len(shape)))
            )
        yield from sorted(ways, key=lambda way: sum(way[at] not in OFTEN_ABSENT for at in ones))
        return
    if may_lack == "last" and {"subcarrier", "delay"} & {*names[: len(shape)]}:
        yield names[: len(shape)]
        if ",".join(names) == PRESETS["nr-toolbox"]:
            return
    samples = [at for at, name in enumerate(names) if name == "sample"]
    optional = samples if may_lack == "sample" else samples[1:]
    optional += [names.index(name) for name in OFTEN_ABSENT if name in names]
    absent = list(dict.fromkeys(optional))[:-spare]
    if len(absent) == -spare:
        yield tuple(name for at, name in enumerate(names) if at not in absent)


def _reading(names: Axes, shape: Shape, is_complex: bool, panel: Panel | None) -> Reading:
    parts = [axis for axis, name in enumerate(names) if name == PART]
    if [shape[axis] for axis in parts] != ([] if is_complex else [2]):
        raise InvalidInputError(
            f"the axes {','.join(names)} do not describe {'complex' if is_complex else 'real'} "
            f"values of shape {shape}. Real values need an axis of size 2 named part, and complex "
            "values have none."
        )
    kept = [axis for axis in range(len(shape)) if axis not in parts]
    arrangement = Arrangement(tuple(names[at] for at in kept), tuple(shape[at] for at in kept))
    return Reading(arrangement, arrangement.layout(panel), parts[0] if parts else None)

"""What a user may state about an array of CSI, and what a file's name states."""

import re
from pathlib import Path
from typing import TypedDict, cast

from mimolink.csi.io.axes import PRESETS
from mimolink.csi.signal.layout import AXES, OUTER_AXIS, Domain
from mimolink.errors import InvalidInputError

COLLECTED_PREFIX = "collected-v1-"


class ReadOptions(TypedDict, total=False):
    """The commands' flags of the same names. None states nothing."""

    variable: str | None  # the array in a file of several: "H", "s.channel.H" or "H_re,H_im"
    domain: str | None  # "angle-delay" or "frequency"
    precoders: bool | None  # it is (samples, [time,] subbands, ports, [rank]), and not a channel
    axes: str | None  # "subcarrier,antenna,sample", or a preset such as "sionna"
    panel: str | None  # "2x8x2"
    subcarriers: str | None  # "ascending", "fft", or each row's index: "-28..-1,1..28"
    nulls: str | None  # rows to leave out, counted from 0: "0,1,29..35", or "none"
    shape: str | None  # of a raw or SigMF file, in complex values: "40,64,32"
    dtype: str | None  # of a raw file: "int16" or "complex64"


def check_options(options: ReadOptions) -> None:
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise InvalidInputError(
            f"{min(unknown)} is not an option. Besides the keywords that help() lists, "
            f"there are {', '.join(ReadOptions.__annotations__)}."
        )
    for name, value in options.items():
        if name != "precoders" and not isinstance(value, str | None):
            raise InvalidInputError(f"give {name} as text, as for --{name}, not as {value!r}.")


def stated_by_name(path: Path) -> ReadOptions:
    """The domain, preset and panel between the dots of a name such as drive.frequency.2x8x2.npy."""
    stated = ReadOptions()
    for word in path.name.split(".")[1:]:
        if word in AXES:
            stated["domain"] = word
        elif word in PRESETS:
            stated["axes"] = word
        elif re.fullmatch(r"[12]x\d+x\d+", word):
            stated["panel"] = word
    if path.name.startswith(COLLECTED_PREFIX) and (domain := stated.get("domain")):
        stated["axes"] = ",".join(("sample", OUTER_AXIS[Domain(domain)], *AXES[Domain(domain)]))
    return stated


def domain_of(axes: str) -> Domain:
    if "subband" in axes:
        return Domain.PRECODERS
    return Domain.ANGLE_DELAY if "delay" in axes else Domain.FREQUENCY


def overridden(options: ReadOptions, by: ReadOptions) -> ReadOptions:
    """`options`, with all that `by` states in place of what it repeats or contradicts."""
    kept = options.copy()
    if by.get("axes"):
        kept.pop("domain", None)
    if by.get("domain") not in (None, domain_of(options.get("axes") or "")):
        kept.pop("axes", None)
    return kept | cast(ReadOptions, {key: value for key, value in by.items() if value})

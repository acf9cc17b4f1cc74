"""Captures with no shape of their own: raw interleaved I/Q, and SigMF recordings."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.io.stored_array import Index, Stored
from mimolink.errors import InvalidInputError

DTYPES = {
    "int8": np.dtype([("i", "i1"), ("q", "i1")]),
    "uint8": np.dtype([("i", "u1"), ("q", "u1")]),
    "int16": np.dtype([("i", "<i2"), ("q", "<i2")]),
    "complex64": np.dtype("<c8"),
    "complex128": np.dtype("<c16"),
}
RAW_SUFFIXES = {
    **dict.fromkeys((".sc8", ".cs8", ".ci8"), "int8"),
    ".cu8": "uint8",
    **dict.fromkeys((".sc16", ".cs16", ".ci16"), "int16"),
    **dict.fromkeys((".fc32", ".cf32", ".cfile", ".c64"), "complex64"),
}
SIGMF_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
UINT8_ZERO = 127.5  # as an RTL-SDR has it


class WrongShapeError(InvalidInputError):
    """A capture does not have the shape that it was opened with."""


def is_sigmf(path: Path) -> bool:
    return path.name.lower().endswith(SIGMF_SUFFIXES)


def read_raw(path: Path, shape: str | None, dtype: str | None) -> Stored:
    """Little-endian and row-major, with no header."""
    value = DTYPES.get(dtype or RAW_SUFFIXES.get(path.suffix.lower(), ""))
    if value is None:
        raise InvalidInputError(f"give the --dtype of {path.name}: one of {', '.join(DTYPES)}.")
    count, extra = divmod(path.stat().st_size, value.itemsize)
    if extra:
        raise InvalidInputError(
            f"{path.name} ends inside a value of {value.itemsize} bytes. Check its --dtype."
        )
    sizes = _fitted_shape(shape, count, path)
    stored = Stored.mapped(lambda: np.memmap(path, value, "r", shape=sizes)).with_fields_joined()
    if value == DTYPES["uint8"]:
        unsigned = stored.read
        stored = replace(stored, read=lambda at: unsigned(at) - UINT8_ZERO * (1 + 1j))
    return replace(stored, full_scale=2 ** (4 * value.itemsize - 1) if value.names else 1)


def read_sigmf(path: Path, shape: str | None) -> Stored:
    """Signed integers keep their values. Several channels are the last axis."""
    import sigmf  # noqa: PLC0415 (slow to import)

    if path.suffix.lower() == ".sigmf-data" and not path.with_suffix(".sigmf-meta").exists():
        raise InvalidInputError(
            f"{path.name} has no .sigmf-meta beside it. If its values are raw, end its name in "
            ".cfile for complex64, or in .sc16 for int16."
        )
    recording = sigmf.fromfile(path, autoscale=False)
    datatype = recording.get_global_field("core:datatype")
    has_headers = any(capture.get("core:header_bytes") for capture in recording.get_captures()[1:])
    if not datatype.startswith("c") or has_headers:
        problem = "headers between its captures" if has_headers else f"real values ({datatype})"
        raise InvalidInputError(f"{path.name} has {problem}. Save it as plain complex values.")
    recording.autoscale = datatype.startswith("cu")  # which takes away the unsigned offset
    channels = recording.get_global_field("core:num_channels", 1)
    sizes = _fitted_shape(shape, recording.sample_count * channels, path)
    if channels > 1 and (len(sizes) < 2 or sizes[-1] != channels):
        raise WrongShapeError(f"{path.name} has {channels} channels: end its --shape with them.")
    row = math.prod(sizes[1:]) // channels

    def read(at: Index) -> NDArray[Any]:
        rows = range(sizes[0])[at[0]]
        values = recording.read_samples(rows.start * row, len(rows) * row)
        return values.reshape(-1, *sizes[1:])[(slice(None), *at[1:])]

    bits = re.match(r"ci(\d+)", datatype)
    full_scale = 2 ** (int(bits[1]) - 1) if bits else 1
    return Stored(sizes, np.dtype(np.complex64), read, full_scale=full_scale)


def _fitted_shape(text: str | None, count: int, path: Path) -> tuple[int, ...]:
    """The shape of `count` values. A first size of -1 is as many as there are."""
    if text and re.fullmatch(r"(-1|[1-9]\d*)([,x] ?[1-9]\d*)*", text):
        first, *rest = map(int, re.split("[,x]", text))
        rows, extra = divmod(count, math.prod(rest))
        if rows and not extra and first in (rows, -1):
            return rows, *rest
    problem = f"which do not have the shape {text}" if text else "and does not state their shape"
    raise WrongShapeError(
        f"{path.name} holds {count:,} complex values, {problem}. Give one such as "
        "--shape=-1,64,32, for any number of samples of 64 subcarriers by 32 antennas."
    )

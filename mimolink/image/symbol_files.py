"""Symbols as files for a software-defined radio: SigMF, or .npy or raw I/Q with a JSON header."""

import json
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationError

from mimolink.core import limits
from mimolink.core.files import replacing
from mimolink.csi.io.raw import RAW_SUFFIXES, SIGMF_SUFFIXES
from mimolink.csi.io.stored import open_stored
from mimolink.errors import InvalidInputError, first_problem
from mimolink.image.encoded import FIRST_WAVEFORM, EncodedImage, as_matrices
from mimolink.image.streams import Matrices
from mimolink.image.tiling import TILE_VALUES, check_size, tile_count
from mimolink.runtime.manifests.base import Record

DATA, META = ".sigmf-data", ".sigmf-meta"
SUFFIXES = (".npy", DATA, META, *RAW_SUFFIXES)
SIGMF_KEY = "mimolink:image"
BACK_OFF = 0.25  # the RMS amplitude in a radio's file: Gaussian symbols then stay within full scale
INT16_FULL_SCALE = 2**15

Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]


class Header(Record):
    """What the receiver must be told. None of it depends on the pixels."""

    format: Literal[1] = 1
    model: str
    model_id: str
    waveform: int = FIRST_WAVEFORM
    height: Side
    width: Side
    uses: int = Field(ge=1, le=TILE_VALUES)  # of the channel, in each block
    streams: int | None = Field(ge=1)
    snr_db: float
    channel: list[list[list[tuple[float, float]]]]  # real and imaginary parts
    amplitude: float = Field(default=1, ge=1e-6, le=1e6)  # of a symbol of unit power, in the file


def header_path(symbols: Path) -> Path:
    return symbols.with_suffix(META if _is_sigmf(symbols) else ".json")


def write_symbols(path: Path, encoded: EncodedImage) -> None:
    """A .npy holds (blocks, antennas, uses), and the others (samples, antennas)."""
    height, width, _ = encoded.shape
    _, antennas, uses = encoded.symbols.shape
    header = Header(
        model=encoded.model,
        model_id=encoded.model_id,
        waveform=encoded.waveform,
        height=height,
        width=width,
        uses=uses,
        streams=encoded.streams,
        snr_db=encoded.snr_db,
        channel=np.stack([encoded.channel.real, encoded.channel.imag], axis=-1).tolist(),
        amplitude=BACK_OFF if _is_stream(path) else 1,
    ).model_dump()
    with replacing(path.with_suffix(DATA) if _is_sigmf(path) else path) as draft:
        _write_values(draft, encoded.symbols)
    if _is_sigmf(path):
        fields = {
            "core:datatype": "cf32_le",
            "core:version": "1.2.0",
            "core:num_channels": antennas,
            "core:extensions": [{"name": "mimolink", "version": "1.0.0", "optional": True}],
            SIGMF_KEY: header,
        }
        header = {"global": fields, "captures": [{"core:sample_start": 0}], "annotations": []}
    with replacing(header_path(path)) as draft:
        draft.write_text(json.dumps(header) + "\n")


def _write_values(path: Path, symbols: Matrices) -> None:
    if not _is_stream(path):
        with path.open("wb") as file:
            return np.save(file, symbols)
    values = np.ascontiguousarray(BACK_OFF * symbols.mT, "<c8").view("<f4")
    if RAW_SUFFIXES.get(path.suffix.lower()) == "int16":
        most = INT16_FULL_SCALE - 1
        values = np.rint(values * INT16_FULL_SCALE).clip(-most, most).astype("<i2")
    return values.tofile(path)


def read_header(path: Path) -> tuple[EncodedImage, float]:
    """From a header, or the symbols beside it: an image with symbols of zero, and the amplitude."""
    path = header_path(path)
    if not path.is_file():
        raise InvalidInputError(
            f"{path} does not exist. Give --header, with the file that encode-image wrote."
        )
    try:
        fields = json.loads(path.read_bytes())
        header = Header.model_validate(
            fields["global"][SIGMF_KEY] if path.suffix == META else fields
        )
        channel = as_matrices(np.array(header.channel) @ [1, 1j])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f" ({first_problem(error)})" if isinstance(error, ValidationError) else ""
        raise InvalidInputError(
            f"{path.name} is no image's header{cause}. Give --header, with the file that "
            "encode-image wrote."
        ) from error
    check_size(header.height, header.width)
    shape = (header.height, header.width, 3)
    symbols = np.broadcast_to(np.complex64(0), (tile_count(shape), channel.shape[2], header.uses))
    encoded = EncodedImage(
        symbols,
        channel,
        header.snr_db,
        header.model,
        header.model_id,
        shape,
        header.streams,
        header.waveform,
    )
    return encoded, header.amplitude


def read_recording(path: Path, antennas: int, amplitude: float) -> Matrices:
    """As (samples, antennas), at the symbols' own scale.

    An array may also be the transpose of that, or (blocks, antennas, uses).
    """
    stored = open_stored(path, shape=f"-1,{antennas}" if _is_stream(path) else None)
    values = stored.whole()
    if values.ndim == 3 and values.shape[1] == antennas:
        values = values.mT.reshape(-1, antennas)
    elif values.shape[1:] != (antennas,):
        values = np.atleast_2d(values).T
    if values.dtype.kind != "c" or values.shape[1:] != (antennas,):
        raise InvalidInputError(
            f"{path.name} is not complex, or not of {antennas} receive antennas. Save it as "
            "(samples, antennas), or as (blocks, antennas, uses)."
        )
    with np.errstate(all="ignore"):
        recording = (values / (amplitude * stored.full_scale)).astype(np.complex64)
    if not np.isfinite(recording).all():
        raise InvalidInputError(f"there is NaN, or a value too large, in {path.name}.")
    return np.asarray(recording)


def _is_sigmf(path: Path) -> bool:
    return path.suffix.lower() in (DATA, META)


def _is_stream(path: Path) -> bool:
    """Whether it holds samples in turn, as a radio takes and gives them."""
    return path.suffix.lower() in (*SIGMF_SUFFIXES, *RAW_SUFFIXES)

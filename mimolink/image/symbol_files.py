"""Symbols as files for a software-defined radio: SigMF, or .npy or raw I/Q with a JSON header."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationError

from mimolink.core import limits
from mimolink.core.files import replacing
from mimolink.csi.io.raw import DTYPES, RAW_SUFFIXES, UINT8_ZERO, WrongShapeError, is_sigmf
from mimolink.csi.io.stored import READERS, explaining, open_stored
from mimolink.csi.io.stored_array import Stored
from mimolink.errors import InvalidInputError, first_problem
from mimolink.image.encoded import FIRST_WAVEFORM, EncodedImage, as_matrices, as_recording
from mimolink.image.streams import Matrices
from mimolink.image.tiling import TILE_VALUES, check_size, tile_count
from mimolink.runtime.manifests.base import Record

DATA, META = ".sigmf-data", ".sigmf-meta"
SUFFIXES = (".npy", DATA, META, *RAW_SUFFIXES)
SIGMF_KEY = "mimolink:image"
BACK_OFF = 0.25  # the RMS amplitude in a radio's file: Gaussian symbols then stay within full scale

Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]


class SymbolHeader(Record):
    """What the receiver must be told. None of it depends on the pixels."""

    format: Literal[1] = 1
    model: str
    model_id: str
    waveform: int = FIRST_WAVEFORM
    height: Side
    width: Side
    uses: int = Field(ge=1, le=TILE_VALUES)  # of the channel, in each block
    samples_per_symbol: int = Field(default=1, ge=1, le=limits.SAMPLES_PER_SYMBOL)
    streams: int | None = Field(ge=1)
    snr_db: float
    channel: list[list[list[tuple[float, float]]]]  # real and imaginary parts
    amplitude: float = Field(default=1, ge=1e-6, le=1e6)  # of a symbol of unit power, in the file


def header_path(symbols: Path) -> Path:
    return symbols.with_suffix(META if _is_sigmf_pair(symbols) else ".json")


def write_symbols(path: Path, encoded: EncodedImage) -> None:
    """As (samples, antennas), but for a .npy of symbols, which is (blocks, antennas, uses)."""
    height, width, _ = encoded.shape
    header = SymbolHeader(
        model=encoded.model,
        model_id=encoded.model_id,
        waveform=encoded.waveform,
        height=height,
        width=width,
        uses=encoded.uses,
        samples_per_symbol=encoded.samples_per_symbol,
        streams=encoded.streams,
        snr_db=encoded.snr_db,
        channel=np.stack([encoded.channel.real, encoded.channel.imag], axis=-1).tolist(),
        amplitude=1 if path.suffix.lower() == ".npy" else BACK_OFF,
    ).model_dump()
    with replacing(path.with_suffix(DATA) if _is_sigmf_pair(path) else path) as draft:
        _write_values(draft, encoded)
    if _is_sigmf_pair(path):
        fields = {
            "core:datatype": "cf32_le",
            "core:version": "1.2.0",
            "core:num_channels": encoded.symbols.shape[1],
            "core:extensions": [{"name": "mimolink", "version": "1.0.0", "optional": True}],
            SIGMF_KEY: header,
        }
        header = {"global": fields, "captures": [{"core:sample_start": 0}], "annotations": []}
    with replacing(header_path(path)) as draft:
        draft.write_text(json.dumps(header) + "\n")


def _write_values(path: Path, encoded: EncodedImage) -> None:
    if (suffix := path.suffix.lower()) == ".npy":
        with path.open("wb") as file:
            is_shaped = encoded.samples_per_symbol > 1
            return np.save(file, encoded.samples if is_shaped else encoded.symbols)
    values = np.ascontiguousarray(BACK_OFF * encoded.samples, "<c8").view("<f4")
    if fields := DTYPES[RAW_SUFFIXES.get(suffix, "complex64")].fields:
        part = fields["i"][0]
        full_scale, zero = 2 ** (8 * part.itemsize - 1), UINT8_ZERO * (part.kind == "u")
        values = (values * full_scale).clip(1 - full_scale, full_scale - 1)
        values = np.rint(values + zero).astype(part)
    return values.tofile(path)


def read_header(path: Path) -> tuple[EncodedImage, float]:
    """From a header, or the symbols beside it: an image with symbols of zero, and the amplitude."""
    if path.suffix.lower() not in (".json", META):
        is_archive = is_sigmf(path) and not _is_sigmf_pair(path)
        path = path if is_archive and not header_path(path).exists() else header_path(path)
    if not path.is_file():
        raise InvalidInputError(
            f"{path} does not exist. Give --header, with the file that encode-image wrote."
        )
    try:
        header = SymbolHeader.model_validate(_header_fields(path))
        channel = as_matrices(np.array(header.channel) @ [1, 1j])
    except json.JSONDecodeError as error:
        raise InvalidInputError(f"{path.name} is not valid JSON: {error}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f" ({first_problem(error)})" if isinstance(error, ValidationError) else ""
        raise InvalidInputError(
            f"{path.name} is no image's header{cause}. Give --header, with the file that "
            "encode-image wrote."
        ) from error
    check_size(header.height, header.width)
    shape, samples = (header.height, header.width, 3), header.uses * header.samples_per_symbol
    encoded = EncodedImage(
        np.broadcast_to(np.complex64(0), (tile_count(shape), channel.shape[2], samples)),
        channel,
        header.snr_db,
        header.model,
        header.model_id,
        shape,
        header.streams,
        header.waveform,
        header.samples_per_symbol,
    )
    return encoded, header.amplitude


def _header_fields(path: Path) -> object:
    if path.suffix.lower() in (".json", META):
        fields = json.loads(path.read_bytes())
        return fields["global"][SIGMF_KEY] if is_sigmf(path) else fields
    import sigmf  # noqa: PLC0415 (slow to import)

    with explaining(path, path.name):
        return sigmf.fromfile(path, skip_checksum=True).get_global_field(SIGMF_KEY)


@dataclass(frozen=True)
class RecordingFile:
    """(samples, antennas) at the symbols' own scale, read a stretch at a time."""

    name: str
    stored: Stored
    scale: float

    def __len__(self) -> int:
        return self.stored.shape[0]

    def __getitem__(self, stretch: slice) -> Matrices:
        with np.errstate(all="ignore"):
            values = self.stored.read((stretch, slice(None))) * (1 / self.scale)
            samples = values.astype(np.complex64, copy=False)
        if not np.isfinite(samples).all():
            raise InvalidInputError(
                f"there is NaN, or a value too large, in {self.name}. If it is raw, check --dtype."
            )
        return samples


def open_recording(
    path: Path, antennas: int, amplitude: float, dtype: str | None = None
) -> RecordingFile:
    """dtype: of a raw file, if its name does not say."""
    is_array = path.suffix.lower() in READERS and not dtype
    try:
        stored = open_stored(path, shape=None if is_array else f"-1,{antennas}", dtype=dtype)
    except WrongShapeError as error:
        raise InvalidInputError(
            f"{path.name} is empty, or is not of the header's {antennas} receive antennas."
        ) from error
    if stored.shape[1:] != (antennas,) or not stored.is_complex:
        stored = Stored.of(as_recording(stored.whole(), antennas, path.name))
    return RecordingFile(path.name, stored, amplitude * stored.full_scale)


def _is_sigmf_pair(path: Path) -> bool:
    return path.suffix.lower() in (DATA, META)

"""Codeword files: a header, the samples' bits with no gaps, and a checksum."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, PositiveInt, Strict, TypeAdapter

from mimolink.core.files import replacing
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.nesting import parse_nesting
from mimolink.csi.codecs.quantity import CHANNEL, Precoders
from mimolink.csi.coding.bitstream import Packed, bytes_for, pack_bits, unpack_bits
from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError, MimolinkError

MAGIC = b"MIMOCW"
FORMAT = 2
# By format: the magic, the format, and the header's length.
PREAMBLES = {1: struct.Struct("<6sBB"), 2: struct.Struct("<6sBI")}
CHECKSUM = struct.Struct("<I")
FORMAT_1_FIELDS = (
    "codec", "model_id", "samples", "bits", "target_nmse_db", "domain", "shape", "panel", "axes",
)  # fmt: skip

Count = Annotated[PositiveInt, Strict()]


class StoredHeader(BaseModel, extra="forbid"):
    codec: str
    model_id: str
    samples: Count
    bits: Count
    target_nmse_db: float | None = None
    domain: Domain = Domain.ANGLE_DELAY
    shape: tuple[Count, ...]
    panel: str = ""
    grid: str = ""
    axes: str
    precoders: Precoders | None = None

    @classmethod
    def of(cls, header: Header, samples: int, arrangement: Arrangement | None) -> Self:
        layout = header.layout
        return cls(
            codec=header.codec,
            model_id=header.model_id,
            samples=samples,
            bits=header.bits,
            target_nmse_db=header.target_nmse_db,
            domain=layout.domain,
            shape=layout.shape,
            panel=str(layout.panel or ""),
            grid=str(layout.grid or ""),
            axes=str(arrangement.with_samples(samples)) if arrangement else ",".join(layout.axes),
            precoders=header.quantity if isinstance(header.quantity, Precoders) else None,
        )

    @classmethod
    def parse(cls, text: bytes, version: int) -> Self:
        if version > 1:
            return cls.model_validate_json(text)
        values = TypeAdapter(list[Any]).validate_json(text)
        return cls.model_validate(dict(zip(FORMAT_1_FIELDS, values, strict=True)))

    def header(self) -> Header:
        layout = Layout.parse(self.shape, self.domain, self.panel, self.grid)
        nesting, quantity = parse_nesting(self.codec, self.model_id), self.precoders or CHANNEL
        return Header(nesting, layout, self.bits, self.target_nmse_db, quantity=quantity)


def write_codewords(path: Path, blocks: Iterable[Codewords]) -> None:
    """blocks: of one header, and at least one."""
    body, spare, samples = bytearray(), np.empty(0, np.uint8), 0
    for block in blocks:
        bits = unpack_bits(block.packed, block.header.bits)
        joined = np.concatenate([spare, bits[np.arange(bits.shape[1]) < block.lengths[:, None]]])
        whole, spare = np.split(joined, [len(joined) // 8 * 8])
        body += pack_bits(whole[None], len(whole)).tobytes()
        samples += len(block)
    body += pack_bits(spare[None], len(spare)).tobytes()
    stored = StoredHeader.of(block.header, samples, block.arrangement)
    text = stored.model_dump_json(exclude_defaults=True).encode()
    content = PREAMBLES[FORMAT].pack(MAGIC, FORMAT, len(text)) + text + body
    with replacing(path) as draft:
        draft.write_bytes(content + CHECKSUM.pack(zlib.crc32(content)))


@dataclass(frozen=True)
class CodewordFile:
    name: str
    header: Header
    samples: int
    arrangement: Arrangement
    _body: Packed  # one row

    @classmethod
    def open(cls, path: Path) -> Self:
        version, text, body = _checked_parts(path)
        try:
            stored = StoredHeader.parse(text, version)
            header = stored.header()
            axes = Arrangement.parse(stored.axes, header.layout, stored.samples)
        except (ValueError, MimolinkError) as error:
            raise _damaged(path.name, "its header makes no sense") from error
        return cls(path.name, header, stored.samples, axes, np.frombuffer(body, np.uint8)[None])

    def blocks(self) -> Iterator[Codewords]:
        header, start = self.header, 0
        lengths, weights = header.length_by_prefix, 1 << np.arange(header.prefix_bits)[::-1]
        for first in range(0, self.samples, header.layout.block):
            count = min(header.layout.block, self.samples - first)
            rows, place = np.zeros((count, header.bits), np.uint8), start % 8
            piece = self._body[:, start // 8 : bytes_for(start + rows.size)]
            (bits,) = unpack_bits(piece, place + rows.size) if piece.size else rows.reshape(1, -1)
            for row in rows:
                length = lengths[bits[place : place + len(weights)] @ weights]
                row[:length] = bits[place : place + length]
                place += length
            start += place - start % 8
            if start > 8 * self._body.size:
                raise _damaged(self.name, "it ends before its last codeword")
            yield Codewords(header, pack_bits(rows, header.bits), self.arrangement)


def _checked_parts(path: Path) -> tuple[int, bytes, bytes]:
    """The file's format, its header and its codewords."""
    if not path.is_file():
        raise InvalidInputError(f"{path} is not a file.")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InvalidInputError(
                f"{path.name} is not a codeword file. `mimolink encode` makes them."
            )
    whole = path.read_bytes()
    content, checksum = whole[: -CHECKSUM.size], whole[-CHECKSUM.size :]
    if len(content) < PREAMBLES[FORMAT].size or checksum != CHECKSUM.pack(zlib.crc32(content)):
        raise _damaged(path.name, "its checksum does not match")
    if (version := content[len(MAGIC)]) not in PREAMBLES:
        raise InvalidInputError(f"{path.name} has format {version}. Upgrade mimolink to read it.")
    preamble = PREAMBLES[version]
    end = preamble.size + preamble.unpack_from(content)[-1]
    return version, content[preamble.size : end], content[end:]


def _damaged(name: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"{name} is damaged or cut short: {cause}. Copy or encode it again.")

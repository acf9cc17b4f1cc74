"""A codec behind a calibration, and the codec that `mimolink calibrate` makes of `paths`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Codec, Expected
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.quantity import Channel, Quantity
from mimolink.csi.codecs.request import Coding
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.compose.site.basis import Basis
from mimolink.csi.compose.site.calibration import Calibration
from mimolink.csi.compose.site.precoders import SitePrecoders
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import Curve
from mimolink.runtime.manifests.site import BASIS, CALIBRATION, SiteSpec

CACHED = 16


class CalibratedCodec(Codec):
    """Gives `inner` each report as an ideal array would have made it."""

    def __init__(self, inner: Codec, calibration: Calibration) -> None:
        self.name, self.id, self.inner, self.calibration = inner.name, inner.id, inner, calibration
        self.correction = lru_cache(CACHED)(calibration.for_layout)
        self.inner_header = lru_cache(CACHED)(self._inner_header)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self.inner.budget(self.correction(layout).layout, most_bits)

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.inner.pack(self.correction(header.layout).apply(csi), self.inner_header(header))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        ideal = self.inner.unpack(packed, self.inner_header(header))
        return self.correction(header.layout).undo(ideal)

    def for_quantity(self, quantity: Quantity) -> Codec:
        if not isinstance(quantity, Channel):
            raise InvalidInputError(f"{self.name} sends channels. For precoders, use paths.")
        return self

    def budgets(self, layout: Layout) -> Sequence[int]:
        return self.inner.budgets(layout)

    def values_sent(self, layout: Layout) -> int | None:
        return self.inner.values_sent(layout)

    def own_bits(self, header: Header) -> int:
        return self.inner.own_bits(self.inner_header(header))

    def expected(self, header: Header) -> Expected | None:
        return self.inner.expected(self.inner_header(header))

    def encoding_seconds(self, header: Header) -> float:
        return self.inner.encoding_seconds(self.inner_header(header))

    def warm(self) -> None:
        self.inner.warm()

    def is_small(self, header: Header, samples: int) -> bool:
        return self.inner.is_small(self.inner_header(header), samples)

    def chunk(self, header: Header) -> int:
        return self.inner.chunk(self.inner_header(header))

    @property
    def thread_pool(self) -> str:
        return self.inner.thread_pool

    def _inner_header(self, header: Header) -> Header:
        return replace(header, layout=self.correction(header.layout).layout)


class CalibratedTransNet(CalibratedCodec):
    """Its kernels make the correction as they cut the window, on whichever device they run."""

    inner: TransNetCodec

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.inner.pack(csi, self.inner_header(header), self.correction(header.layout))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        return self.inner.unpack(packed, self.inner_header(header), self.correction(header.layout))


class SiteCodec(CalibratedCodec):
    """Calibrated paths. With a basis too, a codeword's first bit is 1 if it went through that.

    Paths are then tried only where the basis's error exceeds its `usual_residual`.
    """

    def __init__(
        self, name: str, spec: SiteSpec, files: Files, validation: Curve, baseline: Curve
    ) -> None:
        super().__init__(PathCodec(), Calibration.load(spec.array, files[CALIBRATION]))
        if spec.paths != self.inner.id:
            raise ValueError(f"it is built on {spec.paths}, which this release does not have")
        self.name, self.id, self.spec, self.files = name, content_id(spec, files), spec, files
        self.basis = Basis.load(files[BASIS], self.calibration.gains.shape) if spec.basis else None
        self._curves = validation, baseline

    @classmethod
    def of(cls, name: str, calibration: Calibration, basis: Basis | None) -> Self:
        spec = SiteSpec(array=calibration.spec, paths=PathCodec.id, basis=bool(basis))
        files = {CALIBRATION: calibration.to_bytes(), BASIS: basis.to_bytes() if basis else b""}
        return cls(name, spec, files, {}, {})

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        bits = super().budget(layout, most_bits)
        if self.basis and layout.ue_antennas != len(self.basis.shape):
            raise InvalidInputError(
                f"{self.name} takes {len(self.basis.shape)} UE antennas, not a sample of {layout}."
            )
        return bits

    def for_quantity(self, quantity: Quantity) -> Codec:
        return SitePrecoders(self).for_quantity(quantity)

    def is_default_for(self, coding: Coding) -> bool:
        return True

    def warm(self) -> None:
        if basis := self.basis:
            grid = self.calibration.grid
            basis.decode(basis.encode(basis.shape[None], grid, 64), grid)

    def own_bits(self, header: Header) -> int:
        return header.bits

    def expected(self, header: Header) -> Expected:
        return Expected.at(header.bits, *self._curves)

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.pack_scored(csi, header)[0] if self.basis else super().pack(csi, header)

    def pack_scored(self, csi: Csi, header: Header) -> tuple[Packed, Ratios]:
        if not self.basis:
            return super().pack_scored(csi, header)
        whole = np.zeros((len(csi), *self.basis.shape.shape), np.complex64)
        whole[:, :, self.correction(header.layout).rows] = csi.reshape(
            *whole.shape[:2], *csi.shape[-2:]
        )
        packed = _with_mode(1, self.basis.encode(whole, self.calibration.grid, header.bits - 1))
        errors = nmse_ratios(csi, self.unpack(packed, header))
        if len(poor := np.flatnonzero(errors > self.basis.usual_residual)):
            paths = unpack_bits(super().pack(csi[poor], header), header.bits - 1)
            paths = _with_mode(0, paths)
            paths_errors = nmse_ratios(csi[poor], self.unpack(paths, header))
            better = paths_errors < errors[poor]
            packed[poor[better]], errors[poor[better]] = paths[better], paths_errors[better]
        return packed, errors

    def unpack(self, packed: Packed, header: Header) -> Csi:
        if not self.basis:
            return super().unpack(packed, header)
        bits, layout = unpack_bits(packed, header.bits), header.layout
        csi, in_basis = np.empty((len(bits), *layout.shape), np.complex64), bits[:, 0] == 1
        if in_basis.any():
            whole = self.basis.decode(bits[in_basis, 1:], self.calibration.grid)
            rows = whole[:, :, self.correction(layout).rows].reshape(-1, *layout.shape)
            csi[in_basis] = rows * layout.grid_or_plain.live(layout.antennas)
        if not in_basis.all():
            csi[~in_basis] = super().unpack(pack_bits(bits[~in_basis, 1:], header.bits - 1), header)
        return csi

    def _inner_header(self, header: Header) -> Header:
        return replace(super()._inner_header(header), bits=header.bits - bool(self.basis))


def _with_mode(mode: int, bits: Packed) -> Packed:
    return np.packbits(np.insert(bits, 0, mode, axis=1), axis=1)

"""The stage that takes a radio's fixed errors out before a codec, and puts them back after it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored, Validated
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.codecs.quantity import CHANNEL, Precoders, Quantity
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.precoders import eigenvectors
from mimolink.errors import InvalidInputError

CACHED = 16


class CalibratedCodec(Codec):
    """Gives `inner` each report as an ideal array would have made it."""

    calibration: Calibration

    def __init__(self, inner: Codec, calibration: Calibration) -> None:
        self.name, self.id, self.inner, self.calibration = inner.name, inner.id, inner, calibration
        self.correction = lru_cache(CACHED)(calibration.for_layout)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self.inner.budget(self.correction(layout).layout, most_bits)

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.inner.pack(self.correction(header.layout).apply(csi), self._ideal(header))

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        ideal = self.correction(header.layout).apply(csi)
        scored = self.inner.pack_scored(ideal, self._ideal(header))
        recovered = self.unpack(scored.packed, header)
        return scored._replace(errors=CHANNEL.errors(csi, recovered, header.layout))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        return self.correction(header.layout).undo(self.inner.unpack(packed, self._ideal(header)))

    def for_quantity(self, quantity: Quantity) -> Codec:
        if not isinstance(quantity, Precoders):
            return self
        if not (inner := self.inner.for_quantity(quantity)):
            raise InvalidInputError(f"{self.name} sends channels. For precoders, use paths.")
        return CalibratedPrecoders(inner, self.calibration)

    def budgets(self, layout: Layout) -> Sequence[int]:
        return self.inner.budgets(layout)

    def validated(self, header: Header) -> Validated | None:
        return self.inner.validated(self._ideal(header))

    def cost(self, header: Header) -> Cost:
        return self.inner.cost(self._ideal(header))._replace(inline=0)

    def warm(self) -> None:
        self.inner.warm()

    def _ideal(self, header: Header) -> Header:
        return replace(header, layout=self.correction(header.layout).layout)


class CalibratedPrecoders(PrecoderCodec):
    """Takes out only each port's phase: that is unitary, so it keeps orthogonality and SGCS."""

    def __init__(self, inner: Codec, calibration: Calibration) -> None:
        assert isinstance(inner, PrecoderCodec)
        self.name, self.id, self.inner, self.quantity = inner.name, inner.id, inner, inner.quantity
        self.correction = lru_cache(CACHED)(calibration.for_layout)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self.inner.budget(self._ideal_layout(layout), most_bits)

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        return self.inner.pack_precoders(
            ideal * self._phases(header.layout).conj(), self._ideal(header)
        )

    def unpack(self, packed: Packed, header: Header) -> Csi:
        phases, ideal = self._phases(header.layout), self.inner.unpack(packed, self._ideal(header))
        return (ideal.reshape(len(packed), *phases.shape[1:3], -1) * phases).reshape(ideal.shape)

    def cost(self, header: Header) -> Cost:
        return self.inner.cost(self._ideal(header))

    def _ideal_layout(self, layout: Layout) -> Layout:
        """With the site's panel and dead antennas, but the reports' own rows, and so subbands."""
        ideal = self.correction(layout).ideal
        grid = replace(layout.grid_or_plain, dead_antennas=ideal.grid_or_plain.dead_antennas)
        return replace(ideal, grid=grid)

    def _ideal(self, header: Header) -> Header:
        return replace(header, layout=self._ideal_layout(header.layout))

    def _phases(self, layout: Layout) -> Csi:
        """(1, subbands, ports, 1): those of the precoder that would suit the gains alone."""
        gains, matrix = self.correction(layout).gains, replace(layout, shape=layout.shape[-2:])
        precoder = eigenvectors(
            gains[None], matrix, 1, self.quantity.bands(layout), self.quantity.bwp_start
        )
        return np.exp(1j * np.angle(precoder))

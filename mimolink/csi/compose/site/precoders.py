"""A site's precoders: those of `paths`, with each port's own phase taken out first."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.paths.pursuit.codec import PursuitCodec
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.codecs.quantity import CHANNEL, Quantity
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.precoders import eigenvectors

if TYPE_CHECKING:
    from mimolink.csi.compose.site.codec import SiteCodec


class SitePrecoders(PrecoderCodec):
    """Turning ports is unitary, so it keeps layers orthogonal, and keeps their SGCS."""

    def __init__(self, site: "SiteCodec") -> None:
        self.name, self.id, self._site = site.name, site.id, site

    def for_quantity(self, quantity: Quantity) -> Codec:
        return self._site if quantity == CHANNEL else super().for_quantity(quantity)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self._pursuit().budget(self._ideal(layout), most_bits)

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        turned = ideal * self._phases(header.layout).conj()
        return self._pursuit().pack_precoders(turned, self._header(header))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        phases = self._phases(header.layout)
        turned = self._pursuit().unpack(packed, self._header(header))
        precoders = turned.reshape(len(packed), *phases.shape[1:3], -1) * phases
        return precoders.reshape(turned.shape)

    def encoding_seconds(self, header: Header) -> float:
        return self._pursuit().encoding_seconds(self._header(header))

    def _pursuit(self) -> PursuitCodec:
        return PursuitCodec().at(self.quantity)

    def _ideal(self, layout: Layout) -> Layout:
        """With the site's panel and dead antennas, but the reports' own rows, and so subbands."""
        ideal = self._site.correction(layout).ideal
        grid = replace(layout.grid_or_plain, dead_antennas=ideal.grid_or_plain.dead_antennas)
        return replace(ideal, grid=grid)

    def _header(self, header: Header) -> Header:
        return replace(header, layout=self._ideal(header.layout))

    def _phases(self, layout: Layout) -> Csi:
        """(1, subbands, ports, 1): those of the precoder that would suit the gains alone."""
        correction = self._site.correction(layout)
        gains = replace(layout, shape=layout.shape[-2:])
        precoder = eigenvectors(correction.gains[None], gains, 1, self.quantity.bands(layout))
        return np.exp(1j * np.angle(precoder))

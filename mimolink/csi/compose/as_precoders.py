"""Precoders through a codec of channels, which is given each layer's eigenvectors as its CSI."""

from dataclasses import replace

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored, Validated
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.codecs.quantity import CHANNEL, Precoders, Quantity
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.precoders import as_channels, orthonormal_layers
from mimolink.csi.signal.transforms import unit_norm
from mimolink.errors import InvalidInputError


class EigenvectorCodec(PrecoderCodec):
    """The layers share the bits evenly.

    A codec that takes no CSI so small, or prefers the channel, sends that, and the BS finds its
    eigenvectors.
    """

    def __init__(self, inner: Codec, quantity: Precoders) -> None:
        self.name, self.id = inner.name, inner.id
        self.inner, self.quantity = inner, quantity

    def for_quantity(self, quantity: Quantity) -> Codec:
        """The first release sent a model's eigenvectors as if they were channels."""
        return self.inner if quantity == CHANNEL else super().for_quantity(quantity)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        if self._sends_channel(layout):
            return self.inner.budget(layout, most_bits)
        layers = self.quantity.layers(layout)
        share = most_bits and max(most_bits // layers, 1)
        bits = layers * self.inner.budget(self._layer_layout(layout), share)
        if most_bits and bits > most_bits:
            raise self.too_few_bits(layout, bits, most_bits)
        return bits

    def pack(self, csi: Csi, header: Header) -> Packed:
        if self._sends_channel(header.layout):
            return self.inner.pack(csi, self._inner(header))
        return super().pack(csi, header)

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        return Codec.pack_scored(self, csi, header)

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        inner = self._inner(header)
        packed = self.inner.pack(as_channels(ideal).reshape(-1, *inner.layout.shape), inner)
        return pack_bits(unpack_bits(packed, inner.bits).reshape(len(ideal), -1), header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout, inner = header.layout, self._inner(header)
        rows = pack_bits(unpack_bits(packed, header.bits).reshape(-1, inner.bits), inner.bits)
        csi = self.inner.unpack(rows, inner)
        if self._sends_channel(layout):
            precoders = self.quantity.ideal(csi, layout)
        else:
            layers = unit_norm(csi).reshape(len(packed), -1, *inner.layout.shape)
            precoders = np.moveaxis(layers.conj(), 1, -1)
        return self.quantity.delivered(orthonormal_layers(precoders), layout)

    def validated(self, header: Header) -> Validated | None:
        return self.inner.validated(self._inner(header))

    def cost(self, header: Header) -> Cost:
        own, inner = super().cost(header), self._inner(header)
        seconds, _, pool, *_ = self.inner.cost(inner)
        return Cost(own.seconds + seconds * (header.bits // inner.bits), own.chunk, pool)

    def _layer_layout(self, layout: Layout) -> Layout:
        shape = (self.quantity.bands(layout), layout.antennas)
        return Layout(shape, Domain.FREQUENCY, layout.panel)

    def _sends_channel(self, layout: Layout) -> bool:
        if layout.of_precoders:
            return False
        prefers = self.inner.prefers_channel and self._takes(layout)
        return prefers or not self._takes(self._layer_layout(layout))

    def _takes(self, layout: Layout) -> bool:
        try:
            return bool(self.inner.budget(layout, None))
        except InvalidInputError:
            return False

    def _inner(self, header: Header) -> Header:
        layout = header.layout
        if self._sends_channel(layout):
            return replace(header, quantity=CHANNEL)
        bits = header.bits // self.quantity.layers(layout)
        layout = self._layer_layout(layout)
        return replace(header, layout=layout, bits=bits, quantity=CHANNEL, snr_db=None)

"""The pursuit coder behind the codec interface. It is what `paths` is when asked for precoders.

A codeword of all ones is silence. A short one cannot spare it, and so gives unit precoders.
"""

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.paths.pursuit.coder import Coder, coder_of
from mimolink.csi.codecs.precoding import DEFAULT_LAYER_BITS, PrecoderCodec
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.signal.layout import Csi, Layout, Panel

LEAST_LAYER_BITS = 4
MOST_LAYER_BITS = 1024
LEAST_SILENT_BITS = 24
SECONDS_PER_BIT_AND_ENTRY = 3e-8


class PursuitCodec(PrecoderCodec):
    name = "paths"
    id = "pursuit-1"
    summary = f"precoders for any array, with no training, in {DEFAULT_LAYER_BITS} bits a layer"

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        layers = self.quantity.layers(layout)
        least = self._coder(layout).most_anchor_bits + LEAST_LAYER_BITS * layers
        if most_bits is not None and most_bits < least:
            raise self.too_few_bits(layout, least, most_bits)
        return min(most_bits or DEFAULT_LAYER_BITS * layers, MOST_LAYER_BITS * layers)

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        bits = self._coder(header.layout).encode(ideal, header.bits)
        bits[~ideal.any((1, 2, 3))] = 1
        return pack_bits(bits, header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout, bits = header.layout, unpack_bits(packed, header.bits)
        precoders = self._coder(layout).decode(bits, self.quantity.layers(layout))
        precoders = self.quantity.delivered(precoders, layout)
        precoders[bits.all(1) & (header.bits >= LEAST_SILENT_BITS)] = 0
        return precoders

    def encoding_seconds(self, header: Header) -> float:
        entries = self.quantity.bands(header.layout) * header.layout.antennas
        return super().encoding_seconds(header) + SECONDS_PER_BIT_AND_ENTRY * header.bits * entries

    def warm(self) -> None:
        coder = coder_of(Panel(1, 2, 1), 2)
        coder.encode(np.ones((1, 2, 2, 1), np.complex64), DEFAULT_LAYER_BITS)

    def _coder(self, layout: Layout) -> Coder:
        return coder_of(layout.panel or Panel(1, layout.antennas, 1), self.quantity.bands(layout))

"""etype2-1, whose layers are the codebook's own, and are never made orthonormal."""

from mimolink.csi.codecs.etype2 import EType2Codec
from mimolink.csi.codecs.etype2.syntax import read
from mimolink.csi.codecs.header import Header
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.retired.decoder import DecoderOnly
from mimolink.csi.signal.layout import Csi


class FirstEType2Decoder(DecoderOnly, EType2Codec):
    id = "etype2-1"

    def unpack(self, packed: Packed, header: Header) -> Csi:
        book = self.codebook(header)
        return self.quantity.delivered(book.precoders(read(packed, book)), header.layout)

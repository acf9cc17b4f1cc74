"""The codebook behind the codec interface."""

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.etype2.codebook import MOST_SUBBANDS, Codebook, codebooks
from mimolink.csi.codecs.etype2.search import best_report
from mimolink.csi.codecs.etype2.syntax import bits_used, read, write
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.standard import ALL_SHAPES, CodebookCodec, standard_panel
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.precoders import nearest_orthonormal
from mimolink.errors import InvalidInputError

SECONDS_PER_LAYER = 2e-3


class EType2Codec(CodebookCodec):
    """Its settings are the specification's parameter combinations."""

    name = "etype2"
    id = "etype2-2"
    summary = "3GPP enhanced Type II codebook, ranks 1 to 4; returns subband precoders"
    quantity = Precoders()
    default_setting = 6
    slots = 1  # that a report covers

    def sizes(self, layout: Layout) -> dict[int, int]:
        return {number: book.bits for number, book in self._codebooks(layout).items()}

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        book = self.codebook(header)
        return write(best_report(ideal, book), book)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        return self.quantity.delivered(precoders_of(packed, self.codebook(header)), header.layout)

    def bits_used(self, packed: Packed, header: Header) -> IntArray:
        return bits_used(packed, self.codebook(header))

    def codebook(self, header: Header) -> Codebook:
        return self._codebooks(header.layout)[self.setting(header)]

    def encoding_seconds(self, header: Header) -> float:
        return super().encoding_seconds(header) + SECONDS_PER_LAYER * self.quantity.layers(
            header.layout
        )

    def _codebooks(self, layout: Layout) -> dict[int, Codebook]:
        if (subbands := self.quantity.bands(layout)) > MOST_SUBBANDS:
            raise InvalidInputError(
                f"{self.name} takes up to {MOST_SUBBANDS} subbands, not {subbands}. Ask for fewer."
            )
        panel = standard_panel(layout, self.name, ALL_SHAPES, any_shape=True)
        return codebooks(panel, subbands, self.quantity.layers(layout), self.slots)


def precoders_of(packed: Packed, book: Codebook) -> Csi:
    """The reports' precoders, as a BS would best use them.

    True layers are orthogonal, so it makes these so. With more layers than beams, that would harm.
    """
    precoders = book.precoders(read(packed, book))
    return nearest_orthonormal(precoders) if book.rank <= book.beams else precoders

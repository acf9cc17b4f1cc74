"""The codebook behind the codec interface."""

from functools import lru_cache

from mimolink.csi.codecs.etype2.codebook import LAST_COMBINATION, MOST_SUBBANDS, Codebook
from mimolink.csi.codecs.etype2.search import best_report
from mimolink.csi.codecs.etype2.syntax import read, write
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.standard import CodebookCodec, standard_panel
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.errors import InvalidInputError

SECONDS_PER_LAYER = 2e-3


class EType2Codec(CodebookCodec):
    """Its settings are the specification's parameter combinations."""

    name = "etype2"
    id = "etype2-1"
    summary = "3GPP Release 16 enhanced Type II codebook, ranks 1 to 4; returns subband precoders"
    quantity = Precoders()
    default_setting = 6

    def sizes(self, layout: Layout) -> dict[int, int]:
        return {number: book.bits for number, book in self._codebooks(layout).items()}

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        book = self._codebooks(header.layout)[self.setting(header)]
        return write(best_report(ideal, book), book)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        book = self._codebooks(header.layout)[self.setting(header)]
        precoders = book.precoders(read(packed, book))
        return self.quantity.delivered(precoders, header.layout)

    def encoding_seconds(self, header: Header) -> float:
        return super().encoding_seconds(header) + SECONDS_PER_LAYER * self.quantity.layers(
            header.layout
        )

    def _codebooks(self, layout: Layout) -> dict[int, Codebook]:
        if (subbands := self.quantity.bands(layout)) > MOST_SUBBANDS:
            raise InvalidInputError(
                f"etype2 takes up to {MOST_SUBBANDS} subbands, not {subbands}. Ask for fewer."
            )
        panel = standard_panel(layout, self.name, any_shape=True)
        return _codebooks(panel, subbands, self.quantity.layers(layout))


@lru_cache(maxsize=32)
def _codebooks(panel: Panel, subbands: int, rank: int) -> dict[int, Codebook]:
    allowed = range(1, LAST_COMBINATION[2 * panel.columns * panel.rows] + 1)
    books = (Codebook(number, panel.columns, panel.rows, subbands, rank) for number in allowed)
    return {book.combination: book for book in books if book.exists}

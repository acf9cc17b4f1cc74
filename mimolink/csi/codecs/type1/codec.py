"""The codebook behind the codec interface, with an exhaustive search."""

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.standard import CodebookCodec, standard_panel
from mimolink.csi.codecs.type1.codebook import entries, modes
from mimolink.csi.coding.bitstream import BitFields, Packed, width_for
from mimolink.csi.signal.layout import Csi, Layout


class Type1Codec(CodebookCodec):
    """A codeword is i1,1, i1,2 and i1,3, and then each subband's i2."""

    name = "type1"
    id = "type1-1"
    summary = "3GPP Type I single-panel codebook, ranks 1 to 4; returns subband precoders"
    default_setting = 2

    def sizes(self, layout: Layout) -> dict[int, int]:
        """The bits of each codebook mode."""
        rank = self.quantity.layers(layout)
        return {mode: sum(self._widths(layout, mode)) for mode in modes(rank)}

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        """The entries whose columns hold most of the eigenvectors' span."""
        book, fields = self._format(header)
        (_, subbands, ports, rank), rows = ideal.shape, []
        columns = book.mT.reshape(-1, ports).conj()
        for sample in ideal:
            overlaps = abs(columns @ sample.swapaxes(0, 1).reshape(ports, -1)) ** 2
            overlaps = overlaps.reshape(-1, book.shape[3], rank, subbands, rank)
            spans = np.einsum("wirsl->wis", overlaps)
            wideband = spans.max(1).sum(-1).argmax()
            rows.append([*np.unravel_index(wideband, book.shape[:3]), *spans[wideband].argmax(0)])
        return fields.pack(np.array(rows))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        book, fields = self._format(header)
        indices = fields.unpack(packed)
        wideband = (indices[:, :3] % book.shape[:3]).T[..., None]
        precoders = book[*wideband, indices[:, 3:]]
        return self.quantity.delivered(precoders, header.layout)

    def _format(self, header: Header) -> tuple[Csi, BitFields]:
        mode = self.setting(header)
        return self._book(header.layout, mode), BitFields(self._widths(header.layout, mode))

    def _book(self, layout: Layout, mode: int) -> Csi:
        return entries(standard_panel(layout, self.name), self.quantity.layers(layout), mode)

    def _widths(self, layout: Layout, mode: int) -> list[int]:
        *wideband, subband = map(width_for, self._book(layout, mode).shape[:4])
        return wideband + [subband] * self.quantity.bands(layout)

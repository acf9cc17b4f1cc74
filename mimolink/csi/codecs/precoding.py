"""What all codecs of precoders share: eigenvectors to aim at, and a form for each rank."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored
from mimolink.csi.codecs.quantity import Precoders, Quantity
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.precoders import mean_sgcs
from mimolink.errors import TooFewBitsError

CHUNK = 16  # a search holds much for each sample, however small the sample
DEFAULT_LAYER_BITS = 128
LAYER_BUDGETS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384)


class PrecoderCodec(Codec):
    """Codes subbands' eigenvectors. A subclass adds `budget`, `pack_precoders` and `unpack`."""

    quantity: Precoders = Precoders(1)

    @abstractmethod
    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        """ideal: (samples, subbands, ports, rank), with columns of unit norm or zeros."""

    def for_quantity(self, quantity: Quantity) -> Codec:
        """Asked for a channel, it gives its own precoders."""
        return self.at(quantity) if isinstance(quantity, Precoders) else self

    def at(self, quantity: Precoders) -> Self:
        """This codec, at a fixed rank."""
        form = copy.copy(self)
        form.quantity = quantity
        return form

    def budgets(self, layout: Layout) -> Sequence[int]:
        return [bits * self.quantity.layers(layout) for bits in LAYER_BUDGETS]

    def cost(self, header: Header) -> Cost:
        cost = super().cost(header)
        return cost._replace(chunk=min(cost.chunk, CHUNK))

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.pack_precoders(self.quantity.ideal(csi, header.layout), header)

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        ideal = self.quantity.ideal(csi, header.layout)
        packed = self.pack_precoders(ideal, header)
        scores = mean_sgcs(ideal, self.unpack(packed, header).reshape(ideal.shape))
        return Scored.of(packed, np.maximum(1 - scores, 0), header)

    def too_few_bits(self, layout: Layout, least: int, given: int) -> TooFewBitsError:
        return TooFewBitsError(
            f"{self.name} needs at least {least} bits at rank {self.quantity.layers(layout)} for a "
            f"sample of {layout}, not {given}."
        )

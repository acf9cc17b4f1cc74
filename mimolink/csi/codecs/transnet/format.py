"""What a budget makes of one channel's bits: its side information, and then its latent values."""

from dataclasses import dataclass
from typing import Self

from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.coding.bitstream import BitFields
from mimolink.csi.coding.quantiser import Compander, Quantiser


@dataclass(frozen=True, eq=False)
class Format:
    fields: BitFields
    beams: int  # that are sent: a small budget leaves the weakest out
    compander: Compander

    @classmethod
    def of(cls, aligner: Aligner, quantiser: Quantiser, bits: int) -> Self:
        beams = int(quantiser.beams_for_bits[bits])
        side = aligner.side_widths(beams)
        depths = quantiser.depths(beams, bits - sum(side))
        return cls(BitFields([*side, *depths], bits), beams, quantiser.compander(depths))

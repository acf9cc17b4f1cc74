"""What 3GPP's codebooks share: their panels, and a few report sizes to choose from."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Layout, Panel
from mimolink.errors import InvalidInputError

Shapes = dict[int, tuple[tuple[int, int], ...]]

# TS 38.214, Table 5.2.2.2.1-2: the columns and rows (N1, N2) for each number of ports.
SHAPES: Shapes = {
    4: ((2, 1),),
    8: ((2, 2), (4, 1)),
    12: ((3, 2), (6, 1)),
    16: ((4, 2), (8, 1)),
    24: ((4, 3), (6, 2), (12, 1)),
    32: ((4, 4), (8, 2), (16, 1)),
}
# With those of Release 19, from Table 5.2.2.2.5a-1.
ALL_SHAPES = SHAPES | {48: ((8, 3), (6, 4)), 64: ((16, 2), (8, 4)), 128: ((16, 4), (8, 8))}


class CodebookCodec(PrecoderCodec):
    """A codeword's size names its setting. Of two settings with one size, it names the later."""

    default_setting: int  # or the last before it that the array allows

    @abstractmethod
    def sizes(self, layout: Layout) -> dict[int, int]:
        """The bits of each setting that the specification allows on this array."""

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        sizes = self.sizes(layout)
        if most_bits is None:
            return sizes[min(self.default_setting, max(sizes))]
        if most_bits < (least := min(sizes.values())):
            raise self.too_few_bits(layout, least, most_bits)
        return max(size for size in sizes.values() if size <= most_bits)

    def budgets(self, layout: Layout) -> Sequence[int]:
        return sorted(set(self.sizes(layout).values()))

    def bits_used(self, packed: Packed, header: Header) -> IntArray:
        """What each report would take over the air, which comparisons charge it."""
        return np.full(len(packed), header.bits)

    def setting(self, header: Header) -> int:
        return {bits: setting for setting, bits in self.sizes(header.layout).items()}[header.bits]


def standard_panel(
    layout: Layout, codec: str, shapes: Shapes = SHAPES, any_shape: bool = False
) -> Panel:
    """With no panel, the two halves of the linear array stand for the two polarisations."""
    if layout.antennas not in shapes:
        *others, last = map(str, shapes)
        raise InvalidInputError(
            f"{codec} is defined for {', '.join(others)} or {last} ports, and a sample of {layout} "
            f"has {layout.antennas}. Use the paths codec."
        )
    panel = layout.panel or Panel(2, layout.antennas // 2, 1)
    if panel.polarisations != 2:
        raise InvalidInputError(
            f"{codec} needs two polarisations, and a {panel} panel has one. "
            "Give no panel, and the array's halves will stand for them."
        )
    if not any_shape and panel[1:] not in shapes[layout.antennas]:
        listed = " or ".join(str(Panel(2, *shape)) for shape in shapes[layout.antennas])
        raise InvalidInputError(
            f"{codec} is defined for a panel of {listed}, not {panel}. Use the paths codec."
        )
    return panel

"""A site's fitted basis behind the codec interface. It is one mode of that site's codec."""

from functools import lru_cache

import numpy as np

from mimolink.csi.codecs.basis.basis import Basis
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError

CACHED = 16


class BasisCodec(Codec):
    """Reports may lack some of the site's subcarriers, or have them in another order."""

    def __init__(self, name: str, basis: Basis, calibration: Calibration) -> None:
        self.name = self.id = name
        self.basis, self._grid = basis, calibration.grid
        self._rows = lru_cache(CACHED)(lambda layout: calibration.for_layout(layout).rows)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        if layout.ue_antennas != (ue_antennas := len(self.basis.shape)):
            raise InvalidInputError(
                f"{self.name} takes {ue_antennas} UE antennas, not a sample of {layout}."
            )
        return most_bits or 1

    def pack(self, csi: Csi, header: Header) -> Packed:
        whole = np.zeros((len(csi), *self.basis.shape.shape), np.complex64)
        whole[:, :, self._rows(header.layout)] = csi.reshape(*whole.shape[:2], *csi.shape[-2:])
        return pack_bits(self.basis.encode(whole, self._grid, header.bits), header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout = header.layout
        whole = self.basis.decode(unpack_bits(packed, header.bits), self._grid)
        csi = whole[:, :, self._rows(layout)].reshape(-1, *layout.shape)
        return csi * layout.grid_or_plain.live(layout.antennas)

    def warm(self) -> None:
        basis = self.basis
        basis.decode(basis.encode(basis.shape[None], self._grid, 64), self._grid)

"""Takes a radio's fixed errors out of its reports, and puts them back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.csi.signal.filling import interpolate_antennas
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import norms, scaled, unit_norm


@dataclass(frozen=True, eq=False)
class Correction:
    """A calibration, for reports of one layout."""

    rows: IntArray
    gains: Csi  # zero at every null
    ideal: Layout  # of the reports once they are divided by the gains
    mixing: Csi | None

    @cached_property
    def layout(self) -> Layout:
        """Of what `apply` gives."""
        if self.mixing is None:
            return self.ideal
        grid = replace(self.ideal.grid_or_plain, dead_antennas=())
        return replace(self.ideal, panel=None, grid=None if grid.is_plain else grid)

    @cached_property
    def live(self) -> Mask:
        return self.gains != 0

    @cached_property
    def inverses(self) -> Csi:
        return np.divide(1, self.gains, out=np.zeros_like(self.gains), where=self.live)

    def apply(self, csi: Csi) -> Csi:
        """Reports, as an ideal array would give them."""
        if self.mixing is None:
            return _product(csi, self.inverses)
        matrices = (unit_norm(csi) * self.inverses).reshape(-1, *csi.shape[-2:])
        dead = self.ideal.grid_or_plain.dead_antennas
        mixed = interpolate_antennas(matrices, dead, self.ideal.panel) @ self.mixing
        return scaled(mixed.reshape(csi.shape), norms(csi))

    def undo(self, csi: Csi) -> Csi:
        with np.errstate(all="ignore"):
            return _product(csi if self.mixing is None else csi @ self.mixing.T.conj(), self.gains)


def _product(csi: Csi, factors: Csi) -> Csi:
    """Finite, even near float32's largest value."""
    with np.errstate(all="ignore"):
        product = csi * factors
        return product if np.isfinite(product.sum()) else np.nan_to_num(product)

"""Quantises a network's latent values, at any budget."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.coding.quantiser import Quantiser
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests.imported import LATENT
from mimolink.runtime.manifests.transnet import QUANTISER


@dataclass(frozen=True, eq=False)
class Latent:
    """It has either a basis or levels."""

    quantiser: Quantiser
    basis: Float32Array | None = (
        None  # (2, values, values): the decorrelating matrix, and its inverse
    )
    levels: Float32Array | None = (
        None  # ascending: all that a value can be, if the network quantises
    )

    @classmethod
    def load(cls, files: Files) -> Self:
        return cls(Quantiser.from_bytes(files[QUANTISER]), **from_npz(files[LATENT]))

    def to_files(self) -> Files:
        arrays = {"basis": self.basis, "levels": self.levels}
        return {QUANTISER: self.quantiser.to_bytes(), LATENT: to_npz(arrays)}

    @property
    def bits(self) -> int:
        """Its full budget."""
        return int(self.quantiser.bit_allocation.shape[1])


class LatentCoder:
    """For one budget. A value with bits enough to name its level is sent exactly."""

    def __init__(self, latent: Latent, bits: int) -> None:
        self._basis, self._levels = latent.basis, latent.levels
        self.depths = latent.quantiser.depths(0, bits)
        self._compander = latent.quantiser.compander(self.depths)

    def quantise(self, values: Float32Array) -> IntArray:
        with np.errstate(all="ignore"):
            values = np.nan_to_num(values if self._basis is None else values @ self._basis[0])
        codes = self._compander.quantise(values)
        if (levels := self._levels) is None:
            return codes
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
        return np.where(self.depths == width_for(len(levels)), nearest, codes)

    def restore(self, codes: IntArray) -> Float32Array:
        values = self._compander.restore(codes)
        if (levels := self._levels) is not None:
            exact, within = levels.take(codes, mode="clip"), values.clip(levels[0], levels[-1])
            return np.where(self.depths == width_for(len(levels)), exact, within)
        return values if self._basis is None else values @ self._basis[1]

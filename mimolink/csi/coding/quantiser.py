"""A fitted scalar quantiser, with a greedy bit allocation that serves any budget."""

import io
import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled_in_place

DEEPEST = 14  # bits for one value
STORED_NAMES = ("centres", "scales", "beams_for_bits", "earners")  # of `Quantiser`'s fields


class Compander:
    """Equal cells of x / √(1 + x²), whose long tails never clip a value outright.

    x is a value less its centre, over its scale. Values and codes are (rows, values).
    """

    def __init__(self, centres: Float32Array, scales: Float32Array, cells: Float32Array) -> None:
        self.centres, self.scales, self.cells = np.array([centres, scales, cells], np.float64)

    def quantise(self, values: Float32Array) -> IntArray:
        values, codes = np.array(values, np.float32, order="C"), np.empty(values.shape, np.int64)
        _quantise(values, self.centres, self.scales, self.cells, codes)
        return codes

    def restore(self, codes: IntArray) -> Float32Array:
        codes, values = np.array(codes, np.int64, order="C"), np.empty(codes.shape, np.float32)
        _restore(codes, self.centres, self.scales, self.cells, values)
        return values


@compiled_in_place
def _quantise(
    values: Float32Array,
    centres: Float64Array,
    scales: Float64Array,
    cells: Float64Array,
    codes: IntArray,
) -> None:
    for row in range(len(values)):
        for i in range(len(centres)):
            spread = (values[row, i] - centres[i]) / scales[i]
            squashed = spread / math.sqrt(1 + spread * spread)
            codes[row, i] = min((squashed + 1) * cells[i] / 2, cells[i] - 1)


@compiled_in_place
def _restore(
    codes: IntArray,
    centres: Float64Array,
    scales: Float64Array,
    cells: Float64Array,
    values: Float32Array,
) -> None:
    for row in range(len(values)):
        for i in range(len(centres)):
            squashed = (2 * codes[row, i] + 1) / cells[i] - 1
            values[row, i] = centres[i] + scales[i] * squashed / math.sqrt(1 - squashed * squashed)


@dataclass(frozen=True)
class Quantiser:
    """The allocation is stored as integers, so every machine reads a codeword's fields alike."""

    centres: Float32Array  # (values,)
    scales: Float32Array  # (values, depths from 0)
    beams_for_bits: NDArray[np.uint16]  # (budgets from 0,): small budgets send fewer beams
    bit_allocation: NDArray[np.uint16]  # (beams sent from 0, bits): the value that takes each bit

    def depths(self, beams: int, bits: int) -> IntArray:
        return np.bincount(self.bit_allocation[beams, :bits], minlength=len(self.centres))

    def compander(self, depths: IntArray) -> Compander:
        scales = self.scales[np.arange(len(depths)), depths]
        return Compander(self.centres, scales, (1 << depths).astype(np.float32))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, **dict(zip(STORED_NAMES, astuple(self), strict=True)))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return cls(*(arrays[name] for name in STORED_NAMES))

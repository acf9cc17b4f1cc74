"""A fitted scalar quantiser, with a greedy bit allocation that serves any budget."""

import io
import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Integers
from mimolink.csi.signal.devices import CPU, NO_SCRATCH, Device, Stream
from mimolink.csi.signal.teams import compiled_kernel, lanes, own_samples

DEEPEST = 14  # bits for one value
STORED_NAMES = ("centres", "scales", "beams_for_bits", "earners")  # of `Quantiser`'s fields


class Compander:
    """Equal cells of x / √(1 + x²), whose long tails never clip a value outright."""

    def __init__(self, centre: Floats, scale: Floats, cells: Floats, device: Device = CPU) -> None:
        self._device, self._values = device, len(centre)
        self._table = device.constant(np.array([centre, scale, cells], np.float64))

    def quantise(self, values: Floats) -> Integers:
        with self._device.stream() as stream:
            codes = stream.empty(values.shape, np.int64)
            self.quantise_on(
                stream, stream.upload(np.require(values, np.float32, ("C", "W"))), codes
            )
            return stream.download(codes)

    def restore(self, codes: Integers) -> Floats:
        with self._device.stream() as stream:
            uploaded = stream.upload(np.require(codes, np.int64, ("C", "W")))
            return stream.download(self.restore_on(stream, uploaded))

    def quantise_on(self, stream: Stream, values: Floats, fields: Integers) -> None:
        """The codes go at the end of each row of `fields`."""
        stream.run(_quantise, NO_SCRATCH, values, self._table, fields)

    def restore_on(self, stream: Stream, fields: Integers) -> Floats:
        values = stream.empty((len(fields), self._values), np.float32)
        stream.run(_restore, NO_SCRATCH, fields, self._table, values)
        return values


@compiled_kernel
def _quantise(_: Floats, values: Floats, table: NDArray[np.float64], fields: Integers) -> None:
    centre, scale, cells = table[0], table[1], table[2]
    for row in own_samples(len(values)):
        codes = fields[row, fields.shape[1] - len(centre) :]
        for i in lanes(len(centre)):
            spread = (values[row, i] - centre[i]) / scale[i]
            squashed = spread / math.sqrt(1 + spread * spread)
            codes[i] = min((squashed + 1) * cells[i] / 2, cells[i] - 1)


@compiled_kernel
def _restore(_: Floats, fields: Integers, table: NDArray[np.float64], values: Floats) -> None:
    centre, scale, cells = table[0], table[1], table[2]
    for row in own_samples(len(values)):
        codes = fields[row, fields.shape[1] - len(centre) :]
        for i in lanes(len(centre)):
            squashed = (2 * codes[i] + 1) / cells[i] - 1
            values[row, i] = centre[i] + scale[i] * squashed / math.sqrt(1 - squashed * squashed)


@dataclass(frozen=True)
class Quantiser:
    """The allocation is stored as integers, so every machine reads a codeword's fields alike."""

    centres: Floats  # (values,)
    scales: Floats  # (values, depths from 0)
    beams_for_bits: NDArray[np.uint16]  # (budgets from 0,): small budgets send fewer beams
    bit_allocation: NDArray[np.uint16]  # (beams sent from 0, bits): the value that takes each bit

    def depths(self, beams: int, bits: int) -> Integers:
        return np.bincount(self.bit_allocation[beams, :bits], minlength=len(self.centres))

    def compander(self, depths: Integers, device: Device = CPU) -> Compander:
        scales = self.scales[np.arange(len(depths)), depths]
        return Compander(self.centres, scales, (1 << depths).astype(np.float32), device)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, **dict(zip(STORED_NAMES, astuple(self), strict=True)))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return cls(*(arrays[name] for name in STORED_NAMES))

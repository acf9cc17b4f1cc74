"""What a report means: TS 38.214, 5.2.2.2.5, 5a, 10 and 11a, with one precoder a subband (R = 1).

A precoder is a sum of a few DFT beams, the same for both polarisations and all layers. In each
layer, a beam's weight varies over the subbands as a sum of a few DFT taps. The Doppler
codebook covers several slots, over which each such weight is a sum of two Doppler shifts.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.transforms import unit_vectors

# Table 5.2.2.2.5-1: beams (L), the share of taps (p) up to rank 2 and above it, and the share of
# coefficients (beta).
COMBINATIONS = {
    1: (2, 1 / 4, 1 / 8, 1 / 4),
    2: (2, 1 / 4, 1 / 8, 1 / 2),
    3: (4, 1 / 4, 1 / 8, 1 / 4),
    4: (4, 1 / 4, 1 / 8, 1 / 2),
    5: (4, 1 / 4, 1 / 4, 3 / 4),
    6: (4, 1 / 2, 1 / 4, 1 / 2),
    7: (6, 1 / 4, 0, 1 / 2),
    8: (6, 1 / 4, 0, 3 / 4),
}
DOPPLER_COMBINATIONS = {  # Table 5.2.2.2.10-1
    1: (2, 1 / 8, 1 / 16, 1 / 4),
    2: (2, 1 / 4, 1 / 8, 1 / 2),
    3: (4, 1 / 4, 1 / 8, 1 / 4),
    4: (4, 1 / 4, 1 / 4, 1 / 4),
    5: (4, 1 / 4, 1 / 4, 1 / 2),
    6: (4, 1 / 4, 1 / 4, 3 / 4),
    7: (4, 1 / 2, 1 / 4, 1 / 2),
    8: (6, 1 / 4, 0, 1 / 2),
    9: (6, 1 / 4, 0, 3 / 4),
}
LEAST_PORTS = {2: 4, 4: 8, 6: 32}  # by the beams
MOST_SUBBANDS = 19  # all that R = 1 can have
OVERSAMPLING = 4

REFERENCES = 2 ** (np.arange(-15, 1, dtype=np.float32) / 4)  # Table -2, whose index 0 is reserved
AMPLITUDES = 2 ** (np.arange(-7, 1, dtype=np.float32) / 2)  # Table -3
PHASES = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)


class Coefficients(NamedTuple):
    """Indices into the tables. The first three are (..., taps, columns), the last two (...).

    The columns count through the beams, then the polarisations, then the Doppler shifts.
    """

    present: NDArray[np.bool_]
    amplitudes: IntArray
    phases: IntArray
    strongest: IntArray  # its column, in the first tap
    reference: IntArray  # of the polarisation without the strongest

    def values(self, book: "Codebook") -> Csi:
        weaker = book.on_other_polarisation(self.strongest)
        references = np.where(weaker, REFERENCES[self.reference][..., None, None], 1)
        values: Csi = self.present * references * AMPLITUDES[self.amplitudes] * PHASES[self.phases]
        return values


class Report(NamedTuple):
    """The precoding matrix indicator of each sample."""

    rotation: IntArray  # (samples,)
    beams: IntArray  # (samples, beams), ascending
    taps: IntArray  # (samples, layers, taps), ascending from 0
    shift: IntArray  # (samples, layers): the second Doppler shift, beside 0. Unused for one slot.
    coefficients: Coefficients  # of each sample and layer


@dataclass(frozen=True)
class Codebook:
    combination: int
    columns: int  # N1
    rows: int  # N2
    subbands: int  # N3
    rank: int
    slots: int = 1  # N4

    @property
    def parameters(self) -> tuple[int, float, float, float]:
        return combinations_for(self.slots)[self.combination]

    @property
    def beams(self) -> int:
        return self.parameters[0]

    @property
    def shifts(self) -> int:
        """Q."""
        return min(self.slots, 2)

    @property
    def tap_coefficients(self) -> int:
        """The columns of a layer's coefficients."""
        return 2 * self.beams * self.shifts

    @property
    def taps(self) -> int:
        return math.ceil(self.parameters[1 + (self.rank > 2)] * self.subbands)

    @property
    def most_coefficients(self) -> int:
        """K0, the limit for one layer. It follows from rank 1's taps at every rank."""
        _, tap_share, _, share = self.parameters
        return math.ceil(share * self.tap_coefficients * math.ceil(tap_share * self.subbands))

    @property
    def total_coefficients(self) -> int:
        """The limit for all layers together."""
        return min(self.rank, 2) * self.most_coefficients

    @property
    def exists(self) -> bool:
        """Whether the specification has this combination here, and every layer fits."""
        has_ports = 2 * self.columns * self.rows >= LEAST_PORTS[self.beams]
        return has_ports and self.taps > 0 and self.total_coefficients >= self.rank

    @cached_property
    def beam_grid(self) -> Csi:
        """(rotations, beams, one polarisation's ports): an orthonormal basis for each rotation."""
        across, up = _rotated_dfts(self.columns), _rotated_dfts(self.rows)
        # Beams count through columns first, though ports count through rows first.
        grid = np.einsum("pac,qbr->pqbacr", across, up)
        return grid.reshape(-1, self.columns * self.rows, self.columns * self.rows)

    @cached_property
    def tap_grid(self) -> Csi:
        """(taps, subbands), orthonormal and symmetric."""
        return np.asarray(_rotated_dfts(self.subbands)[0])

    @cached_property
    def shift_grid(self) -> Csi:
        """(Doppler shifts, slots), orthonormal and symmetric."""
        return np.asarray(_rotated_dfts(self.slots)[0])

    @cached_property
    def widths(self) -> dict[str, list[int]]:
        """The bits of each field, by its name in TS 38.212, 6.3.2.1.2, in the longest report."""
        most, rank = self.total_coefficients, self.rank
        return {
            "count": [width_for(most)],
            "i11": [width_for(len(self.beam_grid))],
            "i12": [width_for(math.comb(self.columns * self.rows, self.beams))],
            "i16": [width_for(math.comb(self.subbands - 1, self.taps - 1))] * rank,
            "i17": [1] * (self.tap_coefficients * self.taps * rank),
            "i18": [width_for(most if rank == 1 else self.tap_coefficients)] * rank,
            "i110": [width_for(max(self.slots - 1, 1))] * rank,
            "i23": [width_for(len(REFERENCES))] * rank,
            "i24": [width_for(len(AMPLITUDES))] * (most - rank),
            "i25": [width_for(len(PHASES))] * (most - rank),
        }

    @property
    def bits(self) -> int:
        return sum(map(sum, self.widths.values()))

    def bits_with(self, coefficients: int) -> int:
        """The size of a report with so many non-zero coefficients, as TS 38.212 sends it."""
        most, each = self.total_coefficients, width_for(len(AMPLITUDES) * len(PHASES))
        shorter_index = (width_for(most) - width_for(coefficients)) * (self.rank == 1)
        return self.bits - each * (most - coefficients) - shorter_index

    def weights(self, taps: IntArray, shift: IntArray, values: Csi) -> Csi:
        """(..., slots * subbands, 2 * beams), from coefficients of (..., taps, columns)."""
        weights = self.tap_grid[taps].mT @ values
        if self.slots == 1:
            return weights
        still, moving = np.split(weights[..., None, :, :], 2, -1)
        weights = self.shift_grid[0, 0] * still + self.shift_grid[shift][..., None, None] * moving
        return weights.reshape(*weights.shape[:-3], -1, weights.shape[-1])

    def precoders(self, report: Report) -> Csi:
        """(samples, slots * subbands, ports, rank), with unit columns."""
        weights = self.weights(report.taps, report.shift, report.coefficients.values(self))
        beams = self.beam_grid[report.rotation[:, None], report.beams]  # (samples, beams, ports)
        precoders = weights.reshape(len(beams), -1, self.beams) @ beams
        layers = unit_vectors(precoders.reshape(*weights.shape[:3], -1))
        return np.moveaxis(layers, 1, -1)

    def on_other_polarisation(self, column: IntArray) -> NDArray[np.bool_]:
        """(...) to (..., 1, columns): the columns whose polarisation is not that of `column`."""
        polarisations = np.arange(self.tap_coefficients) // self.beams % 2
        return np.asarray(polarisations != polarisations[column][..., None, None])


def combinations_for(slots: int) -> dict[int, tuple[int, float, float, float]]:
    return COMBINATIONS if slots == 1 else DOPPLER_COMBINATIONS


@lru_cache(maxsize=32)
def codebooks(panel: Panel, subbands: int, rank: int, slots: int = 1) -> dict[int, Codebook]:
    """By combination: those that may be configured."""
    books = (Codebook(n, *panel[1:], subbands, rank, slots) for n in combinations_for(slots))
    return {book.combination: book for book in books if book.exists}


def _rotated_dfts(size: int) -> Csi:
    """(rotations, vectors, entries). An axis of one element is not oversampled."""
    rotations = np.arange(OVERSAMPLING if size > 1 else 1)
    frequencies = np.arange(size) + rotations[:, None] / OVERSAMPLING
    vectors = np.exp(2j * np.pi * frequencies[..., None] * np.arange(size) / size)
    return np.asarray(vectors / np.sqrt(size), np.complex64)

"""What a report means: TS 38.214, 5.2.2.2.5, with one precoder a subband (R = 1).

A precoder is a sum of a few DFT beams, the same for both polarisations and all layers. In each
layer, a beam's weight varies over the subbands as a sum of a few DFT taps.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Integers
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.layout import Csi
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
# For each number of ports, the last combination that it may be configured with.
LAST_COMBINATION = {4: 2, 8: 6, 12: 6, 16: 6, 24: 6, 32: 8}
MOST_SUBBANDS = 19  # all that R = 1 can have
OVERSAMPLING = 4

REFERENCES = 2 ** (np.arange(-15, 1, dtype=np.float32) / 4)  # Table -2, whose index 0 is reserved
AMPLITUDES = 2 ** (np.arange(-7, 1, dtype=np.float32) / 2)  # Table -3
PHASES = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)


class Coefficients(NamedTuple):
    """Indices into the tables. The first three are (..., taps, 2 * beams), the last two (...)."""

    present: NDArray[np.bool_]
    amplitudes: Integers
    phases: Integers
    strongest: Integers  # its column, in the first tap
    reference: Integers  # of the polarisation without the strongest

    def values(self) -> Csi:
        weaker = on_other_polarisation(self.strongest, self.present.shape[-1])
        references = np.where(weaker, REFERENCES[self.reference][..., None, None], 1)
        values: Csi = self.present * references * AMPLITUDES[self.amplitudes] * PHASES[self.phases]
        return values


class Report(NamedTuple):
    """The precoding matrix indicator of each sample."""

    rotation: Integers  # (samples,)
    beams: Integers  # (samples, beams), ascending
    taps: Integers  # (samples, layers, taps), ascending from 0
    coefficients: Coefficients  # of each sample and layer


@dataclass(frozen=True)
class Codebook:
    combination: int
    columns: int  # N1
    rows: int  # N2
    subbands: int  # N3
    rank: int

    @property
    def beams(self) -> int:
        return COMBINATIONS[self.combination][0]

    @property
    def taps(self) -> int:
        return math.ceil(COMBINATIONS[self.combination][1 + (self.rank > 2)] * self.subbands)

    @property
    def most_coefficients(self) -> int:
        """K0, the limit for one layer. It follows from rank 1's taps at every rank."""
        beams, tap_share, _, share = COMBINATIONS[self.combination]
        return math.ceil(share * 2 * beams * math.ceil(tap_share * self.subbands))

    @property
    def total_coefficients(self) -> int:
        """The limit for all layers together."""
        return min(self.rank, 2) * self.most_coefficients

    @property
    def exists(self) -> bool:
        """Whether the specification has this combination at this rank, and every layer fits."""
        return self.taps > 0 and self.total_coefficients >= self.rank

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
    def widths(self) -> dict[str, list[int]]:
        """The bits of each field, by its name in TS 38.212, 6.3.2.1.2, in the longest report."""
        most, rank = self.total_coefficients, self.rank
        return {
            "count": [width_for(most)],
            "i11": [width_for(len(self.beam_grid))],
            "i12": [width_for(math.comb(self.columns * self.rows, self.beams))],
            "i16": [width_for(math.comb(self.subbands - 1, self.taps - 1))] * rank,
            "i17": [1] * (2 * self.beams * self.taps * rank),
            "i18": [width_for(most if rank == 1 else 2 * self.beams)] * rank,
            "i23": [width_for(len(REFERENCES))] * rank,
            "i24": [width_for(len(AMPLITUDES))] * (most - rank),
            "i25": [width_for(len(PHASES))] * (most - rank),
        }

    @property
    def bits(self) -> int:
        return sum(map(sum, self.widths.values()))

    def precoders(self, report: Report) -> Csi:
        """(samples, subbands, ports, rank), with unit columns."""
        weights = self.tap_grid[report.taps].mT @ report.coefficients.values()
        beams = self.beam_grid[report.rotation[:, None], report.beams]  # (samples, beams, ports)
        precoders = weights.reshape(len(beams), -1, self.beams) @ beams
        layers = unit_vectors(precoders.reshape(len(beams), self.rank, self.subbands, -1))
        return np.moveaxis(layers, 1, -1)


def on_other_polarisation(column: Integers, columns: int) -> NDArray[np.bool_]:
    """(...) to (..., 1, columns): the columns whose polarisation is not that of `column`."""
    half = columns // 2
    return np.asarray(np.arange(columns) // half != column[..., None, None] // half)


def _rotated_dfts(size: int) -> Csi:
    """(rotations, vectors, entries). An axis of one element is not oversampled."""
    rotations = np.arange(OVERSAMPLING if size > 1 else 1)
    frequencies = np.arange(size) + rotations[:, None] / OVERSAMPLING
    vectors = np.exp(2j * np.pi * frequencies[..., None] * np.arange(size) / size)
    return np.asarray(vectors / np.sqrt(size), np.complex64)

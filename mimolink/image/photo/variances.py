"""The map of variances: a Gaussian scale mixture, chosen by entropy-constrained quantisation.

Each block names one of a codebook's spectra, and a gain. Together they give each coefficient a
level: its variance in whole dB. Levels are integers, so that both ends rank them alike.
"""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo.transform import BLOCK, Pyramid

Levels = NDArray[np.uint8]

LEVELS = 128
ABSENT = 0  # the level of what is never sent
FLOOR = 16  # the level of a variance of one unit squared. Below it, variances are not told apart.
FLAT = FLOOR - 8  # of every coefficient, in a block of gain 0
VARIANCES = (10 ** ((np.arange(LEVELS) - FLOOR) / 10)).astype(np.float32)  # in units squared
GAINS, GAIN_STEP = 22, 4
PEAKS = FLOOR - 1 + GAIN_STEP * np.arange(GAINS)  # a block's highest level, by its gain
NAT_PRICE = 3  # of side information, in the units of a block's -2 log likelihood
CONTEXT_ROUNDS = 3
PRIOR_WEIGHT = 180  # of 256: the neighbours tell the rest


class Affinities(NamedTuple):
    """What makes a spectrum likely beside another, in integers."""

    priors: IntArray  # (gains, spectra): the cost of each alone, in 256ths of a nat
    distances: IntArray  # (spectra, spectra): between their shapes, from 0 to 128
    areas: IntArray  # (gains, spectra): the root of the sum of the levels above the floor


@dataclass(frozen=True)
class Codebook:
    spectra: NDArray[np.int8]  # (spectra, 256): dB below the block's peak
    counts: NDArray[np.uint16]  # (gains, spectra): how often each was chosen, at least once

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return cls(arrays["spectra"].astype(np.int8), arrays["counts"].astype(np.uint16))

    def to_bytes(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), spectra=self.spectra, counts=self.counts)
        return file.getvalue()

    @cached_property
    def levels(self) -> Levels:
        """(gains, spectra, 256)."""
        levels = (PEAKS[:, None, None] + self.spectra).clip(ABSENT + 1, LEVELS - 1)
        levels[0] = FLAT
        levels[..., 0] = ABSENT
        return levels.astype(np.uint8)

    @cached_property
    def affinities(self) -> Affinities:
        sizes = np.rint(4096 * 10 ** (self.spectra[:, 1:] / 30)).astype(np.int64) + 1
        shapes = (sizes << 16) // sizes.sum(1, keepdims=True)
        areas = np.sqrt((self.levels.astype(np.int64) - (FLOOR - 2)).clip(0).sum(2))
        priors = -PRIOR_WEIGHT * np.log(self.counts, dtype=float)
        tables = priors, cdist(shapes, shapes, "cityblock") / 1024, areas
        return Affinities(*(np.rint(table).astype(np.int64) for table in tables))

    @cached_property
    def _likelihood(self) -> tuple[Float32Array, Float32Array]:
        """A block's -2 log likelihood is its squared values times the first, plus the second."""
        variances = np.maximum(VARIANCES[self.levels], 1)
        precisions = np.reciprocal(variances.mT)
        precisions[:, 0] = 0
        return precisions, np.log(variances).sum(2)

    def misfits(self, squares: Float32Array, gains: IntArray) -> Float32Array:
        """(blocks, spectra): the -2 log likelihood of each block, at its own gain."""
        precisions, offsets = self._likelihood
        misfits = offsets[gains]
        for gain in range(1, GAINS):
            misfits[gains == gain] += squares[gains == gain] @ precisions[gain]
        return np.asarray(misfits)

    def best_spectra(self, squares: Float32Array) -> tuple[Float32Array, IntArray]:
        """For each of (blocks, 256) and each gain, the least cost and the spectrum that has it."""
        precisions, offsets = self._likelihood
        nats = np.log(self.counts.sum(1, keepdims=True) / self.counts, dtype=np.float32)
        offsets = offsets + NAT_PRICE * nats
        costs = np.full((len(squares), GAINS), np.inf, np.float32)
        spectra = np.zeros(costs.shape, np.int64)
        energies = costs[:, 0] = squares.sum(1)
        for gain, peak in enumerate(VARIANCES[PEAKS][1:], 1):
            cancellation.check()
            plausible = (energies > peak) & ((energies < 400 * peak) | (gain == GAINS - 1))
            table = squares[plausible] @ precisions[gain] + offsets[gain]
            costs[plausible, gain], spectra[plausible, gain] = table.min(1), table.argmin(1)
        return costs, spectra


@dataclass(frozen=True)
class VarianceMap:
    gains: IntArray  # (blocks,)
    spectra: IntArray  # (blocks,)

    @classmethod
    def choose(cls, coefficients: Float32Array, pyramid: Pyramid, codebook: Codebook) -> Self:
        """coefficients: in units. The gains are chosen by iterated conditional modes."""
        squares = np.square(coefficients)
        squares[:, 0] = 0
        costs, spectra = codebook.best_spectra(squares)
        gains = costs.argmin(1)
        for _ in range(CONTEXT_ROUNDS):
            contexts = np.concatenate([_contexts(level).ravel() for level in pyramid.split(gains)])
            counts = np.bincount(contexts * GAINS + gains, minlength=2 * GAINS**2) + 0.1
            counts = counts.reshape(-1, GAINS)
            nats = np.log(counts.sum(1, keepdims=True) / counts)[contexts]
            gains = (costs + NAT_PRICE * nats).argmin(1)
        return cls(gains, spectra[np.arange(len(gains)), gains])

    def levels(self, pyramid: Pyramid, codebook: Codebook, unit: float) -> Levels:
        """(blocks, 256). unit: in grey levels."""
        levels = codebook.levels[self.gains, self.spectra]
        usual_mean = 32 * BLOCK**2 / unit  # as a DC value of the second level
        levels[pyramid.fine_blocks :, 0] = np.searchsorted(VARIANCES[:-1], usual_mean**2)
        levels[pyramid.fine_blocks :][pyramid.unused()] = ABSENT
        return np.asarray(levels)


def _contexts(gains: IntArray) -> IntArray:
    """The mean of the gains to the left and above, kept apart for brightness and colour."""
    padded = np.pad(gains, ((0, 0), (1, 0), (1, 0)))
    colour = np.arange(len(gains))[:, None, None] % 3 > 0
    return np.asarray((padded[:, 1:, :-1] + padded[:, :-1, 1:] + 1) // 2 + GAINS * colour)

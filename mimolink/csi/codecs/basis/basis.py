"""A transform coder for a site whose channels keep close to one shape, as a fixed link's do.

A sample is that shape, in a pose, plus a residual in a Karhunen-Loève basis. The pose is what a
radio changes from one packet to the next: the timing, and a gain and a phase, which are either
common or each antenna's own.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.codecs.basis.syntax import UNIT, Priors, decode, encode
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.coding.arithmetic import CIRCLE, Bits
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.timing import delay_ramps, strongest_delays
from mimolink.csi.signal.transforms import norms, scaled, unit_norm

LEVEL_RANGE = 224  # of a gain's natural logarithm, about zero: all that float32 holds
LEAST_GAIN = 1e-3  # of a chain, over the whole sample's
LONGEST, MOST_MASS = 2**40, 2**59  # past these, the arithmetic coder's integers overflow


class Posed(NamedTuple):
    """Samples of (UE antennas, rows, antennas), taken apart."""

    delays: Float64Array  # (samples,)
    log_gains: np.ndarray  # (samples, chains), complex. There is one chain, or one an antenna.
    residuals: Csi  # with the delay, the phases and the overall level taken out

    @property
    def turns(self) -> Float64Array:
        """(samples, 1 + 2 * chains), from 0 to 1. Later chains are relative to the first."""
        relative = self.log_gains - self.log_gains[:, :1] * (np.arange(self.log_gains.shape[1]) > 0)
        levels, phases = relative.real / LEVEL_RANGE + 0.5, relative.imag / (2 * np.pi)
        return np.hstack([self.delays[:, None], levels, phases]) % 1


def chain_energies(shape: Csi, chains: int) -> Float64Array:
    return (abs(shape) ** 2).reshape(-1, chains).sum(0, dtype=float)


def fit_delay_gain_phase(csi: Csi, shape: Csi, chains: int, grid: Grid) -> Posed:
    """Fit each sample's pose by least squares. shape: of unit norm."""
    unit, energies = unit_norm(csi), chain_energies(shape, chains)
    matches = (unit * shape.conj()).sum(1).reshape(len(csi), csi.shape[2], -1, chains).sum(2)
    delays = strongest_delays(matches, grid.positions)
    advances = delay_ramps(delays, grid).conj()
    gains = (matches * advances).sum(1) / np.maximum(energies, 1e-30)
    levels, phases = np.maximum(abs(gains), LEAST_GAIN), np.angle(gains)
    residuals = unit * (advances * np.exp(-1j * phases[:, None]))[:, None]
    residuals -= levels[:, None, None] * shape
    residuals /= np.sqrt(levels**2 @ energies)[:, None, None, None]
    levels = levels * np.maximum(norms(csi), 1e-45)[:, None]
    return Posed(delays, np.log(levels) + 1j * phases, residuals.astype(np.complex64))


@dataclass(frozen=True, eq=False)
class Basis:
    shape: Csi  # (UE antennas, rows, antennas), of unit norm
    vectors: Csi  # (components, entries), orthonormal
    pose_lengths: IntArray
    pose_boxes: IntArray
    deviations: IntArray  # of the components' real and imaginary parts, in turn

    @classmethod
    def load(cls, content: bytes, matrix_shape: tuple[int, ...]) -> Self:
        """The compiled loops check no bounds or overflow, so the arrays are checked first."""
        basis = cls(**from_npz(content))
        count, boxes = len(basis.pose_lengths), basis.pose_boxes
        if not (
            basis.shape.shape[1:] == matrix_shape
            and basis.shape.dtype == basis.vectors.dtype == np.complex64
            and count in (3, 1 + 2 * matrix_shape[1])
            and (boxes.shape[0], *boxes.shape[2:]) == (count, 3)
            and basis.deviations.shape == (2 * len(basis.vectors),)
            and basis.vectors.shape[1:] == (basis.shape.size,)
            and all(part.dtype == np.int64 and part.min() >= 0 for part in basis._priors)
            and max(basis.pose_lengths.max(), basis.deviations.max()) < LONGEST
            and boxes[..., :2].max() <= CIRCLE
            and boxes[..., 1:].prod(-1, float).sum(1).max() < MOST_MASS
        ):
            raise ValueError("the arrays of its basis do not fit one another")
        return basis

    def to_bytes(self) -> bytes:
        return to_npz({field.name: getattr(self, field.name) for field in fields(self)})

    @property
    def chains(self) -> int:
        return len(self.pose_lengths) // 2

    @cached_property
    def usual_residual(self) -> float:
        """The share of a usual sample's energy that its pose leaves."""
        return float(((self.deviations / UNIT) ** 2).sum())

    def encode(self, csi: Csi, grid: Grid, room: int) -> Bits:
        """(samples, UE antennas, rows, antennas) to (samples, room) bits."""
        posed = fit_delay_gain_phase(csi, self.shape, self.chains, grid)
        coefficients = (posed.residuals.reshape(len(csi), -1).conj() @ self.vectors.T).conj()
        poses = (posed.turns * CIRCLE).astype(np.int64) % CIRCLE
        bits = np.zeros((len(csi), room), np.uint8)
        encode(self._priors, poses, coefficients.astype(complex).view(float), bits)
        return bits * (norms(csi) > 0)[:, None]

    def decode(self, bits: Bits, grid: Grid) -> Csi:
        poses = np.zeros((len(bits), len(self.pose_lengths)), np.int64)
        coefficients = np.zeros((len(bits), len(self.deviations)))
        decode(self._priors, np.ascontiguousarray(bits), poses, coefficients)
        delays, levels, phases = np.split(poses / CIRCLE, [1, 1 + self.chains], axis=1)
        logs = (levels - 0.5) * LEVEL_RANGE + 2j * np.pi * phases
        logs[:, 1:] += logs[:, :1]
        peaks = logs.real.max(1)
        gains = np.exp(logs.real - peaks[:, None])
        overall = np.sqrt(gains**2 @ chain_energies(self.shape, self.chains))
        residuals = (overall[:, None] * coefficients.view(complex)).astype(
            np.complex64
        ) @ self.vectors
        unit = gains[:, None, None] * self.shape + residuals.reshape(-1, *self.shape.shape)
        unit = unit * (delay_ramps(delays[:, 0], grid) * np.exp(1j * logs.imag[:, None]))[:, None]
        return scaled(unit.astype(np.complex64), np.exp(peaks) * poses.any(1))

    @cached_property
    def _priors(self) -> Priors:
        return Priors(self.pose_lengths, self.pose_boxes, self.deviations)

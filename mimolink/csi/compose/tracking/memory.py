"""What both ends know of a UE's channel: backward-adaptive predictive transform coding.

A frame is (UE antennas or layers, delays, beams), of about unit norm. Its coefficients in two
learnt bases are followed by an alpha-beta filter (Benedict and Bordner, IRE Trans. Automatic
Control, 1962). With an estimate x, its velocity v, and the correction c that an update sends:

    prediction  p = a·x + b·v                           (a, b) is one of MOTIONS
    estimate    x ← p + c
    velocity    v ← b·(VELOCITY_RETENTION·v − RESTORING·x) + (VELOCITY_GAIN + RECENT_GAIN·r)·c

where r is how lately that coefficient was corrected. Every other statistic is a running mean,
m ← RETENTION·m + (1 − RETENTION)·new. Those give each correction's prior variance, as in backward
adaptation (Jayant and Noll, Digital Coding of Waveforms, 1984). The constants are part of the
tracker's format. All of this is exact: see `fixed_point`.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.csi.compose.tracking.basis import AxisBasis
from mimolink.csi.compose.tracking.fixed_point import UNITS, Fixed, bounded, fixed, powers, shares
from mimolink.csi.compose.tracking.syntax import ONE, RING_POINTS

Frame = NDArray[np.complexfloating]

STEPS = np.ldexp.outer(np.sqrt(np.sqrt([1.0, 2, 4, 8])), np.arange(-16, 0)).T.ravel()
FIRST_STEP = 48
# The weights of the estimate and of its velocity in a prediction, from still to fast.
MOTIONS = np.array([[1, 0], [0.997, 1], [0.96, 1], [0.85, 0.5], [0.7, 0], [0.5, 0], [0.25, 0]])
FIRST_MOTION = 1
VELOCITY_RETENTION = 0.82
RESTORING = 0.009  # the pull of a coefficient on its velocity, as in an oscillator
VELOCITY_GAIN = 0.11  # the share of a correction that the velocity takes,
RECENT_GAIN = 0.29  # and more, if that coefficient was corrected lately
RECENCY_RETENTION = 0.76
# A coefficient's expected error: a mix of its energy, its corrections, its neighbours' and a floor.
ENERGY_RETENTION = 0.91
CORRECTION_RETENTION = 0.89
CORRECTION_WEIGHT = 0.6
MARGINAL_WEIGHT = 0.65
DELAY_FLOOR = 0.13
BEAM_FLOOR = 0.08
FLOOR = 0.12
POINT_BITS = 7.5
TURN_PERIOD = 4  # reports between iterations of the bases
SPREAD_RETENTION = 0.87
LEAST_SPREAD = 0.08


@dataclass(frozen=True, eq=False)
class Memory:
    """Arrays have a frame's shape, in single precision, and are never changed in place."""

    estimate: Fixed
    velocity: Fixed
    energies: Fixed  # running means: of the estimate's power,
    corrections: Fixed  # of the corrections' shares of power,
    recency: Fixed  # and of whether there was one
    delays: AxisBasis | None
    beams: AxisBasis | None
    spreads: Fixed  # of an update's integers: the step's change, the motion's, and the alignment's
    step: int = FIRST_STEP
    motion: int = FIRST_MOTION
    reports: int = 0

    @classmethod
    def empty(cls, shape: tuple[int, ...], alignments: int) -> Self:
        still, none = np.zeros(shape, np.complex64), np.zeros(shape, np.float32)
        spreads = np.array([1.5, 0.3, *[1.0] * alignments])
        delays, beams = map(AxisBasis.first, shape[1:])
        return cls(still, still, none, none, none, delays, beams, spreads)

    def seeded(self, seed: Fixed) -> Self:
        """After an intra report. The statistics are kept."""
        return self._with(self.coefficients(seed, exact=True), 0 * seed, None)

    def prediction(self, motion: int) -> Fixed:
        held, moved = MOTIONS[motion]
        return fixed(held * self.estimate.astype(complex) + moved * self.velocity.astype(complex))

    def updated(self, integers: IntArray, points: IntArray) -> tuple[Self, Frame]:
        """The memory after an update, and the frame that it gives."""
        step = min(max(self.step + int(integers[0]), 0), len(STEPS) - 1)
        motion = min(max(self.motion + int(integers[1]), 0), len(MOTIONS) - 1)
        correction = bounded(lattice_points(points, STEPS[step])).reshape(self.estimate.shape)
        estimate = bounded(self.prediction(motion) + correction)
        kept = VELOCITY_RETENTION * self.velocity.astype(complex)
        kept = MOTIONS[motion, 1] * (kept - RESTORING * self.estimate.astype(complex))
        gains = VELOCITY_GAIN + RECENT_GAIN * self.recency.astype(float)
        spreads = _running(self.spreads, abs(integers), SPREAD_RETENTION)
        moved = replace(self, step=step, motion=motion, spreads=spreads)
        velocity = bounded(fixed(kept + gains * correction))
        return moved._with(estimate, velocity, correction), self.frame(estimate)

    def coefficients(self, frame: Frame, exact: bool = False) -> Frame:
        if self.beams:
            frame = frame @ self.beams.vectors
            frame = fixed(frame) if exact else frame
        if self.delays:
            frame = self.delays.vectors.T @ frame
        return fixed(frame) if exact else frame

    def frame(self, coefficients: Frame) -> Frame:
        """Undo `coefficients`."""
        if self.beams:
            coefficients = coefficients @ self.beams.vectors.T.conj()
        return self.delays.vectors.conj() @ coefficients if self.delays else coefficients

    def variances(self, room: int) -> IntArray:
        """Of the prediction's errors, flat, in squared steps: such that an update fills `room`."""
        roots = np.sqrt(self.energies.astype(float))
        own = shares(roots * np.sqrt(roots))
        own = shares(own + CORRECTION_WEIGHT * self.corrections.astype(float))
        delays = own.shape[1]
        by_delay = own.sum((0, 2)) + DELAY_FLOOR / delays
        by_beam = own.sum(1, keepdims=True) + BEAM_FLOOR / (own.size // delays)
        profile = (own + MARGINAL_WEIGHT * by_delay[:, None] * by_beam + FLOOR / own.size).ravel()
        fractions, exponents = np.frexp(1 + 4 * self.spreads)  # for a logarithm that is exact
        bits = max(room - 1.25 * float(fixed(exponents + 2 * fractions - 2).sum()), room / 8)
        scale = bits / (8 * POINT_BITS)
        for _ in range(3):  # a fixed-point iteration on a rough count of the bits
            variances = scale * profile
            rough = POINT_BITS * variances / (variances + 0.25) + np.sqrt(variances + 1) - 1
            scale *= bits / float(fixed(rough).sum())
        return np.clip(ONE * scale * profile, 1, 2**12 * ONE).astype(np.int64)

    @cached_property
    def integer_spreads(self) -> IntArray:
        return (ONE * np.maximum(self.spreads, LEAST_SPREAD)).astype(np.int64)

    @cached_property
    def digest(self) -> int:
        return zlib.crc32((self.estimate.view(np.float32) * UNITS).astype("<i4").tobytes())

    def _with(self, estimate: Fixed, velocity: Fixed, correction: Fixed | None) -> Self:
        energies = _running(self.energies, powers(estimate), ENERGY_RETENTION)
        corrections, recency, seen = self.corrections, self.recency, estimate
        if correction is not None:
            corrections = _running(corrections, shares(powers(correction)), CORRECTION_RETENTION)
            recency = np.where(correction, 1, _running(recency, 0, RECENCY_RETENTION))
            seen = np.concatenate([estimate, correction])
        delays = self.delays and self.delays.after(seen.mT.reshape(-1, seen.shape[1]))
        beams = self.beams and self.beams.after(seen.reshape(-1, seen.shape[2]))
        values, maps = np.stack([estimate, velocity]), np.stack([energies, corrections, recency])
        # The two bases turn at different reports, to even out the time.
        if beams and self.reports % TURN_PERIOD == 0:
            beams, values, maps = _rotated(beams, values, maps)
        if delays and self.reports % TURN_PERIOD == 1:
            delays, values, maps = _rotated(delays, values.mT, maps.mT)
            values, maps = values.mT, maps.mT
        values, maps = values.astype(np.complex64, "C"), maps.astype(np.float32, "C")
        return replace(
            self, estimate=values[0], velocity=values[1], energies=maps[0], corrections=maps[1],
            recency=maps[2], delays=delays, beams=beams, reports=self.reports + 1,
        )  # fmt: skip


def lattice_points(points: IntArray, step: float) -> Fixed:
    """No point's cosine or sine lies near a tie, so every library's rounds the same."""
    values, live = np.zeros(len(points), complex), np.flatnonzero(points[:, 0])
    rings, places = points[live].T
    values[live] = fixed(
        step * rings * fixed(np.exp(2j * np.pi * (places / (RING_POINTS * rings))))
    )
    return values


def _running(mean: Fixed, new: Any, retention: float) -> Fixed:
    return fixed(retention * mean.astype(float) + (1 - retention) * new)


def _rotated(basis: AxisBasis, values: Fixed, maps: Fixed) -> tuple[AxisBasis, Fixed, Fixed]:
    """Coefficients and their maps of power, after their last axis's basis has turned."""
    basis, rotation = basis.iterated()
    return basis, fixed(values @ rotation), fixed(maps @ fixed(powers(rotation)))

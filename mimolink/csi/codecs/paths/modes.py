"""What the codec's modes share: each is one way to describe a sample, and the best one is sent."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.noise import Shares


class Goal(NamedTuple):
    """What is asked of a mode. Its arrays hold shares of each sample's energy."""

    room: int  # the bits left for the mode
    targets: Shares  # errors that are small enough, or zeros
    rivals: Shares  # the best errors of other modes: a mode may skip what it cannot beat
    rival_lengths: IntArray  # their bits, on the same count as the room
    noise: Shares | None  # None if the input is to be taken as exact
    matrices: tuple[Matrix, Float64Array] | None = None  # `Matrices.of` the samples, if known

    @classmethod
    def unrivalled(cls, room: int, targets: Shares, noise: Shares | None) -> Self:
        return cls(room, targets, np.full(len(targets), np.inf), np.full(len(targets), room), noise)

    def of_rows(self, rows: IntArray) -> Self:
        noise = None if self.noise is None else self.noise[rows]
        matrices = self.matrices and (self.matrices[0][rows], self.matrices[1][rows])
        rivals = self.rivals[rows], self.rival_lengths[rows]
        return type(self)(self.room, self.targets[rows], *rivals, noise, matrices)

    def noise_of(self, sample: int) -> float:
        return 0.0 if self.noise is None else self.noise[sample]

    def rival_room(self, sample: int) -> int:
        """The most bits in which it helps to match the rival's error."""
        met = 0 < self.rivals[sample] <= self.targets[sample]
        return int(self.rival_lengths[sample]) if met else self.room


class Encoded(NamedTuple):
    bits: Bits  # (samples, room)
    lengths: IntArray
    errors: Shares  # expected against the clean channel; infinite if skipped

    @classmethod
    def skipped(cls, samples: int, room: int) -> Self:
        bits = np.zeros((samples, room), np.uint8)
        return cls(bits, np.zeros(samples, np.int64), np.full(samples, np.inf))


class Mode(Protocol):
    def encode(self, csi: Csi, goal: Goal) -> Encoded: ...

    def decode(self, bits: Bits) -> Csi: ...

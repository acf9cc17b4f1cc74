"""Between a report and its frame, which is rid of all that changes at random between reports.

Nothing here feeds back into the memory, so it need not be exact.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import fft

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.compose.tracking.alignment import Alignment, PoseCoder
from mimolink.csi.compose.tracking.memory import STEPS, Frame, Memory
from mimolink.csi.compose.tracking.syntax import ONE
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.precoders import orthonormal_layers
from mimolink.csi.signal.transforms import scaled, to_angle_delay, to_frequency

HALF_TRUST = 0.045  # the variance, in squared steps, at which half of an error should be sent


class Frames(ABC):
    """A response is (UE antennas or layers, subcarriers or subbands, ports)."""

    alignments = 0  # the integers that an update spends on aligning

    def __init__(self, layout: Layout, rows: int, length: int) -> None:
        self.layout, self.shape = layout, (rows, length, layout.antennas)
        self._axes = (rows, length, *(layout.panel or Panel(1, layout.antennas, 1)))

    def to_frame(self, response: Frame) -> Frame:
        spectrum = fft.ifftn(response.reshape(self._axes), axes=(1, 3, 4), norm="ortho")
        return np.asarray(spectrum.reshape(self.shape))

    def to_response(self, frame: Frame) -> Frame:
        response = fft.fftn(frame.reshape(self._axes), axes=(1, 3, 4), norm="ortho")
        return np.asarray(response.reshape(self.shape))

    def unit_response(self, report: Csi) -> tuple[Frame, float]:
        """A report at unit norm, and the logarithm of its own norm."""
        response = self.response(report).astype(complex)
        norm = float(np.linalg.norm(response)) or 1
        return response / norm, math.log(norm)

    def first_alignment(self, level: float, last: Alignment | None) -> Alignment | None:
        """That of an intra report, at this logarithm of its norm."""
        return None

    @abstractmethod
    def response(self, report: Csi) -> Frame:
        """Of one sample of the quantity."""

    @abstractmethod
    def aligned(
        self, report: Csi, memory: Memory, variances: IntArray, last: Any, room: int
    ) -> tuple[Frame, IntArray]:
        """The coefficients to aim at, and the integers that move the last alignment on."""

    def realigned(self, last: Any, integers: IntArray, memory: Memory) -> Alignment | None:
        return None

    @abstractmethod
    def report(self, frame: Frame, alignment: Any) -> Csi:
        """One sample of the quantity."""


class PrecoderFrames(Frames):
    """Each subband's phase is free, and is turned to where the update is expected to land."""

    def __init__(self, layout: Layout, quantity: Precoders) -> None:
        super().__init__(layout, quantity.layers(layout), quantity.bands(layout))
        self.quantity = quantity

    def response(self, report: Csi) -> Frame:
        return report.reshape(*self.shape[1:], -1).transpose(2, 0, 1)

    def aligned(
        self, report: Csi, memory: Memory, variances: IntArray, last: Any, room: int
    ) -> tuple[Frame, IntArray]:
        response, _ = self.unit_response(report)
        trust = (variances / (variances + HALF_TRUST * ONE)).reshape(self.shape)
        target = predicted = memory.prediction(memory.motion)
        for _ in range(2):
            expected = self.to_response(memory.frame(predicted + trust * (target - predicted)))
            phases = np.exp(1j * np.angle(np.vecdot(response, expected)))
            target = memory.coefficients(self.to_frame(response * phases[..., None]))
        return target, np.zeros(0, np.int64)

    def report(self, frame: Frame, alignment: Any) -> Csi:
        precoders = orthonormal_layers(self.to_response(frame).transpose(1, 2, 0)[None])
        return self.quantity.delivered(precoders, self.layout)


class ChannelFrames(Frames):
    """A site's calibration is taken out first, and then each packet's timing, gain and phase."""

    def __init__(self, layout: Layout, correction: Correction | None) -> None:
        self._correction, self._live = correction, layout.grid_or_plain.live(layout.antennas)
        layout = correction.layout if correction else layout
        grid = layout.grid_or_plain
        super().__init__(layout, layout.ue_antennas, len(grid.live_rows))
        self._rows = grid.live_rows
        self._poses = PoseCoder(self.shape, grid.positions[grid.live_rows])
        self.alignments = self._poses.integers

    def response(self, report: Csi) -> Frame:
        layout = self.layout
        csi = self._correction.apply(report) if self._correction else report
        csi = csi if layout.in_frequency else to_frequency(csi.astype(complex), layout.length)
        return csi.reshape(layout.ue_antennas, -1, layout.antennas)[:, self._rows]

    def first_alignment(self, level: float, last: Alignment | None) -> Alignment:
        return self._poses.first(level, last)

    def aligned(
        self, report: Csi, memory: Memory, variances: IntArray, last: Alignment, room: int
    ) -> tuple[Frame, IntArray]:
        response, level = self.unit_response(report)
        expected = self.to_response(memory.frame(memory.prediction(memory.motion)))
        wanted = self._poses.measure(response, expected, last, level, STEPS[memory.step])
        integers = self._poses.quantise(wanted, last, memory, room)
        factors = self._poses.factors(self.realigned(last, integers, memory), level)
        return memory.coefficients(self.to_frame(response / factors)), integers

    def realigned(self, last: Alignment, integers: IntArray, memory: Memory) -> Alignment:
        return self._poses.after(last, integers, memory)

    def report(self, frame: Frame, alignment: Alignment) -> Csi:
        layout, level = self.layout, alignment.level
        csi = np.zeros((1, layout.ue_antennas, layout.length, layout.antennas), np.complex64)
        csi[0][:, self._rows] = self.to_response(frame) * self._poses.factors(alignment, level)
        csi = csi if layout.in_frequency else to_angle_delay(csi, layout.length)
        csi = scaled(csi.reshape(1, *layout.shape), np.exp([level]))
        csi = self._correction.undo(csi) if self._correction else csi
        return csi * self._live if layout.in_frequency else csi

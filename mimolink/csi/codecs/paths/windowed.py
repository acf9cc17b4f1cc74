"""The mode that sends paths within a window of taps.

A response that was once cut to its first taps, as the benchmark's are, is no sum of whole paths.
"""

import numpy as np

from mimolink.core import cancellation
from mimolink.csi.codecs.paths.modes import Encoded, Goal
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.coding.bitstream import BitFields
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.noise import noise_shares
from mimolink.csi.signal.transforms import to_angles, to_antennas
from mimolink.csi.signal.window import cut_windows, offset_bits, spread_windows

TAPS = 32
LEAST_BITS = 64
MOST_LEAKAGE = 0.2  # of whole paths, past a cut. An error above this has some other cause.


class Windowed:
    """A timing offset, and then the paths of the taps from there on."""

    def __init__(self, layout: Layout, first_version: bool = False) -> None:
        self.layout, self.width = layout, offset_bits(layout, TAPS)
        self.offset = BitFields([self.width])
        self.window = Layout((*layout.shape[:-2], layout.antennas, TAPS), panel=layout.panel)
        rows = len(layout.grid.live_rows) if layout.grid else layout.length
        self.inside = min(TAPS / rows, 1)  # the share of white noise that the window holds
        self.dead = layout.grid.dead_antennas if layout.grid else ()
        self.paths = multipath_of(self.window, first_version, self.dead)

    @staticmethod
    def suits(layout: Layout, budget: int) -> bool:
        """With a grid, the guards may have been cut out of the band."""
        long = layout.grid.span >= 1.5 * TAPS if layout.grid else layout.length >= 2 * TAPS
        return layout.in_frequency and long and budget >= LEAST_BITS

    def encode(self, csi: Csi, goal: Goal) -> Encoded:
        encoded = Encoded.skipped(len(csi), goal.room)
        if not len(rows := np.flatnonzero(goal.rivals <= MOST_LEAKAGE)):
            return encoded
        offsets, windows = cut_windows(csi[rows], self.layout, TAPS)
        cancellation.check()
        lost = nmse_ratios(csi[rows], spread_windows(offsets, windows, self.layout))
        cancellation.check()
        noise = np.zeros(len(rows)) if goal.noise is None else goal.noise[rows]
        floors = lost - noise * (1 - self.inside)  # what no paths in the window can mend
        tried = np.flatnonzero(floors < goal.rivals[rows])
        if not len(tried):
            return encoded
        rows, windows, kept = rows[tried], windows[tried], 1 - lost[tried]
        noise = noise[tried] * self.inside / kept
        if goal.noise is not None:  # noise that was cut with the channel shows only in the window
            own = noise_shares(windows, self.window)
            noise = np.where(own > 2 * noise, own, noise)
        if self.dead:  # they were interpolated, and are better left out of the fit
            antennas = to_antennas(windows)
            antennas[..., self.dead, :] = 0
            windows = to_angles(antennas)
        targets = np.maximum(goal.targets[rows] - lost[tried], 0) / kept
        bits, lengths, errors = self.paths.encode(
            windows, Goal.unrivalled(goal.room - self.width, targets, noise)
        )
        encoded.bits[rows] = np.hstack([self.offset.to_bits(offsets[tried, None]), bits])
        encoded.lengths[rows] = self.width + lengths
        encoded.errors[rows] = floors[tried] + kept * errors
        return encoded

    def decode(self, bits: Bits) -> Csi:
        windows = self.paths.decode(bits[:, self.width :])
        return spread_windows(self.offset.from_bits(bits)[:, 0], windows, self.layout)

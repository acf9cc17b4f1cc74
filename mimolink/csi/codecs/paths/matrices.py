"""Samples of any layout as the modes see them: matrices of subcarriers or taps by ports."""

import numpy as np
from scipy import fft

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.offset_search import delay_powers
from mimolink.csi.signal.transforms import (
    angle_matrix,
    normalised,
    scaled,
    subcarriers_of,
    tap_phases,
)

PORTS_AT_A_TIME = 64


class Matrices:
    """Rows are the live subcarriers in rising order, or else taps, turned so that paths are real.

    Columns are the antennas of each UE antenna in turn. Those of dead antennas hold zeros.
    """

    def __init__(self, layout: Layout, dead_antennas: tuple[int, ...] = ()) -> None:
        """dead_antennas: for taps, whose layout has no grid to name them."""
        grid = layout.grid or Grid(tuple(range(layout.length)), (), dead_antennas)
        self.layout, self.rows = layout, grid.live_rows
        steps = grid.positions[self.rows] - grid.positions[self.rows[0]]
        self.positions = steps // (np.gcd.reduce(steps) or 1)  # on an even grid, from 0
        self.span = int(self.positions[-1]) + 1
        self.live_ports = np.tile(grid.live(layout.antennas).any(0), layout.ue_antennas)
        self.entries = len(self.rows) * int(self.live_ports.sum())
        live_angles = angle_matrix(layout.antennas) * self.live_ports[: layout.antennas]
        self._angles = live_angles.astype(np.complex64)
        phases = tap_phases(layout.length, subcarriers_of(layout))
        self._phases = phases.astype(np.complex64)[:, None]

    def of(self, csi: Csi) -> tuple[Matrix, Float64Array]:
        """(samples, rows, ports) at unit norm, and the norms. Taps' dead antennas must be zeros."""
        layout = self.layout
        samples = csi.reshape(len(csi), layout.ue_antennas, *layout.shape[-2:])
        if layout.grid:
            samples = samples[:, :, self.rows] * self.live_ports[: layout.antennas]
        samples, norm = normalised(samples)
        if not layout.in_frequency:
            samples = samples.mT @ self._angles.conj() * self._phases.conj()
        by_row = np.ascontiguousarray(samples.swapaxes(1, 2))
        return by_row.reshape(len(csi), len(self.rows), -1), norm

    def to_csi(self, matrices: Matrix, scales: Float64Array) -> Csi:
        """Undo `of`, with zeros at null subcarriers."""
        layout = self.layout
        samples = matrices.reshape(*matrices.shape[:2], -1, layout.antennas).swapaxes(1, 2)
        if not layout.in_frequency:
            samples = self._angles @ (samples * self._phases).mT
        if layout.grid:
            live, samples = (
                samples,
                np.zeros((*samples.shape[:2], *layout.shape[-2:]), np.complex64),
            )
            samples[:, :, self.rows] = live
        return scaled(samples, scales).reshape(-1, *layout.shape)

    def to_response(self, matrix: Matrix) -> Matrix:
        """With subcarriers for rows: taps go through a DFT of their own length."""
        if self.layout.in_frequency:
            return matrix
        return fft.fft(matrix * self._phases, axis=0, norm="ortho")

    def from_response(self, response: Matrix) -> Matrix:
        if self.layout.in_frequency:
            return response
        return fft.ifft(response, axis=0, norm="ortho") * self._phases.conj()

    def delay_powers(self, response: Matrix, delays: int) -> Float32Array:
        """The power delay profile, at so many delays: the span, or a multiple of it."""
        powers = np.zeros(delays, np.float32)
        for first in range(0, response.shape[1], PORTS_AT_A_TIME):
            cancellation.check()
            ports = response[:, first : first + PORTS_AT_A_TIME]
            spread = np.zeros((self.span, ports.shape[1]), np.complex64)
            spread[self.positions] = ports
            powers += delay_powers(spread, delays)
        return powers

"""A frequency response's timing offset, on any grid of subcarriers."""

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi

OVERSAMPLING = 8


def strongest_delays(responses: Csi, positions: IntArray) -> Float64Array:
    """The peak of each power-delay profile of (samples, rows, columns), interpolated by a parabola.

    positions: each row's, on an even grid. A delay is in turns a step, from 0 to 1.
    """
    size = OVERSAMPLING * (int(positions.max()) + 1)
    band = np.zeros((len(responses), responses.shape[2], size), np.complex64)
    band[..., positions] = responses.mT
    power = (abs(np.fft.ifft(band)) ** 2).sum(1, dtype=float)
    peaks = power.argmax(1)
    before, at, after = np.take_along_axis(power, (peaks[:, None] + [-1, 0, 1]) % size, 1).T
    return (
        (peaks + (after - before) / np.maximum(4 * at - 2 * before - 2 * after, 1e-30)) / size % 1
    )


def delay_ramps(delays: Float64Array, grid: Grid) -> Csi:
    """(samples, rows, 1): the response of each delay, with no phase at the middle of the grid."""
    turns = np.outer(delays, grid.positions - grid.span // 2)
    return np.exp(-2j * np.pi * turns[..., None]).astype(np.complex64)

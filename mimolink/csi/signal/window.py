"""The window of taps that holds most of a frequency response's energy, wherever that lies."""

from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.band import Band, band_length
from mimolink.csi.signal.filling import interpolate_antennas
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.offset_search import STEPS
from mimolink.csi.signal.transforms import (
    angle_matrix,
    normalised,
    norms,
    scaled,
    to_angle_delay,
    to_frequency,
    unit_norm,
)

SAFE_ENERGY = 1e20  # or its inverse: within these, float32 needs no scaling
CACHED = 16


def offset_bits(layout: Layout, taps: int) -> int:
    length = band_length(layout.grid) if layout.grid else layout.length
    return width_for(length * STEPS) if length > taps else 0


def has_nulls(layout: Layout) -> bool:
    """Whether a response lacks any antenna, or any subcarrier of its band."""
    grid = layout.grid
    return bool(grid and (grid.dead_antennas or len(grid.live_rows) < grid.span))


def cut_windows(csi: Csi, layout: Layout, taps: int, movable: bool = True) -> tuple[IntArray, Csi]:
    """Each sample's timing offset, and its ([UE antennas,] angles, taps) from there on."""
    if not layout.in_frequency:
        return np.zeros(len(csi), np.int64), csi
    band, to_angles = _transforms(layout, taps)
    responses, norm = _at_a_safe_scale(csi.reshape(len(csi), -1, *csi.shape[-2:]))
    dead = layout.grid.dead_antennas if layout.grid else ()
    if dead:
        responses = responses * layout.grid_or_plain.live(layout.antennas)
    offsets, windows = band.fit(responses, movable)
    if dead:
        windows = interpolate_antennas(windows.reshape(-1, *windows.shape[2:]), dead, layout.panel)
    windows = (to_angles @ windows.mT).reshape(*csi.shape[:-2], -1, taps)
    return offsets, windows if norm is None else scaled(windows, norm)


def spread_windows(offsets: IntArray, windows: Csi, layout: Layout) -> Csi:
    """Undo `cut_windows`, with zeros outside the window, and at the grid's nulls."""
    if not layout.in_frequency:
        return windows
    band, to_angles = _transforms(layout, windows.shape[-1])
    windows, norm = _at_a_safe_scale(windows.reshape(len(offsets), -1, *windows.shape[-2:]))
    csi = band.response(offsets, windows.mT @ to_angles.conj()).reshape(-1, *layout.shape)
    if has_nulls(layout):
        csi *= layout.grid_or_plain.live(layout.antennas)
    return csi if norm is None else scaled(csi, norm)


def first_taps(csi: Csi, layout: Layout, taps: int) -> Csi:
    """The window at a timing offset of zero. It may be long, so a plain grid takes an FFT."""
    if layout.grid:
        return cut_windows(csi, layout, taps, movable=False)[1]
    return scaled(to_angle_delay(unit_norm(csi), taps), norms(csi))


def spread_first_taps(windows: Csi, layout: Layout) -> Csi:
    """Undo `first_taps`."""
    if layout.grid:
        return spread_windows(np.zeros(len(windows), np.int64), windows, layout)
    return scaled(to_frequency(unit_norm(windows), layout.length), norms(windows))


@lru_cache(CACHED)
def _transforms(layout: Layout, taps: int) -> tuple[Band, Csi]:
    """From subcarriers to taps, and from antennas to angles."""
    return Band(layout.grid_or_plain, taps), angle_matrix(layout.antennas).astype(np.complex64)


def _at_a_safe_scale(csi: Csi) -> tuple[Csi, Float64Array | None]:
    """As it is, if it can be, which saves a fifth of the time; else at unit norm, and its norms."""
    csi = np.asarray(csi, np.complex64)
    with np.errstate(all="ignore"):
        energies = np.vecdot(rows := csi.reshape(len(csi), -1), rows).real.tolist()
    is_safe = all(1 / SAFE_ENERGY < energy < SAFE_ENERGY for energy in energies)
    return (csi, None) if is_safe else normalised(csi)

"""Plausible values for guard bands and dead antennas, predicted from the rest of each sample.

Zeros there would smear every path over all delays and angles.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Panel

PREDICTOR_TAPS = 12
COARSE_ROWS = 64  # a longer band is predicted at a stride, as if it had about this many rows
WIENER_ROUNDS = 2
LONGEST_BRIDGE = 3  # rows
CACHED = 16
FLOOR = 1e-5  # of white noise, over the mean power, which keeps the equations well posed


def extrapolate_guards(band: Csi, first: int, stop: int) -> Csi:
    """Replace the rows outside [first, stop), by forward-backward linear prediction.

    band: (samples, subcarriers, antennas), of about unit norm. Each sample has its own predictor.
    """
    stride = max(band.shape[1] // COARSE_ROWS, 1)
    taps = min(PREDICTOR_TAPS, (stop - first) // stride // 3)
    if not taps or stop - first == band.shape[1]:
        return band
    band, known = band.copy(), band[:, first:stop]
    predictor = _linear_predictor(known, taps, stride)
    most = np.linalg.norm(known, axis=2).max(1)[:, None, None]
    backward = band[:, ::-1], band.shape[1] - first, predictor.conj()
    for rows, start, weights in ((band, stop, predictor), backward):
        for row in range(start, rows.shape[1], stride):
            past = rows[:, row - taps * stride : row].reshape(len(rows), taps, -1)
            new = (weights @ past).reshape(len(rows), stride, -1)[:, : rows.shape[1] - row]
            excess = np.linalg.norm(new, axis=2, keepdims=True) / np.where(most, most, 1)
            rows[:, row : row + stride] = new / np.maximum(excess, 1)  # it may be unstable
    return band


def _linear_predictor(known: Csi, taps: int, stride: int) -> Csi:
    """(samples, 1, taps) least-squares weights of the rows before a row, the earliest first."""
    length = known.shape[1] // stride
    rows = known[:, : length * stride].reshape(len(known), length, -1)
    products = (rows.conj() @ rows.mT).astype(complex)
    windows = np.arange(length - taps)[:, None] + np.arange(taps + 1)
    gram = products[:, windows[:, :, None], windows[:, None, :]].sum(1)
    gram = _loaded(gram + gram[:, ::-1, ::-1].conj())
    return np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:]).mT.astype(np.complex64)


def bridge_gaps(rows: Csi, grid: Grid) -> Csi:
    """Fill a few short gaps, such as DC and pilots, by cubic interpolation about the mean delay.

    rows: (samples, UE antennas, live rows in ascending frequency, antennas).
    """
    if not (bridges := _bridges(grid)):
        return rows
    after, neighbours, distances, weights = bridges
    flat = rows.reshape(*rows.shape[:2], -1)
    turns = np.angle(np.vecdot(flat[..., : -rows.shape[3]], flat[..., rows.shape[3] :]).sum(1))
    weights = (weights * np.exp(1j * turns[:, None, None] * distances)).astype(np.complex64)
    return np.insert(
        rows, after, (weights[:, None, :, None] @ rows[:, :, neighbours])[..., 0, :], 2
    )


@lru_cache(CACHED)
def _bridges(grid: Grid) -> tuple[IntArray, IntArray, IntArray, Float64Array] | None:
    """For each missing row: the next live one, the four nearest, their distances and weights."""
    places = grid.positions[grid.live_rows]
    missing = np.setdiff1d(np.arange(places[0], places[-1]), places)
    if not 0 < len(missing) <= len(places) / 4 or np.diff(places).max() > LONGEST_BRIDGE + 1:
        return None
    after = np.searchsorted(places, missing)
    neighbours = (after - 2).clip(0, len(places) - 4)[:, None] + np.arange(4)
    distances = missing[:, None] - places[neighbours]
    weights = np.linalg.inv(distances[:, None] ** np.arange(4)[:, None])[..., 0]  # Lagrange's
    return after, neighbours, distances, weights


def interpolate_antennas(csi: Csi, dead: tuple[int, ...], panel: Panel | None) -> Csi:
    """Replace dead antennas by their Wiener estimates, under each sample's own angular spectrum.

    csi: (samples, taps or subcarriers, antennas), of about unit norm, and zero at the dead ones.
    """
    if not dead:
        return csi
    sizes = [size for size in panel or csi.shape[2:] if size > 1]
    places = np.indices(sizes).reshape(len(sizes), -1)
    axes, padded = range(-len(sizes), 0), [2 * size for size in sizes]
    live, filled = np.setdiff1d(np.arange(csi.shape[2]), dead), csi.copy()
    for _ in range(WIENER_ROUNDS):
        spectra = np.fft.fftn(filled.reshape(*csi.shape[:2], *sizes), padded, axes)
        autocorrelation = np.fft.ifftn((abs(spectra) ** 2).sum(1, dtype=float), axes=axes)
        covariance = _loaded(autocorrelation[:, *(places[:, None] - places[:, :, None])])[:, live]
        weights = np.linalg.solve(covariance[..., live], covariance[..., dead])
        filled[..., dead] = csi[..., live] @ weights.astype(np.complex64)
    return filled


def _loaded(gram: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Diagonal loading, which also makes a silent sample's equations solvable."""
    return gram + (FLOOR * gram[:, :1, :1].real + 1e-30) * np.eye(gram.shape[1])

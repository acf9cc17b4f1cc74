"""Fits a basis to reports: their median shape, a shrunk covariance, and the priors of the pose."""

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.codecs.basis.basis import LEVEL_RANGE, Basis, chain_energies, fit_delay_gain_phase
from mimolink.csi.codecs.basis.syntax import UNIT
from mimolink.csi.coding.arithmetic import CIRCLE
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import norms, scaled, unit_norm

MOST_ENTRIES, MOST_ALONG_AN_AXIS, MOST_COMPONENTS = 4096, 512, 384
SHAPE_ROUNDS = 4
SHRINKAGE = 0.15
LEAST_RESIDUAL = 1e-3  # in norm
PRIOR_BOXES = 24


def suits_basis(layout: Layout) -> bool:
    """Whether a sample is small enough for a basis of its own."""
    longest = max(layout.length, layout.size // layout.length)
    return layout.size <= MOST_ENTRIES and longest <= MOST_ALONG_AN_AXIS


def fit_basis(csi: Csi, grid: Grid, chains: int) -> Basis:
    """csi: (samples, UE antennas, rows, antennas), none silent. chains: 1, or the antennas."""
    shape = unit_norm(csi[len(csi) // 2 :][:1])[0]
    for _ in range(SHAPE_ROUNDS):  # Weiszfeld's iteration for the median, which outliers spare
        residuals = fit_delay_gain_phase(csi, shape, chains, grid).residuals
        weights = 1 / np.maximum(norms(residuals), LEAST_RESIDUAL)
        shape = unit_norm((shape + np.average(residuals, 0, weights)).astype("F")[None])[0]
    posed = fit_delay_gain_phase(csi, shape, chains, grid)
    # Each residual counts alike, at the median's size. A codeword says how far its own strays.
    usual = max(float(np.median(norms(posed.residuals))), LEAST_RESIDUAL)
    variances, vectors = _components(scaled(unit_norm(posed.residuals), np.full(len(csi), usual)))
    return Basis(
        shape,
        vectors,
        np.round(UNIT * _pose_lengths(shape, grid, chains)).astype(np.int64),
        np.array([_quantile_boxes(turns) for turns in posed.turns.T]),
        np.round(UNIT * np.sqrt(variances.clip(0) / 2)).astype(np.int64).repeat(2),
    )


def _components(residuals: Csi) -> tuple[Float64Array, Csi]:
    """The eigenvalues and eigenvectors of the covariance, the largest first.

    A few hundred samples cannot fix a whole covariance, so it is shrunk towards the Kronecker
    product of those over the subcarriers and over the antennas.
    """
    samples, ue_antennas, rows, antennas = residuals.shape
    matrices = residuals.swapaxes(1, 2).reshape(samples, rows, -1).astype(complex)
    (row_powers, row_vectors), (column_powers, column_vectors) = (
        np.linalg.eigh((part @ part.mT.conj()).mean(0)) for part in (matrices, matrices.mT)
    )
    powers = np.outer(row_powers, column_powers) / max(row_powers.sum(), 1e-30)
    kept = np.unravel_index(np.argsort(-powers, axis=None)[:MOST_COMPONENTS], powers.shape)
    products = row_vectors.T[kept[0], :, None] * column_vectors.T[kept[1], None, :]
    products = products.reshape(-1, rows, ue_antennas, antennas).swapaxes(1, 2)
    products = products.reshape(len(products), -1).astype(np.complex64)
    coefficients = (residuals.reshape(samples, -1) @ products.T.conj()).astype(complex)
    covariance = coefficients.T @ coefficients.conj() / samples
    variances, mixes = np.linalg.eigh(
        (1 - SHRINKAGE) * covariance + SHRINKAGE * np.diag(powers[kept])
    )
    return variances[::-1], mixes.T[::-1].astype(np.complex64) @ products


def _pose_lengths(shape: Csi, grid: Grid, chains: int) -> Float64Array:
    """The norm of the shape's derivative by each field of the pose, in turns."""
    row_energies = (abs(shape) ** 2).sum((0, 2))
    delay = 2 * np.pi * np.sqrt(row_energies @ (grid.positions - grid.span // 2) ** 2)
    sizes = np.sqrt([1, *chain_energies(shape, chains)[1:]])  # the first chain moves them all
    return np.array([delay, *LEVEL_RANGE * sizes, *2 * np.pi * sizes])


def _quantile_boxes(turns: Float64Array) -> IntArray:
    """A prior of boxes that each hold an equal share of these points, and of two wider ones."""
    ordered = np.sort(turns)
    widest_gap = np.diff(ordered, append=ordered[0] + 1).argmax()
    edges = np.quantile(
        (turns - ordered[widest_gap] - 1e-9) % 1, np.linspace(0, 1, PRIOR_BOXES + 1)
    )
    edges += ordered[widest_gap]
    extent = edges[-1] - edges[0]
    starts = np.append(edges[:-1], edges[0] - extent * np.array([0.25, 4]))
    widths = np.append(np.diff(edges), extent * np.array([1.5, 9]))
    widths = np.clip(widths * CIRCLE, 1, CIRCLE).astype(np.int64)
    weights = np.array([*[1] * PRIOR_BOXES, 6, 2])
    return np.stack([(starts % 1 * CIRCLE).astype(np.int64), widths, weights * CIRCLE // widths], 1)

"""The steps of fitting a quantiser, to any network's latent values."""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.csi.coding.quantiser import DEEPEST, Compander

SCALE_FACTORS = 2 ** np.arange(-1, 3, 1 / 3, dtype=np.float32)  # tried, over a value's deviation
RIDGE = 1e-4  # for values that the decoder ignores


def decorrelating_basis(latents: Float32Array, costs: Float64Array) -> Float64Array:
    """The Karhunen-Loève transform under the decoder's metric, to multiply rows of latents by.

    costs: (values, values), the mean of JᵀJ for the decoder's Jacobian. In this basis the values
    are uncorrelated, and so are the errors that noise in each of them causes.
    """
    root = np.linalg.cholesky(costs + RIDGE * costs.diagonal().mean() * np.eye(len(costs)))
    weighted = (latents - latents.mean(0)) @ root
    return root @ np.linalg.eigh(weighted.T @ weighted).eigenvectors[:, ::-1]


def fit_companders(latents: Float32Array) -> tuple[Float32Array, Float32Array, Float64Array]:
    """Centres (values,), and the best scales and their squared errors (values, depths from 0)."""
    centres, deviations = latents.mean(0), np.maximum(latents.std(0), 1e-5)
    errors = np.empty((len(centres), DEEPEST + 1, len(SCALE_FACTORS)))
    for depth, factor in np.ndindex(errors.shape[1:]):
        cells = np.full_like(centres, 2**depth)
        compander = Compander(centres, deviations * SCALE_FACTORS[factor], cells)
        noise = compander.restore(compander.quantise(latents)) - latents
        errors[:, depth, factor] = np.einsum("ij,ij->j", noise, noise) / len(latents)
    return centres, deviations[:, None] * SCALE_FACTORS[errors.argmin(2)], errors.min(2)


def allocate_bits(
    errors: Float64Array, weights: Float64Array, most: int
) -> tuple[NDArray[np.uint16], Float64Array]:
    """Greedily: the value that takes each next bit, and the weighted error that this saves.

    errors: (values, depths from 0). weights: (values,), the cost of a unit of each one's error.
    """
    # A value's next bit can earn no more than its last, so that bits are handed out in order.
    drops = np.minimum.accumulate(np.maximum(-np.diff(errors), 0), axis=1)
    gains = (weights[:, None] * drops).ravel()
    order = np.argsort(-gains, kind="stable")[:most]
    return (order // drops.shape[1]).astype(np.uint16), gains[order]

"""Fits the codebook of spectra, by Lloyd's algorithm with an entropy constraint."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo.transform import BLOCK, Pyramid, colour_angles, to_planes
from mimolink.image.photo.variances import GAINS, PEAKS, VARIANCES, Codebook
from mimolink.image.tiling import Pixels

BLOCKS_PER_SPECTRUM = 500
UNIT_RANGE = (1.5, 14)  # grey levels: about what the ratios and SNRs in use lead to
ROUNDS = 12
BUSY = 6  # a block with no squared value this large is flat
DEEPEST_DB = -100


def fit_codebook(photographs: Sequence[Pixels], size: int, rng: np.random.Generator) -> Codebook:
    each = size * BLOCKS_PER_SPECTRUM // len(photographs) + 1
    squares = np.concatenate([_sample_blocks(pixels, each, rng) for pixels in photographs])
    features = np.log1p(squares)
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
    seeds = features[rng.integers(len(features), size=size)]
    spectra = (features @ seeds.T).argmax(1)
    gains = np.digitize(squares.sum(1) / 8, VARIANCES[PEAKS[1:-1]]) + 1
    weights = np.ones_like(squares)
    for _ in range(ROUNDS):
        codebook = _centroids(squares, weights, gains, spectra, size)
        costs, best = codebook.best_spectra(squares)
        gains = costs[:, 1:].argmin(1) + 1
        spectra = best[np.arange(len(best)), gains]
        # A value far below the floor says little of the spectrum's shape above it.
        weights = np.minimum(VARIANCES[codebook.levels[gains, spectra]], 1) ** 2 + 1e-3
    return _centroids(squares, weights, gains, spectra, size)


def _sample_blocks(pixels: Pixels, count: int, rng: np.random.Generator) -> Float32Array:
    """The squared coefficients of up to `count` blocks that are not flat, in random units."""
    planes = to_planes(pixels, colour_angles(pixels))
    blocks = Pyramid(*planes.shape).analyse(planes)
    least, most = np.log(UNIT_RANGE)
    units = np.exp(rng.uniform(least, most, (len(blocks), 1))).astype(np.float32)
    squares = np.square(blocks / units)
    squares[:, 0] = 0
    busy = np.flatnonzero(squares.max(1) >= min(BUSY, squares.max()))
    squares = squares[rng.permutation(busy)[:count]]
    turned = squares.reshape(-1, BLOCK, BLOCK)
    turned[::2] = turned[::2].mT.copy()
    return squares


def _centroids(
    squares: Float32Array, weights: Float32Array, gains: IntArray, spectra: IntArray, size: int
) -> Codebook:
    shapes = squares / VARIANCES[PEAKS[gains], None]
    members = csr_array(
        (np.ones(len(spectra), np.float32), (spectra, np.arange(len(spectra)))),
        (size, len(spectra)),
    )
    means = (members @ (shapes * weights) + 0.01 * shapes.mean(0)) / (members @ weights + 0.01)
    relative = (means + 1e-12) / (means.max(1, keepdims=True) + 1e-12)
    counts = np.bincount(gains * size + spectra, minlength=GAINS * size).reshape(GAINS, size)
    smoothed = 8 * counts + np.roll(counts, 1, 0) + np.roll(counts, -1, 0) + 2
    return Codebook(
        np.rint(10 * np.log10(relative)).clip(DEEPEST_DB).astype(np.int8),
        smoothed.clip(max=2**16 - 1).astype(np.uint16),
    )

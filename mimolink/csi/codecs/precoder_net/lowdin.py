"""Löwdin's orthogonalisation. True layers are orthogonal, so their overlaps are all error."""

import numpy as np

from mimolink.core.arrays import Complex128Array

LATER_WEIGHT = 0.7  # how far a layer is trusted, beside the one before
LEAST_ENERGY = 1e-20  # so that layers which are not independent stay finite


def nearest_orthonormal(layers: Complex128Array) -> Complex128Array:
    """(..., rank, ports) to (AAᴴ)^-½ A, where A's rows are the layers, scaled to their trust."""
    rank, energies = layers.shape[-2], np.vecdot(layers, layers).real + LEAST_ENERGY
    layers = layers * (LATER_WEIGHT ** np.arange(rank) / np.sqrt(energies))[..., None]
    if rank == 1:
        return layers
    values, vectors = np.linalg.eigh(layers @ layers.mT.conj())
    roots = np.sqrt(np.maximum(values, LEAST_ENERGY))[..., None, :]
    return (vectors / roots) @ vectors.mT.conj() @ layers

"""Orthonormal bases across the subcarriers, for delay profiles from narrow to wide."""

from functools import lru_cache

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float64Array

MOST_ROWS = 256
WARPS = (0.01, 1.15, np.pi / 2)


@lru_cache(maxsize=4)
def bases_of(positions: tuple[int, ...]) -> Float64Array:
    """(warps, degrees, subcarriers): polynomials in sin(warp × frequency), by Arnoldi's method.

    Each is near the KLT of a delay profile. With no warp they are Legendre's, which suit a narrow
    one, and at π/2 they are the DCT. Unlike eigenvectors, they are the same on every machine.
    """
    frequencies = 2 * (np.array(positions) + 0.5) / (positions[-1] + 1) - 1
    bases = np.empty((len(WARPS), min(len(positions), MOST_ROWS), len(positions)))
    for basis, warp in zip(bases, WARPS, strict=True):
        nodes, vector = np.sin(warp * frequencies), np.ones(len(positions))
        for degree in range(len(basis)):
            cancellation.check()
            for _ in range(2):  # Gram-Schmidt, and again for its rounding
                vector -= basis[:degree] @ vector @ basis[:degree]
            basis[degree] = vector / np.linalg.norm(vector)
            vector = nodes * basis[degree]
    return bases

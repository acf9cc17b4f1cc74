"""Beams of a planar array. A direction is the phase, in turns, between columns and between rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array
from mimolink.csi.signal.layout import Csi, Panel

Directions = NDArray[np.float64]  # (..., 2)


def oversampled(factors: Sequence[int], sizes: Sequence[int]) -> tuple[int, ...]:
    """The beams along each axis. An axis of one element has nothing to resolve."""
    return tuple(
        factor * size if size > 1 else 1 for factor, size in zip(factors, sizes, strict=True)
    )


def beam_grid(counts: Sequence[int]) -> Directions:
    """(azimuths * elevations, 2): evenly spaced directions, elevation fastest."""
    return np.indices(counts).reshape(2, -1).T / counts


def steering(panel: Panel, directions: Directions) -> Csi:
    """(..., 2) to (..., one polarisation's elements), each of size one."""
    elements = np.indices((panel.columns, panel.rows)).reshape(2, -1)
    return np.exp(2j * np.pi * (directions @ elements)).astype(np.complex64)


def beam_energies(vectors: Csi, beams: Csi) -> Float32Array:
    """(..., vectors, elements) to (..., beams): their total energy on each of (beams, elements)."""
    return np.vecdot(beams, beams @ (vectors.mT.conj() @ vectors)).real

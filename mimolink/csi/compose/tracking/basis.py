"""A Karhunen-Loève basis for one axis, learnt from decoded reports by orthogonal iteration."""

from typing import NamedTuple, Self

import numpy as np

from mimolink.csi.compose.tracking.fixed_point import Fixed, fixed, orthonormal, unitary

LONGEST = 64  # a longer axis keeps the DFT, so that time stays linear
RETENTION = 0.88  # of the covariance, at each report
INERTIA = 0.014  # of the trace: directions with less energy than this barely turn


class AxisBasis(NamedTuple):
    """Coefficients are rows @ vectors. Held in complex64, which holds the grid exactly."""

    vectors: Fixed
    covariance: Fixed  # of the coefficients

    @classmethod
    def first(cls, size: int) -> Self | None:
        if not 1 < size <= LONGEST:
            return None
        return cls(np.eye(size, dtype=np.complex64), np.zeros((size, size), np.complex64))

    def after(self, rows: Fixed) -> Self:
        """With (count, size) more coefficients seen."""
        seen = (1 - RETENTION) * (rows.T.conj() @ rows)
        covariance = fixed(RETENTION * self.covariance.astype(complex) + seen)
        return self._replace(covariance=covariance.astype(np.complex64))

    def iterated(self) -> tuple[Self, Fixed]:
        """One iteration nearer the eigenvectors, and the rotation that coefficients must take."""
        covariance = self.covariance.astype(complex)
        energies = covariance.diagonal().real
        shifted = covariance * (1 / max(energies.sum(), 1e-6)) + INERTIA * np.eye(len(energies))
        columns = shifted[:, np.argsort(-energies, kind="stable")]
        largest = np.maximum(abs(columns.real), abs(columns.imag)).max(0)
        rotation = orthonormal(fixed(columns * (1 / largest)))
        vectors = unitary(fixed(self.vectors @ rotation))
        covariance = fixed(rotation.T.conj() @ fixed(covariance @ rotation))
        return type(self)(vectors.astype(np.complex64), covariance.astype(np.complex64)), rotation

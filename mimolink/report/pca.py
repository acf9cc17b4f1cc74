"""The linear baseline for CSI: principal components, in floats, with each sample's scale free."""

from collections.abc import Sequence

import numpy as np

from mimolink.core.arrays import Float64Array
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import unit_norm

MOST_ENTRIES = 2048


def pca_errors(fitting: Csi, scored: Csi, real_values: Sequence[int]) -> Float64Array:
    """(counts of values sent, samples): squared error over energy.

    A channel's phase is arbitrary, so the components are complex.
    """
    training, test = (unit_norm(csi).reshape(len(csi), -1) for csi in (fitting, scored))
    components = np.linalg.eigh((training.T @ training.conj()).astype(complex)).eigenvectors
    kept = np.cumsum(abs(test @ components[:, ::-1].conj()) ** 2, axis=1)
    return np.array([kept[:, -1] - kept[:, max(count // 2, 1) - 1] for count in real_values])

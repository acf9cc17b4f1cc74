"""Quick tests of whether the transform coder is likely to win a sample, and whether it can."""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.compiled import compiled_large
from mimolink.csi.codecs.paths.atoms import Matrix, energy, row_energies
from mimolink.csi.signal.noise import Shares

MOST_COMPONENTS = 8
MARGIN = 1.2  # gains of nearly equal magnitudes beat the bound, which is for Gaussian ones
NEIGHBOURS, LEAST_CORRELATION = 4, 0.3


def looks_uncalibrated(samples: Matrix, noise: Shares | None) -> NDArray[np.bool_]:
    """Plane waves make each port correlate with one of the next few. samples: at unit norm."""
    flat, lags = samples.reshape(len(samples), -1), range(1, NEIGHBOURS + 1)
    correlations = np.max([abs(np.vecdot(flat[:, lag:], flat[:, :-lag])) for lag in lags], 0)
    return np.asarray(correlations < LEAST_CORRELATION * (1 if noise is None else 1 - noise))


@compiled_large
def is_out_of_reach(sample: Matrix, ports: int, noise: float, error: float, room: int) -> bool:
    """Whether this error needs more bits than `room`, from a coder that knows no steering vectors.

    Such a coder spends at least the rate-distortion bound on each principal component's direction
    across the live ports: reverse water-filling. Components are found in turn, by power iteration,
    and each raises the bound. `sample` has unit norm.
    """
    residual, (rows, columns) = sample.copy(), sample.shape
    direction, weights = np.empty(columns, np.complex64), np.empty(rows, np.complex64)
    dimensions, logarithms, spent, rest = 0, 0.0, 0.0, 1 - noise
    for count in range(1, min(rows, ports, MOST_COMPONENTS) + 1):
        strongest, most = 0, 0.0
        for row, power in enumerate(row_energies(residual)):
            if power > most:
                strongest, most = row, power
        for column in range(columns):
            direction[column] = residual[strongest, column].conjugate()
        for row, weight in enumerate(np.dot(residual, direction)):
            weights[row] = weight.conjugate() / (most + 1e-30)
        beam = np.dot(weights, residual)
        length = np.sqrt(energy(beam.reshape(1, -1))) + 1e-30
        for column in range(columns):
            beam[column] /= length
            direction[column] = beam[column].conjugate()
        along = np.dot(residual, direction)
        power = energy(along.reshape(1, -1)) - noise * (1 / rows + 1 / ports)
        if power <= 0:
            break
        dimensions += ports - count + 1
        logarithms += (ports - count + 1) * np.log2(power)
        level, rest = 2 ** ((logarithms - room) / dimensions), max(rest - power, 0)
        if level > power:  # neither this component nor the rest get any bits
            return spent + power + rest > MARGIN * error
        spent = count * (level + noise / rows)
        if spent + rest * level / power > MARGIN * error:
            return True
        for row in range(rows):
            for column in range(columns):
                residual[row, column] -= along[row] * beam[column]
    return False

"""The search for a layer's strongest beam, whose energy is the DFT of the panel's autocorrelation.

A lag is a step across the panel, in columns and rows. There are far fewer than pairs of elements.
"""

import numpy as np

from mimolink.core.arrays import Complexes, Integers
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import Directions
from mimolink.csi.signal.teams import barrier, carve, compiled_step, lanes

NO_PARTNER = -1


def lag_tables(panel: Panel, directions: Directions) -> tuple[Integers, Csi]:
    """(lags, elements): the element that far from each. (directions, lags): each lag's phase."""
    shape = panel.columns, panel.rows
    lags = np.mgrid[: panel.columns, 1 - panel.rows : panel.rows].reshape(2, -1)
    places = lags[:, :, None] + np.indices(shape).reshape(2, 1, -1)
    inside = (places[0] < panel.columns) & (places[1] >= 0) & (places[1] < panel.rows)
    partners = np.where(inside, places[0] * panel.rows + places[1], NO_PARTNER)
    counts = np.where(lags[0], 2, 1)  # a step across columns stands for its opposite too
    return partners, (counts * np.exp(2j * np.pi * directions @ lags)).astype(np.complex64)


@compiled_step
def strongest_beam(layer: Complexes, partners: Integers, phases: Csi, memory: Complexes) -> int:
    """Of (subbands, ports): its direction times the polarisations, plus its polarisation."""
    lags, elements = partners.shape
    polarisations = layer.shape[1] // elements
    correlations, energies = carve(memory, polarisations, lags)
    for index in lanes(polarisations * lags):
        polarisation, lag = index // lags, index % lags
        start, total = polarisation * elements, 0j
        for element in range(elements):
            partner = partners[lag, element]
            if partner != NO_PARTNER:
                for subband in range(len(layer)):
                    own = layer[subband, start + element]
                    total += own * layer[subband, start + partner].conjugate()
        correlations[polarisation, lag] = total
    barrier()
    for direction in lanes(len(phases)):
        for polarisation in range(polarisations):
            energy = 0.0
            for lag in range(lags):
                energy += (correlations[polarisation, lag] * phases[direction, lag]).real
            energies[direction * polarisations + polarisation] = energy
    barrier()
    best = 0
    for index in range(len(phases) * polarisations):
        if energies[index].real > energies[best].real:
            best = index
    barrier()
    return best

"""The search for a layer's strongest beam, whose energy is the DFT of the panel's autocorrelation.

A lag is a step across the panel, in columns and rows. There are far fewer than pairs of elements.
"""

import numpy as np

from mimolink.core.arrays import Complex128Array, IntArray
from mimolink.csi.signal.layout import Panel
from mimolink.csi.signal.panel import Directions, steering


class BeamSearch:
    def __init__(self, panel: Panel, directions: Directions) -> None:
        self.steering = steering(panel, directions)  # (directions, elements)
        self.choices = len(directions) * panel.polarisations
        lags = np.mgrid[: panel.columns, 1 - panel.rows : panel.rows].reshape(2, -1)
        columns, rows = lags[..., None] + np.indices((panel.columns, panel.rows)).reshape(2, 1, -1)
        # (lags, elements): whether an element lies that far from each, and which.
        self._has_partner = (columns < panel.columns) & (rows >= 0) & (rows < panel.rows)
        partners = np.where(self._has_partner, columns * panel.rows + rows, 0)
        self._pairs = np.arange(partners.shape[1]) * partners.shape[1] + partners
        counts = np.where(lags[0], 2, 1)  # a step across columns stands for its opposite too
        self._phases = (counts * np.exp(-2j * np.pi * directions @ lags)).view(np.float64).T

    def strongest(self, layers: Complex128Array) -> IntArray:
        """Of (..., polarisations, subbands, elements): direction * polarisations + polarisation."""
        products = (layers.mT @ layers.conj()).reshape(*layers.shape[:-2], -1)
        correlations = np.vecdot(self._has_partner, products.take(self._pairs, axis=-1))
        energies = correlations.view(np.float64) @ self._phases
        return energies.mT.reshape(*layers.shape[:-3], -1).argmax(-1)

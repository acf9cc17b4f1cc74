"""The atoms that precoders are built from, and the precoders that a list of them means.

An atom is a beam, a delay and a polarisation, times a gain. Beams and delays lie on grids twice
as fine as a DFT's. The beams' grid is centred on the report's anchor, which is finer still.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import beam_grid, oversampled, steering
from mimolink.csi.signal.precoders import orthonormal_layers

# An atom is a row of integers: the fields that are sent, then its layer and its place in that.
AZIMUTH, ELEVATION, DELAY, POLARISATION, LEVEL, PHASE, LAYER, PLACE = range(8)
COLUMNS = 8

OVERSAMPLING = 2
ANCHOR_OVERSAMPLING = 8
AMPLITUDES = (10 ** (-2.5 * np.arange(20) / 20)).astype(np.float32)  # by level, 2.5 dB apart
PHASES = np.exp(2j * np.pi * np.arange(8) / 8).astype(np.complex64)
# Jones vectors at the poles of the Poincaré sphere. Those three apart are orthogonal.
JONES_VECTORS = np.array([[2**0.5, 0], [1, 1], [1, 1j], [0, 2**0.5], [1, -1], [1, -1j]]) / 2**0.5


class Dictionary(NamedTuple):
    sizes: IntArray  # the choices for each field that is sent
    anchors: IntArray  # the choices for the anchor's azimuth and elevation
    beams: Csi  # (azimuths * elevations, elements), of unit norm
    gram: Csi  # (beams, beams): each row is one beam, as seen on all
    ramps: Csi  # (delays, subbands)
    to_delays: Csi  # their conjugates
    polarisations: Csi  # (choices, the panel's polarisations)
    amplitudes: Float32Array
    phases: Csi


@lru_cache(maxsize=8)
def dictionary_of(panel: Panel, subbands: int) -> Dictionary:
    grid = oversampled([OVERSAMPLING] * 3, (panel.columns, panel.rows, subbands))
    beams = steering(panel, beam_grid(grid[:2]))
    beams /= np.sqrt(beams.shape[1])
    turns = np.outer(np.arange(grid[2]) / grid[2], np.arange(subbands) - subbands // 2)
    ramps = np.exp(2j * np.pi * turns).astype(np.complex64)
    polarisations = JONES_VECTORS if panel.polarisations == 2 else np.ones((1, 1))
    return Dictionary(
        sizes=np.array([*grid, len(polarisations), len(AMPLITUDES), len(PHASES)]),
        anchors=np.array(oversampled([ANCHOR_OVERSAMPLING] * 2, (panel.columns, panel.rows))),
        beams=beams,
        gram=beams @ beams.conj().T,
        ramps=ramps,
        to_delays=ramps.conj(),
        polarisations=polarisations.astype(np.complex64),
        amplitudes=AMPLITUDES,
        phases=PHASES,
    )


def synthesise(atoms: list[IntArray], rank: int, dictionary: Dictionary) -> Csi:
    """Each sample's orthonormal precoders, as if its anchor were at broadside."""
    subbands, elevations = dictionary.ramps.shape[1], dictionary.sizes[ELEVATION]
    ports = dictionary.polarisations.shape[1] * dictionary.beams.shape[1]
    sums = np.zeros((len(atoms), subbands, ports, rank), np.complex64)
    for total, own in zip(sums, atoms, strict=True):
        gains = dictionary.amplitudes[own[:, LEVEL]] * dictionary.phases[own[:, PHASE]]
        weights = gains * dictionary.ramps[own[:, DELAY]].T  # (subbands, atoms)
        beams = dictionary.beams[own[:, AZIMUTH] * elevations + own[:, ELEVATION]]
        vectors = dictionary.polarisations[own[:, POLARISATION], :, None] * beams[:, None]
        layers = own[:, LAYER] == np.arange(rank)[:, None]  # (rank, atoms)
        total[:] = np.moveaxis(weights * layers[:, None] @ vectors.reshape(-1, ports), 0, -1)
    return orthonormal_layers(sums)

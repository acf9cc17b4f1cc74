"""From a batch of eigenvectors to bits and back: the anchor, then one layer after another."""

from functools import lru_cache

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.paths.pursuit.dictionary import COLUMNS, dictionary_of, synthesise
from mimolink.csi.codecs.paths.pursuit.priors import BIT, anchor_logits, shipped_kernels, to_costs
from mimolink.csi.codecs.paths.pursuit.search import best_atoms
from mimolink.csi.codecs.paths.pursuit.syntax import read_or_write_fields
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import beam_energies, beam_grid, steering


class Coder:
    """For one array and number of subbands. Precoders are (samples, subbands, ports, rank)."""

    def __init__(self, panel: Panel, subbands: int) -> None:
        self.panel, self.dictionary = panel, dictionary_of(panel, subbands)
        self.kernels = shipped_kernels(tuple(self.dictionary.sizes))
        anchors = self.dictionary.anchors
        azimuth, elevation = anchor_logits(anchors)
        self.anchor_costs = to_costs(azimuth[: anchors[0]]), to_costs(elevation[: anchors[1]])
        self.most_anchor_bits = -(-sum(int(costs.max()) for costs in self.anchor_costs) // BIT)
        self._fine_beams = steering(panel, beam_grid(tuple(anchors)))

    def encode(self, ideal: Csi, length: int) -> Bits:
        """(samples, length)."""
        bits = np.zeros((len(ideal), length), np.uint8)
        for row, anchor, atoms in zip(bits, *self.analyse(ideal, length), strict=True):
            self._read_or_write(row, False, ideal.shape[-1], anchor, atoms)
        return bits

    def decode(self, bits: Bits, rank: int) -> Csi:
        anchors, atoms = np.zeros((len(bits), 2), np.int64), []
        for row, anchor in zip(np.array(bits), anchors, strict=True):
            space = np.zeros((len(row) + rank, COLUMNS), np.int64)
            atoms.append(space[: self._read_or_write(row, True, rank, anchor, space)])
        return synthesise(atoms, rank, self.dictionary) * self._steering(anchors)

    def analyse(self, ideal: Csi, length: int) -> tuple[IntArray, list[IntArray]]:
        """Each sample's anchor and atoms."""
        anchors, rank = self._anchors(ideal), ideal.shape[-1]
        ideal = ideal * self._steering(anchors).conj()
        azimuth, elevation = self.anchor_costs
        rooms = BIT * length - azimuth[anchors[:, 0]] - elevation[anchors[:, 1]]
        atoms = [np.zeros((0, COLUMNS), np.int64)] * len(ideal)
        to_beams = self.dictionary.beams.conj().T
        for layer in range(rank):
            earlier = synthesise(atoms, layer, self.dictionary) if layer else ideal[..., :0]
            target = ideal[..., layer, None]
            target = target - earlier @ (earlier.mT.conj() @ target)
            layers = self._by_polarisation(np.concatenate([target, earlier], -1))
            for sample, vectors in enumerate(layers):
                cancellation.check()
                on_beams = (vectors.reshape(-1, len(to_beams)) @ to_beams).reshape(
                    *vectors.shape[:-1], -1
                )
                room = int(rooms[sample]) // (rank - layer)
                atoms[sample], cost = best_atoms(
                    on_beams[0],
                    on_beams[1:],
                    atoms[sample],
                    room,
                    layer == rank - 1,
                    self.dictionary,
                    self.kernels,
                )
                rooms[sample] -= cost
        return anchors, atoms

    def _anchors(self, ideal: Csi) -> IntArray:
        """(samples, 2): the beam with most energy, each layer counting half the one before."""
        weights = np.sqrt(0.5 ** np.arange(ideal.shape[-1], dtype=np.float32))
        layers = self._by_polarisation(ideal * weights)
        energies = beam_energies(layers.reshape(len(ideal), -1, layers.shape[-1]), self._fine_beams)
        return np.column_stack(np.divmod(energies.argmax(1), self.dictionary.anchors[1]))

    def _by_polarisation(self, precoders: Csi) -> Csi:
        """(..., subbands, ports, layers) to (..., layers, subbands, polarisations, elements)."""
        layers = np.ascontiguousarray(np.moveaxis(precoders, -1, -3))
        return layers.reshape(*layers.shape[:-1], self.panel.polarisations, -1)

    def _steering(self, anchors: IntArray) -> Csi:
        """(samples, 1, ports, 1): what turns broadside to each anchor."""
        beams = steering(self.panel, anchors / self.dictionary.anchors)
        return np.tile(beams, self.panel.polarisations)[:, None, :, None]

    def _read_or_write(
        self, bits: Bits, reading: bool, rank: int, anchor: IntArray, atoms: IntArray
    ) -> int:
        sizes = self.dictionary.sizes
        return read_or_write_fields(
            bits, reading, rank, anchor, atoms, self.anchor_costs, sizes, self.kernels
        )


coder_of = lru_cache(maxsize=8)(Coder)

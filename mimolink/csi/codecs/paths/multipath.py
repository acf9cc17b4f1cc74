"""The mode that sends a sample as plane waves on a calibrated array."""

from functools import lru_cache

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.codecs.paths.atoms import (
    Geometry,
    Matrix,
    atoms_of,
    delay_profiles,
    steering_vectors,
    synthesise,
    tap_table,
)
from mimolink.csi.codecs.paths.matrices import Matrices
from mimolink.csi.codecs.paths.modes import Encoded, Goal
from mimolink.csi.codecs.paths.peaks import Dictionary, sidelobe_of
from mimolink.csi.codecs.paths.quantising import read_paths
from mimolink.csi.codecs.paths.search import PathProblem, PathSet, search
from mimolink.csi.codecs.paths.syntax import FINENESS, MOST_PATHS, Resolution
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.signal.clean_error import clean_error
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.noise import noise_shares
from mimolink.csi.signal.transforms import subcarriers_of

SEARCHED_TAPS = 96  # the strongest, in which new paths are sought
MARGIN_TAPS = 2  # a path just outside a window of taps still leaks into it


class Multipath:
    """For one layout. Null subcarriers and dead antennas are left out of the fit."""

    def __init__(
        self, layout: Layout, first_version: bool = False, dead_antennas: tuple[int, ...] = ()
    ) -> None:
        self.matrices = matrices = Matrices(layout, dead_antennas)
        self.geometry = geometry = _geometry_of(matrices)
        axes = 2 + (geometry.sizes[2] > 1)
        delays, columns, rows = map(int, geometry.spans)
        # Moving a unit path by one tap or bin changes it by π/√3, or nothing along an axis of one.
        cells = round(FINENESS * np.pi / 3**0.5)
        self.resolution = Resolution(
            axes,
            (delays, columns, rows),
            (cells * delays * (delays > 1), cells * columns * (columns > 1), cells * rows),
            first_version,
        )
        halves = (np.arange(2 * size if size > 1 else 1) / 2 for size in geometry.sizes[1:axes])
        self.angles = np.stack(np.meshgrid([0.0], *halves, indexing="ij"), -1).reshape(-1, axes)
        self.vectors = steering_vectors(self.angles, geometry, False).T.copy()
        self.sidelobe = sidelobe_of(
            np.bincount(matrices.positions) > 0, geometry.weights.reshape(columns, rows) > 0
        )
        self.dictionary = self._dictionary(np.arange(min(matrices.span, SEARCHED_TAPS)))

    def encode(self, csi: Csi, goal: Goal) -> Encoded:
        bits, lengths, errors = encoded = Encoded.skipped(len(csi), goal.room)
        entries, resolution = self.matrices.entries, self.resolution
        freedom = resolution.axes / 2 + len(self.geometry.live)  # of a path, in complex values
        matrices = goal.matrices or self.matrices.of(csi)
        for index, (sample, norm) in enumerate(zip(*matrices, strict=True)):
            noise, target, errors[index] = goal.noise_of(index), goal.targets[index], 0
            if norm:
                rival, room = goal.rivals[index], bits[index]
                problem = PathProblem(sample, norm, entries, noise, target, rival, MOST_PATHS, room)
                _, (lengths[index], error, paths) = self._search(problem, write=True)
                errors[index] = clean_error(error, noise, paths * freedom / entries)
        return encoded

    def decode(self, bits: Bits) -> Csi:
        rows = np.ascontiguousarray(bits)
        paths = [read_paths(row, self.geometry, self.resolution) for row in rows]
        samples = [self._synthesise(parameters, gains) for parameters, gains, _ in paths]
        return self.matrices.to_csi(np.stack(samples), np.array([step for *_, step in paths]))

    def fit(self, csi: Csi, most_paths: int, snr_db: float | None = None) -> Csi:
        """Each sample's best fit by up to so many paths above its noise, with no quantising."""
        samples, norms = self.matrices.of(csi)
        noise = noise_shares(csi, self.matrices.layout, snr_db)
        room, entries = np.zeros(2**16, np.uint8), self.matrices.entries
        for index, sample in enumerate(samples):
            problem = PathProblem(sample, 1.0, entries, noise[index], 0.0, np.inf, most_paths, room)
            plan, _ = self._search(problem, write=False)
            samples[index] = self._synthesise(plan.parameters, plan.gains)
        return self.matrices.to_csi(samples, norms)

    def _search(self, problem: PathProblem, write: bool) -> tuple[PathSet, tuple[int, float, int]]:
        dictionary = self._dictionary_for(problem.sample)
        found = search(
            problem, dictionary, self.geometry, self.resolution, cancellation.flag(), write
        )
        cancellation.check()
        return found

    def _dictionary_for(self, sample: Matrix) -> Dictionary:
        if self.matrices.span <= SEARCHED_TAPS:
            return self.dictionary
        powers = self.matrices.delay_powers(self.matrices.to_response(sample), self.matrices.span)
        return self._dictionary(np.argsort(powers)[-SEARCHED_TAPS:])

    def _dictionary(self, taps: IntArray) -> Dictionary:
        delays = np.add.outer(taps, [-0.25, 0.25]).ravel()
        profiles = delay_profiles(delays.reshape(-1, 1), self.geometry, False)
        return Dictionary(delays, profiles, self.angles, self.vectors, self.sidelobe)

    def _synthesise(self, parameters: Float64Array, gains: Matrix) -> Matrix:
        atoms = atoms_of(parameters, self.geometry, False)
        return synthesise(atoms, gains, self.geometry.live, len(self.matrices.positions))


multipath_of = lru_cache(maxsize=16)(Multipath)


def _geometry_of(matrices: Matrices) -> Geometry:
    layout, positions = matrices.layout, matrices.positions
    _, columns, rows = layout.panel or Panel(1, layout.antennas, 1)
    size = matrices.span if layout.in_frequency else subcarriers_of(layout)
    margin = MARGIN_TAPS if matrices.span + 2 * MARGIN_TAPS < size else 0
    live = matrices.live_ports.reshape(-1, columns * rows)
    used = live.any(0)
    column, row = np.divmod(np.flatnonzero(used), rows)
    mirrored = (used == np.flip(used)).all(), (positions + positions[::-1] == positions[-1]).all()
    return Geometry(
        subcarriers=positions if layout.in_frequency else positions[:0],
        taps=tap_table(0 if layout.in_frequency else layout.length, size),
        live=live.astype(np.float32),
        weights=used / np.sqrt(used.sum()),
        symmetric=all(mirrored),
        sizes=(size, columns, rows),
        centres=(
            float(positions.mean()) if layout.in_frequency else (size - 1) / 2,
            float(column.mean()),
            float(row.mean()),
        ),
        origins=(float(-margin), 0.0, 0.0),
        spans=(float(min(matrices.span + 2 * margin, size)), float(columns), float(rows)),
    )

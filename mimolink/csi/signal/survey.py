"""Decides what is known of an input: what its caller states, and else what its samples show.

Files, arrays, requests and tracked streams all go through `Survey`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import evenly_spaced
from mimolink.csi.signal.grid import Grid, Mask, parse_nulls, parse_subcarriers
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.nulls import LEAST_SAMPLES, Nulls, Stretch, heard_in
from mimolink.csi.signal.panel_detection import find_panel
from mimolink.csi.signal.row_order import find_subcarriers
from mimolink.csi.signal.transforms import to_frequency, unit_norm
from mimolink.errors import InvalidInputError

FEWEST_SAMPLES, MOST_SAMPLES, STRETCH_VALUES = 16, 128, 2**15  # of a stretch
PROBE_SAMPLES = 32  # for the order of the rows, and the panel
MOST_KEPT_VALUES = 2**17  # of a stream's sample. A stream of larger ones is judged by its first.
CACHED = 256

Read = Callable[[int, int], Csi]  # the samples from a start to a stop


class Survey:
    """Finds the order of the rows, the nulls, the dead antennas and the panel, as samples come.

    The first 16 samples or more decide. Later ones can only bring a null back to life.
    layout: with any stated panel, and no grid. subcarriers, nulls: as their flags take them.
    """

    def __init__(
        self, layout: Layout, subcarriers: str | None = None, nulls: str | None = None
    ) -> None:
        if (subcarriers or nulls) and not layout.in_frequency:
            raise InvalidInputError(
                f"this CSI is read as {'precoders' if layout.of_precoders else 'angles and taps'}, "
                "which have no subcarriers or nulls. "
                "Give --domain frequency, or leave out --subcarriers and --nulls."
            )
        rows, antennas, has_rows = layout.length, layout.antennas, layout.in_frequency
        self.stated = layout, subcarriers, nulls
        self._given, self._panel = layout, layout.panel
        self._finds_order, self._finds_junk = has_rows and not subcarriers, has_rows and not nulls
        self._subcarriers = _checked(subcarriers or "ascending", layout) if has_rows else ()
        self._junk = Nulls(np.zeros(rows, bool), np.zeros(antennas, bool))
        self._heard: Mask = np.full((rows, antennas), not has_rows)
        if nulls:
            self._junk.rows[list(stated := parse_nulls(nulls, rows))] = True
            self._heard[:] = not stated  # `none` keeps even zeros
        self._judged_rows = np.empty(0, np.int64)
        self._waiting = self._latest = np.empty((0, *layout.shape), np.complex64)
        self._stretch = min(max(STRETCH_VALUES // layout.size, FEWEST_SAMPLES), MOST_SAMPLES)
        self._is_decided = bool(layout.panel) and not (self._finds_order or self._finds_junk)
        self._is_all_heard = bool(self._heard[0, 0])

    def read_all(self, read: Read, count: int) -> Layout:
        """The layout of a whole input, which is read until nothing is left in doubt."""
        if not self._is_decided and count > (size := max(self._stretch, PROBE_SAMPLES)):
            self._take(spread(read, count, size), FEWEST_SAMPLES)
        for start in range(0, count, block := self._given.block):
            if not self._has_doubts:
                break
            self._take(read(start, start + block), LEAST_SAMPLES)
        if self._doubts_junk and len(self._waiting):
            self._revive(self._waiting)
        return self.layout

    def add(self, csi: Csi) -> Layout:
        """The layout of a stream, with these next (samples, *layout.shape)."""
        if self._has_doubts:
            self._take(csi, FEWEST_SAMPLES if self._given.size <= MOST_KEPT_VALUES else 1)
        return self.layout

    @property
    def layout(self) -> Layout:
        live = self._live
        nulls = (tuple(np.flatnonzero(~live.any(axis)).tolist()) for axis in (1, 0))
        return _layout(self._given, self._panel, self._subcarriers, *nulls)

    @property
    def nbytes(self) -> int:
        """Of the samples that it holds."""
        return self._waiting.nbytes + self._latest.nbytes

    @property
    def _live(self) -> Mask:
        """(rows, antennas). If nothing has been heard, only stated nulls are left out."""
        allowed = ~self._junk.rows[:, None] & ~self._junk.antennas
        return live if (live := self._heard & allowed).any() else allowed

    @property
    def _doubts_junk(self) -> bool:
        return self._finds_junk and bool(self._junk.rows.any() or self._junk.antennas.any())

    @property
    def _has_doubts(self) -> bool:
        return not (self._is_decided and self._is_all_heard) or self._doubts_junk

    def _take(self, csi: Csi, enough: int) -> None:
        """enough: the samples on which it may decide."""
        if not (sounding := csi.reshape(len(csi), -1).any(1)).all():  # silence shows nothing
            csi = csi[sounding]
        for part in (csi[:1], csi[1:]):  # the first sample usually settles it
            if len(part) and not self._is_all_heard:
                self._heard |= heard_in(part)
                self._check_heard()
        if self._is_decided and not self._doubts_junk:
            return
        waiting = np.concatenate([self._waiting, csi]) if len(self._waiting) else csi
        if not self._is_decided:
            if len(waiting) >= enough:
                self._decide(waiting[: max(self._stretch, PROBE_SAMPLES)])
                waiting = waiting[self._stretch :]
            elif len(waiting) and not len(self._waiting):  # the first must serve until then
                self._find_order(waiting)
        while self._doubts_junk and len(waiting) >= self._stretch:
            self._revive(waiting[: self._stretch])
            waiting = waiting[self._stretch :]
        self._waiting = waiting[: 0 if self._is_decided and not self._doubts_junk else None].copy()

    def _check_heard(self) -> None:
        heard = self._heard[~self._junk.rows]
        self._is_all_heard = bool(heard.any(0).all() and heard.any(1).all())

    def _decide(self, csi: Csi) -> None:
        self._is_decided = True
        if self._finds_junk and len(csi) >= LEAST_SAMPLES:
            order = np.argsort(self._subcarriers)  # as they stand, unless they are stated
            self._judged_rows = rows = order[self._heard[order].any(1)]
            junk = Stretch(csi[: self._stretch, ..., rows, :]).junk()
            self._junk.rows[rows] = junk.rows
            self._junk.antennas[:] = junk.antennas & self._heard.any(0)
            self._latest = csi[: self._stretch * self._doubts_junk].copy()
            self._check_heard()
        self._find_order(csi)
        if not self._panel:
            some = csi[evenly_spaced(len(csi), PROBE_SAMPLES)]
            has_ports = self._given.in_frequency or self._given.of_precoders
            ports = (
                some * self._live
                if has_ports
                else to_frequency(unit_norm(some), self._given.length)
            )
            self._panel = find_panel(ports)

    def _revive(self, csi: Csi) -> None:
        """Too few samples for a stretch are judged with those before them."""
        self._latest = np.concatenate([self._latest[len(csi) :], csi])
        stretch = Stretch(self._latest[..., self._judged_rows, :])
        self._junk.rows[self._judged_rows] &= ~stretch.live_rows()
        if self._junk.antennas.any():
            self._junk.antennas[:] &= ~stretch.live_antennas()

    def _find_order(self, csi: Csi) -> None:
        if self._finds_order:
            live, is_enough = self._live, len(csi) >= LEAST_SAMPLES
            found = find_subcarriers(csi[:PROBE_SAMPLES] * live, np.asarray(live.any(1)), is_enough)
            self._subcarriers = _checked(found, self._given)


def spread(read: Read, count: int, most: int) -> Csi:
    """Up to so many samples, in runs from all over an input."""
    if count <= most:
        return read(0, count)
    runs = min(FEWEST_SAMPLES, most // 2)
    starts = evenly_spaced(count - most // runs + 1, runs).tolist()
    return np.concatenate([read(start, start + most // runs) for start in starts])


@lru_cache(CACHED)
def _checked(subcarriers: str, layout: Layout) -> tuple[int, ...]:
    grid = Grid(parse_subcarriers(subcarriers, layout.length))
    grid.check(layout.shape)
    return grid.subcarriers


@lru_cache(CACHED)
def _layout(
    stated: Layout,
    panel: Panel | None,
    subcarriers: tuple[int, ...],
    null_rows: tuple[int, ...],
    dead_antennas: tuple[int, ...],
) -> Layout:
    """A line has no panel, and a plain grid is none. Inputs repeat, and layouts keep their work."""
    grid = Grid(subcarriers, null_rows, dead_antennas) if subcarriers else None
    return replace(
        stated,
        panel=None if panel == (1, stated.antennas, 1) else panel,
        grid=None if not grid or grid.is_plain else grid,
    )

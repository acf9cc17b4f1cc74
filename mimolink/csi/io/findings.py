"""What was found of an input, as a result reports it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mimolink.csi.io.inference import FEW_SAMPLES, could_be_reshaped, could_be_transposed
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.signal.grid import as_ranges
from mimolink.csi.signal.layout import AXES, Csi, Layout
from mimolink.csi.signal.noise import LEAST_ENTRIES, median_snr_db, shared_snr_db
from mimolink.csi.signal.nulls import LEAST_SAMPLES, Stretch, heard_in
from mimolink.csi.signal.survey import Read, spread
from mimolink.csi.signal.transforms import live_entries, norms, unit_norm

PROBE_VALUES, FEWEST_SAMPLES, MOST_SAMPLES = 2**15, 16, 512
FAINT_PROBES = 16  # times as many samples are read of CSI that looks white
MOST_VALUES = 2**22
GAP_ROWS = 4  # so near a gap between subcarriers, a response may jump
WHITE_CORRELATION = 0.05


@dataclass(eq=False)
class Findings:
    """`panel`, `grid`, `snr_db` and `notes`. The last two read the input when first asked for."""

    layout: Layout
    _read: Read = field(repr=False)  # the samples as they are stored
    _count: int = field(repr=False)
    _stated: ReadOptions = field(repr=False)

    @property
    def panel(self) -> str | None:
        """Such as `2x8x2`, or None for a line."""
        return str(self.layout.panel) if self.layout.panel else None

    @property
    def grid(self) -> str | None:
        """Each row's subcarrier, the null rows and the dead antennas, or None if it is plain."""
        return str(self.layout.grid) if self.layout.grid else None

    @cached_property
    def snr_db(self) -> float | None:
        """Of a typical sample. None if no noise shows."""
        if (snr_db := self.shared_snr_db) is None and len(self._probe):
            snr_db = median_snr_db(self._probe[:FEWEST_SAMPLES], self.layout)
        return None if snr_db == math.inf else snr_db

    @cached_property
    def shared_snr_db(self) -> float | None:
        """What the encoder is told, where the samples together overrule its own estimates."""
        if self._count < LEAST_SAMPLES or len(self._probe) < LEAST_SAMPLES:
            return None
        snr_db = shared_snr_db(self._probe, self.layout)
        if snr_db is None and self._is_white and self._count > len(self._probe):
            more = self._some(FAINT_PROBES * len(self._probe))
            return shared_snr_db(self.layout.zeroed(more), self.layout)
        return snr_db

    @cached_property
    def may_hide_junk(self) -> bool:
        """Whether there are too few samples to find rows that hold no channel."""
        is_unstated = self.layout.in_frequency and not self._stated.get("nulls")
        return is_unstated and self._count < LEAST_SAMPLES

    @cached_property
    def is_taken_as_white(self) -> bool:
        """Whether it could as well be noise alone as an exact channel of independent entries."""
        return bool(len(self._probe)) and self._is_white and self.shared_snr_db is None

    @cached_property
    def notes(self) -> list[str]:
        """What was found or is in doubt, each with the flag that settles it."""
        if len(self._probe):
            notes = [self._of_axes(), self._of_panel(), self._of_junk(), self._of_jumps()]
        else:
            notes = [self._of_panel()]
        return [note for note in notes if note]

    def __getstate__(self) -> dict[str, Any]:
        """A copy has all the answers, and none of the samples."""
        answers = (
            "layout",
            "snr_db",
            "shared_snr_db",
            "is_taken_as_white",
            "may_hide_junk",
            "notes",
        )
        return {name: getattr(self, name) for name in answers}

    def _some(self, most: int) -> Csi:
        csi = spread(self._read, self._count, min(most, max(MOST_VALUES // self.layout.size, 8)))
        return csi[norms(self.layout.zeroed(csi)) > 0]

    @cached_property
    def _probe(self) -> Csi:
        return self.layout.zeroed(self._stored_probe)

    @cached_property
    def _stored_probe(self) -> Csi:
        if self.layout.of_precoders:  # which show no noise and no junk
            return self._read(0, 0)
        return self._some(min(max(PROBE_VALUES // self.layout.size, FEWEST_SAMPLES), MOST_SAMPLES))

    @cached_property
    def _is_white(self) -> bool:
        """Whether neighbouring subcarriers are unrelated, and no sample shows a floor."""
        rows = live_entries(unit_norm(self._probe), self.layout)
        if not self.layout.in_frequency:
            rows = np.asarray(np.fft.fft(rows, norm="ortho").mT)
        correlation = abs(np.vdot(rows[..., :-1, :], rows[..., 1:, :])) / len(rows)
        chance = max(WHITE_CORRELATION, 3 / rows.size**0.5)
        return (
            rows[0].size >= LEAST_ENTRIES
            and bool(correlation < chance)
            and median_snr_db(self._probe[:4], self.layout) == math.inf
        )

    def _of_axes(self) -> str | None:
        layout, shape = self.layout, self._stated.get("shape")
        first, second = AXES[layout.domain]
        if shape and layout.in_frequency and could_be_reshaped(self._stored_probe):
            return f"the last two sizes of --shape {shape} seem to be swapped"
        is_settled = (
            self._stated.get("axes") or self._stated.get("panel") or self._count >= FEW_SAMPLES
        )
        if not is_settled and could_be_transposed(self._probe, layout.in_frequency):
            return (
                f"the last two axes are read as {first},{second}, but so few samples could be "
                f"{second},{first}: name them with --axes"
            )
        return None

    def _of_panel(self) -> str | None:
        if not self.panel or self._stated.get("panel"):
            return None
        return f"the ports show a {self.panel} panel: --panel 1x{self.layout.antennas}x1 is a line"

    def _of_junk(self) -> str | None:
        if not (grid := self.layout.grid) or self._stated.get("nulls"):
            return None
        heard = heard_in(self._stored_probe)
        rows = [row for row in grid.null_rows if heard[row].any()]
        antennas = [port for port in grid.dead_antennas if heard[grid.live_rows, port].any()]
        parts = [
            f"{name} {as_ranges(each)}"
            for name, each in (("rows", rows), ("antennas", antennas))
            if each
        ]
        if not parts:
            return None
        return f"left out, as holding no channel: {' and '.join(parts)}. --nulls none keeps them"

    def _of_jumps(self) -> str | None:
        if not self.layout.in_frequency or len(self._probe) < LEAST_SAMPLES:
            return None
        grid = self.layout.grid_or_plain
        subcarriers = np.array(grid.subcarriers)[grid.live_rows]
        steps = np.diff(subcarriers)
        for row in Stretch(live_entries(self._probe, self.layout)).jumps():
            if (steps[max(row - GAP_ROWS, 0) : row + GAP_ROWS] == np.median(steps)).all():
                return (
                    f"the response jumps between subcarriers {subcarriers[row - 1]} and "
                    f"{subcarriers[row]}, which costs bits: list any gap in --subcarriers, or have "
                    "`mimolink calibrate` take out a radio's turn of phase"
                )
        return None

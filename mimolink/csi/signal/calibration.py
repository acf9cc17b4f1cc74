"""A radio's fixed errors, as they are stored, and the reports that they apply to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.site import ArraySpec


@dataclass(frozen=True, eq=False)
class Calibration:
    """A report is the channel of an ideal array times `gains`, entry by entry."""

    grid: Grid  # of the reports that it was fitted to
    panel: Panel | None
    gains: Csi  # (rows, antennas). Zero where a chain or a subcarrier holds only noise.
    mixing: Csi | None = None  # a unitary matrix, which makes the array look like a line

    def __post_init__(self) -> None:
        Layout(self.gains.shape, Domain.FREQUENCY, self.panel, self.grid)  # which checks them
        if self.mixing is not None and self.mixing.shape != (self.gains.shape[1],) * 2:
            raise ValueError("the mixing matrix does not fit the array")

    @classmethod
    def ideal(cls, layout: Layout) -> Self:
        return cls(layout.grid_or_plain, layout.panel, np.ones(layout.shape[-2:], np.complex64))

    @classmethod
    def load(cls, spec: ArraySpec, content: bytes) -> Self:
        panel = Panel.parse(spec.panel) if spec.panel else None
        arrays = {name: array.astype(np.complex64) for name, array in from_npz(content).items()}
        return cls(Grid.parse(spec.grid), panel, **arrays)

    def to_bytes(self) -> bytes:
        return to_npz({"gains": self.gains, "mixing": self.mixing})

    @property
    def spec(self) -> ArraySpec:
        antennas, panel = self.gains.shape[1], str(self.panel or "")
        return ArraySpec(antennas=antennas, panel=panel, grid=str(self.grid))

    def for_layout(self, layout: Layout) -> Correction:
        """Refuses reports that cannot be from this radio."""
        rows, given = self._rows_of(layout), layout.grid_or_plain
        gains = self.gains[rows] * given.live(layout.antennas)
        if not gains.any():
            raise InvalidInputError("these reports hold values only where the site had none.")
        subcarriers = tuple(self.grid.subcarriers[row] for row in rows)
        grid = Grid.with_nulls(subcarriers, gains != 0)
        ideal = replace(layout, panel=self.panel, grid=None if grid.is_plain else grid)
        return Correction(rows, gains, ideal, self.mixing)

    def _rows_of(self, layout: Layout) -> IntArray:
        """The calibrated row of each of a report's: by its subcarrier, if that is known."""
        own, given, antennas = self.grid, layout.grid_or_plain, self.gains.shape[1]
        rows = {subcarrier: row for row, subcarrier in enumerate(own.subcarriers)}
        if layout.in_frequency and layout.antennas == antennas:
            ascending = Grid.ascending(len(rows)).subcarriers
            unstated = given.subcarriers == ascending
            in_order = np.argsort(given.subcarriers).tolist() == [*range(len(rows))]
            fewer, more = sorted((set(own.null_rows), set(given.null_rows)), key=len)
            if unstated and fewer <= more:  # a lone report shows no junk, and may hide its order
                return np.arange(len(rows))
            if rows.keys() >= set(given.subcarriers):
                return np.array([rows[subcarrier] for subcarrier in given.subcarriers])
            # The site's own were unstated, and these may have been found to skip DC.
            if unstated or (own.subcarriers == ascending and in_order):
                return np.arange(len(rows))
        raise InvalidInputError(
            f"this model is calibrated for {antennas} antennas on the subcarriers "
            f"{str(Grid(own.subcarriers))[:64]}, not for a sample of {layout}. "
            "Give its --subcarriers, calibrate on these reports, or use the paths codec."
        )

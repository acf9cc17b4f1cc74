"""What a calibration found, chain by chain, and how far each chain has moved since."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.compose.site.autofocus import refit_gains
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.timing import delay_ramps, strongest_delays
from mimolink.report.figures import PAGE_INCHES, Drawing, in_print_style, new_figure
from mimolink.report.intervals import Estimate
from mimolink.report.plots import draw_curve

PERIODS, PERIOD_SAMPLES, DRIFT_PATHS = 8, 32, 4
DRIFTING_DEGREES = 10  # from one period to another, and
DRIFTING_RATIO = 4  # this many times the median chain's
LABELS = {
    "gain_db": "Gain (dB)",
    "phase_degrees": "Phase (degrees)",
    "timing_taps": "Timing (taps)",
    "filter_db": "Filter (dB)",
}
LOOK = {"color": "#0072b2", "marker": "o", "markersize": 2, "linestyle": "none"}


@dataclass(frozen=True)
class RadioErrors:
    """Dead chains and null subcarriers are NaN.

    A gain, phase or delay that all chains share, or a slope of phase across the array, cannot be
    told from the channel's own.
    """

    gain_db: Float64Array  # (antennas,)
    phase_degrees: Float64Array
    timing_taps: Float64Array
    filter_db: Float64Array  # (rows,), in the order of
    subcarriers: IntArray  # which ascend
    drift_degrees: Float64Array  # (periods, antennas): the phase in each part of the reports
    replicates: dict[
        str, Float64Array
    ]  # (periods, ...): the first four, refitted without each part

    @classmethod
    def of(cls, calibration: Calibration, reports: Csi, layout: Layout) -> Self:
        correction = calibration.for_layout(layout)
        gains, grid = correction.gains, correction.ideal.grid_or_plain
        periods = np.array_split(reports, min(PERIODS, len(reports) // 2))
        some = [period[:: -(-len(period) // PERIOD_SAMPLES)] for period in periods]
        refits = np.array([refit_gains(csi, correction, DRIFT_PATHS).gains for csi in some])
        turned = (refits * gains.conj()).sum(1)
        drift = np.angle(turned * turned.sum(1, keepdims=True).conj(), deg=True)
        strongest = int(np.linalg.norm(gains, axis=0).argmax())
        found = _profiles(gains, strongest, grid)
        others = (refits.sum(0) - refits) * correction.live if len(refits) > 1 else gains[None]
        without = [_profiles(each, strongest, grid) for each in others]
        replicates = {key: np.array([each[key] for each in without]) for key in found}
        turns = np.round((replicates["phase_degrees"] - found["phase_degrees"]) / 360)
        replicates["phase_degrees"] -= 360 * turns
        return cls(
            **found,
            subcarriers=np.sort(grid.subcarriers),
            drift_degrees=np.where(gains.any(0), drift, np.nan),
            replicates=replicates,
        )

    @property
    def dead(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.gain_db)).tolist()

    @property
    def drifting(self) -> list[int]:
        swings = np.ptp(self.drift_degrees, axis=0)
        least = max(DRIFTING_DEGREES, DRIFTING_RATIO * np.nanmedian(swings))
        return np.flatnonzero(swings > least).tolist()

    @in_print_style
    def draw(self, title: str) -> Drawing:
        figure = new_figure(PAGE_INCHES, 4.4)
        figure.suptitle(title, fontsize="medium")
        *chains, response = LABELS
        panels, rows = figure.subplot_mosaic([[*chains], [response, "drift", "drift"]]), []
        for key, label in LABELS.items():
            axes, estimates = panels[key], map(Estimate, getattr(self, key), self.replicates[key].T)
            across = "antenna" if key in chains else "subcarrier"
            places = range(len(self.gain_db)) if key in chains else self.subcarriers.tolist()
            points = {x: y for x, y in zip(places, estimates, strict=True) if np.isfinite(y.value)}
            draw_curve(axes, {**points}, LOOK)
            axes.set(xlabel=across.capitalize(), ylabel=label)
            axes.locator_params(axis="x", integer=True)
            rows += [{"quantity": key, across: x, "value": y} for x, y in points.items()]
        dead = [panels[key].axvline(x, color="red") for key in chains for x in self.dead]
        if dead:
            figure.legend(dead[:1], ["dead antenna"], loc="outside upper right")
        reach = max(np.nanmax(abs(self.drift_degrees)), DRIFTING_DEGREES)
        drift = panels["drift"].imshow(
            self.drift_degrees, cmap="coolwarm", vmin=-reach, vmax=reach, aspect="auto"
        )
        panels["drift"].set(xlabel="Antenna", ylabel="Part of the reports, in order")
        panels["drift"].locator_params(integer=True)
        figure.colorbar(drift, label="Drift of phase (degrees)")
        rows += [
            {"quantity": "drift_degrees", "antenna": antenna, "part": part, "value": degrees}
            for (part, antenna), degrees in np.ndenumerate(self.drift_degrees)
            if np.isfinite(degrees)
        ]
        return Drawing(figure, rows)


def _profiles(gains: Csi, strongest: int, grid: Grid) -> dict[str, Float64Array]:
    """The gains of (rows, antennas), as the four fields of `RadioErrors`."""
    chains, rows = np.where(gains.any(0), 1, np.nan), np.where(gains.any(1), 1, np.nan)
    relative = gains * np.exp(-1j * np.angle(gains[:, strongest, None]))
    delays = (strongest_delays(relative.T[..., None], grid.positions) + 0.5) % 1 - 0.5
    phases = np.angle((relative.T * delay_ramps(delays, grid)[..., 0].conj()).sum(1), deg=True)
    response = _centred(20 * np.log10(np.linalg.norm(gains, axis=1) * rows))
    return {
        "gain_db": _centred(20 * np.log10(np.linalg.norm(gains, axis=0) * chains)),
        "phase_degrees": phases * chains,
        "timing_taps": _centred(delays * grid.span * chains),
        "filter_db": response[np.argsort(grid.subcarriers)],
    }


def _centred(values: Float64Array) -> Float64Array:
    return values - np.nanmedian(values)

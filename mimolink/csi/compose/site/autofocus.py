"""Self-calibration: each entry's gain from a site's own reports, with no reference.

It is phase gradient autofocus, widened to several paths. Each round fits plane waves to the
reports as they are calibrated so far, and then refits the gains by weighted least squares. The
first rounds allow few paths, so that the paths cannot absorb the array's errors.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Reals, evenly_spaced
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.metrics import Mean
from mimolink.csi.signal.transforms import norms, unit_norm

PATHS_BY_ROUND = (1, 1, 1, 2, 2, 3, 4, 6, 8, 8, 12, 12)
TRIAL_PATHS_BY_ROUND = (1, 1, 1, 2, 3, 4)
PHASE_ONLY_ROUNDS = 2  # until a dead chain is known, dividing by its gain would amplify its noise
DEAD_POWER = 0.03  # of a dead chain's signal, over the median chain's, at most
DEAD_COHERENCE = 0.1  # and likewise of the share of its reports that the paths explain
LEAST_GAIN = 0.03
MOST_VALUES, TRIAL_VALUES = 2**21, 2**16  # of the reports that are used
LEAST_SAMPLES, MOST_SAMPLES, TRIAL_SAMPLES = 8, 500, 32
LEAST_PANEL_ANTENNAS = 8
TRIAL_BITS = 256
PANEL_MARGIN_DB = 1  # by which a panel must beat a line


def calibrate(csi: Csi, layout: Layout) -> Calibration:
    """csi: frequency responses, none silent. If the layout has no panel, the best one is found."""
    if not layout.panel and layout.antennas >= LEAST_PANEL_ANTENNAS:
        layout = replace(
            layout, panel=_best_panel(spread_of(csi, TRIAL_SAMPLES, TRIAL_VALUES), layout)
        )
    return autofocus(spread_of(csi, MOST_SAMPLES, MOST_VALUES), layout, PATHS_BY_ROUND)


def autofocus(csi: Csi, layout: Layout, paths_by_round: Sequence[int]) -> Calibration:
    calibration = Calibration.ideal(layout)
    heard = calibration.grid.live(layout.antennas)
    gains = _phases(_flattest(csi.reshape(-1, *heard.shape), heard))
    for done, paths in enumerate(paths_by_round, 1):
        fit = refit_gains(csi, replace(calibration, gains=gains).for_layout(layout), paths)
        gains = _phases(fit.gains)
        if done == PHASE_ONLY_ROUNDS:
            dead = _dead(fit, heard)
        if done >= PHASE_ONLY_ROUNDS:
            sizes = abs(fit.gains) / (np.median(abs(fit.gains[heard & ~dead])) or 1)
            gains *= np.where(heard, np.maximum(sizes, LEAST_GAIN) * ~dead, 1)
    return replace(calibration, gains=gains)


class GainFit(NamedTuple):
    """Each is (rows, antennas)."""

    gains: Csi
    powers: Reals  # of the reports,
    explained: Reals  # and of the part of them that the paths explain


def refit_gains(csi: Csi, correction: Correction, most_paths: int) -> GainFit:
    """One round: the gains that best turn each report's paths into that report."""
    csi, layout = unit_norm(csi), correction.layout
    ideal = correction.apply(csi)
    model = multipath_of(layout).fit(ideal, most_paths, np.inf)
    errors = norms(ideal - model) ** 2  # a report that few paths explain well says the most
    weights = 1 / (errors + np.quantile(errors, 0.1) + 1e-12)
    matches, model_powers, powers = (
        np.tensordot(weights, values, 1).reshape(-1, *layout.shape[-2:]).sum(0)
        for values in (csi * model.conj(), abs(model) ** 2, abs(csi) ** 2)
    )
    gains = matches / np.maximum(model_powers, 1e-30)
    return GainFit(gains.astype(np.complex64), powers.real, abs(gains * matches))


def _flattest(matrices: Csi, heard: Mask) -> Csi:
    """The report nearest to constant in magnitude: one plane wave, like a calibration source."""
    magnitudes = abs(unit_norm(matrices)[:, heard])
    magnitudes /= np.maximum(np.sqrt((magnitudes**2).mean(0)), 1e-30)
    flatness = magnitudes.sum(1) / np.maximum(np.linalg.norm(magnitudes, axis=1), 1e-30)
    return matrices[flatness.argmax()]


def _phases(values: Csi) -> Csi:
    return np.exp(1j * np.angle(values)).astype(np.complex64)


def _dead(fit: GainFit, heard: Mask) -> Mask:
    """The rows and antennas that hold only noise: their signal is weak, and so is its share."""
    dead = np.zeros_like(heard)
    for axis in (0, 1):
        signal, used = fit.explained.sum(axis, keepdims=True), heard.any(axis, keepdims=True)
        share = signal / np.maximum(fit.powers.sum(axis, keepdims=True), 1e-30)
        weak = signal < DEAD_POWER * np.median(signal[used])
        dead |= weak & (share < DEAD_COHERENCE * np.median(share[used]))
    return dead


def _best_panel(csi: Csi, layout: Layout) -> Panel | None:
    """Of all that have so many antennas, the one on which a short calibration codes best."""

    def error_db(panel: Panel | None) -> float:
        trial = replace(layout, panel=panel)
        correction = autofocus(csi, trial, TRIAL_PATHS_BY_ROUND).for_layout(trial)
        codec = PathCodec()
        header = replace(codec.header(correction.layout, TRIAL_BITS), snr_db=np.inf)
        errors = codec.pack_scored(correction.apply(csi), header)[1]
        return (Mean().add(errors).db or 0) + PANEL_MARGIN_DB * bool(panel)

    panels = [
        Panel(polarisations, columns, layout.antennas // polarisations // columns)
        for polarisations in (1, 2)
        for columns in range(2, layout.antennas)
        if layout.antennas % (polarisations * columns) == 0
    ]
    return min([None, *panels], key=error_db)


def spread_of(csi: Csi, most_samples: int, most_values: int) -> Csi:
    """Samples from all over `csi`: few enough to bound the time, whatever their size."""
    count = min(max(most_values // csi[0].size, LEAST_SAMPLES), most_samples)
    return csi[evenly_spaced(len(csi), count)]

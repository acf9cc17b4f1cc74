"""Self-calibration: each entry's gain from a site's own reports, with no reference.

It is phase gradient autofocus, widened to several paths. Each round fits plane waves to the
reports as they are calibrated so far, and then refits the gains by weighted least squares. The
first rounds allow few paths, so that the paths cannot absorb the array's errors.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array, evenly_spaced
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.panel_detection import find_panel
from mimolink.csi.signal.transforms import norms, unit_norm

PATHS_BY_ROUND = (1, 1, 1, 2, 2, 3, 4, 6, 8, 8, 12, 12)
PHASE_ONLY_ROUNDS = 2  # dividing by the gain of a chain that is mostly noise would amplify that
NOISY_POWER = 0.03  # of a noisy chain's signal, over the median chain's, at most
NOISY_COHERENCE = 0.1  # and likewise of the share of its reports that the paths explain
LEAST_GAIN = 0.03
MOST_VALUES = 2**21  # of the reports that are used
LEAST_SAMPLES, MOST_SAMPLES, PANEL_SAMPLES = 8, 500, 64


def calibrate(csi: Csi, layout: Layout) -> Calibration:
    """csi: frequency responses, none silent. If the layout has no panel, any is found."""
    csi, live = (
        spread_of(csi, MOST_SAMPLES, MOST_VALUES),
        layout.grid_or_plain.live(layout.antennas),
    )
    gains = _phases(_flattest(csi.reshape(-1, *live.shape), live)) * live
    if not layout.panel:  # on any panel, one plane wave over another is a plane wave
        layout = replace(
            layout, panel=find_panel(csi[evenly_spaced(len(csi), PANEL_SAMPLES)] * gains.conj())
        )
    calibration = Calibration.ideal(layout)
    for done, paths in enumerate(PATHS_BY_ROUND, 1):
        fit = refit_gains(csi, replace(calibration, gains=gains).for_layout(layout), paths)
        gains = _phases(fit.gains) * live
        if done == PHASE_ONLY_ROUNDS:
            sized = live & ~_mostly_noise(fit, live)
        if done >= PHASE_ONLY_ROUNDS:
            sizes = abs(fit.gains) / (np.median(abs(fit.gains[sized])) or 1)
            gains *= np.where(sized, np.maximum(sizes, LEAST_GAIN), 1)
    return replace(calibration, gains=gains)


class GainFit(NamedTuple):
    """Each is (rows, antennas)."""

    gains: Csi
    powers: Float64Array  # of the reports,
    explained: Float64Array  # and of the part of them that the paths explain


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


def _mostly_noise(fit: GainFit, heard: Mask) -> Mask:
    """The rows and antennas whose signal is weak, and so is its share. They keep their size."""
    noisy = np.zeros_like(heard)
    for axis in (0, 1):
        signal, used = fit.explained.sum(axis, keepdims=True), heard.any(axis, keepdims=True)
        share = signal / np.maximum(fit.powers.sum(axis, keepdims=True), 1e-30)
        weak = signal < NOISY_POWER * np.median(signal[used])
        noisy |= weak & (share < NOISY_COHERENCE * np.median(share[used]))
    return noisy


def spread_of(csi: Csi, most_samples: int, most_values: int) -> Csi:
    """Samples from all over `csi`: few enough to bound the time, whatever their size."""
    count = min(max(most_values // csi[0].size, LEAST_SAMPLES), most_samples)
    return csi[evenly_spaced(len(csi), count)]

"""Fits a site's codec to its reports, keeping each part only if it pays on held-out ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Integers, evenly_spaced
from mimolink.csi.codecs.site.autofocus import calibrate, spread_of
from mimolink.csi.codecs.site.basis import Basis
from mimolink.csi.codecs.site.basis_fitting import fit_basis, suits_basis
from mimolink.csi.codecs.site.calibration import Calibration
from mimolink.csi.codecs.site.codec import SiteCodec
from mimolink.csi.grid import Mask
from mimolink.csi.io.source import CsiSource
from mimolink.csi.layout import Csi, Layout
from mimolink.csi.metrics import Mean
from mimolink.csi.transforms import norms
from mimolink.errors import InvalidInputError

LEAST_REPORTS, MOST_REPORTS, MOST_BYTES = 10, 600, 2**26
LEAST_SHARE = 30  # this part of the most is read, however large they are
STRETCHES, HELD_OUT_SHARE = 3, 6  # a sixth of each third
JUDGED_BITS = (128, 512)
JUDGED_SAMPLES, JUDGED_VALUES = 64, 2**17

Parts = tuple[Calibration, Basis | None]


class SiteFit(NamedTuple):
    codec: SiteCodec
    held_out: Csi  # which it has not seen


def some_reports(source: CsiSource, among: Integers | None = None, most: int = MOST_REPORTS) -> Csi:
    """As many as a fit can use, from all over the source or those of its samples, in order."""
    among = np.arange(len(source)) if among is None else among
    room = min(max(MOST_BYTES // source.layout.sample_bytes, most // LEAST_SHARE), most)
    starts = among[evenly_spaced(len(among), room)]
    return np.concatenate([source.read(start, start + 1) for start in starts.tolist()])


def fit_site(name: str, reports: Csi, layout: Layout) -> SiteFit:
    """reports: (samples, *layout.shape), in the order that they were measured."""
    if not layout.in_frequency:
        raise InvalidInputError(
            "a site is calibrated on frequency responses, and this CSI is read as angles and taps. "
            "Give (samples, subcarriers, antennas), with --domain frequency."
        )
    reports = reports[norms(reports) > 0]
    if len(reports) < LEAST_REPORTS:
        raise InvalidInputError(
            f"calibration needs at least {LEAST_REPORTS} reports that are not zero, and does best "
            f"with a few hundred. There are {len(reports)}."
        )
    aside = held_out_mask(len(reports))
    known, judged = reports[~aside], spread_of(reports[aside], JUDGED_SAMPLES, JUDGED_VALUES)

    def error_db(parts: Parts) -> float:
        """Against the reports themselves: there is nothing else."""
        codec = SiteCodec.of(name, *parts)
        headers = (replace(codec.header(layout, bits), snr_db=np.inf) for bits in JUDGED_BITS)
        return sum(Mean().add(codec.pack_scored(judged, h)[1]).db or 0 for h in headers)

    calibrations = calibrate(known, layout), Calibration.ideal(layout)
    errors: dict[Parts, float] = {(each, None): error_db((each, None)) for each in calibrations}
    calibration, _ = min(errors, key=errors.__getitem__)
    if suits_basis(layout):
        matrices = known.reshape(len(known), -1, *layout.shape[-2:])
        for chains in sorted({1, layout.antennas}):
            parts = calibration, fit_basis(matrices, calibration.grid, chains)
            errors[parts] = error_db(parts)
    return SiteFit(SiteCodec.of(name, *min(errors, key=errors.__getitem__)), reports[aside])


def held_out_mask(count: int) -> Mask:
    """Stretches, since neighbours are alike. Each lies inside a part, so the newest are known."""
    places = (np.arange(count) + 0.5) * STRETCHES / count % 1
    return abs(places - 0.5) <= max(0.5 / HELD_OUT_SHARE, 0.5 * STRETCHES / count)

"""Fits a site's codec to its reports, keeping each part only if it pays on held-out ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mimolink.csi.codecs.basis.basis import Basis
from mimolink.csi.codecs.basis.fitting import fit_basis, suits_basis
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.compose.site.autofocus import calibrate, spread_of
from mimolink.csi.compose.site.codec import SiteCodec
from mimolink.csi.io.holdout import hold_out
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean
from mimolink.errors import InvalidInputError

LEAST_REPORTS = 10
JUDGED_BITS = (128, 512)
JUDGED_SAMPLES, JUDGED_VALUES = 64, 2**17

Parts = tuple[Calibration, Basis | None]


class SiteFit(NamedTuple):
    codec: SiteCodec
    held_out: Csi  # which it has not seen


def fit_site(name: str, reports: Csi, layout: Layout) -> SiteFit:
    """reports: (samples, *layout.shape), in the order that they were measured."""
    if not layout.in_frequency:
        raise InvalidInputError(
            "a site is calibrated on frequency responses, and not on taps or precoders. "
            "Give (samples, subcarriers, antennas), with --domain frequency."
        )
    known, held_out = hold_out(reports, LEAST_REPORTS, "calibration")
    judged = spread_of(held_out, JUDGED_SAMPLES, JUDGED_VALUES)

    def error_db(parts: Parts) -> float:
        """Against the reports themselves: there is nothing else."""
        codec = SiteCodec.of(name, PathCodec(), *parts, plain=False)
        headers = (replace(codec.header(layout, bits), snr_db=np.inf) for bits in JUDGED_BITS)
        return sum(Mean().add(codec.pack_scored(judged, h).errors).db or 0 for h in headers)

    calibrations = calibrate(known, layout), Calibration.ideal(layout)
    errors: dict[Parts, float] = {(each, None): error_db((each, None)) for each in calibrations}
    calibration, _ = min(errors, key=errors.__getitem__)
    if suits_basis(layout):
        matrices = known.reshape(len(known), -1, *layout.shape[-2:])
        for chains in sorted({1, layout.antennas}):
            parts = calibration, fit_basis(matrices, calibration.grid, chains)
            errors[parts] = error_db(parts)
    best = min(errors, key=errors.__getitem__)
    return SiteFit(SiteCodec.of(name, PathCodec(), *best, plain=True), held_out)

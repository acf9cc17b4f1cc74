"""Picks the samples that a codec is fitted on, and those that it is then judged on."""

import numpy as np

from mimolink.core.arrays import IntArray, evenly_spaced
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import norms
from mimolink.errors import InvalidInputError

MOST_REPORTS, MOST_BYTES = 600, 2**26
LEAST_SHARE = 30  # this part of the most is read, however large they are
STRETCHES, HELD_OUT_SHARE = 3, 6  # a sixth of each third


def some_reports(source: CsiSource, among: IntArray | None = None, most: int = MOST_REPORTS) -> Csi:
    """As many as a fit can use, from all over the source or those of its samples, in order."""
    among = np.arange(len(source)) if among is None else among
    room = min(max(MOST_BYTES // source.layout.sample_bytes, most // LEAST_SHARE), most)
    starts = among[evenly_spaced(len(among), room)]
    return np.concatenate([source.read(start, start + 1) for start in starts.tolist()])


def hold_out(reports: Csi, least: int, purpose: str) -> tuple[Csi, Csi]:
    """Those to fit and those to judge, without any that are zero. purpose: for the error.

    Stretches are held out, since neighbours are alike. None is at the end, so the newest are known.
    """
    reports = reports[norms(reports) > 0]
    if (count := len(reports)) < least:
        raise InvalidInputError(
            f"{purpose} needs at least {least} samples that are not zero, and does best with "
            f"many more. There are {count}."
        )
    places = (np.arange(count) + 0.5) * STRETCHES / count % 1
    aside = abs(places - 0.5) <= max(0.5 / HELD_OUT_SHARE, 0.5 * STRETCHES / count)
    return reports[~aside], reports[aside]

"""eType II at a fixed bit rate, where it may report less often in order to report more."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mimolink.csi.codecs.etype2.codebook import Codebook, codebooks
from mimolink.csi.codecs.etype2.search import best_report
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.standard import standard_panel
from mimolink.csi.signal.layout import Csi, Layout

# For each codebook: the steps between its reports, and the slots that one report tells apart.
SCHEDULES = {
    "etype2": [(period, 1) for period in (1, 2, 3, 4, 6, 8)],
    "etype2-doppler": [(slots, slots) for slots in (2, 4, 8)],
}
LONGEST_PERIOD = 8
COMBINATIONS_TRIED = 3  # of the largest that fit, since the very largest is not always the best
QUANTITY = Precoders(1)


class Reported(NamedTuple):
    period: int
    combination: int
    bits: float  # used, for each step
    precoders: Csi  # (UEs, steps, subbands, ports, 1)


def reports_within(bits: int, name: str, layout: Layout, ahead: Csi) -> Iterator[Reported]:
    """The ways to spend at most so many bits a step.

    ahead: (UEs, steps, LONGEST_PERIOD, ...), the channels that each step predicts for the next.
    """
    panel, subbands = standard_panel(layout, name), QUANTITY.bands(layout)
    for period, slots in SCHEDULES[name]:
        # The steps that share a precoder count as more antennas of the UE.
        shared = replace(layout, shape=(period // slots * layout.ue_antennas, *layout.shape[-2:]))
        windows = ahead[:, ::period, :period]
        ideal = QUANTITY.ideal(windows.reshape(-1, *shared.shape), shared)
        ideal = ideal.reshape(*windows.shape[:2], slots * subbands, -1, 1)
        books = sorted(codebooks(panel, subbands, 1, slots).values(), key=lambda book: book.bits)
        for book in [book for book in books if book.bits <= bits * period][-COMBINATIONS_TRIED:]:
            used, precoders = _send(ideal, book)
            steps = precoders.reshape(len(ahead), -1, subbands, layout.antennas, 1)
            held = steps.repeat(period // slots, 1)[:, : ahead.shape[1]]
            yield Reported(period, book.combination, used / period, held)


def _send(ideal: Csi, book: Codebook) -> tuple[float, Csi]:
    """The mean size of each UE's reports, and their precoders."""
    reports = [best_report(ue, book) for ue in ideal]
    counts = np.concatenate([report.coefficients.present.sum((1, 2, 3)) for report in reports])
    precoders = np.stack([book.precoders(report) for report in reports])
    return fmean(map(book.bits_with, counts.tolist())), precoders

"""A source's samples as sequences: one for each UE along `time`, or else one of them all."""

from collections.abc import Iterator

import numpy as np

from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi

LONGEST_PIECE = 32  # reports. They are coded one after another, in one thread.


def pieces(source: CsiSource) -> Iterator[tuple[int, Csi]]:
    """Consecutive estimates of one UE, each with its first one's place in that UE's sequence."""
    return ((place, source.read(start, stop)) for place, start, stop, _ in _spans(source))


def truths(source: CsiSource, reference: CsiSource | None, periods: int) -> Iterator[Csi]:
    """For each piece, the CSI so many periods later: zeros, which are not scored, past the end."""
    for _, start, stop, end in _spans(source):
        later = (reference or source).read(start + periods, min(stop + periods, end))
        blank = np.zeros((stop - start - len(later), *source.layout.shape), np.complex64)
        yield np.concatenate([later, blank])


def _spans(source: CsiSource) -> Iterator[tuple[int, int, int, int]]:
    """Each piece's place in its sequence, its start and stop, and the end of that sequence."""
    steps, size = source.arrangement.steps or len(source), min(source.layout.block, LONGEST_PIECE)
    for first in range(0, len(source), steps):
        for place in range(0, steps, size):
            yield place, first + place, first + min(place + size, steps), first + steps

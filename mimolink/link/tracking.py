"""Sequences of reports, each scored against the channel at the time that it is for."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.compose.tracking.ends import encode_sequences
from mimolink.csi.io.sequences import pieces, truths
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.link.outcome import Outcome


class Piece(NamedTuple):
    """Consecutive reports of one UE."""

    codewords: Codewords
    recovered: Csi
    truth: Csi
    errors: Ratios  # NaN for a prediction past the sequence's end

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.codewords, self.errors)


def encode(plan: Plan, source: CsiSource, predict: int) -> Iterator[Piece]:
    sent = (
        (Codewords(plan.header, packed, source.arrangement), recovered)
        for packed, recovered in encode_sequences(plan, predict, pieces(source))
    )
    return scored(sent, source, None, predict)


def scored(
    sent: Iterable[tuple[Codewords, Csi]],
    source: CsiSource,
    reference: CsiSource | None,
    predict: int,
) -> Iterator[Piece]:
    """sent: the reports of each of the source's pieces, and what the BS makes of them."""
    for (codewords, recovered), truth in zip(sent, truths(source, reference, predict), strict=True):
        errors = codewords.header.quantity.errors(truth, recovered, source.layout)
        yield Piece(codewords, recovered, truth, errors)

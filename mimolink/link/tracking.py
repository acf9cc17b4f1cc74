"""Sequences of reports, each scored against the channel at the time that it is for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.compose.tracking.ends import encode_sequences
from mimolink.csi.io.sequences import pieces, truths
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.link.outcome import Outcome
from mimolink.uplink.transmission import Transmission

Sent = TypeVar("Sent", bound=Codewords | Transmission)


class Piece(NamedTuple, Generic[Sent]):
    """Consecutive reports of one UE."""

    sent: Sent
    recovered: Csi
    truth: Csi
    errors: Ratios  # NaN for a prediction past the sequence's end
    failures: Sequence[int]  # the reports that an uplink lost

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.sent, self.errors, self.failures)


def encode(plan: Plan, source: CsiSource, predict: int) -> Iterator[Piece[Codewords]]:
    sent = (
        (Codewords(plan.header, packed, source.arrangement), recovered, ())
        for packed, recovered in encode_sequences(plan, predict, pieces(source))
    )
    return scored(sent, source, None, predict)


def scored(
    parts: Iterable[tuple[Sent, Csi, Sequence[int]]],
    source: CsiSource,
    reference: CsiSource | None,
    predict: int,
) -> Iterator[Piece[Sent]]:
    """parts: each piece's reports, what the BS makes of them, and which of them fail."""
    for (sent, recovered, failures), truth in zip(
        parts, truths(source, reference, predict), strict=True
    ):
        errors = sent.header.quantity.errors(truth, recovered, source.layout)
        yield Piece(sent, recovered, truth, errors, failures)

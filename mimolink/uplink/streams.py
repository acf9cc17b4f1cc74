"""One UE's stream of reports over the uplink, on which the UE never hears of a loss.

A report that builds on earlier ones has its CRC masked by the tracker's state, so a BS that has
missed any of those finds it damaged. That BS holds its last CSI until the UE's next refresh.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.tracking.codec import starts_sequence
from mimolink.csi.compose.tracking.ends import Receiver, Reporter
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import norms
from mimolink.errors import InvalidInputError, OutOfStepError
from mimolink.radio.qam import Symbols
from mimolink.uplink.schemes import Scheme, Separate
from mimolink.uplink.transmission import Reception

MOST_GROWTH = 4  # of a report's norm over the last one's. More may be a damaged scale.


def transmit_next(scheme: Scheme, reporter: Reporter, targets: Csi) -> tuple[Symbols, Csi]:
    """The next reports of a reporter on the scheme's plan, and what their codewords decode to."""
    scheme, reports, bases = _of_codewords(scheme), [], []
    for target in targets[:, None]:
        key = reporter.key
        packed, base = reporter.encode(target, scheme.format.refresh)
        reports.append(scheme.modulate(packed, target, base, 0 if starts_sequence(packed) else key))
        bases.append(base)
    return np.concatenate(reports), np.concatenate(bases)


def transmit_sequences(
    scheme: Scheme, predict: int, pieces: Iterable[tuple[int, Csi]]
) -> Iterator[Symbols]:
    """pieces: consecutive estimates, each with its first one's place in its UE's sequence."""
    for place, csi in pieces:
        if not place:
            reporter = Reporter(scheme.plan, predict)
        yield transmit_next(scheme, reporter, reporter.targets(csi))[0]


class StreamReceiver:
    """The BS's end."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme, self._receiver = _of_codewords(scheme), Receiver(scheme.plan)
        self._held, self._norm = scheme.zeros(1), 0.0

    def receive(self, received: Symbols, variances: Float32Array) -> Reception:
        csi, failed = self.scheme.zeros(len(received)), np.ones(len(received), bool)
        for index in range(len(received)):
            report = self._decode(received[index, None], variances[index, None])
            if report is not None and self._is_plausible(report):
                self._held, failed[index] = report, False
            csi[index] = self._held[0]
        return Reception(csi, failed)

    def _decode(self, received: Symbols, variances: Float32Array) -> Csi | None:
        """As the start of a sequence, or else as the next of the one in hand."""
        scheme, is_tracked = self.scheme, self.scheme.plan.header.is_tracked
        for is_start in (True, False) if scheme.format.refresh > 1 else (True,):
            mask = 0 if is_start else self._receiver.key
            packed, (passed,) = scheme.demodulate(received, mask)
            if passed and (not is_tracked or starts_sequence(packed) == is_start):
                try:
                    base = self._base(packed)
                except OutOfStepError:
                    return None
                return scheme.refine(base, packed, received, variances, mask)
        return None

    def _base(self, packed: Packed) -> Csi:
        codec, header = self.scheme.plan
        if header.is_tracked and self.scheme.format.refresh == 1:  # no report will need a state
            return codec.unpack(packed, header)
        return self._receiver.decode(packed)

    def _is_plausible(self, report: Csi) -> bool:
        """A sudden rise is believed only when the next report confirms it."""
        before, self._norm = self._norm, float(norms(report)[0])
        return not before or self._norm <= MOST_GROWTH * before


def _of_codewords(scheme: Scheme) -> Separate:
    if not isinstance(scheme, Separate) or not scheme.format.refresh:
        raise InvalidInputError("these symbols are of no stream. Receive them as a batch.")
    return scheme

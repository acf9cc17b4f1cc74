"""The two ends of one UE's sequence of reports. They work with any codec, with memory or not."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mimolink.core import cancellation
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.tracking.codec import State, state_key
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.prediction import Predictor
from mimolink.errors import OutOfStepError

REFRESH_REPORTS = 128  # the longest sequence, and so the longest that a BS can be out of step


class Reporter:
    """The UE's end."""

    def __init__(self, plan: Plan, predict: int = 0) -> None:
        self.plan = plan
        self._predictor = Predictor(plan.header.layout, predict) if predict else None
        self.restart()

    @property
    def is_tracking(self) -> bool:
        """Whether the codec holds any state."""
        return self._state is not None

    @property
    def key(self) -> int:
        return state_key(self._state)

    def restart(self, plan: Plan | None = None) -> None:
        """The next report will need no earlier one. plan: another, for the same layout."""
        self.plan = plan or self.plan
        self._state: Any = None
        self._before: Any = None

    def lost(self) -> None:
        """The last report did not arrive: the next builds on those before it."""
        self._state = self._before

    def delivered(self) -> None:
        """The last report has arrived, so the state before it is freed."""
        self._before = self._state

    def targets(self, csi: Csi) -> Csi:
        """What to report for each of these next estimates: itself, or its prediction."""
        if not self._predictor:
            return csi
        return np.concatenate([self._predictor.predict(one[None]) for one in csi])

    def encode(self, targets: Csi, refresh: float = REFRESH_REPORTS) -> tuple[Packed, Csi]:
        """The next reports, and what the BS will make of them. refresh: the longest sequence."""
        (codec, header), reports, recovered = self.plan, [], []
        for target in targets:
            cancellation.check()
            is_due = isinstance(self._state, State) and self._state.memory.reports >= refresh
            step = codec.pack_next(target[None], header, None if is_due else self._state)
            self._before, self._state = self._state, step.state
            reports.append(step.packed)
            recovered.append(step.recovered)
        return np.concatenate(reports), np.concatenate(recovered)


class Receiver:
    """The BS's end. Once a report is out of step, so are all until a new sequence."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._state: Any = None
        self._last = b""

    @property
    def key(self) -> int:
        return state_key(self._state)

    def decode(self, packed: Packed) -> Csi:
        return np.concatenate([self._decode(report) for report in packed])

    def _decode(self, report: Packed) -> Csi:
        cancellation.check()
        try:
            step = self.plan.codec.unpack_next(report[None], self.plan.header, self._state)
        except OutOfStepError:
            if report.tobytes() == self._last:
                raise OutOfStepError("this report repeats the last one. Drop it.") from None
            self._state = None
            raise
        self._state, self._last = step.state, report.tobytes()
        return step.recovered


def decoding(plan: Plan) -> Callable[[Packed], Csi]:
    """What decodes one block of codewords after another, whether they are tracked or not."""
    return Receiver(plan).decode if plan.header.is_tracked else plan.decode


def encode_sequences(
    plan: Plan, predict: int, pieces: Iterable[tuple[int, Csi]]
) -> Iterator[tuple[Packed, Csi]]:
    """pieces: consecutive estimates, each with its first one's place in its UE's sequence."""
    for place, csi in pieces:
        if not place:
            reporter = Reporter(plan, predict)
        yield reporter.encode(reporter.targets(csi))

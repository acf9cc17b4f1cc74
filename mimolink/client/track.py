"""`Link.track`: one moving UE, a report at a time."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mimolink.client.connection import Connection
from mimolink.client.csi import Feedback
from mimolink.client.tracking import BsStream, UeStream
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.request import Coding
from mimolink.csi.io.findings import Findings
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.survey import Survey
from mimolink.errors import InvalidInputError
from mimolink.link.outcome import Outcome
from mimolink.uplink.transmission import Reception, Transmission, checked_reception
from mimolink.v1 import ue_tracking_pb2


class Track:
    """`decode` and `receive` need a Link to a BS, and the rest one to a UE. For one thread.

    `outcome` sums up all that `feedback` has sent. `time` is when an estimate was measured, as
    `time.time()` gives it.
    """

    def __init__(
        self, link: Connection, coding: Coding, name: str | None, options: ReadOptions
    ) -> None:
        self.outcome = Outcome()
        coding = replace(coding, panel_is_found=not options.get("panel"))
        self.held: Csi | None = None  # what `decode` last gave: for use while it is out of step
        self._ue, self._bs = UeStream(link, coding), BsStream(link)
        self._name, self._options = name, options
        self._event: Any = None
        self._first: CsiSource | None = None
        self._surveying: Survey
        self._unscored: deque[Csi] = deque()  # predictions whose time has not come

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the UE's state, in both services."""
        self._ue.close()
        self._bs.close()

    def feedback(
        self, csi: ArrayLike, *, reference: ArrayLike | None = None, time: float | None = None
    ) -> Feedback:
        """Send the next estimate. With `predict`, the score is that of the prediction for now."""
        if reference is not None and np.shape(reference) != np.shape(csi):
            raise InvalidInputError(
                f"the reference has the shape {np.shape(reference)}, and the CSI {np.shape(csi)}."
            )
        if self._event == ue_tracking_pb2.TRACK_EVENT_LOST:
            self._event = None
            raise InvalidInputError("only a report from `encode` can be lost.")
        source, layout = self._survey(csi)
        truth = layout.zeroed((source if reference is None else self._read(reference)).read())
        sent, recovered, failures = self._send(source, layout, time=time)
        outcome = Outcome.of(sent, self._errors(truth, recovered, sent.header), failures)
        self.outcome.add(outcome)
        return Feedback(
            **vars(outcome),
            csi=outcome.quantity.restore(recovered, source.arrangement),
            arrangement=source.arrangement,
            findings=Findings(layout, source.read, len(source), self._options),
            coding=self._ue.coding,
        )

    def encode(self, csi: ArrayLike) -> Codewords:
        """The next report, for your own air interface."""
        self._ue.coding.check_uplink(False)
        return self._encode(csi)

    def transmit(self, csi: ArrayLike) -> Transmission:
        """The next report's symbols, for your own channel."""
        self._ue.coding.check_uplink(True)
        return self._encode(csi)

    def decode(self, codewords: Codewords, *, time: float | None = None) -> Csi:
        """Raises OutOfStepError from a lost or damaged report until the UE's next restart."""
        self.held = self._bs.decode(codewords, time)
        return self.held

    def receive(
        self,
        sent: Transmission,
        received: ArrayLike,
        noise_variance: ArrayLike,
        *,
        time: float | None = None,
    ) -> Reception:
        """A report that fails is marked, and gives the last good CSI."""
        arrived = checked_reception(received, noise_variance, sent.format)
        return Reception.join(self._bs.receive(sent, *arrived, time), sent)

    def lost(self) -> None:
        """Say that the last report from `encode` did not arrive, before the next is encoded."""
        self._event = self._event or ue_tracking_pb2.TRACK_EVENT_LOST

    def restart(self) -> None:
        """Have the next report need no earlier one."""
        self._event = ue_tracking_pb2.TRACK_EVENT_RESTART

    def _read(self, csi: ArrayLike) -> CsiSource:
        """As it is, and with the axes of the first, which one noisy estimate may not show."""
        options = self._options.copy()
        if self._first and np.iscomplexobj(csi) and np.shape(csi) == self._first.arrangement.shape:
            options["axes"] = ",".join(self._first.axes)
        return CsiSource.unsurveyed(csi, options)

    def _survey(self, csi: ArrayLike) -> tuple[CsiSource, Layout]:
        """The next estimate, and the layout that it and those before it show."""
        source = self._read(csi)
        if not self._first or self._first.layout != source.layout:
            stated = self._options.get("subcarriers"), self._options.get("nulls")
            self._first, self._surveying = source, Survey(source.layout, *stated)
            self._unscored.clear()
        return source, self._surveying.add(source.read())

    def _encode(self, csi: ArrayLike) -> Any:
        source, layout = self._survey(csi)
        sent, *_ = self._send(source, layout, encode_only=True)
        return replace(sent, arrangement=source.arrangement)

    def _send(
        self, source: CsiSource, layout: Layout, **fields: Any
    ) -> tuple[Any, Csi, Sequence[int]]:
        fields |= {"event": self._event, "ue": self._name}
        sent = self._ue.send(source.read(), layout, **fields)
        self._event = None
        return sent

    def _errors(self, truth: Csi, recovered: Csi, header: Header) -> Ratios | None:
        self._unscored.extend(recovered)
        count = len(self._unscored) - self._ue.coding.predict
        if count <= 0:
            return None
        due = np.stack([self._unscored.popleft() for _ in range(count)])
        return header.quantity.errors(truth[-count:], due, header.layout)

"""The UE's end of each tracked UE's stream, which has a stream of its own to a BS."""

import asyncio
import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any, cast

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.tracking.codec import state_bytes
from mimolink.csi.compose.tracking.ends import REFRESH_REPORTS, Reporter
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.prediction import Predictor
from mimolink.csi.signal.survey import Survey
from mimolink.errors import (
    DeadlineExceededError,
    InvalidInputError,
    OutOfStepError,
    UnavailableError,
    UnknownModelError,
)
from mimolink.rpc.messages import (
    get_coding,
    get_reception,
    get_unsurveyed,
    optional,
    put_codewords,
    put_reception,
    put_symbols,
    put_tensor,
    reply_bytes,
)
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.serve import Host
from mimolink.rpc.server.tracking import RESTARTS, SHARING_SECONDS, StreamStates, WorstUes
from mimolink.rpc.streams import AsyncStream
from mimolink.rpc.transport import Channels
from mimolink.uplink.schemes import Scheme
from mimolink.uplink.streams import transmit_next
from mimolink.uplink.transmission import Reception, Transmission
from mimolink.v1 import bs_tracking_pb2, bs_tracking_pb2_grpc
from mimolink.v1 import ue_tracking_pb2 as messages
from ue_service.base_station import LONGEST_WAIT_SECONDS
from ue_service.decoders import BsDecoders
from ue_service.uplink import put_crossed, symbol_bytes

PAUSES_SECONDS = (0, 0.05, 0.25, 1, 2)  # before each new try at a BS
CAUSES = ("bs", "model", "client")
LONGEST_NAME = 64
ERROR_RETENTION = 0.9


@dataclass
class TrackedUe:
    """One stream's UE."""

    reporter: Reporter
    settings: tuple[Layout, int, bool]  # layout, predict, encode_only: a change starts a sequence
    bs_stream: AsyncStream
    name: str = ""
    error: float | None = None  # a running mean
    survey: Survey | None = None  # of its reports, if they state no grid
    scheme: Scheme | None = None  # if its reports are symbols

    def restart(self, cause: str, plan: Plan | None = None, scheme: Scheme | None = None) -> None:
        RESTARTS.labels(cause).inc(self.reporter.is_tracking)
        self.reporter.restart(plan)
        self.scheme = scheme if plan else self.scheme

    def encode(
        self, targets: Csi, refresh: float = REFRESH_REPORTS
    ) -> tuple[Codewords | Transmission, Csi]:
        """The reports, and what their codewords decode to. A scheme has a refresh of its own."""
        header = self.reporter.plan.header
        sent: Codewords | Transmission
        if self.scheme:
            symbols, recovered = transmit_next(self.scheme, self.reporter, targets)
            sent = self.scheme.transmission(symbols)
        else:
            packed, recovered = self.reporter.encode(targets, refresh)
            sent = Codewords(header, packed)
        if self.name:
            (error,) = header.quantity.errors(targets[-1:], recovered[-1:], header.layout)
            if not math.isnan(error):
                self.error = error + ERROR_RETENTION * ((self.error or error) - error)
        return sent, recovered


class TrackingCalls:
    def __init__(self, host: Host, channels: Channels, decoders: BsDecoders) -> None:
        self._queue, self._decoders = host.queue, decoders
        self._open = bs_tracking_pb2_grpc.BsTrackingServiceStub(channels).StreamFollowCsi
        self._ues: StreamStates[TrackedUe] = StreamStates(host.queue.allowances.tracked_bytes)
        for cause in CAUSES:
            RESTARTS.labels(cause)  # from zero, so that a rate sees the first one

    async def publish_worst(self) -> None:
        """Until cancelled."""
        while True:
            await asyncio.sleep(SHARING_SECONDS)
            WorstUes.publish({ue.name: ue.error for ue in self._ues if ue.name and ue.error})

    async def track(
        self, request: messages.TrackCsiRequest, response: messages.TrackCsiResponse
    ) -> None:
        csi, layout = get_unsurveyed(request.report)
        if survey := self._survey(request, layout):
            layout = survey.add(csi)
        csi = layout.zeroed(csi)
        coding = replace(get_coding(request.report), track=request.track, predict=request.predict)
        plan, scheme = await self._plan(layout, coding, len(csi))
        with self._queue.place(max(csi.nbytes, reply_bytes(plan, len(csi)))):
            ue = self._tracked(request, plan, scheme, survey)
            work = Work.encoding(plan, len(csi)).in_sequence()
            try:
                if coding.predict:
                    csi = await self._queue.run(work, ue.reporter.targets, csi)
                if request.encode_only:
                    sent, recovered = await self._queue.run(work, ue.encode, csi)
                    put_tensor(response.csi, recovered)
                else:
                    sent, reception = await self._relay(ue, coding, csi, request)
                    put_reception(response, reception)
            except Exception:  # the BS may lack some of these reports
                ue.restart("bs")
                raise
        if isinstance(sent, Transmission):
            put_symbols(response.symbols, sent)
        else:
            put_codewords(response.codewords, sent.header, sent.packed)
            metrics.count_codewords(ue.reporter.plan, sent)

    def _survey(self, request: messages.TrackCsiRequest, layout: Layout) -> Survey | None:
        """It goes on for as long as the sequence does, and the same is stated."""
        report, ue = request.report, self._ues.get()
        if report.grid or not layout.in_frequency:
            return None
        stated = layout, report.subcarriers, report.nulls
        goes_on = request.event != messages.TRACK_EVENT_NEW_SEQUENCE
        return (
            ue.survey
            if ue and goes_on and ue.survey and ue.survey.stated == stated
            else Survey(*stated)
        )

    async def _plan(
        self, layout: Layout, coding: Coding, samples: int
    ) -> tuple[Plan, Scheme | None]:
        if not coding.uplink:
            return await self._decoders.plan(layout, coding), None
        if not coding.in_sequence:
            raise InvalidInputError("a stream over an uplink needs `track` or `predict`.")
        scheme = await self._decoders.scheme(layout, coding)
        symbol_bytes(scheme, samples)
        return scheme.plan, scheme

    def _tracked(
        self,
        request: messages.TrackCsiRequest,
        plan: Plan,
        scheme: Scheme | None,
        survey: Survey | None,
    ) -> TrackedUe:
        """This stream's UE, once it has taken the request's event and plan."""
        if request.event == messages.TRACK_EVENT_LOST and not request.encode_only:
            raise InvalidInputError("only a report from `encode` can be lost.")
        ue, layout = self._ues.get(), plan.header.layout
        settings = layout, request.predict, request.encode_only
        size = state_bytes(plan.header) * (1 + request.encode_only)  # the state before a loss too
        size += Predictor.state_bytes(layout, request.predict) if request.predict else 0
        size += survey.nbytes if survey else 0
        if not ue:
            stream = AsyncStream(self._open, "the BS")
            ue = self._ues.put(TrackedUe(Reporter(plan, request.predict), settings, stream), size)
            task = cast(asyncio.Task[Any], asyncio.current_task())
            task.add_done_callback(lambda _: stream.close())
        elif ue.settings != settings or request.event == messages.TRACK_EVENT_NEW_SEQUENCE:
            self._ues.put(ue, size)
            ue.reporter, ue.settings, ue.error = Reporter(plan, request.predict), settings, None
            if scheme:  # lest the BS hold one UE's CSI for another
                ue.bs_stream.close()
        elif (ue.reporter.plan.header, ue.scheme) != (plan.header, scheme):
            self._ues.put(ue, size).restart("model", plan, scheme)
        elif request.event == messages.TRACK_EVENT_RESTART:
            ue.restart("client")
        elif request.event == messages.TRACK_EVENT_LOST:
            ue.reporter.lost()
        if survey:  # which holds more samples, or fewer, with each report
            self._ues.put(ue, size)
        ue.name, ue.scheme, ue.survey = _label(request.ue) or ue.name, scheme, survey
        return ue

    async def _relay(
        self, ue: TrackedUe, coding: Coding, targets: Csi, request: messages.TrackCsiRequest
    ) -> tuple[Codewords | Transmission, Reception]:
        """If the BS has died, or lacks the model, these reports start afresh with another."""

        async def attempt() -> tuple[Codewords | Transmission, Reception]:
            work = Work.encoding(ue.reporter.plan, len(targets)).in_sequence()
            # gRPC tells of every loss, so codewords need no refresh.
            sent, _ = await self._queue.run(work, ue.encode, targets, math.inf)
            message = bs_tracking_pb2.StreamFollowCsiRequest(
                request={"time": optional(request, "time")}
            )
            if isinstance(sent, Transmission):
                await put_crossed(message.request.symbols, sent, request.report)
            else:
                put_codewords(message.request.codewords, sent.header, sent.packed)
            reply = await _exchange(ue.bs_stream, message)
            ue.reporter.delivered()
            return sent, get_reception(reply)

        for pause in PAUSES_SECONDS:
            try:
                return await attempt()
            except (UnavailableError, OutOfStepError, UnknownModelError) as error:
                if isinstance(error, UnknownModelError):
                    self._decoders.forget()
                ue.bs_stream.close()
                await asyncio.sleep(pause)
                ue.restart("bs", *await self._plan(ue.settings[0], coding, len(targets)))
        return await attempt()


def _label(name: str) -> str:
    """A long name ends with a digest of the whole, so that names which start alike stay apart."""
    if len(name) <= LONGEST_NAME:
        return name
    ending = f"~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return name[: LONGEST_NAME - len(ending)] + ending


async def _exchange(stream: AsyncStream, message: Any) -> Any:
    try:
        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            reply = await stream.exchange(message)
    except TimeoutError:
        raise DeadlineExceededError("the BS did not answer in time.") from None
    if not reply:
        raise UnavailableError("the BS cannot be reached, or cannot track. Check that it runs.")
    return stream.response_in(reply)

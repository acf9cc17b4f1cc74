"""The UE's CSI calls."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.interface import Plan
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean, Ratios
from mimolink.errors import OverloadedError, UnknownModelError
from mimolink.link import ue
from mimolink.link.monitoring import Monitor
from mimolink.link.outcome import Outcome
from mimolink.rpc.messages import (
    get_coding,
    get_report,
    get_tensor,
    get_truth,
    put_codewords,
    put_outcome,
    put_tensor,
    reply_bytes,
)
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import LONGEST_WAIT_SECONDS, Work
from mimolink.rpc.server.batching import Batcher, Rows
from mimolink.rpc.server.serve import Host
from mimolink.v1 import bs_pb2, csi_pb2, ue_pb2
from ue_service.base_station import BaseStation
from ue_service.settings import UeSettings

STREAMED_BYTES = 2**19  # of CSI, up to which a quick codec reaches the BS on a lasting stream
MERGED_PATIENCE_SECONDS = 0.15  # for paths, while other clients' finished samples wait too


class Sent(NamedTuple):
    plan: Plan
    codewords: Codewords
    outcome: Outcome
    recovered: Any  # CSI or precoders, if the BS was called


class CsiCalls:
    def __init__(self, settings: UeSettings, host: Host, base_station: BaseStation) -> None:
        self._queue, self._base_station = host.queue, base_station
        self._monitor = Monitor(settings.monitor_share)
        # Three routes, each giving codewords, any errors, and any recovered CSI.
        self._unscored = Batcher(self._encode_unscored)
        self._scored = Batcher(self._encode)
        self._relayed = Batcher(self._relay)

    async def encode(
        self, request: ue_pb2.EncodeCsiRequest, response: ue_pb2.EncodeCsiResponse
    ) -> None:
        csi, layout = get_report(request.report)
        route = self._unscored if request.unscored and request.report.codec else self._scored
        with self._queue.place(csi.nbytes):
            sent = await self._send(route, await self._plan(request.report, layout), csi)
        put_codewords(response.codewords, sent.codewords.header, sent.codewords.packed)
        put_outcome(response.outcome, sent.outcome)

    async def feedback(
        self, request: ue_pb2.FeedbackCsiRequest, response: ue_pb2.FeedbackCsiResponse
    ) -> None:
        (csi, layout), reference = get_report(request.report), None
        if request.HasField("reference"):
            reference = get_truth(request.reference, "the reference", csi.shape)
        with self._queue.place(0 if reference is None else reference.nbytes):
            plan, _, outcome, recovered = await self.feed_back(request.report, csi, layout)
            if reference is not None:
                outcome.errors = Mean().add(await self._score(plan, reference, recovered))
        put_tensor(response.csi, recovered)
        put_outcome(response.outcome, outcome)
        response.precoders = outcome.quantity != CHANNEL

    async def feed_back(self, report: csi_pb2.CsiReport, csi: Csi, layout: Layout) -> Sent:
        plan = await self._plan(report, layout)
        with self._queue.place(max(csi.nbytes, reply_bytes(plan, len(csi)))):
            try:
                return await self._send(self._relayed, plan, csi)
            except UnknownModelError:  # a replica has started without a model that the others had
                self._base_station.decoders.forget()
                if plan.header == (plan := await self._plan(report, layout)).header:
                    raise
                return await self._send(self._relayed, plan, csi)

    async def _plan(self, report: csi_pb2.CsiReport, layout: Layout) -> Plan:
        return await self._base_station.decoders.plan(layout, get_coding(report))

    async def _send(self, route: Batcher, plan: Plan, csi: Csi) -> Sent:
        packed, errors, recovered = await route(plan, csi)
        codewords = Codewords(plan.header, packed)
        outcome = Outcome.of(codewords, errors)
        metrics.count_codewords(plan, codewords)
        if outcome.fell_back_from:
            metrics.FALLBACKS.labels(outcome.fell_back_from).inc(outcome.fallback_samples)
        return Sent(plan, codewords, outcome, recovered)

    async def _encode_unscored(self, plan: Plan, csi: Csi) -> Rows:
        return await self._queue.run_codec(Work.encoding, ue.encode_unscored, plan, csi), None, None

    async def _encode(self, plan: Plan, csi: Csi) -> Rows:
        draft = await self._queue.run_codec(Work.encoding, ue.first_pass, plan, csi)
        if poor := np.count_nonzero(draft.poor):
            work = Work.encoding(plan.modes[-1], int(poor))
            patience = MERGED_PATIENCE_SECONDS if plan.is_small(len(csi)) else LONGEST_WAIT_SECONDS
            with suppress(OverloadedError):  # the models' result stands, with its error
                better = self._queue.run(work, ue.second_pass, plan, csi, draft, patience=patience)
                return *await better, None
        return draft.packed, draft.errors, None

    async def _relay(self, plan: Plan, csi: Csi) -> Rows:
        """Only a choice among codecs needs the UE to decode: else the BS's reply is scored."""
        encode = self._encode if plan.codec.mode_plans else self._encode_unscored
        packed, errors, _ = await encode(plan, csi)
        message = bs_pb2.StreamDecodeCsiRequest()
        request = message.request
        put_codewords(request.codewords, plan.header, packed)
        if self._monitor.is_due(Codewords(plan.header, packed).codec):
            put_tensor(request.true_csi, csi)
        small = csi.nbytes <= STREAMED_BYTES and plan.is_small(1)
        response = await self._base_station.decode_csi(message, small)
        recovered = get_tensor(response.csi, np.complex64, "the BS's reply")
        if errors is None:
            errors = await self._score(plan, csi, recovered)
        return packed, errors, recovered

    async def _score(self, plan: Plan, truth: Csi, recovered: Csi) -> Ratios:
        """Never refused, since the rest of the work is done."""
        if plan.is_quick(len(truth)):
            return ue.score(plan, truth, recovered)
        work = Work.decoding(plan, len(truth))
        return await self._queue.run(work, ue.score, plan, truth, recovered, patience=math.inf)

"""The UE's CSI calls."""

import math
from typing import Any, NamedTuple

import numpy as np

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.interface import Scored
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.default import mode_plans
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean, Ratios
from mimolink.csi.signal.noise import median_snr_db
from mimolink.errors import UnknownModelError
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
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.allowances import LONGEST_WAIT_SECONDS
from mimolink.rpc.server.batching import Batcher, Rows
from mimolink.rpc.server.serve import Host
from mimolink.v1 import bs_pb2, csi_pb2, ue_pb2
from ue_service.base_station import BaseStation
from ue_service.settings import UeSettings
from ue_service.uplink import UplinkCalls

STREAMED_BYTES = 2**19  # of CSI, up to which a quick codec reaches the BS on a lasting stream
SNR_VALUES = 2**13


class Sent(NamedTuple):
    plan: Plan
    codewords: Codewords
    outcome: Outcome
    recovered: Any  # CSI or precoders, if the BS was called


class CsiCalls:
    def __init__(self, settings: UeSettings, host: Host, base_station: BaseStation) -> None:
        self._queue, self._base_station = host.queue, base_station
        self._monitor = Monitor(settings.monitor_share)
        # Each merges small requests, and gives rows for each of their samples.
        self._encoding, self._scoring = Batcher(self._encode), Batcher(self._encode_scored)
        self._drafting, self._decoding = Batcher(self._draft), Batcher(self._decode_at_bs)
        self._relaying, self._uplink = Batcher(self._relay), UplinkCalls(host.queue, base_station)

    async def encode(
        self, request: ue_pb2.EncodeCsiRequest, response: ue_pb2.EncodeCsiResponse
    ) -> None:
        csi, layout = get_report(request.report)
        if request.report.HasField("uplink"):
            await self._uplink.transmit(request.report, csi, layout, response)
            return
        with self._queue.place(csi.nbytes):
            plan = await self._plan(request.report, layout)
            if len(plan.header.modes) > 1:
                sent = _counted(plan, *await self._encode_by_default(plan, csi))
            else:
                route = (
                    self._encoding if request.unscored and request.report.codec else self._scoring
                )
                sent = _counted(plan, *await route(plan, csi))
        put_codewords(response.codewords, sent.codewords.header, sent.codewords.packed)
        _put_outcome(response.outcome, sent.outcome, sent.plan, csi)

    async def feedback(
        self, request: ue_pb2.FeedbackCsiRequest, response: ue_pb2.FeedbackCsiResponse
    ) -> None:
        (csi, layout), reference = get_report(request.report), None
        if request.HasField("reference"):
            reference = get_truth(request.reference, "the reference", len(csi), layout)
        with self._queue.place(0 if reference is None else reference.nbytes):
            if request.report.HasField("uplink"):
                truth = csi if reference is None else reference
                await self._uplink.feedback(request.report, csi, layout, truth, response)
                return
            plan, _, outcome, recovered = await self.feed_back(request.report, csi, layout)
            if reference is not None:
                outcome.errors = Mean().add(await self._score(plan, reference, recovered))
        put_tensor(response.csi, recovered)
        _put_outcome(response.outcome, outcome, plan, csi)
        response.precoders = outcome.quantity != CHANNEL

    async def feed_back(self, report: csi_pb2.CsiReport, csi: Csi, layout: Layout) -> Sent:
        plan = await self._plan(report, layout)
        with self._queue.place(max(csi.nbytes, reply_bytes(plan, len(csi)))):
            try:
                return await self._send(plan, csi)
            except UnknownModelError:  # a replica has started without a model that the others had
                self._base_station.decoders.forget()
                if plan.header == (plan := await self._plan(report, layout)).header:
                    raise
                return await self._send(plan, csi)

    async def _plan(self, report: csi_pb2.CsiReport, layout: Layout) -> Plan:
        (coding := get_coding(report)).check_uplink(False)
        return await self._base_station.decoders.plan(layout, coding)

    async def _send(self, plan: Plan, csi: Csi) -> Sent:
        if len(plan.header.modes) == 1:
            return _counted(plan, *await self._relaying(plan, csi))
        packed, errors = await self._encode_by_default(plan, csi)
        return _counted(plan, packed, errors, *await self._decoding(plan, packed, csi))

    async def _encode_by_default(self, plan: Plan, csi: Csi) -> tuple[Packed, Ratios]:
        """Only this request waits for paths, and not those that its draft was merged with."""
        (model, paths), patience = mode_plans(plan), LONGEST_WAIT_SECONDS
        if len(csi) > plan.cost.batchable:  # a refusal must be quick, so it comes before the draft
            self._queue.admit(Work.encoding(paths, len(csi)))
            patience = math.inf
        scored = Scored(*await self._drafting(plan, csi))
        if len(poor := ue.poor_samples(plan, scored)):
            work = Work.encoding(paths, len(poor))
            scored, drifted = await self._queue.run(
                work, ue.second_pass, plan, csi, scored, poor, patience=patience
            )
            metrics.labelled(metrics.DRIFTED, model.codec.name).inc(drifted)
        return scored.packed, scored.errors

    async def _draft(self, plan: Plan, csi: Csi) -> Rows:
        return await self._queue.run_codec(Work.encoding, ue.first_pass, plan, csi)

    async def _encode(self, plan: Plan, csi: Csi) -> Rows:
        return (await self._queue.run_codec(Work.encoding, Plan.encode, plan, csi),)

    async def _encode_scored(self, plan: Plan, csi: Csi) -> Rows:
        return (await self._queue.run_codec(Work.encoding, Plan.encode_scored, plan, csi))[:2]

    async def _relay(self, plan: Plan, csi: Csi) -> Rows:
        """A named codec needs no decoding at the UE: the BS's reply is scored."""
        (packed,) = await self._encode(plan, csi)
        (recovered,) = await self._decode_at_bs(plan, packed, csi)
        return packed, await self._score(plan, csi, recovered), recovered

    async def _decode_at_bs(self, plan: Plan, packed: Packed, csi: Csi) -> Rows:
        message = bs_pb2.StreamDecodeCsiRequest()
        put_codewords(message.request.codewords, plan.header, packed)
        if self._monitor.is_due(Codewords(plan.header, packed).codec):
            put_tensor(message.request.true_csi, csi)
        small = csi.nbytes <= STREAMED_BYTES and plan.cost.batchable > 0
        response = await self._base_station.decode_csi(message, small)
        return (get_tensor(response.csi, np.complex64, "the BS's reply"),)

    async def _score(self, plan: Plan, truth: Csi, recovered: Csi) -> Ratios:
        """Never refused, since the rest of the work is done."""
        if len(truth) <= plan.cost.inline:
            return ue.score(plan, truth, recovered)
        work = Work.decoding(plan, len(truth))
        return await self._queue.run(work, ue.score, plan, truth, recovered, patience=math.inf)


def _put_outcome(message: csi_pb2.CsiOutcome, outcome: Outcome, plan: Plan, csi: Csi) -> None:
    """The SNR is estimated only where it has cost bits, as that takes time."""
    put_outcome(message, outcome)
    if outcome.stopped_short and outcome.quantity == CHANNEL:
        snr_db, layout = plan.header.snr_db, plan.header.layout
        if snr_db is None:
            snr_db = median_snr_db(csi[: max(SNR_VALUES // layout.size, 1)], layout)
        if snr_db < math.inf:
            message.snr_db = snr_db


def _counted(
    plan: Plan, packed: Packed, errors: Ratios | None = None, recovered: Any = None
) -> Sent:
    codewords = Codewords(plan.header, packed)
    outcome = Outcome.of(codewords, errors)
    metrics.count_codewords(plan, codewords)
    if outcome.fell_back_from:
        metrics.labelled(metrics.FALLBACKS, outcome.fell_back_from).inc(outcome.fallback_samples)
    return Sent(plan, codewords, outcome, recovered)

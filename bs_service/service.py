"""The BS's own calls."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import numpy as np

from bs_service.settings import BsSettings
from bs_service.tracking import TrackingCalls
from mimolink.core import limits
from mimolink.csi.codecs.nesting import Checked
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi
from mimolink.errors import InvalidInputError
from mimolink.link import bs
from mimolink.link.collector import Collector
from mimolink.rpc.messages import (
    get_codewords,
    get_received,
    get_truth,
    put_reception,
    put_tensor,
    reply_bytes,
)
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.batching import Batcher, Rows
from mimolink.rpc.server.serve import Host
from mimolink.v1 import bs_pb2, bs_tracking_pb2


@asynccontextmanager
async def service(settings: BsSettings, host: Host) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        collector = None
        if settings.collect:
            most_bytes = int(settings.collect_mib * limits.MIB)
            collector = await stack.enter_async_context(Collector(settings.collect, most_bytes))
        host.methods.add(bs_tracking_pb2, FollowCsi=TrackingCalls(host).follow)
        host.methods.add(bs_pb2, DecodeCsi=CsiCalls(host, collector).decode)
        yield


class CsiCalls:
    def __init__(self, host: Host, collector: Collector | None) -> None:
        self._catalogue, self._queue, self._collector = host.catalogue, host.queue, collector
        self._decoding, self._scoring = Batcher(self._decode), Batcher(self._decode_scored)
        self._scoring_precoders = Batcher(partial(self._decode_scored, precoders=True))

    async def decode(
        self, request: bs_pb2.DecodeCsiRequest, response: bs_pb2.DecodeCsiResponse
    ) -> None:
        if request.HasField("symbols"):
            await self._receive(request, response)
            return
        codewords = get_codewords(request.codewords)
        plan = self._catalogue.decoding(codewords.header)
        layout = plan.header.precoder_layout if request.precoders else plan.header.layout
        scoring = self._scoring_precoders if request.precoders else self._scoring
        monitored = request.HasField("true_csi")
        true_bytes = monitored * len(codewords) * layout.sample_bytes
        with self._queue.place(max(reply_bytes(plan, len(codewords)), true_bytes)):
            if monitored:
                true = get_truth(request.true_csi, "the true CSI", len(codewords), layout)
                scored = bs.Monitored(*await scoring(plan, codewords.packed, true))
                recovered = scored.recovered
                metrics.count_scores(plan, codewords, scored)
                if self._collector:
                    self._collector.add(true, layout)
            else:
                (recovered,) = await self._decoding(plan, codewords.packed)
        put_tensor(response.csi, recovered)
        response.precoders = plan.codec.quantity != CHANNEL
        metrics.count_codewords(plan, codewords)
        if isinstance(plan.header.nesting, Checked):
            response.failed.extend(np.flatnonzero(codewords.failed).tolist())
            metrics.count_checked(plan, "check-bits", len(codewords), len(response.failed))

    async def _receive(
        self, request: bs_pb2.DecodeCsiRequest, response: bs_pb2.DecodeCsiResponse
    ) -> None:
        if request.HasField("codewords") or request.HasField("true_csi"):
            raise InvalidInputError("symbols come alone, with no codewords and no true CSI.")
        arrived, variances = get_received(request.symbols)
        scheme = self._catalogue.receiving(arrived.header, arrived.format)
        with self._queue.place(reply_bytes(scheme.plan, len(arrived))):
            work = Work.decoding(scheme.plan, len(arrived))
            reception = await self._queue.run(work, scheme.receive, arrived.symbols, variances)
        put_reception(response, reception)
        response.precoders = scheme.plan.codec.quantity != CHANNEL
        metrics.count_checked(scheme.plan, scheme.name, len(arrived), len(response.failed))

    async def _decode(self, plan: Plan, packed: Packed) -> Rows:
        return (await self._queue.run_codec(Work.decoding, Plan.decode, plan, packed),)

    async def _decode_scored(
        self, plan: Plan, packed: Packed, true: Csi, precoders: bool = False
    ) -> Rows:
        decode = partial(bs.decode_monitored, precoders=precoders)
        return await self._queue.run_codec(Work.decoding, decode, plan, packed, true)

"""The UE's calls for reports that cross an uplink as symbols."""

import asyncio
import math

from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.link import ue
from mimolink.link.outcome import Outcome
from mimolink.rpc.messages import (
    check_bytes,
    get_coding,
    get_reception,
    get_uplink,
    put_outcome,
    put_received,
    put_symbols,
    put_tensor,
    reply_bytes,
)
from mimolink.rpc.server.admission import Queue, Work
from mimolink.uplink.channel import cross
from mimolink.uplink.schemes import Scheme
from mimolink.uplink.transmission import Transmission
from mimolink.v1 import bs_pb2, csi_pb2, ue_pb2
from ue_service.base_station import BaseStation


class UplinkCalls:
    def __init__(self, queue: Queue, base_station: BaseStation) -> None:
        self._queue, self._base_station = queue, base_station

    async def transmit(
        self,
        report: csi_pb2.CsiReport,
        csi: Csi,
        layout: Layout,
        response: ue_pb2.EncodeCsiResponse,
    ) -> None:
        scheme = await self._base_station.decoders.scheme(layout, get_coding(report))
        with self._queue.place(max(csi.nbytes, symbol_bytes(scheme, len(csi)))):
            work = Work.encoding(scheme.plan, len(csi))
            sent = scheme.transmission(await self._queue.run(work, scheme.transmit, csi))
        put_symbols(response.symbols, sent)
        put_outcome(response.outcome, Outcome.of(sent))

    async def feedback(
        self,
        report: csi_pb2.CsiReport,
        csi: Csi,
        layout: Layout,
        truth: Csi,
        response: ue_pb2.FeedbackCsiResponse,
    ) -> None:
        scheme = await self._base_station.decoders.scheme(layout, get_coding(report))
        plan, message = scheme.plan, bs_pb2.StreamDecodeCsiRequest()
        sizes = csi.nbytes, symbol_bytes(scheme, len(csi)), reply_bytes(plan, len(csi))
        with self._queue.place(max(sizes)):
            work = Work.encoding(plan, len(csi))
            sent = scheme.transmission(await self._queue.run(work, scheme.transmit, csi))
            await put_crossed(message.request.symbols, sent, report)
            reception = get_reception(await self._base_station.decode_csi(message, False))
            work = Work.decoding(plan, len(csi))
            errors = await self._queue.run(
                work, ue.score, plan, truth, reception.csi, patience=math.inf
            )
        put_tensor(response.csi, reception.csi)
        put_outcome(response.outcome, Outcome.of(sent, errors, reception.failures))
        response.precoders = plan.codec.quantity != CHANNEL


async def put_crossed(
    message: csi_pb2.Symbols, sent: Transmission, report: csi_pb2.CsiReport
) -> None:
    """The BS is sent only what came off the simulated air."""
    uplink, first = get_uplink(report.uplink), report.uplink.first_sample
    put_received(message, sent, *await asyncio.to_thread(cross, sent.symbols, uplink, first))


def symbol_bytes(scheme: Scheme, samples: int) -> int:
    """Refuses, before any work, more than a message can hold."""
    check_bytes(size := 8 * samples * scheme.format.symbols, "the batch of symbols")
    return size

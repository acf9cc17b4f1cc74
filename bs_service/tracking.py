"""The BS's end of each tracked UE's stream."""

import time

from mimolink.csi.compose.tracking.codec import state_bytes
from mimolink.csi.compose.tracking.ends import Receiver
from mimolink.rpc.messages import (
    get_codewords,
    get_received,
    put_reception,
    put_tensor,
    reply_bytes,
)
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.serve import Host
from mimolink.rpc.server.tracking import AGE, StreamStates
from mimolink.uplink.streams import StreamReceiver
from mimolink.v1.bs_tracking_pb2 import FollowCsiRequest, FollowCsiResponse

OLDEST_SECONDS = 3600  # so that one wrong clock does not swamp the sum of ages


class TrackingCalls:
    def __init__(self, host: Host) -> None:
        self._catalogue, self._queue = host.catalogue, host.queue
        room = host.queue.allowances.tracked_bytes
        self._receivers: StreamStates[Receiver | StreamReceiver] = StreamStates(room)

    async def follow(self, request: FollowCsiRequest, response: FollowCsiResponse) -> None:
        await (self._receive if request.HasField("symbols") else self._decode)(request, response)
        if request.HasField("time") and abs(age := time.time() - request.time) < OLDEST_SECONDS:
            AGE.observe(max(age, 0))

    async def _decode(self, request: FollowCsiRequest, response: FollowCsiResponse) -> None:
        codewords = get_codewords(request.codewords)
        plan = self._catalogue.decoding(codewords.header)
        receiver = self._receivers.get()
        if not isinstance(receiver, Receiver) or receiver.plan.header != plan.header:
            self._receivers.put(receiver := Receiver(plan), state_bytes(plan.header))
        with self._queue.place(reply_bytes(plan, len(codewords))):
            work = Work.decoding(plan, len(codewords)).in_sequence()
            put_tensor(response.csi, await self._queue.run(work, receiver.decode, codewords.packed))
        metrics.count_codewords(plan, codewords)

    async def _receive(self, request: FollowCsiRequest, response: FollowCsiResponse) -> None:
        arrived, variances = get_received(request.symbols)
        scheme = self._catalogue.receiving(arrived.header, arrived.format)
        plan, receiver = scheme.plan, self._receivers.get()
        if not isinstance(receiver, StreamReceiver) or receiver.scheme != scheme:
            size = state_bytes(plan.header) + reply_bytes(plan, 1)
            self._receivers.put(receiver := StreamReceiver(scheme), size)
        with self._queue.place(reply_bytes(plan, len(arrived))):
            work = Work.decoding(plan, len(arrived)).in_sequence()
            reception = await self._queue.run(work, receiver.receive, arrived.symbols, variances)
        put_reception(response, reception)
        metrics.count_checked(plan, scheme.name, len(arrived), len(response.failed))

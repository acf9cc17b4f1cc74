"""The BS's end of each tracked UE's stream."""

import time

from mimolink.csi.compose.tracking.codec import state_bytes
from mimolink.csi.compose.tracking.ends import Receiver
from mimolink.rpc.messages import get_codewords, put_tensor, reply_bytes
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.serve import Host
from mimolink.rpc.server.tracking import AGE, StreamStates
from mimolink.v1 import bs_tracking_pb2

OLDEST_SECONDS = 3600  # so that one wrong clock does not swamp the sum of ages


class TrackingCalls:
    def __init__(self, host: Host) -> None:
        self._catalogue, self._queue = host.catalogue, host.queue
        self._receivers: StreamStates[Receiver] = StreamStates()

    async def follow(
        self, request: bs_tracking_pb2.FollowCsiRequest, response: bs_tracking_pb2.FollowCsiResponse
    ) -> None:
        codewords = get_codewords(request.codewords)
        plan = self._catalogue.decoding(codewords.header)
        receiver = self._receivers.get()
        if not receiver or receiver.plan.header != plan.header:
            receiver = self._receivers.put(Receiver(plan), state_bytes(plan.header))
        with self._queue.place(reply_bytes(plan, len(codewords))):
            work = Work.decoding(plan, len(codewords)).in_sequence()
            put_tensor(response.csi, await self._queue.run(work, receiver.decode, codewords.packed))
        metrics.count_codewords(plan, codewords)
        if request.HasField("time") and abs(age := time.time() - request.time) < OLDEST_SECONDS:
            AGE.observe(max(age, 0))

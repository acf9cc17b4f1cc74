"""The CSI calls over lasting streams, which cost a service less for one sample at a time."""

from typing import Any

from mimolink.client.csi import CsiClient
from mimolink.errors import DeadlineExceededError, MimolinkError
from mimolink.rpc.streams import BlockingStream
from mimolink.v1 import bs_pb2, ue_pb2

LIFE_SECONDS = 10  # so that the load moves among the replicas


class CsiStream(CsiClient):
    """`feedback`, `encode` and `decode`, as on the Link that made it, for one thread at a time."""

    def __init__(self, link: CsiClient) -> None:
        vars(self).update(vars(link))
        ue, bs = link._ue, link._bs
        self._streams = {
            single: (BlockingStream(method, self._peer, self._timeout, LIFE_SECONDS), message_type)
            for single, method, message_type in (
                (ue.EncodeCsi, ue.StreamEncodeCsi, ue_pb2.StreamEncodeCsiRequest),
                (ue.FeedbackCsi, ue.StreamFeedbackCsi, ue_pb2.StreamFeedbackCsiRequest),
                (bs.DecodeCsi, bs.StreamDecodeCsi, bs_pb2.StreamDecodeCsiRequest),
            )
        }

    def close(self) -> None:
        for stream, _ in self._streams.values():
            stream.close()

    def _call(self, method: Any, request: Any) -> Any:
        if method not in self._streams:
            return super()._call(method, request)
        stream, message_type = self._streams[method]
        try:
            reply = stream.exchange(message_type(request=request))
        except DeadlineExceededError:
            raise
        except MimolinkError:  # a single call is retried, or else says why not
            return super()._call(method, request)
        return stream.response_in(reply)

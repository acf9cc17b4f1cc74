"""One UE's stream of reports: to a UE service, or, for `decode`, to a BS."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from mimolink.client.connection import Connection
from mimolink.core.arrays import Float32Array
from mimolink.core.parallel import cut
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.request import Coding
from mimolink.csi.io.sequences import LONGEST_PIECE, pieces
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.link.tracking import Piece, scored
from mimolink.radio.qam import Symbols
from mimolink.rpc.messages import (
    get_reception,
    get_sent,
    get_tensor,
    put_codewords,
    put_coding,
    put_received,
    put_report,
)
from mimolink.rpc.streams import BlockingStream
from mimolink.uplink.transmission import Reception, Transmission
from mimolink.v1 import bs_tracking_pb2, bs_tracking_pb2_grpc, ue_tracking_pb2, ue_tracking_pb2_grpc


class TrackingStream(BlockingStream):
    """It lasts as long as the UE does. One that breaks is opened again, and starts afresh."""

    def __init__(self, link: Connection, method: Any) -> None:
        super().__init__(method, link._peer, link._timeout)

    def _exchange(self, message: Any) -> Any:
        return self.response_in(self.exchange(message))


class UeStream(TrackingStream):
    def __init__(self, link: Connection, coding: Coding) -> None:
        stub = ue_tracking_pb2_grpc.UeTrackingServiceStub(link._channel)
        super().__init__(link, stub.StreamTrackCsi)
        self.coding, self._samples = coding, 0

    def send(self, csi: Csi, layout: Layout, **fields: Any) -> tuple[Any, Csi, Sequence[int]]:
        """The next reports, what the BS makes of them, and which fail. fields: of TrackCsiRequest.

        The reports are Codewords, or on an uplink a Transmission.
        """
        fields |= {"track": self.coding.track, "predict": self.coding.predict}
        message = ue_tracking_pb2.StreamTrackCsiRequest(request=fields)
        put_coding(message.request.report, self.coding, self._samples)
        put_report(message.request.report, csi, layout)
        response = self._exchange(message)
        self._samples += len(csi)
        return get_sent(response, self.coding), _recovered(response), response.failed


class BsStream(TrackingStream):
    def __init__(self, link: Connection) -> None:
        stub = bs_tracking_pb2_grpc.BsTrackingServiceStub(link._channel)
        super().__init__(link, stub.StreamFollowCsi)

    def decode(self, codewords: Codewords, time: float | None = None) -> Csi:
        header, parts = codewords.header, []
        size = min(header.layout.block, LONGEST_PIECE)
        for start in range(0, len(codewords), size):
            message = bs_tracking_pb2.StreamFollowCsiRequest(request={"time": time})
            put_codewords(message.request.codewords, header, codewords.packed[start : start + size])
            parts.append(_recovered(self._exchange(message)))
        return header.quantity.restore(np.concatenate(parts), codewords.arrangement)

    def receive(
        self,
        sent: Transmission,
        symbols: Symbols,
        variances: Float32Array,
        time: float | None = None,
    ) -> Iterator[Reception]:
        for part in cut(min(sent.header.layout.block, LONGEST_PIECE), symbols, variances):
            message = bs_tracking_pb2.StreamFollowCsiRequest(request={"time": time})
            put_received(message.request.symbols, sent, *part)
            yield get_reception(self._exchange(message))


def send_sequences(
    link: Connection,
    source: CsiSource,
    coding: Coding,
    reference: CsiSource | None = None,
    encode_only: bool = False,
) -> Iterator[Piece[Any]]:
    """Piece by piece, and one UE after another."""
    with UeStream(link, coding) as stream:

        def send(place: int, csi: Csi) -> tuple[Any, Csi, Sequence[int]]:
            event = None if place else ue_tracking_pb2.TRACK_EVENT_NEW_SEQUENCE
            return stream.send(csi, source.layout, event=event, encode_only=encode_only)

        yield from scored(starmap(send, pieces(source)), source, reference, coding.predict)


def _recovered(response: Any) -> Csi:
    return get_tensor(response.csi, np.complex64, "the reply")

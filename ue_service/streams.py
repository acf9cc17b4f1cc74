"""The lasting streams that carry small requests to the BS."""

import asyncio
from typing import Any

from mimolink.rpc.streams import AsyncStream
from mimolink.v1 import bs_pb2

LIFE_SECONDS = 1  # so that the load moves among the replicas


class StreamPool:
    """Each request in hand has a stream to itself, and leaves it for the next."""

    def __init__(self, method: Any, longest_wait: float) -> None:
        self._open = lambda: method(timeout=LIFE_SECONDS + longest_wait)
        self._idle: list[AsyncStream] = []
        self._live: set[AsyncStream] = set()

    async def exchange(
        self, message: bs_pb2.StreamDecodeCsiRequest
    ) -> bs_pb2.DecodeCsiResponse | None:
        """None if the stream has ended. If the request is cancelled, so is its stream."""
        stream = self._idle.pop() if self._idle else self._new()
        if not (reply := await stream.exchange(message)):
            return None
        if stream in self._live:
            self._idle.append(stream)
        else:
            stream.close()
        return stream.response_in(reply)

    def _new(self) -> AsyncStream:
        self._live.add(stream := AsyncStream(self._open, "the BS"))
        asyncio.get_running_loop().call_later(LIFE_SECONDS, self._retire, stream)
        return stream

    def _retire(self, stream: AsyncStream) -> None:
        self._live.remove(stream)
        if stream in self._idle:
            self._idle.remove(stream)
            stream.close()

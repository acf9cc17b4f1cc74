"""Backpressure on what arrives. gRPC reads a message whole, at any size, once it is asked to.

So messages that may be large take turns, and flow control keeps the others at their clients.
"""

import asyncio
from typing import Any

import grpc

from mimolink.errors import OverloadedError

Context = grpc.aio.ServicerContext[Any, Any]

MOST_READS = 4
SLOW_READ_SECONDS = 0.1  # after which a slow or silent sender holds up no others
MOST_SLOW_READS = 32  # of single calls


class Turns:
    """A few reads at a time."""

    def __init__(self) -> None:
        self._free, self._slow_reads = asyncio.Semaphore(MOST_READS), 0

    async def read_call(self, context: Context) -> Any:
        """A call's one message. Refused, if it is slow to arrive and many others are."""
        await self._free.acquire()
        try:
            async with asyncio.timeout(None) as limit:
                return await self._read(context, limit)
        except TimeoutError:
            raise OverloadedError("too many requests are arriving. Try again later.") from None

    async def read_stream(self, context: Context) -> Any:
        """A stream's next message, which need not come at all."""
        await self._free.acquire()
        return await self._read(context, None)

    async def _read(self, context: Context, limit: asyncio.Timeout | None) -> Any:
        slow = False

        def give_up_turn() -> None:
            nonlocal slow
            slow, self._slow_reads = True, self._slow_reads + 1
            self._free.release()
            if limit and self._slow_reads > MOST_SLOW_READS:
                limit.reschedule(0)

        timer = asyncio.get_running_loop().call_later(SLOW_READ_SECONDS, give_up_turn)
        try:
            return await context.read()
        finally:
            timer.cancel()
            if slow:
                self._slow_reads -= 1
            else:
                self._free.release()

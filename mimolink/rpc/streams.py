"""A lasting stream, on which each message gets one reply. It costs far less than a call for each.

It opens when it is first used, and again after it has ended.
"""

import asyncio
import math
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, Self

import grpc

from mimolink.errors import DeadlineExceededError, UnavailableError
from mimolink.rpc.transport import from_failure, from_status


class LastingStream:
    """An exchange that does not finish closes it, since the replies would then be out of step."""

    def __init__(self, method: Any, peer: str) -> None:
        """peer: who is called, such as "the BS"."""
        self._method, self._peer = method, peer
        self._call: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._call is not None:
            self._call.cancel()
            self._call = None

    def response_in(self, reply: Any) -> Any:
        """Raises the error that the message was refused with, after which the stream goes on."""
        if reply.HasField("failure"):
            raise from_failure(reply.failure, self._peer)
        return reply.response


class AsyncStream(LastingStream):
    """For an event loop, where a caller sets its own time limit."""

    async def exchange(self, message: Any) -> Any:
        """The reply, or None if the stream has ended."""
        call = self._call = self._call or self._method()
        reply = None
        try:
            with suppress(grpc.RpcError, asyncio.InvalidStateError):
                await call.write(message)
                reply = await call.read() or None
        finally:
            if reply is None:
                self.close()
        return reply


class BlockingStream(LastingStream):
    """For one thread at a time."""

    def __init__(self, method: Any, peer: str, timeout: float, life: float = math.inf) -> None:
        """timeout: for each reply. life: the seconds after which it is opened anew."""
        super().__init__(method, peer)
        self._timeout, self._life = timeout, life
        self._renew_at = -math.inf

    def __del__(self) -> None:
        self.close()

    def exchange(self, message: Any) -> Any:
        """The reply: from a new stream, if the old one has broken."""
        if self._call is not None and time.monotonic() < self._renew_at:
            with suppress(UnavailableError):
                return self._attempt(message)
        self._open()
        return self._attempt(message)

    def _open(self) -> None:
        self.close()
        self._messages = SimpleQueue[Any]()
        self._call = self._method(iter(self._messages.get, None))
        self._watchdog = _Watchdog(self._call, self._messages, self._timeout)
        self._watchdog.start()
        self._renew_at = time.monotonic() + self._life

    def _attempt(self, message: Any) -> Any:
        self._watchdog.due = time.monotonic() + self._timeout
        try:
            self._messages.put(message)
            return next(self._call)
        except BaseException as error:
            self.close()
            if not isinstance(error, grpc.RpcError | StopIteration):
                raise
            if time.monotonic() >= self._watchdog.due:
                raise DeadlineExceededError(f"{self._peer} did not answer in time.") from None
            if isinstance(error, StopIteration):
                raise UnavailableError(f"{self._peer} has ended the stream.") from None
            raise from_status(error, self._peer) from None
        finally:
            self._watchdog.due = math.inf


class _Watchdog(Thread):
    """Ends a call whose reply is overdue: gRPC's own deadline is for a whole stream."""

    def __init__(self, call: Any, messages: SimpleQueue[Any], timeout: float) -> None:
        super().__init__(daemon=True)
        self.due = math.inf  # by time.monotonic, while a reply is awaited
        self._call, self._messages, self._timeout = call, messages, timeout

    def run(self) -> None:
        ended = Event()
        if self._call.add_callback(ended.set):
            while (left := self.due - time.monotonic()) > 0:
                if ended.wait(min(left, self._timeout)):
                    break
        self._call.cancel()
        self._messages.put(None)  # frees the thread that gRPC sends from

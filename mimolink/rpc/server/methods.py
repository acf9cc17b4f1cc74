"""Makes gRPC methods of plain handlers: timed, counted, and with errors as status codes."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from mimolink.core import limits
from mimolink.errors import InvalidInputError, MimolinkError, OverloadedError
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Queue
from mimolink.rpc.server.allowances import current_task
from mimolink.rpc.server.reading import CallReader, Context, Turns
from mimolink.rpc.transport import NO_RETRY, STATUS_OF, VERDICT

Handler = Callable[[Any, Any], Awaitable[None]]  # reads a request, and fills in a response
Failure = tuple[grpc.StatusCode, str]

UNREAD_SECONDS = 20
DEADLINE_SLACK = 0.02  # a client gives up by its own clock, a little before ours says so

deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)  # by time.monotonic
log = logging.getLogger(__name__)


class Methods:
    """The gRPC methods of one server."""

    def __init__(self, server: grpc.aio.Server, queue: Queue) -> None:
        self.services: list[str] = []
        self._server, self._queue = server, queue
        self._calls, self._streams = queue.allowances.calls, queue.allowances.streams
        self._idle = queue.allowances.idle_streams
        self._reader, self._stream_turns = CallReader(queue), Turns()
        self._draining = False

    def add(self, module: Any, **handlers: Handler) -> None:
        """Serve the service of a generated module. StreamX is answered by the handler of X."""
        (service,) = module.DESCRIPTOR.services_by_name.values()
        methods: dict[str, Any] = {}
        for method in service.methods:
            request, response = (
                getattr(module, kind.name) for kind in (method.input_type, method.output_type)
            )
            handler = handlers[method.name.removeprefix("Stream")]
            # A single call is served as a stream of one, so that we choose when to read it.
            make, behaviour = (
                (grpc.stream_stream_rpc_method_handler, self._stream)
                if method.client_streaming
                else (grpc.stream_unary_rpc_method_handler, self._unary)
            )
            methods[method.name] = make(behaviour(method.name, handler, request, response))
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, methods)]
        )
        self.services.append(service.full_name)

    async def drain(self) -> None:
        """Return once the work in hand is done. Each stream ends after its current message."""
        self._draining = True
        for stream in list(self._idle.since):
            self._idle.end(stream)
        while tasks := self._calls.by_task | self._streams.by_task:
            await asyncio.wait(tasks)

    def _unary(self, method: str, handler: Handler, request_type: Any, response_type: Any) -> Any:
        async def read_and_handle(context: Context, response: Any) -> None:
            self._calls.take_for_task(1)  # until its reply has been sent
            with self._reader.sender_of(context) as sender:
                request = _parsed(await self._reader.read(context, sender), request_type)
                await handler(request, response)

        answer = _observed(method, read_and_handle)

        async def behaviour(_: Any, context: Context) -> Any:
            _note_deadline(context)
            response = response_type()
            if failure := await answer(context, response):
                _fail(context, failure)
                return b""
            return response.SerializeToString()

        return behaviour

    def _stream(self, method: str, handler: Handler, message_type: Any, reply_type: Any) -> Any:
        answer = _observed(
            method, lambda data, response: handler(_parsed(data, message_type).request, response)
        )

        async def behaviour(_: Any, context: Context) -> None:
            try:
                self._streams.take_for_task(1)
            except OverloadedError as error:
                metrics.labelled(metrics.REQUESTS, method, STATUS_OF[OverloadedError].name).inc()
                return _fail(context, (STATUS_OF[OverloadedError], str(error)))
            _note_deadline(context)
            large = False  # the last message, and so most likely the next
            while (data := await self._next_message(context, large)) is not grpc.aio.EOF:
                large, reply = len(data) >= limits.MIB, reply_type()
                if failure := await answer(data, reply.response):
                    reply.failure.code, reply.failure.message = failure[0].value[0], failure[1]
                data = reply.SerializeToString()
                del reply
                await self._write(context, data)
                del data  # or an idle stream would hold it
            return None

        return behaviour

    async def _write(self, context: Context, reply: bytes) -> None:
        """A large reply counts against the queue until it is read, which must be soon."""
        if len(reply) < limits.MIB:
            return await context.write(reply)
        try:
            with self._queue.place(len(reply), force=True):
                return await asyncio.wait_for(context.write(reply), UNREAD_SECONDS)
        except TimeoutError:
            raise asyncio.CancelledError from None

    async def _next_message(self, context: Context, large: bool) -> Any:
        if not self._draining:
            self._idle.since[stream := current_task()] = time.monotonic()
            try:
                return await (self._stream_turns.read(context) if large else context.read())
            except asyncio.CancelledError:
                if stream in self._idle.since:  # its client has ended it, and not this service
                    raise
            finally:
                self._idle.since.pop(stream, None)
        cause = "the service is stopping" if self._draining else "an idle stream's room was needed"
        return await context.abort(grpc.StatusCode.UNAVAILABLE, f"{cause}. Open a new stream.")


def _parsed(data: Any, message_type: Any) -> Any:
    if data is grpc.aio.EOF:  # cancelled, or past the size of a message, and refused already
        raise asyncio.CancelledError
    try:
        return message_type.FromString(data)
    except DecodeError as error:
        raise InvalidInputError("the request is not a message of this call.") from error


def _fail(context: Context, failure: Failure) -> None:
    """Not `abort`, whose exception keeps the request alive until the next collection."""
    context.set_code(failure[0])
    context.set_details(failure[1])
    context.set_trailing_metadata((VERDICT, NO_RETRY))


def _note_deadline(context: Context) -> None:
    if (remaining := context.time_remaining()) is not None:
        deadline.set(time.monotonic() + remaining)


def _observed(method: str, handler: Handler) -> Callable[..., Awaitable[Failure | None]]:
    duration = metrics.DURATION.labels(method)
    for code in ("OK", "INTERNAL", *(status.name for status in STATUS_OF.values())):
        metrics.labelled(
            metrics.REQUESTS, method, code
        )  # from zero, so that a rate sees the first one

    async def answer(request: Any, response: Any) -> Failure | None:
        started, failure = time.monotonic(), None
        try:
            await handler(request, response)
        except asyncio.CancelledError:
            late = time.monotonic() > deadline.get() - DEADLINE_SLACK
            failure = grpc.StatusCode.DEADLINE_EXCEEDED if late else grpc.StatusCode.CANCELLED, ""
            raise
        except Exception as error:
            if isinstance(error, MimolinkError) and type(error) in STATUS_OF:
                failure = STATUS_OF[type(error)], str(error)
            else:
                log.exception("%s failed", method)
                failure = grpc.StatusCode.INTERNAL, "the service failed. Its log says why."
        finally:
            duration.observe(time.monotonic() - started)
            metrics.labelled(metrics.REQUESTS, method, failure[0].name if failure else "OK").inc()
        return failure

    return answer

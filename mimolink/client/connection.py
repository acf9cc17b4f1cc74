"""A connection to one service, whose failures are raised as mimolink's own errors."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Self, TypeVar

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from mimolink.core.heaps import keep_message_buffers
from mimolink.errors import DeadlineExceededError, OverloadedError, UnavailableError
from mimolink.rpc.transport import Channels, Tls, from_status
from mimolink.v1 import bs_pb2_grpc, image_pb2_grpc, models_pb2, models_pb2_grpc, ue_pb2_grpc

Note = TypeVar("Note")

IN_FLIGHT = 4  # parts of a large input, so that the UE and the BS work at the same time
RETRY_SECONDS = 0.2


class Connection:
    def __init__(
        self, address: str = "127.0.0.1:50051", *, tls: Tls | None = None, timeout: float = 120
    ) -> None:
        """timeout: in seconds, for each request that an input is split into."""
        keep_message_buffers()
        self.address, self._timeout = address, timeout
        self._peer = f"the service at {address}"
        self._channel: Any = Channels(address, tls)
        self._ue = ue_pb2_grpc.UeServiceStub(self._channel)
        self._bs = bs_pb2_grpc.BsServiceStub(self._channel)
        self._images = image_pb2_grpc.ImageServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for channel in self._channel.all:
            channel.close()

    def models(self) -> list[models_pb2.ModelInfo]:
        stub = models_pb2_grpc.ModelServiceStub(self._channel)
        return list(self._call(stub.ListModels, models_pb2.ListModelsRequest()).models)

    def is_serving(self) -> bool:
        try:
            reply = self._call(
                health_pb2_grpc.HealthStub(self._channel.all[0]).Check,
                health_pb2.HealthCheckRequest(),
            )
        except (UnavailableError, DeadlineExceededError):
            return False
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    def _call(self, method: Any, request: Any) -> Any:
        try:
            try:
                return method(request, timeout=self._timeout)
            except grpc.RpcError as error:
                if not self._channel.turns_patient_after(error):
                    raise
                return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            raise from_status(error, self._peer) from None

    def _calls(
        self, method: Any, requests: Iterable[tuple[Note, Any]]
    ) -> Iterator[tuple[Note, Any]]:
        """Each request's response, in order, with the note that came with the request."""
        rest = iter(requests)
        first = list(islice(rest, 2))
        if len(first) == 1:  # a blocking call needs no thread, and is quicker
            yield first[0][0], self._call(method, first[0][1])
            return
        pending: deque[tuple[Note, Any, Any]] = deque()
        begun = False
        try:
            for part in chain(first, rest, [None] * (IN_FLIGHT - 1)):
                if part:
                    pending.append((*part, method.future(part[1], timeout=self._timeout)))
                if pending and (len(pending) == IN_FLIGHT or not part):
                    yield pending[0][0], self._oldest(method, pending, begun)
                    pending.popleft()
                    begun = True
        finally:
            for *_, call in pending:
                call.cancel()

    def _oldest(self, method: Any, pending: deque[tuple[Any, Any, Any]], begun: bool) -> Any:
        """Once the service has taken any part of an input, a refused part waits for room."""
        _, request, call = pending[0]
        if not (error := call.exception()):
            return call.result()
        if self._channel.turns_patient_after(error):
            return self._call(method, request)
        failure, give_up = from_status(error, self._peer), time.monotonic() + self._timeout
        if isinstance(failure, OverloadedError):
            begun |= any([not other.exception() for *_, other in pending])  # noqa: C419 (waits)
            while begun and time.monotonic() < give_up:
                with suppress(OverloadedError):
                    return self._call(method, request)
                time.sleep(RETRY_SECONDS)
        raise failure

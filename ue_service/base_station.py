"""The BS, as the UE calls it."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import grpc

from mimolink.errors import UnavailableError, UnknownModelError
from mimolink.rpc.server.methods import deadline
from mimolink.rpc.transport import Channels, from_status
from mimolink.v1 import bs_pb2, bs_pb2_grpc, image_pb2, image_pb2_grpc
from ue_service.decoders import BsDecoders
from ue_service.streams import StreamPool

LONGEST_WAIT_SECONDS = 120  # for a client that sets no deadline
RETRIED_SECONDS = 0.9  # the least that a call takes to use up gRPC's own retries

Model = TypeVar("Model")
Result = TypeVar("Result")


class BaseStation:
    """Calls carry the client's deadline, and are cancelled with the client's request."""

    def __init__(self, channel: Channels, decoders: BsDecoders) -> None:
        self.decoders = decoders
        self._csi = bs_pb2_grpc.BsServiceStub(channel)
        self._images = image_pb2_grpc.ImageServiceStub(channel)
        self._streams = StreamPool(self._csi.StreamDecodeCsi, LONGEST_WAIT_SECONDS)

    async def decode_csi(
        self, message: bs_pb2.StreamDecodeCsiRequest, small: bool
    ) -> bs_pb2.DecodeCsiResponse:
        """A small request goes on a stream, and as a call, which gRPC retries, if that fails."""
        if small and (response := await self._streams.exchange(message)):
            return response
        return await _call(self._csi.DecodeCsi, message.request)

    async def encode_image(
        self, request: image_pb2.EncodeImageRequest
    ) -> image_pb2.EncodeImageResponse:
        return await _call(self._images.EncodeImage, request)

    async def decode_image(
        self, request: image_pb2.DecodeImageRequest
    ) -> image_pb2.DecodeImageResponse:
        return await _call(self._images.DecodeImage, request)


async def first_known(
    attempt: Callable[[Model], Awaitable[Result]], models: Sequence[Model]
) -> Result:
    """The result with the first of these models that the BS has too."""
    for model in models[:-1]:
        with suppress(UnknownModelError):
            return await attempt(model)
    return await attempt(models[-1])


async def _call(method: Any, request: Any) -> Any:
    """gRPC does not retry a call whose reply had begun when its replica died, so we do, once."""
    started = time.monotonic()
    try:
        return await _attempt(method, request)
    except UnavailableError:
        if time.monotonic() - started > RETRIED_SECONDS:
            raise
        return await _attempt(method, request)


async def _attempt(method: Any, request: Any, again: bool = False) -> Any:
    remaining = deadline.get() - time.monotonic()
    try:
        return await method(
            request, timeout=LONGEST_WAIT_SECONDS if math.isinf(remaining) else remaining
        )
    except grpc.RpcError as error:
        if not again and method.channels.turns_patient_after(error):
            return await _attempt(method, request, again=True)
        raise from_status(error, "the BS") from None

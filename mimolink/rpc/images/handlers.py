"""The two halves of the image link, which the UE and the BS both serve."""

from collections.abc import Callable
from typing import Any, TypeVar

from mimolink.core.parallel import IMAGE_POOL
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.image.codec import ImageCodec
from mimolink.image.tiling import TILE_VALUES, Shape, check_size, tile_count
from mimolink.link import images, sdr
from mimolink.registry.catalogue import Catalogue
from mimolink.rpc.images.known_channel import antennas_of, get_known
from mimolink.rpc.images.messages import (
    check_burst_bytes,
    checked_block_count,
    get_finite,
    get_image,
    get_shape,
    get_waveform,
    header_of,
    part_message,
    symbol_bytes,
)
from mimolink.rpc.messages import put_tensor
from mimolink.rpc.server.admission import Queue, Work
from mimolink.v1 import image_pb2

Result = TypeVar("Result")
Request = image_pb2.EncodeImageRequest | image_pb2.DecodeImageRequest

QUICK_ANTENNAS, QUICK_SECONDS = 8, 0.002
MOST_PLANNED_BLOCKS = 2**20
MODEM_SECONDS_A_BYTE = 4e-8  # of CPU time, roughly, for a recording


class ImageHalves:
    def __init__(self, catalogue: Catalogue, queue: Queue) -> None:
        self._catalogue, self._queue = catalogue, queue

    @property
    def methods(self) -> dict[str, Any]:
        """By their names in ImageService."""
        return {"EncodeImage": self.encode, "DecodeImage": self.decode, "PlanImage": self.plan}

    async def encode(
        self, request: image_pb2.EncodeImageRequest, response: image_pb2.EncodeImageResponse
    ) -> None:
        image = get_image(request.image)
        codec, blocks = self.codecs(request.model, image.shape)[0], tile_count(image.shape)
        seconds = blocks * codec.encoding_seconds

        def work() -> None:
            known = get_known(self._catalogue, request.channel, blocks)
            symbols, streams = images.encode(codec, image, known)
            put_tensor(response.symbols, symbols)
            response.header.CopyFrom(header_of(codec, image.shape, streams))

        def work_on_burst() -> None:
            known = get_known(self._catalogue, request.channel, blocks)
            encoded = sdr.transmit(codec, image, known, request.samples_per_symbol)
            put_tensor(response.symbols, encoded.samples)
            response.header.CopyFrom(header_of(codec, image.shape, encoded.streams or 0))
            response.header.samples_per_symbol = request.samples_per_symbol

        if request.samples_per_symbol > 1:
            size = symbol_bytes(codec, blocks, antennas_of(request.channel))
            await self._run_modem(work_on_burst, seconds, size * request.samples_per_symbol)
        else:
            await self._answer(work, seconds, codec, blocks, request)

    async def decode(
        self, request: image_pb2.DecodeImageRequest, response: image_pb2.DecodeImageResponse
    ) -> None:
        header, received = request.header, get_finite(request.received, "the received symbols")
        shape, uses = get_shape(header.shape), header.uses or received.shape[-1]
        blocks, ratio = checked_block_count(shape), f"{min(uses, TILE_VALUES)}/{TILE_VALUES}"
        codec = self._catalogue.images.with_id(header.model_id, header.model, ratio, shape)
        codec = codec.for_waveform(get_waveform(header))
        seconds = blocks * codec.decoding_seconds

        def work() -> None:
            known = get_known(self._catalogue, request.channel, blocks)
            image, response.thumbnail_only = images.decode(codec, received, known, shape)
            put_tensor(response.image, image)

        def work_on_burst() -> None:
            known = get_known(self._catalogue, request.channel, blocks)
            if received.shape[1:] != known.matrices.shape[1:2] or not header.uses:
                raise InvalidInputError(
                    "a recording is (samples, receive antennas), with a header that gives its uses."
                )
            heard = sdr.decode_burst(codec, received, known, shape, header.samples_per_symbol)
            put_tensor(response.image, heard.image)
            response.thumbnail_only, response.failure = bool(heard.failure), heard.failure or ""
            response.measured.CopyFrom(image_pb2.Measurements(**heard.measured._asdict()))

        if header.samples_per_symbol > 1:
            await self._run_modem(work_on_burst, seconds, received.nbytes)
        else:
            await self._answer(work, seconds, codec, blocks, request)

    async def plan(
        self, request: image_pb2.PlanImageRequest, response: image_pb2.PlanImageResponse
    ) -> None:
        shape = get_shape(request.shape)
        if tile_count(shape) > MOST_PLANNED_BLOCKS:
            raise LimitExceededError(f"a batch is limited to {MOST_PLANNED_BLOCKS:,} tiles.")
        check_size(*shape[-3:-1])
        images.check_antennas(request.antennas)
        codec = self.codecs(request.model, shape)[0]
        antennas = request.antennas or images.usual_antennas(codec)
        response.header.CopyFrom(header_of(codec, shape))
        response.parts.extend(map(part_message, codec.parts_for(shape, antennas)))

    def codecs(self, choice: image_pb2.ImageModelChoice, shape: Shape) -> list[ImageCodec]:
        if choice.id:
            return [self._catalogue.images.with_id(choice.id, choice.name, choice.ratio, shape)]
        return self._catalogue.images.models(choice.name, choice.ratio, shape)

    async def run(self, work: Callable[[], Result], seconds: float) -> Result:
        """Do one end's work on an image, in a thread."""
        return await self._queue.run(Work(IMAGE_POOL, seconds), work)

    async def _run_modem(self, work: Callable[[], None], seconds: float, size: int) -> None:
        """size: of the samples, in bytes."""
        check_burst_bytes(size)
        with self._queue.place(size):
            await self.run(work, seconds + MODEM_SECONDS_A_BYTE * size)

    async def _answer(
        self,
        work: Callable[[], None],
        seconds: float,
        codec: ImageCodec,
        blocks: int,
        request: Request,
    ) -> None:
        """One tile is done on the event loop: a thread would take nearly as long as it does."""
        antennas = antennas_of(request.channel)
        small = antennas <= QUICK_ANTENNAS and request.channel.HasField("matrices")
        if small and blocks == 1 and seconds < QUICK_SECONDS and not codec.on_gpu:
            return work()
        with self._queue.place(max(symbol_bytes(codec, blocks, antennas), request.ByteSize())):
            return await self.run(work, seconds)

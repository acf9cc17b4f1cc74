"""The two halves of the image link, which the UE and the BS both serve."""

from collections.abc import Callable

import numpy as np

from mimolink import limits
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.image.fed_back import LARGEST_NMSE_DB, tile_channels
from mimolink.image.model import ImageModel
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import Pixels, Shape, from_tiles, tile_count, to_tiles
from mimolink.models.catalogue import Catalogue
from mimolink.parallel import IMAGE_LANE
from mimolink.serving.work import Queue, in_thread
from mimolink.v1 import common_pb2, image_pb2
from mimolink.wire import MOST_AXES, check_bytes, get_codewords, get_tensor, put_tensor

LANE = f"{IMAGE_LANE} requests"
LARGEST_ENTRY = 1e6
QUICK_ANTENNAS = 8


class ImageHalves:
    def __init__(self, catalogue: Catalogue, queue: Queue) -> None:
        self._catalogue, self._queue = catalogue, queue

    async def encode(
        self, request: image_pb2.EncodeImageRequest, response: image_pb2.EncodeImageResponse
    ) -> None:
        image = get_image(request.image)
        model = self.models(request.model)[0]

        def work() -> None:
            tiles = to_tiles(image)
            put_tensor(
                response.symbols, model.encode(tiles, self.plan(model, request.channel, len(tiles)))
            )

        await self._run(work, model, tile_count(image.shape), request.channel)
        response.header.CopyFrom(header_of(model, image.shape))

    async def decode(
        self, request: image_pb2.DecodeImageRequest, response: image_pb2.DecodeImageResponse
    ) -> None:
        header = request.header
        shape = tuple(header.shape[: MOST_AXES + 1])
        tiles = _checked_tile_count(shape)
        model = self._catalogue.image_decoder(header.model_id, header.model)
        received = get_finite(request.received, "the received symbols")

        def work() -> None:
            streams = self.plan(model, request.channel, tiles)
            expected = (tiles, streams.equaliser.shape[2], model.spec.uses)
            if received.shape != expected:
                raise InvalidInputError(
                    f"the received symbols have shape {received.shape}. This image, channel and "
                    f"model need {expected}: tiles, receive antennas, channel uses."
                )
            put_tensor(response.image, from_tiles(model.decode(received, streams), shape))

        await self._run(work, model, tiles, request.channel)

    async def _run(
        self, work: Callable[[], None], model: ImageModel, tiles: int, known: image_pb2.KnownChannel
    ) -> None:
        """Handing one tile to a thread would take nearly as long as the tile does."""
        antennas = _antennas_of(known)
        if model.is_quick(tiles) and antennas <= QUICK_ANTENNAS and known.HasField("matrices"):
            return work()
        with self._queue.place(symbol_bytes(model, tiles, antennas)):
            return await in_thread(LANE, work)

    def models(self, choice: image_pb2.ImageModelChoice) -> list[ImageModel]:
        if choice.id:
            return [self._catalogue.image_decoder(choice.id, choice.name)]
        return self._catalogue.image_models(choice.name, choice.ratio)

    def plan(self, model: ImageModel, known: image_pb2.KnownChannel, tiles: int) -> Streams:
        """The streams that both ends work out from what both know."""
        if not abs(known.snr_db) <= limits.SNR_DB:
            raise InvalidInputError(
                f"the SNR must lie within {limits.SNR_DB} dB of zero, not {known.snr_db}."
            )
        if known.HasField("fed_back"):
            channel, error = (
                self._recover(known.fed_back, tiles),
                10 ** (known.fed_back.nmse_db / 10),
            )
        else:
            channel, error = get_finite(known.matrices, "the channel"), 0
        streams = model.spec.antennas
        if channel.ndim != 3 or len(channel) not in (1, tiles) or min(channel.shape[1:]) < streams:
            raise InvalidInputError(
                f"the channel has shape {channel.shape}. It must be (1 or {tiles} tiles, receive "
                f"antennas, transmit antennas), with at least {streams} antennas at each end."
            )
        antennas = max(channel.shape[1:])
        if antennas > limits.ANTENNAS:
            raise LimitExceededError(
                f"{antennas} antennas are past the limit of {limits.ANTENNAS}."
            )
        if not abs(channel).max() <= LARGEST_ENTRY:
            raise InvalidInputError("the channel is far too large: the SNR assumes entries near 1.")
        return model.plan(channel, known.snr_db, error)

    def _recover(self, fed_back: image_pb2.FedBackChannel, tiles: int) -> Matrices:
        codewords = get_codewords(fed_back.codewords)
        header, codec = codewords.header, self._catalogue.decoder(codewords.header)
        if (
            len(codewords) != 1
            or codec.returns_precoders
            or abs(fed_back.nmse_db) > LARGEST_NMSE_DB
        ):
            raise InvalidInputError(
                "a fed-back channel is one codeword, of a codec that returns the channel, "
                f"with an NMSE within {LARGEST_NMSE_DB} dB of zero."
            )
        downlink = fed_back.direction == image_pb2.DIRECTION_DOWNLINK
        csi = codec.unpack(codewords.packed, header)
        return tile_channels(csi, header.layout, fed_back.first_subcarrier, tiles, downlink)


def symbol_bytes(model: ImageModel, tiles: int, antennas: int) -> int:
    """What an image's symbols take, which is most of its cost. Refuses more than a tensor holds."""
    size = tiles * max(antennas, model.spec.antennas) * model.spec.uses * np.complex64().itemsize
    check_bytes(size, "the tensor of symbols")
    return size


def _antennas_of(known: image_pb2.KnownChannel) -> int:
    """At the larger end."""
    if known.HasField("fed_back"):
        layout = get_codewords(known.fed_back.codewords).header.layout
        return max(layout.antennas, layout.ue_antennas)
    return max(known.matrices.shape[1:], default=0)


def header_of(model: ImageModel, shape: Shape) -> image_pb2.ImageHeader:
    return image_pb2.ImageHeader(model=model.name, model_id=model.id, shape=shape)


def get_image(tensor: common_pb2.Tensor) -> Pixels:
    image = get_tensor(tensor, np.uint8, "the image")
    _checked_tile_count(image.shape)
    return image


def get_finite(tensor: common_pb2.Tensor, what: str) -> Matrices:
    values = get_tensor(tensor, np.complex64, what)
    if not np.isfinite(values.view(np.float32)).all():
        raise InvalidInputError(f"there is NaN or an infinite value in {what}.")
    return values


def _checked_tile_count(shape: Shape) -> int:
    tiles = tile_count(shape)
    if tiles > limits.REQUEST_TILES:
        raise LimitExceededError(
            f"an image of {tiles} tiles is past a request's limit of {limits.REQUEST_TILES}. "
            "Send it in parts."
        )
    return tiles

"""Between the image link's messages and arrays, with the limits on their sizes."""

from collections.abc import Sequence

import numpy as np

from mimolink.channels.radio import RadioFaults
from mimolink.channels.rayleigh import Fading
from mimolink.core import limits
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.image.codec import ImageCodec
from mimolink.image.encoded import FIRST_WAVEFORM
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Part, Pixels, Shape, tile_count
from mimolink.rpc.messages import MOST_AXES, check_bytes, get_tensor, optional
from mimolink.v1 import common_pb2, image_pb2

FADINGS: dict[Fading, image_pb2.Fading] = {
    "rayleigh": image_pb2.FADING_RAYLEIGH,
    "awgn": image_pb2.FADING_AWGN,
    "ofdm": image_pb2.FADING_OFDM,
}


def symbol_bytes(codec: ImageCodec, blocks: int, antennas: int) -> int:
    """What an image's symbols take. Refuses more than a tensor holds."""
    size = blocks * max(antennas, codec.stream_counts[0]) * codec.uses * np.complex64().itemsize
    check_bytes(size, "the tensor of symbols")
    return size


def check_burst_bytes(size: int) -> None:
    if size > limits.TENSOR_BYTES:
        raise LimitExceededError(
            f"the radio's samples take {size:,} bytes, and the limit is {limits.TENSOR_BYTES:,}. "
            "The commands encode-image and decode-image take more."
        )


def header_of(codec: ImageCodec, shape: Shape, streams: int = 0) -> image_pb2.ImageHeader:
    return image_pb2.ImageHeader(
        model=codec.name,
        model_id=codec.id,
        shape=shape,
        uses=codec.uses,
        streams=streams,
        waveform=codec.waveform,
    )


def get_waveform(header: image_pb2.ImageHeader) -> int:
    return header.waveform or FIRST_WAVEFORM


def get_shape(shape: Sequence[int]) -> Shape:
    return tuple(shape[: MOST_AXES + 1])


def get_image(tensor: common_pb2.Tensor) -> Pixels:
    image = get_tensor(tensor, np.uint8, "the image")
    checked_block_count(image.shape)
    return image


def get_finite(tensor: common_pb2.Tensor, what: str) -> Matrices:
    values = get_tensor(tensor, np.complex64, what)
    if not np.isfinite(values.view(np.float32)).all():
        raise InvalidInputError(f"there is NaN or an infinite value in {what}.")
    return values


def checked_block_count(shape: Shape) -> int:
    tiles = tile_count(shape)
    if tiles > limits.REQUEST_TILES:
        raise LimitExceededError(
            f"an image of {tiles} tiles is past a request's limit of {limits.REQUEST_TILES}. "
            "Send it in the parts that PlanImage gives. A radio's burst has no such parts: use the "
            "commands encode-image and decode-image."
        )
    return tiles


def get_faults(message: image_pb2.RadioFaults) -> RadioFaults:
    return RadioFaults(
        message.phase_error_deg[: limits.ANTENNAS],
        message.gain_error_db[: limits.ANTENNAS],
        *(optional(message, name) for name in ("clip_db", "channel_error_db", "true_snr_db")),
    )


def get_fading(number: int) -> Fading:
    for fading, known in FADINGS.items():
        if known == (number or image_pb2.FADING_RAYLEIGH):
            return fading
    raise InvalidInputError(f"no fading has the number {number}.")


def part_message(part: Part) -> image_pb2.ImagePart:
    rows, columns, blocks = ((run.start, run.stop) for run in part)
    return image_pb2.ImagePart(rows=rows, columns=columns, blocks=blocks)


def get_part(message: image_pb2.ImagePart) -> Part:
    return Part(slice(*message.rows), slice(*message.columns), slice(*message.blocks))

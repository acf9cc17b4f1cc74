"""Images over gRPC. A large image travels in the parts that the service asks for."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from typing import Literal
from warnings import warn

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from mimolink.channels.radio import RadioFaults
from mimolink.channels.rayleigh import Fading
from mimolink.client.connection import Connection
from mimolink.core.tensors import as_array
from mimolink.csi.codecs.request import Coding
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError
from mimolink.image.encoded import EncodedImage, as_matrices, for_part, in_blocks
from mimolink.image.files import to_pixels
from mimolink.image.metrics import psnr_db
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Part, Pixels, Shape, tile_count
from mimolink.link.outcome import Outcome
from mimolink.rpc.images.messages import FADINGS, check_burst_bytes, get_part, get_waveform
from mimolink.rpc.messages import get_outcome, get_tensor, put_coding, put_report, put_tensor
from mimolink.v1 import image_pb2, ue_pb2

SMALL_SIDE, SMALL_ANTENNAS = 64, 32  # an image within these surely fits one request
WHOLE = Part(slice(0, None), slice(0, None), slice(0, None))
DIRECTIONS = {"uplink": image_pb2.DIRECTION_UPLINK, "downlink": image_pb2.DIRECTION_DOWNLINK}
LOST = "the side information was lost, so only a thumbnail arrived. State a lower SNR."


@dataclass(frozen=True)
class FedBack:
    """A channel that the BS learns only through CSI feedback: one sample, with UE antennas."""

    csi: ArrayLike | CsiSource
    direction: Literal["uplink", "downlink"] = "downlink"
    codec: str | None = None
    bits: int | None = None


@dataclass(frozen=True, eq=False)
class ReceivedImage:
    image: Pixels = field(repr=False)
    model: str
    psnr_db: float  # for a batch of tiles, the mean of theirs
    channel_uses: int
    seed: int
    feedback: Outcome | None
    streams: int
    received_snr_db: float  # the stated SNR, plus the channel's mean gain an entry
    thumbnail_only: bool  # the side information was lost in the noise, in some part or all

    @property
    def ratio(self) -> float:
        """The true bandwidth ratio, with the uses that went on padding."""
        return self.channel_uses / self.image.size


class ImageClient(Connection):
    """An image is a Pillow image, an array of (height, width[, channels]), or (N, 32, 32, 3).

    A channel is (receive antennas, transmit antennas), or one such matrix for each block.
    """

    def send_image(
        self,
        image: Image | ArrayLike,
        snr_db: float = 10,
        ratio: str | Fraction | None = None,
        seed: int | None = None,
        *,
        model: str | None = None,
        channel: ArrayLike | FedBack | None = None,
        fading: Fading | None = None,
        antennas: int | None = None,
        streams: int | None = None,
        phase_error_deg: float | Sequence[float] = (),
        gain_error_db: float | Sequence[float] = (),
        clip_db: float | None = None,
        channel_error_db: float | None = None,
        true_snr_db: float | None = None,
    ) -> ReceivedImage:
        """Send it between the UE at this address and its BS: by default, on one Rayleigh draw.

        fading, antennas: of a channel that is drawn. The last five are as in `RadioFaults`.
        """
        pixels = to_pixels(image)
        seed = secrets.randbits(32) if seed is None else seed
        if not 0 <= seed < 2**64:
            raise InvalidInputError(f"the seed must be from 0 to 2^64 - 1, not {seed}.")
        if channel is not None and (fading or antennas):
            raise InvalidInputError("fading and antennas draw a channel. Give them or a channel.")
        if (fading := fading or "rayleigh") not in FADINGS:
            raise InvalidInputError(f"the fading is one of {', '.join(FADINGS)}, not {fading!r}.")
        phases, gains = (np.ravel(errors).tolist() for errors in (phase_error_deg, gain_error_db))
        faults = RadioFaults(phases, gains, clip_db, channel_error_db, true_snr_db)
        simulation = image_pb2.Simulation(
            fading=FADINGS[fading],
            antennas=_count(antennas, "antennas"),
            streams=_count(streams, "streams"),
            faults=vars(faults),
        )
        common = ue_pb2.SendImageRequest(
            model=_choice(ratio, model), snr_db=snr_db, seed=seed, simulation=simulation
        )
        matrices, most_antennas = None, antennas or streams or 0
        if isinstance(channel, FedBack):
            most_antennas = _put_fed_back(common.feed_back, channel).most_antennas
        elif channel is not None:
            matrices = as_matrices(as_array(channel))
            most_antennas = max(matrices.shape[1:])
        else:
            common.draw_for_each_tile = pixels.ndim == 4
        parts, _ = self._plan(pixels.shape, common.model, most_antennas)

        def requests(numbers: range) -> Iterator[tuple[Part, ue_pb2.SendImageRequest]]:
            for number in numbers:
                request, part = ue_pb2.SendImageRequest(part=number), parts[number]
                request.MergeFrom(common)
                put_tensor(request.image, pixels[part.rows, part.columns])
                if matrices is not None:
                    put_tensor(request.matrices, for_part(matrices, part, parts))
                elif request.HasField("feed_back"):
                    request.feed_back.first_subcarrier = part.blocks.start
                yield part, request

        # With feedback the first part goes alone, and the others use its report.
        alone = int(isinstance(channel, FedBack))
        early = list(self._calls(self._ue.SendImage, requests(range(alone))))
        feedback = None
        for _, response in early:
            common.simulation.reported.CopyFrom(response.simulation.reported)
            feedback = get_outcome(response.feedback, 1)
        rest = self._calls(self._ue.SendImage, requests(range(alone, len(parts))))
        arrived, uses, snrs_db, lost = np.empty(pixels.shape, np.uint8), 0, [], False
        for part, response in chain(early, rest):
            arrived[part.rows, part.columns] = get_tensor(response.image, np.uint8, "the reply")
            uses, lost = uses + response.channel_uses, lost or response.simulation.thumbnail_only
            snrs_db.append(response.simulation.received_snr_db)
        images = (pixels, arrived) if pixels.ndim == 4 else (pixels[None], arrived[None])
        return ReceivedImage(
            image=arrived,
            model=response.header.model,
            psnr_db=float(psnr_db(*images).mean()),
            channel_uses=uses,
            seed=seed,
            feedback=feedback,
            streams=response.header.streams,
            received_snr_db=float(np.mean(snrs_db)),
            thumbnail_only=lost,
        )

    def encode_image(
        self,
        image: Image | ArrayLike,
        channel: ArrayLike,
        snr_db: float,
        ratio: str | Fraction | None = None,
        *,
        model: str | None = None,
        streams: int | None = None,
        samples_per_symbol: int = 1,
    ) -> EncodedImage:
        """Symbols for your own air interface, from the service at this address.

        samples_per_symbol: from 2 up, the result's `samples` are ready for a radio to send.
        """
        pixels, matrices = to_pixels(image), as_matrices(as_array(channel))
        parts, choice = [WHOLE], _choice(ratio, model)
        if _count(samples_per_symbol, "samples a symbol") == 1:
            parts, choice = self._plan(pixels.shape, choice, max(matrices.shape[1:]))

        def requests() -> Iterator[tuple[None, image_pb2.EncodeImageRequest]]:
            for part in parts:
                known = _known(for_part(matrices, part, parts), snr_db, streams)
                request = image_pb2.EncodeImageRequest(
                    model=choice, channel=known, samples_per_symbol=samples_per_symbol
                )
                put_tensor(request.image, pixels[part.rows, part.columns])
                yield None, request

        symbols = []
        for _, response in self._calls(self._images.EncodeImage, requests()):
            symbols.append(get_tensor(response.symbols, np.complex64, "the reply"))
        header = response.header
        if header.samples_per_symbol > 1:
            symbols = [in_blocks(symbols[0], tile_count(pixels.shape))]
        return EncodedImage(
            np.concatenate(symbols),
            matrices,
            snr_db,
            header.model,
            header.model_id,
            pixels.shape,
            header.streams,
            get_waveform(header),
            header.samples_per_symbol or 1,
        )

    def decode_image(self, encoded: EncodedImage, received: ArrayLike) -> Pixels:
        """received: what became of the symbols, as (blocks, receive antennas, uses).

        If they were sent with `samples_per_symbol`, it is a recording of (samples, antennas).
        """
        symbols = encoded.checked(as_array(received))
        choice = image_pb2.ImageModelChoice(
            name=encoded.model, id=encoded.model_id, ratio=str(encoded.ratio)
        )
        parts = [WHOLE]
        if encoded.samples_per_symbol == 1:
            parts, _ = self._plan(encoded.shape, choice, max(encoded.channel.shape[1:]))
        else:
            check_burst_bytes(symbols.nbytes)

        def requests() -> Iterator[tuple[Part, image_pb2.DecodeImageRequest]]:
            for part in parts:
                header = image_pb2.ImageHeader(
                    model=encoded.model,
                    model_id=encoded.model_id,
                    shape=part.shape(encoded.shape),
                    uses=encoded.uses,
                    waveform=encoded.waveform,
                    samples_per_symbol=encoded.samples_per_symbol,
                )
                matrices = for_part(encoded.channel, part, parts)
                known = _known(matrices, encoded.snr_db, encoded.streams)
                request = image_pb2.DecodeImageRequest(header=header, channel=known)
                put_tensor(request.received, symbols[part.blocks])
                yield part, request

        image = np.empty(encoded.shape, np.uint8)
        for part, response in self._calls(self._images.DecodeImage, requests()):
            image[part.rows, part.columns] = get_tensor(response.image, np.uint8, "the reply")
            if response.thumbnail_only:
                warn(
                    f"only a thumbnail survived. {response.failure}" if response.failure else LOST,
                    stacklevel=2,
                )
        return image

    def _plan(
        self, shape: Shape, choice: image_pb2.ImageModelChoice, antennas: int
    ) -> tuple[list[Part], image_pb2.ImageModelChoice]:
        """The parts, and a choice that gives them all the same version of the model."""
        if max(shape) <= SMALL_SIDE and antennas <= SMALL_ANTENNAS:
            return [WHOLE], choice
        request = image_pb2.PlanImageRequest(shape=shape, model=choice, antennas=antennas)
        plan = self._call(self._images.PlanImage, request)
        header = plan.header
        pinned = image_pb2.ImageModelChoice(
            ratio=choice.ratio, name=header.model, id=header.model_id
        )
        return list(map(get_part, plan.parts)), pinned


def _count(number: int | None, what: str) -> int | None:
    if number is not None and not 0 < number < 2**32:
        raise InvalidInputError(f"the number of {what} must be 1 or more, not {number}.")
    return number


def _choice(ratio: str | Fraction | None, name: str | None) -> image_pb2.ImageModelChoice:
    return image_pb2.ImageModelChoice(ratio=str(ratio or ""), name=name)


def _known(matrices: Matrices, snr_db: float, streams: int | None) -> image_pb2.KnownChannel:
    known = image_pb2.KnownChannel(snr_db=snr_db, streams=_count(streams, "streams"))
    put_tensor(known.matrices, matrices)
    return known


def _put_fed_back(message: ue_pb2.ChannelToFeedBack, channel: FedBack) -> Layout:
    source = CsiSource.of(channel.csi)
    if channel.direction not in DIRECTIONS:
        raise InvalidInputError(f"the direction is uplink or downlink, not {channel.direction!r}.")
    if len(source) != 1 or len(source.layout.shape) < 3:
        raise InvalidInputError(
            "the channel to feed back must be one sample with a UE-antenna axis, such as "
            f"(1, 2, 32, 32). This is {len(source)} of {source.layout}."
        )
    put_report(message.report, source.read(), source.layout)
    put_coding(message.report, Coding(channel.codec, channel.bits))
    message.direction = DIRECTIONS[channel.direction]
    return source.layout

"""What the two ends of the image link do, and the simulated air between them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mimolink.channels.radio import RadioFaults
from mimolink.channels.rayleigh import Fading, complex_normal, draw_channel, propagate
from mimolink.core import limits
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.image.codec import Decoded, ImageCodec
from mimolink.image.encoded import EncodedImage
from mimolink.image.fed_back import block_channels
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import Part, Pixels, Shape, tile_count

LARGEST_ENTRY = 1e6
USUAL_ANTENNAS = 2


@dataclass(frozen=True)
class Route:
    """How an image crosses a channel that was fed back."""

    downlink: bool
    first_subcarrier: int = 0

    def channels(self, csi: Csi, layout: Layout, blocks: int) -> Matrices:
        return block_channels(csi, layout, self.first_subcarrier, blocks, self.downlink)


@dataclass(frozen=True)
class KnownChannel:
    """What both ends know. They must know the same."""

    matrices: Matrices  # (1 or blocks, receive antennas, transmit antennas)
    snr_db: float
    streams: int | None = None  # by default, as many as the channel and the model allow
    error: float = 0  # the variance of each entry's error, where that is known

    @classmethod
    def fed_back(
        cls, recovered: Matrices, nmse_db: int, snr_db: float, streams: int | None = None
    ) -> Self:
        """recovered: from a report of a channel of unit mean power an entry."""
        return cls(recovered, snr_db, streams, 10 ** (nmse_db / 10))

    @property
    def received_snr_db(self) -> float:
        """The stated SNR is that of a channel whose entries have unit mean power."""
        gain = np.mean(abs(self.matrices.astype(complex)) ** 2)
        return self.snr_db + 10 * float(np.log10(gain + 1e-30))

    def plan(self, codec: ImageCodec, blocks: int) -> Streams:
        matrices, counts = self.matrices, codec.stream_counts
        if not abs(self.snr_db) <= limits.SNR_DB:
            raise InvalidInputError(
                f"the SNR must lie within {limits.SNR_DB} dB of zero, not {self.snr_db}."
            )
        if self.streams and self.streams not in counts:
            offered = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            raise InvalidInputError(f"{codec.name} sends {offered} streams, not {self.streams}.")
        least = self.streams or counts[0]
        if (
            matrices.ndim != 3
            or len(matrices) not in (1, blocks)
            or min(matrices.shape[1:]) < least
        ):
            raise InvalidInputError(
                f"the channel has shape {matrices.shape}. It must be (1 or {blocks} tiles, receive "
                f"antennas, transmit antennas), with at least {least} antennas at each end for "
                f"{codec.name}."
            )
        check_antennas(max(matrices.shape[1:]))
        if not abs(matrices).max() <= LARGEST_ENTRY:
            raise InvalidInputError(
                "the channel holds NaN, or is far too large: the SNR assumes entries near 1."
            )
        return codec.plan(matrices, self.snr_db, self.error, self.streams)


@dataclass(frozen=True)
class Air:
    """A simulated channel: as it is, and as both ends know it."""

    true: Matrices
    known: KnownChannel
    noise: np.random.Generator
    faults: RadioFaults = field(default_factory=RadioFaults)
    ofdm: bool = False  # whether the blocks are subcarriers
    measured: bool = False  # whether the receiver has the true precoded channel, as a UE has

    def carry(self, sent: Matrices, streams: int) -> Matrices:
        faults = self.faults
        snr_db = self.known.snr_db if faults.true_snr_db is None else faults.true_snr_db
        sent, channel = faults.at_transmitter(sent, self.ofdm), faults.at_receiver(self.true)
        return propagate(sent, channel, snr_db, streams, self.noise)


def check_antennas(antennas: int) -> None:
    if antennas > limits.ANTENNAS:
        raise LimitExceededError(f"{antennas} antennas are past the limit of {limits.ANTENNAS}.")


def usual_antennas(codec: ImageCodec, streams: int | None = None) -> int:
    """At each end of a channel that is drawn, if the user does not say."""
    counts = codec.stream_counts
    return counts[0] if len(counts) == 1 else max(USUAL_ANTENNAS, streams or 0)


def draw(
    fading: Fading, antennas: int, blocks: int, each_block: bool, rng: np.random.Generator
) -> Matrices:
    """each_block: a Rayleigh draw for each, as the paper gives each small image."""
    check_antennas(antennas)
    if each_block and fading == "rayleigh":
        return complex_normal(rng, blocks, antennas, antennas)
    return draw_channel(fading, antennas, blocks, rng)


def encode(codec: ImageCodec, image: Pixels, known: KnownChannel) -> tuple[Matrices, int]:
    """The precoded symbols, (blocks, transmit antennas, uses), and how many streams they are."""
    streams = known.plan(codec, tile_count(image.shape))
    return codec.encode(image, streams), streams.count


def decode(
    codec: ImageCodec,
    received: Matrices,
    known: KnownChannel,
    shape: Shape,
    measured: Matrices | None = None,
) -> Decoded:
    """measured: the true channel, for a receiver that knows it better than the sender did."""
    blocks = tile_count(shape)
    streams = known.plan(codec, blocks)
    expected = (blocks, known.matrices.shape[1], codec.uses)
    if received.shape != expected:
        raise InvalidInputError(
            f"the received symbols have shape {received.shape}. This image, channel and "
            f"model need {expected}: tiles, receive antennas, channel uses."
        )
    if measured is not None:
        streams = streams.with_mmse_equaliser(measured, known.snr_db)
    return codec.decode(received, streams, shape)


def encode_in_parts(codec: ImageCodec, image: Pixels, known: KnownChannel) -> EncodedImage:
    """An image of any size, in this process, as a client has a service encode it."""
    symbols = []
    for part, matrices in codec.parts_and_channels(image.shape, known.matrices):
        piece = image[part.rows, part.columns]
        sent, streams = encode(codec, piece, replace(known, matrices=matrices))
        symbols.append(sent)
    return EncodedImage(
        np.concatenate(symbols),
        known.matrices,
        known.snr_db,
        codec.name,
        codec.id,
        image.shape,
        streams,
        codec.waveform,
    )


def decode_in_parts(codec: ImageCodec, encoded: EncodedImage, received: Matrices) -> Decoded:
    def decode_part(part: Part, matrices: Matrices) -> Decoded:
        known = KnownChannel(matrices, encoded.snr_db, encoded.streams)
        return decode(codec, received[part.blocks], known, part.shape(encoded.shape))

    return codec.assemble(encoded.shape, encoded.channel, decode_part)


def receive(codec: ImageCodec, sent: Matrices, streams: int, air: Air, shape: Shape) -> Decoded:
    """Carry symbols over the air, and decode what arrives."""
    measured = air.true if air.measured else None
    return decode(codec, air.carry(sent, streams), air.known, shape, measured)


def send(codec: ImageCodec, image: Pixels, air: Air) -> Decoded:
    """The whole way, in this process, for an image of any size."""

    def send_part(part: Part, matrices: Matrices) -> Decoded:
        piece, known = image[part.rows, part.columns], replace(air.known, matrices=matrices)
        true = air.true if len(air.true) == 1 else air.true[part.blocks]
        over = replace(air, true=true, known=known)
        return receive(codec, *encode(codec, piece, known), over, piece.shape)

    return codec.assemble(image.shape, air.known.matrices, send_part)

"""An image through a user's own radio: in the modem's burst, or as one sample for each symbol."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mimolink.channels.rayleigh import noise_variance
from mimolink.core import limits
from mimolink.core.arrays import Float64Array
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.image.codec import Burst, Decoded, ImageCodec
from mimolink.image.encoded import EncodedImage, in_blocks
from mimolink.image.model import ImageModel
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import Part, Pixels, Shape, tile_count
from mimolink.link.images import KnownChannel, decode_in_parts, encode_in_parts
from mimolink.radio.modem.frame import Frame, most_payload
from mimolink.radio.modem.front_end import Recording
from mimolink.radio.modem.pulses import shape_pulses
from mimolink.radio.modem.receiver import Demodulated, receive

NOTED_SHARE = 0.005  # of a burst that is missing, or of a recording that is clipped
WEAK_STREAM_DB = 6  # below another, against the plan


class Measurements(NamedTuple):
    """Each is None where the receiver does not find it."""

    snr_db: float | None = None  # on the scale of the stated one
    frequency_offset: float | None = None  # as a share of the symbol rate
    clock_error_ppm: float | None = None


@dataclass(frozen=True, eq=False)
class DecodedRecording:
    image: Pixels
    measured: Measurements
    failure: str | None  # why only the thumbnail survived, and what to do
    faults: list[str] = field(default_factory=list)  # of the recording, which its maker can mend
    reception: Demodulated | None = None


def transmit(
    codec: ImageCodec, image: Pixels, known: KnownChannel, samples_per_symbol: int
) -> EncodedImage:
    """The modem's pilots take their channel uses from the image, so that the ratio stands."""
    if samples_per_symbol == 1:
        return encode_in_parts(codec, image, known)
    codec, streams, frame = _plan_burst(codec, known, image.shape, samples_per_symbol)
    encoded, precoder = encode_in_parts(codec, image, known), streams.precoder[0]
    # The modem carries streams, and its pilots are precoded with them.
    pulses = shape_pulses(frame.pack(encoded.samples @ precoder.conj()), samples_per_symbol)
    samples = in_blocks(pulses @ precoder.T, len(encoded.symbols))
    return replace(encoded, symbols=samples, samples_per_symbol=samples_per_symbol)


def decode_recording(
    codec: ImageCodec, encoded: EncodedImage, recording: Recording
) -> DecodedRecording:
    """From a radio's (samples, receive antennas), which may start early and end late."""
    known = KnownChannel(encoded.channel, encoded.snr_db, encoded.streams)
    if encoded.samples_per_symbol > 1:
        return decode_burst(codec, recording, known, encoded.shape, encoded.samples_per_symbol)
    return _decode_symbols(codec, encoded, known, recording[:])


def decode_burst(
    codec: ImageCodec,
    recording: Recording,
    known: KnownChannel,
    shape: Shape,
    samples_per_symbol: int,
) -> DecodedRecording:
    codec, planned, frame = _plan_burst(codec, known, shape, samples_per_symbol)
    if not (reception := receive(recording, frame, samples_per_symbol)):
        raise InvalidInputError(
            f"no burst of {frame.length * samples_per_symbol:,} samples was found among the "
            f"recording's {len(recording):,}. It may hold only noise, or too weak a signal. Check "
            "that both radios have the same frequency and sample rate, that the recording has the "
            "stated format and antennas, and that the header is this transmission's."
        )
    channel = reception.channel.astype(np.complex64)[None]
    streams = replace(planned, precoded_channel=channel, equaliser=np.linalg.pinv(channel))
    blocks = in_blocks(reception.payload, tile_count(shape))

    def decode_part(part: Part, _: Matrices) -> Decoded:
        return codec.decode(blocks[part.blocks], streams, part.shape(shape))

    image, thumbnail_only = codec.assemble(shape, known.matrices, decode_part)
    sinrs, planned_sinrs = _sinrs(reception), 0.5 / planned.noise[0].astype(float)
    snr_db = known.snr_db + _db(sinrs.sum() / planned_sinrs.sum())
    measured = Measurements(snr_db, reception.frequency_offset, reception.clock_error_ppm)
    faults = _faults(reception, (sinrs / planned_sinrs)[planned_sinrs >= 1])
    failure = _explain(snr_db, known.snr_db, faults) if thumbnail_only else None
    return DecodedRecording(image, measured, failure, faults, reception)


def _plan_burst(
    codec: ImageCodec, known: KnownChannel, shape: Shape, samples_per_symbol: int
) -> tuple[ImageCodec, Streams, Frame]:
    """The codec at the ratio that the modem leaves it, its streams, and their frame."""
    if isinstance(codec, ImageModel):
        raise InvalidInputError(
            f"{codec.name} is a tile model, which has no channel uses to spare for the modem's "
            "pilots. Name a photograph model, such as vit-mimo-photo."
        )
    blocks = tile_count(shape)
    streams, length = known.plan(codec, blocks), blocks * codec.uses
    if len(known.matrices) > 1:
        raise InvalidInputError("the modem takes one channel matrix, not one for each tile.")
    antennas = max(known.matrices.shape[1:])
    for what, count, most in (
        ("samples a symbol", samples_per_symbol, limits.SAMPLES_PER_SYMBOL),
        ("antennas", antennas, limits.MODEM_ANTENNAS),
        ("samples", length * samples_per_symbol * antennas, limits.BURST_SAMPLES),
    ):
        if count > most:
            raise LimitExceededError(f"{count:,} {what} are past the modem's limit of {most:,}.")
    uses = most_payload(length) // blocks
    return codec.with_uses(uses), streams, Frame(length, blocks * uses, streams.count)


def _decode_symbols(
    codec: ImageCodec, encoded: EncodedImage, known: KnownChannel, recording: Matrices
) -> DecodedRecording:
    """The user's radio has done the modem's work, but for what the model's own pilots can."""
    blocks, _, uses = encoded.received_shape
    burst, streams = Burst(recording), known.plan(codec, blocks)
    if len(known.matrices) == 1 and len(recording) >= blocks * uses:
        first, _ = codec.parts_and_channels(encoded.shape, known.matrices)[0]
        burst = codec.synchronise(recording, blocks, first.blocks.stop, streams.count)
    if len(burst.symbols) != blocks * uses:
        raise InvalidInputError(
            f"the recording has {len(recording):,} samples an antenna, and the image needs "
            f"{blocks * uses:,}. Give one sample for each symbol, from the first to the last."
        )
    image, thumbnail_only = decode_in_parts(codec, encoded, in_blocks(burst.symbols, blocks))
    advice = "With --samples-per-symbol, encode-image writes a burst that survives"
    if thumbnail_only and burst.lacks_pilots:
        raise InvalidInputError(
            "no pilots were found in the recording. It may hold only noise, or too weak a signal; "
            "have more than one sample for each symbol; or have I and Q swapped or conjugated. "
            f"Check those, and that the header is this transmission's. {advice} a raw radio."
        )
    snr_db, failure = None, None
    if burst.snr:
        gain = np.sum(abs(streams.precoded_channel) ** 2, dtype=float) / recording.shape[1]
        snr_db = _db(burst.snr * float(noise_variance(0, streams.count)) / max(gain, 1e-30))
    if thumbnail_only:
        failure = (
            f"{_explain(snr_db, known.snr_db, [])} Errors of timing or frequency, echoes and a DC "
            f"offset all count as noise here. {advice} them."
        )
    return DecodedRecording(image, Measurements(snr_db, burst.frequency_offset), failure)


def _sinrs(reception: Demodulated) -> Float64Array:
    """Of each stream, after an LMMSE equaliser."""
    gram = reception.channel.conj().T @ reception.channel
    return np.asarray(1 / np.linalg.inv(gram + np.eye(len(gram))).diagonal().real - 1)


def _faults(reception: Demodulated, against_plan: Float64Array) -> list[str]:
    """against_plan: each stream's SINR over the planned one, for those that the plan relies on."""
    faults = []
    if reception.missing > NOTED_SHARE:
        faults.append(
            f"{reception.missing:.1%} of the burst is missing, through an overflow or a cut end. "
            "Record for longer, or at a lower sample rate."
        )
    if reception.clipped > NOTED_SHARE:
        faults.append(
            f"{reception.clipped:.1%} of the recording is clipped. Set the receiver's gain so that "
            "the peaks lie just within full scale."
        )
    levels_db = [min(_db(ratio), 0) for ratio in against_plan]
    if levels_db and np.ptp(levels_db) > WEAK_STREAM_DB:
        faults.append(
            f"stream {against_plan.argmin() + 1} is {np.ptp(levels_db):.0f} dB further below its "
            "planned SNR than another. Check the antennas, or give encode-image fewer --streams."
        )
    return faults


def _explain(snr_db: float | None, stated_db: float, faults: list[str]) -> str:
    """Why the side information was lost."""
    causes = [fault[0].upper() + fault[1:] for fault in faults]
    if snr_db is None:
        causes.append(f"The SNR seems to be below the stated {stated_db:g} dB.")
    elif snr_db < stated_db - 1:
        causes.append(
            f"The measured SNR is {snr_db:.1f} dB, and the image was encoded for {stated_db:g} dB. "
            f"Strengthen the signal, or encode it with --snr-db {math.floor(snr_db)}."
        )
    return " ".join(causes) or (
        f"The measured SNR, {snr_db:.1f} dB, is enough. Check that the header is this "
        "transmission's. A very small image may need a higher --ratio."
    )


def _db(ratio: float) -> float:
    return 10 * math.log10(max(ratio, 1e-10))

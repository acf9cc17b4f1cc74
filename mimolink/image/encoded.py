"""An encoded image: its symbols, and what the receiver must be told beside them."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from mimolink.errors import InvalidInputError
from mimolink.image.streams import Matrices
from mimolink.image.tiling import TILE_VALUES, Part, Shape

FIRST_WAVEFORM = 1  # and the version of any header that names none


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """Only the symbols depend on the pixels."""

    symbols: Matrices = field(repr=False)  # (blocks, transmit antennas, uses), precoded
    channel: Matrices = field(repr=False)  # (1 or blocks, receive antennas, transmit antennas)
    snr_db: float
    model: str
    model_id: str
    shape: Shape
    streams: int | None = None
    waveform: int = FIRST_WAVEFORM
    samples_per_symbol: int = 1  # if more, `symbols` holds each block's share of the samples

    @property
    def uses(self) -> int:
        """Of the channel, in each block."""
        return int(self.symbols.shape[2]) // self.samples_per_symbol

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.uses, TILE_VALUES)

    @property
    def samples(self) -> Matrices:
        """(samples, transmit antennas), in the order that a radio sends them."""
        return in_time_order(self.symbols)

    @property
    def received_shape(self) -> Shape:
        return len(self.symbols), self.channel.shape[1], self.symbols.shape[2]

    def checked(self, received: np.ndarray) -> Matrices:
        if self.samples_per_symbol > 1:
            received = as_recording(received, self.channel.shape[1], "the recording")
        elif received.dtype.kind != "c" or received.shape != self.received_shape:
            raise InvalidInputError(
                f"the received symbols are {received.dtype} of shape {received.shape}. They must "
                f"be complex, and need {self.received_shape}: blocks, receive antennas, uses."
            )
        if not np.isfinite(received).all():
            raise InvalidInputError("there is NaN or an infinite value in the received symbols.")
        return np.asarray(received, np.complex64)


def in_time_order(blocks: Matrices) -> Matrices:
    """(blocks, antennas, uses) to (samples, antennas)."""
    return blocks.mT.reshape(-1, blocks.shape[1])


def in_blocks(samples: Matrices, blocks: int) -> Matrices:
    return samples.reshape(blocks, -1, samples.shape[1]).mT


def as_recording(values: np.ndarray, antennas: int, name: str) -> np.ndarray:
    """(samples, antennas), from that, its transpose, or (blocks, antennas, uses)."""
    if values.ndim == 3 and values.shape[1] == antennas:
        values = in_time_order(values)
    elif values.shape[1:] != (antennas,):
        values = np.atleast_2d(values).T
    if values.dtype.kind != "c" or values.shape[1:] != (antennas,):
        raise InvalidInputError(
            f"{name} is not complex, or not of {antennas} receive antennas. Give it as "
            "(samples, antennas), or as (blocks, antennas, uses)."
        )
    return values


def as_matrices(channel: np.ndarray) -> Matrices:
    """A user's matrix, or one for each block, as (1 or blocks, receive, transmit antennas)."""
    matrices = channel[None] if channel.ndim == 2 else channel
    if channel.dtype.kind not in "iufc" or matrices.ndim != 3 or not channel.size:
        raise InvalidInputError(
            "the channel must be one matrix of numbers, or one for each tile, "
            f"not {channel.dtype} of shape {channel.shape}."
        )
    return matrices.astype(np.complex64)


def for_part(matrices: Matrices, part: Part, parts: list[Part]) -> Matrices:
    """The matrices that one of an image's parts crosses."""
    blocks = parts[-1].blocks.stop
    if blocks and len(matrices) not in (1, blocks):
        raise InvalidInputError(
            f"the channel has {len(matrices)} matrices. Give one, or one for each of the "
            f"{blocks} tiles."
        )
    return matrices if len(matrices) == 1 else matrices[part.blocks]

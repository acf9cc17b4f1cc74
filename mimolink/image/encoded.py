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

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.symbols.shape[2], TILE_VALUES)

    @property
    def received_shape(self) -> Shape:
        return len(self.symbols), self.channel.shape[1], self.symbols.shape[2]

    def checked(self, received: np.ndarray) -> Matrices:
        if received.dtype.kind != "c" or received.shape != self.received_shape:
            raise InvalidInputError(
                f"the received symbols are {received.dtype} of shape {received.shape}. They must "
                f"be complex, and need {self.received_shape}: blocks, receive antennas, uses."
            )
        if not np.isfinite(received).all():
            raise InvalidInputError("there is NaN or an infinite value in the received symbols.")
        return np.asarray(received, np.complex64)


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

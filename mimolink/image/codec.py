"""The interface that every image model offers: an image to precoded symbols, and back."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from mimolink.channels.rayleigh import propagate
from mimolink.errors import UnknownModelError
from mimolink.image.encoded import FIRST_WAVEFORM, for_part
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import TILE_VALUES, Part, Pixels, Shape, tile_count

# Of one part of a large image. They fix the order of its symbols, so both ends must have the same.
PART_BLOCKS, PART_BYTES = 512, 2**24


class Decoded(NamedTuple):
    image: Pixels
    thumbnail_only: bool = False  # the side information was lost in the noise


class Burst(NamedTuple):
    symbols: Matrices  # (samples, antennas)
    lacks_pilots: bool = False  # they were sought, and noise could have matched them as well
    snr: float | None = None  # of those pilots at a receive antenna, as a ratio
    frequency_offset: float | None = None  # as a share of the symbol rate


class ImageCodec(ABC):
    """An image is (height, width, 3), or a batch of small ones as (count, 32, 32, 3).

    Symbols are (blocks, antennas, uses), with a block for each 32 by 32 pixels. A block crosses one
    channel matrix, and need not hold those pixels.
    """

    name: str
    id: str
    uses: int  # of the channel in one block, pilots included
    stream_counts: range  # that it can send on
    encoding_seconds: float  # of CPU time for one block, roughly
    decoding_seconds: float
    on_gpu = False  # which an event loop must not wait for
    svd = True  # whether it precodes
    # The version of all that gives symbols their meaning and is not in the model's files:
    # spreading, pilots, the channel code, and the order of an image's parts.
    waveform = FIRST_WAVEFORM

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.uses, TILE_VALUES)

    def with_uses(self, uses: int) -> Self:
        """The same model at another ratio, for those that serve several."""
        other = copy.copy(self)
        other.uses = uses
        return other

    def for_waveform(self, version: int) -> "ImageCodec":
        """Return the decoder of this model's symbols of that waveform version."""
        if version != self.waveform:
            raise UnknownModelError(
                f"these symbols of {self.name} are of waveform {version}, and this release decodes "
                f"its waveform {self.waveform}. Run the same release of mimolink at both ends."
            )
        return self

    def plan(
        self,
        channel: Matrices,
        snr_db: float,
        channel_error: float = 0,
        streams: int | None = None,
    ) -> Streams:
        """By default, as many streams as both the channel and the model have."""
        streams = streams or min(self.stream_counts[-1], *channel.shape[1:])
        return Streams.plan(channel, snr_db, streams, self.svd, channel_error)

    @abstractmethod
    def parts(self, shape: Shape, most_blocks: int) -> list[Part]:
        """How to cut a large image into images that are sent apart."""

    def parts_for(self, shape: Shape, antennas: int) -> list[Part]:
        """The pieces that an image is sent in, which bound the memory that it takes."""
        tile_count(shape)
        block_bytes = antennas * self.uses * np.complex64().itemsize
        return self.parts(shape, min(max(PART_BYTES // block_bytes, 1), PART_BLOCKS))

    def parts_and_channels(self, shape: Shape, channel: Matrices) -> list[tuple[Part, Matrices]]:
        """Each part, with the matrices that it crosses."""
        parts = self.parts_for(shape, max(channel.shape[1:]))
        return [(part, for_part(channel, part, parts)) for part in parts]

    def assemble(
        self, shape: Shape, channel: Matrices, receive: Callable[[Part, Matrices], Decoded]
    ) -> Decoded:
        """Build an image from its parts, each of which `receive` returns in turn."""
        image, thumbnail_only = np.empty(shape, np.uint8), False
        for part, matrices in self.parts_and_channels(shape, channel):
            image[part.rows, part.columns], lost = receive(part, matrices)
            thumbnail_only |= lost
        return Decoded(image, thumbnail_only)

    @abstractmethod
    def encode(self, image: Pixels, streams: Streams) -> Matrices:
        """To (blocks, transmit antennas, uses), of unit mean power a stream."""

    @abstractmethod
    def decode(self, received: Matrices, streams: Streams, shape: Shape) -> Decoded:
        """From (blocks, receive antennas, uses)."""

    def synchronise(self, recording: Matrices, blocks: int, first: int, streams: int) -> Burst:
        """The rows of (samples, antennas) that hold so many blocks, if the model can find them.

        first: the blocks of the image's first part.
        """
        return Burst(recording)

    def simulate(
        self, image: Pixels, channel: Matrices, snr_db: float, rng: np.random.Generator
    ) -> Pixels:
        """The whole way, over a channel that both ends know: (1 or blocks, receive, transmit)."""

        def send(part: Part, matrices: Matrices) -> Decoded:
            piece, streams = image[part.rows, part.columns], self.plan(matrices, snr_db)
            received = propagate(self.encode(piece, streams), matrices, snr_db, streams.count, rng)
            return self.decode(received, streams, piece.shape)

        return self.assemble(image.shape, channel, send).image

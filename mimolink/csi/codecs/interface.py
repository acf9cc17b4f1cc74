"""The interface that every CSI codec stands behind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mimolink.core.blas import ONE_BLAS_THREAD
from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.codewords import Codewords, Header
from mimolink.csi.codecs.quantity import Channel, Precoders, Quantity, Rank
from mimolink.csi.codecs.request import Coding
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.tracking.ends import decoding, encode_sequences
from mimolink.csi.compose.tracking.naming import header_alone
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.sequences import pieces
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.runtime.manifests.base import Curve

if TYPE_CHECKING:
    from mimolink.csi.compose.tracking.codec import TrackingCodec

CHUNK_VALUES = 2**16  # of CSI at a time: 64 samples of 32 by 32, which stay in a core's cache
CHUNKS_IN_A_BLOCK = 8  # at least, so that a GPU has several at once
USUAL_BUDGETS = (64, 128, 256, 512, 1024)
SECONDS_PER_VALUE = 1e-7


class Expected(NamedTuple):
    """Errors in dB on a trained model's validation data."""

    own_db: float
    baseline_db: float | None = None  # of what would serve that data without the model

    @classmethod
    def at(cls, bits: int, own: Curve, baseline: Curve) -> Self:
        """Interpolated in a manifest's figures."""

        def on(curve: Curve) -> float:
            return float(np.interp(bits, *np.array(sorted(({0: 0.0} | curve).items())).T))

        return cls(on(own), on(baseline) if baseline else None)


class Step(NamedTuple):
    """One report of a UE's sequence, as both ends know it."""

    packed: Packed  # one row
    recovered: Csi  # one sample
    state: Any = None  # for the next report. It is never changed in place, so an old one can serve.


class Plan(NamedTuple):
    """A codec, and the header of the codewords that it will make or read."""

    codec: "Codec"
    header: Header

    @property
    def modes(self) -> Sequence["Plan"]:
        """The plans that a sample chooses among: itself alone, for one codec."""
        return self.codec.mode_plans or [self]

    def is_quick(self, samples: int) -> bool:
        return self.codec.is_quick(self.header, samples)

    def is_small(self, samples: int) -> bool:
        return self.codec.is_small(self.header, samples)


class Codec(ABC):
    """Turns each CSI sample into bits, and back.

    A codec of your own sets `name` and `id`, and defines `budget`, `pack` and `unpack`.
    """

    name: str
    id: str  # changes whenever the meaning of the bits does
    summary: str = ""
    quantity: Quantity = Channel()  # what `unpack` gives
    variable_length = False  # whether it can meet a target NMSE
    prefers_channel = False  # to its eigenvectors, when precoders are asked for
    mode_plans: Sequence[Plan] = ()  # if it chooses among other codecs
    find_decoder: "Callable[[Header], Codec] | None" = None  # for a default codec's codewords

    @abstractmethod
    def budget(self, layout: Layout, most_bits: int | None) -> int:
        """The bits that a sample will take. Raises InvalidInputError if it cannot be coded."""

    @abstractmethod
    def pack(self, csi: Csi, header: Header) -> Packed:
        """Finite complex64 (samples, *layout.shape) to uint8 (samples, header.row_bytes)."""

    @abstractmethod
    def unpack(self, packed: Packed, header: Header) -> Csi:
        """Undo `pack`. Any bits at all must give a finite result."""

    def pack_next(self, csi: Csi, header: Header, state: Any) -> Step:
        """One sample, given the state that the report before it left: None for the first."""
        return self.unpack_next(self.pack(csi, header), header, state)

    def unpack_next(self, packed: Packed, header: Header, state: Any) -> Step:
        """Undo `pack_next`. A codec with memory builds the next state from these bits alone."""
        return Step(packed, self.unpack(packed, header))

    def for_quantity(self, quantity: Quantity) -> "Codec":
        """This codec's form that gives `quantity`. By default, it codes eigenvectors as CSI."""
        if isinstance(quantity, Channel) or quantity == self.quantity:
            return self
        from mimolink.csi.compose.eigenvectors import EigenvectorCodec  # noqa: PLC0415 (a subclass)

        return EigenvectorCodec(self, Precoders(1)).for_quantity(quantity)

    def is_default_for(self, coding: Coding) -> bool:
        """Whether it was made for what is asked, which is channels or precoders."""
        return isinstance(self.quantity, Precoders) == bool(coding.precoders)

    def fits(self, layout: Layout) -> bool:
        try:
            self.budget(layout, None)
        except InvalidInputError:
            return False
        return True

    def budgets(self, layout: Layout) -> Sequence[int]:
        """The budgets at which it is worth measuring."""
        return USUAL_BUDGETS

    def values_sent(self, layout: Layout) -> int | None:
        """For an autoencoder, the real values in a full codeword: η's numerator."""
        return None

    def own_bits(self, header: Header) -> int:
        """The bits that a manifest's figures are listed by: a network's, for one channel."""
        return header.bits

    def expected(self, header: Header) -> Expected | None:
        """None for a codec that needs no training."""
        return None

    def encoding_seconds(self, header: Header) -> float:
        """A rough time to encode one sample. A service corrects it by what it measures."""
        return SECONDS_PER_VALUE * header.layout.size

    def warm(self) -> None:
        """Compile any loops that a plain sample does not reach, before a request needs them."""
        return

    def is_quick(self, header: Header, samples: int) -> bool:
        """Whether this much takes a millisecond or two, so that a service need not hand it off."""
        return False

    def is_small(self, header: Header, samples: int) -> bool:
        """Whether this much gains from being merged with other requests."""
        return self.is_quick(header, samples)

    def chunk(self, header: Header) -> int:
        """The samples to give a thread at a time."""
        return max(CHUNK_VALUES // header.layout.size, 1)

    @property
    def thread_pool(self) -> str:
        """The thread pool that it works in, so that a slow codec holds up no quick one."""
        return type(self).__name__

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        if target_nmse_db is not None and not self.variable_length:
            raise InvalidInputError(
                f"{self.name} has a fixed length, so it cannot aim at an NMSE. Use the paths codec."
            )
        bits = self.budget(layout, bits)
        return Header(self.name, self.id, layout, bits, target_nmse_db, quantity=self.quantity)

    def plan(self, layout: Layout, coding: Coding) -> Plan:
        """How it will encode samples of this layout."""
        if coding.track:
            return _tracking().planned(partial(self.plan, layout), coding)
        codec = self.for_quantity(coding.precoders) if coding.precoders else self
        header = codec.header(layout, coding.bits, coding.target_nmse_db)
        return Plan(codec, replace(header, snr_db=coding.snr_db))

    def decoder_for(self, header: Header) -> "Codec":
        """Its form that made these codewords. Refuses those that it cannot have made."""
        if len(header.modes) > 1 and self.find_decoder:
            return self.find_decoder(header)
        if alone := header_alone(header):
            return _tracking()(Plan(self.decoder_for(alone), alone), header.bits)
        codec = self.for_quantity(header.quantity)
        if header.model_id != codec.id:
            raise UnknownModelError(
                f"these codewords are of model {header.model_id} ({header.codec}), "
                f"not of {codec.id} ({codec.name})."
            )
        if codec.header(header.layout, header.bits, header.target_nmse_db).bits != header.bits:
            raise InvalidInputError(f"{self.name} makes no codewords of {header.bits} bits.")
        return codec

    def pack_scored(self, csi: Csi, header: Header) -> tuple[Packed, Ratios]:
        """The codewords, and the errors that the decoder will make."""
        packed = self.pack(csi, header)
        return packed, self.quantity.errors(csi, self.unpack(packed, header), header.layout)

    def pack_batch(self, csi: Csi, header: Header) -> Packed:
        return in_chunks(
            self.thread_pool, self.chunk(header), lambda part: self.pack(part, header), csi
        )

    def unpack_batch(self, packed: Packed, header: Header) -> Csi:
        return in_chunks(
            self.decoding_pool, self.chunk(header), lambda part: self.unpack(part, header), packed
        )

    @property
    def decoding_pool(self) -> str:
        return f"{self.thread_pool} decoding"

    def encode(
        self,
        csi: ArrayLike | CsiSource,
        bits: int | None = None,
        *,
        target_nmse_db: float | None = None,
        snr_db: float | None = None,
        rank: Rank | None = None,
        subbands: int | None = None,
        track: bool = False,
        predict: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Codewords:
        """Encode one sample or many. `options` say how to read an array."""
        source = CsiSource.of(csi, **options)
        precoders = Precoders.asked(rank, subbands)
        coding = Coding(self.name, bits, target_nmse_db, snr_db, precoders, track, predict)
        codec, header = plan = self.plan(source.layout, coding)
        with ONE_BLAS_THREAD:
            if coding.in_sequence:
                parts = [packed for packed, _ in encode_sequences(plan, predict, pieces(source))]
            else:
                blocks = source.blocks(CHUNKS_IN_A_BLOCK * codec.chunk(header))
                parts = [codec.pack_batch(block, header) for block in blocks]
        return Codewords(header, np.concatenate(parts), source.arrangement)

    def decode(self, codewords: Codewords) -> Csi:
        """complex64: precoders, or CSI in the domain, scale and shape of what was encoded."""
        header = codewords.header
        codec = self.decoder_for(header)
        with ONE_BLAS_THREAD:
            recovered = decoding(Plan(codec, header))(codewords.packed)
        return codec.quantity.restore(recovered, codewords.arrangement)


def _tracking() -> type["TrackingCodec"]:
    from mimolink.csi.compose.tracking.codec import TrackingCodec  # noqa: PLC0415 (a subclass)

    return TrackingCodec

"""The interface that every CSI codec stands behind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.nesting import Named
from mimolink.csi.codecs.quantity import CHANNEL, Quantity
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.base import Curve

CHUNK_VALUES = 2**16  # of CSI at a time: 64 samples of 32 by 32, which stay in a core's cache
USUAL_BUDGETS = (64, 128, 256, 512, 1024)
SECONDS_PER_VALUE = 1e-7
MOST_BITS_WITH_TARGET = 4095
BITS_PER_PASSED_VALUE = 3  # a coarser quantiser passes little of a value's noise


class Scored(NamedTuple):
    """Codewords, and what the decoder will make of each."""

    packed: Packed
    errors: Ratios  # against the input; NaN for a sample of zeros
    passed: Ratios  # the share of the input's white noise that it keeps: see `clean_error`

    @classmethod
    def of(cls, packed: Packed, errors: Ratios, header: Header, values: float = np.inf) -> Self:
        """Of a codec that passes the noise of as many real values as it sends."""
        passed = min(values, header.bits / BITS_PER_PASSED_VALUE) / (2 * header.layout.size)
        return cls(packed, errors, np.full(len(errors), min(passed, 1)))

    def copy(self) -> "Scored":
        return Scored(self.packed.copy(), self.errors.copy(), self.passed.copy())


class Step(NamedTuple):
    """One report of a UE's sequence, as both ends know it."""

    packed: Packed  # one row
    recovered: Csi  # one sample
    state: Any = None  # for the next report. It is never changed in place, so an old one can serve.


class Cost(NamedTuple):
    """How to schedule a codec's work."""

    seconds: float  # to encode one sample, roughly
    chunk: int  # the samples to give a thread at a time
    pool: str  # of threads, so that a slow codec holds up no quick one
    batchable: int = 0  # up to so many samples gain from being merged with other requests
    inline: int = 0  # up to so many take a millisecond or two, and so need no thread

    @property
    def decoding_pool(self) -> str:
        return f"{self.pool} decoding"


class Validated(NamedTuple):
    """A trained model at one budget."""

    bits: int  # as its manifest counts them: for one pass through the network
    error_db: float  # on its validation data
    values: int | None = None  # an autoencoder's real values in a full codeword: η's numerator

    @classmethod
    def at(cls, bits: int, curve: Curve, values: int | None = None) -> Self:
        """Interpolated in a manifest's figures."""
        points = np.array(sorted(({0: 0.0} | curve).items()))
        return cls(bits, float(np.interp(bits, *points.T)), values)


class Codec(ABC):
    """Turns each CSI sample into bits, and back.

    A codec of your own sets `name` and `id`, and defines `budget`, `pack` and `unpack`.
    """

    name: str
    id: str  # changes whenever the meaning of the bits does
    summary: str = ""
    quantity: Quantity = CHANNEL  # what `unpack` gives
    variable_length = False  # whether it can meet a target NMSE
    prefers_channel = False  # to its eigenvectors, when precoders are asked for
    calibration: Calibration | None = None  # of the one radio that it was fitted to

    @abstractmethod
    def budget(self, layout: Layout, most_bits: int | None) -> int:
        """The bits that a sample will take. Raises InvalidInputError if it cannot be coded."""

    @abstractmethod
    def pack(self, csi: Csi, header: Header) -> Packed:
        """Finite complex64 (samples, *layout.shape) to uint8 (samples, header.row_bytes)."""

    @abstractmethod
    def unpack(self, packed: Packed, header: Header) -> Csi:
        """Undo `pack`. Any bits at all must give a finite result."""

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        packed = self.pack(csi, header)
        errors = self.quantity.errors(csi, self.unpack(packed, header), header.layout)
        validated = self.validated(header)
        return Scored.of(packed, errors, header, (validated and validated.values) or np.inf)

    def pack_next(self, csi: Csi, header: Header, state: Any) -> Step:
        """One sample, given the state that the report before it left: None for the first."""
        return self.unpack_next(self.pack(csi, header), header, state)

    def unpack_next(self, packed: Packed, header: Header, state: Any) -> Step:
        """Undo `pack_next`. A codec with memory builds the next state from these bits alone."""
        return Step(packed, self.unpack(packed, header))

    def for_quantity(self, quantity: Quantity) -> "Codec | None":
        """Its own coder of channels, or of precoders of one fixed rank, if it has one."""
        return self if quantity == self.quantity else None

    def budgets(self, layout: Layout) -> Sequence[int]:
        """The budgets at which it is worth measuring."""
        return USUAL_BUDGETS

    def validated(self, header: Header) -> Validated | None:
        """None for a codec that needs no training."""
        return None

    def encoding_seconds(self, header: Header) -> float:
        """A rough time to encode one sample. A service corrects it by what it measures."""
        return SECONDS_PER_VALUE * header.layout.size

    def cost(self, header: Header) -> Cost:
        chunk = max(CHUNK_VALUES // header.layout.size, 1)
        return Cost(self.encoding_seconds(header), chunk, type(self).__name__)

    def warm(self) -> None:
        """Compile any loops that a plain sample does not reach, before a request needs them."""
        return

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        """That of its codewords in at most `bits`. Refuses what it cannot code."""
        self.quantity.shape(layout)  # refuses a rank, or subbands, that the layout does not have
        if target_nmse_db is not None:
            if self.quantity != CHANNEL:
                raise InvalidInputError("precoders have no NMSE to aim at. Give --bits instead.")
            if not self.variable_length:
                raise InvalidInputError(
                    f"{self.name} has a fixed length, so it cannot aim at an NMSE. "
                    "Use the paths codec."
                )
            bits = MOST_BITS_WITH_TARGET if bits is None else bits
        named, bits = Named(self.name, self.id), self.budget(layout, bits)
        return Header(named, layout, bits, target_nmse_db, quantity=self.quantity)

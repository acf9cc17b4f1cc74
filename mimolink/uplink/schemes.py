"""From CSI to symbols and back: a codeword under 5G's channel code, alone or with a refinement."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array
from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import Bits, Packed, unpack_bits
from mimolink.csi.signal.layout import Csi
from mimolink.errors import InvalidInputError
from mimolink.radio import polar, qam
from mimolink.radio.qam import Symbols
from mimolink.radio.spreading import despread, spread
from mimolink.uplink.refinement import Refinement, cell_count
from mimolink.uplink.transmission import Reception, SymbolFormat, Transmission

Mask = NDArray[np.bool_]

MOST_ANALOGUE_EXCESS = 2.5  # over its expected power, lest it drown the digital layer


class DigitalLayer:
    """Rows of bits under the polar code, as QAM symbols."""

    def __init__(self, bits: int, symbols: int, symbol_bits: int) -> None:
        if not polar.fits(bits, symbols * symbol_bits):
            raise InvalidInputError(f"5G has no code for {bits} bits in {symbols} such symbols.")
        self._code, self._symbol_bits = polar.polar_code(bits, symbols * symbol_bits), symbol_bits

    def modulate(self, bits: Bits, mask: int = 0) -> Symbols:
        return qam.modulate(self._code.encode(bits, mask), self._symbol_bits)

    def demodulate(self, received: Symbols, mask: int = 0) -> tuple[Bits, Mask]:
        """The bits, and whether each row passed its CRC."""
        bits, passed = self._code.decode(qam.demodulate(received, self._symbol_bits), mask)
        return bits, passed & received.any(1)  # silence would be all zeros, whose CRC is zeros


class Scheme(ABC):
    """A plan's reports in one format, each standing alone."""

    name: ClassVar[str]  # as users choose it
    id: ClassVar[str]  # changes whenever the meaning of the symbols does

    def __init__(self, plan: Plan, format: SymbolFormat) -> None:
        self.plan, self.format = plan, format

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Scheme):
            return NotImplemented
        return (self.plan.header, self.format) == (other.plan.header, other.format)

    def __hash__(self) -> int:
        return hash((self.plan.header, self.format))

    def transmission(self, symbols: Symbols) -> Transmission:
        header = replace(self.plan.header, snr_db=None)  # which only the encoder needed
        return Transmission(header, self.format, symbols)

    def transmit(self, csi: Csi) -> Symbols:
        cost = self.plan.cost
        return in_chunks(cost.pool, cost.chunk, self._transmit, csi)

    def receive(self, received: Symbols, variances: Float32Array) -> Reception:
        if self.format.refresh:
            raise InvalidInputError("these symbols are a UE's sequence. Receive them on a stream.")
        pool, chunk = self.plan.cost.decoding_pool, self.plan.cost.chunk
        return Reception(*in_chunks(pool, chunk, self._receive, received, variances))

    def zeros(self, samples: int) -> Csi:
        header = self.plan.header
        return np.zeros((samples, *header.quantity.shape(header.layout)), np.complex64)

    @abstractmethod
    def _transmit(self, csi: Csi) -> Symbols: ...

    @abstractmethod
    def _receive(self, received: Symbols, variances: Float32Array) -> Reception: ...


class Separate(Scheme):
    """The codeword alone. A stream's ends use its steps, with a mask on the CRC."""

    name = id = "separate"

    def __init__(self, plan: Plan, format: SymbolFormat) -> None:
        super().__init__(plan, format)
        if format.digital_bits != plan.header.bits or plan.header.target_nmse_db is not None:
            raise InvalidInputError("the symbols' format and header do not belong together.")
        self._digital = DigitalLayer(format.digital_bits, format.symbols, format.symbol_bits)

    def modulate(self, packed: Packed, csi: Csi, base: Csi | None = None, mask: int = 0) -> Symbols:
        """base: what the codewords decode to, if that is known already."""
        return self._digital.modulate(unpack_bits(packed, self.format.digital_bits), mask)

    def demodulate(self, received: Symbols, mask: int = 0) -> tuple[Packed, Mask]:
        bits, passed = self._digital.demodulate(received, mask)
        return np.packbits(bits, axis=1), passed

    def refine(
        self, base: Csi, packed: Packed, received: Symbols, variances: Float32Array, mask: int = 0
    ) -> Csi:
        return base

    def _transmit(self, csi: Csi) -> Symbols:
        return self.modulate(self.plan.codec.pack(csi, self.plan.header), csi)

    def _receive(self, received: Symbols, variances: Float32Array) -> Reception:
        (packed, passed), csi = self.demodulate(received), self.zeros(len(received))
        passed &= ~self.plan.header.fails_check(packed)
        if passed.any():
            base = self.plan.codec.unpack(packed[passed], self.plan.header)
            csi[passed] = self.refine(base, packed[passed], received[passed], variances[passed])
        return Reception(csi, ~passed)


class Joint(Separate):
    """Hybrid digital-analogue: the refinement is superposed on a short codeword's symbols.

    The BS decodes the codeword with the refinement as noise, and then subtracts it. The digital
    layer is also the pilot for the analogue one, so no gain need be sent.
    """

    name, id = "joint", "joint-1"

    def __init__(self, plan: Plan, format: SymbolFormat) -> None:
        super().__init__(plan, format)
        if getattr(plan.header.quantity, "rank", None) == "auto":
            raise InvalidInputError("the joint scheme needs a fixed --rank.")
        has_room = 0 < format.analogue_values <= min(format.symbols, cell_count(plan.header))
        if not (has_room and 0 < format.expected_error < 1 and 1e-6 < format.analogue_power < 1e6):
            raise InvalidInputError("no UE sends joint symbols in this format.")
        self._amplitude = math.sqrt(format.analogue_power * format.symbols / format.analogue_values)

    def modulate(self, packed: Packed, csi: Csi, base: Csi | None = None, mask: int = 0) -> Symbols:
        base = self.plan.codec.unpack(packed, self.plan.header) if base is None else base
        values = self._refinement(base).values(csi)
        values /= np.sqrt(np.maximum(powers(values) / MOST_ANALOGUE_EXCESS, 1))
        values = np.pad(values, [(0, 0), (0, self.format.symbols - values.shape[1])])
        analogue = spread(values.view(np.float32)).view(np.complex64)
        digital = super().modulate(packed, csi, base, mask)
        symbols = digital + self._amplitude * analogue
        return np.asarray(symbols * np.sqrt(powers(digital) / powers(symbols)), np.complex64)

    def demodulate(self, received: Symbols, mask: int = 0) -> tuple[Packed, Mask]:
        return super().demodulate(received * math.sqrt(1 + self.format.analogue_power), mask)

    def refine(
        self, base: Csi, packed: Packed, received: Symbols, variances: Float32Array, mask: int = 0
    ) -> Csi:
        digital = super().modulate(packed, base, base, mask)
        # In double precision, since the square of a faint report's gain would underflow.
        gains = (np.vecdot(digital, received, dtype=complex) / np.vecdot(digital, digital))[:, None]
        analogue = ((received / gains - digital) / self._amplitude).astype(np.complex64)
        values = despread(analogue.view(np.float32)).view(np.complex64)
        noise = variances / abs(gains[:, 0] * self._amplitude) ** 2
        return self._refinement(base).refined(values[:, : self.format.analogue_values], noise)

    def _refinement(self, base: Csi) -> Refinement:
        format = self.format
        return Refinement(self.plan.header, base, format.analogue_values, format.expected_error)


def powers(symbols: Symbols) -> Float32Array:
    """(samples, 1): each report's mean."""
    return (abs(symbols) ** 2).mean(1, keepdims=True)

"""Any codec's codewords, each followed by a CRC, for an air interface that has none.

A tracked report that builds on earlier ones has its CRC masked by the tracker's state. So it fails
at a BS that has missed any number of those, as a damaged one does.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Step, Validated
from mimolink.csi.codecs.nesting import Checked
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.compose.tracking.codec import starts_sequence, state_key
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError, OutOfStepError
from mimolink.radio.crc import passes_crc, with_crc


class CheckedCodec(Codec):
    """It serves the one layout and budget that `inner` was planned for."""

    def __init__(self, inner: Plan, width: int) -> None:
        codec, header = self.inner = inner
        if header.target_nmse_db is not None:
            raise InvalidInputError("--check-bits needs a fixed --bits, and no target NMSE.")
        self.own_header = replace(
            header, nesting=Checked(width, header.as_nested), bits=header.bits + width
        )
        self.name, self.id, self.quantity = codec.name, self.own_header.model_id, codec.quantity
        self._width = width

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self.own_header.bits

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self._checked(self.inner.codec.pack(csi, self.inner.header))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        """A codeword that fails its CRC gives zeros. A tracked one raises, as on a stream."""
        if header.is_tracked:
            return np.concatenate(
                [self.unpack_next(r[None], header, None).recovered for r in packed]
            )
        csi = np.zeros((len(packed), *self.quantity.shape(header.layout)), np.complex64)
        if (passed := ~header.fails_check(packed)).any():
            csi[passed] = self.inner.codec.unpack(self._bare(packed[passed]), self.inner.header)
        return csi

    def pack_next(self, csi: Csi, header: Header, state: Any) -> Step:
        step = self.inner.codec.pack_next(csi, self.inner.header, state)
        return step._replace(packed=self._checked(step.packed, _mask(step.packed, state)))

    def unpack_next(self, packed: Packed, header: Header, state: Any) -> Step:
        if not passes_crc(unpack_bits(packed, header.bits), self._width, _mask(packed, state)):
            raise OutOfStepError(
                "this report fails its CRC: it is damaged, or one before it was lost. Keep the "
                "last CSI until the UE restarts."
            )
        step = self.inner.codec.unpack_next(self._bare(packed), self.inner.header, state)
        return step._replace(packed=packed)

    def validated(self, header: Header) -> Validated | None:
        return self.inner.codec.validated(self.inner.header)

    def cost(self, header: Header) -> Cost:
        """The default codec's is that of its draft. Here paths runs too, so never inline."""
        cost, has_modes = self.inner.cost, len(self.inner.header.modes) > 1
        return Cost(cost.seconds, cost.chunk, type(self).__name__) if has_modes else cost

    def _checked(self, packed: Packed, mask: int = 0) -> Packed:
        bits = with_crc(unpack_bits(packed, self.inner.header.bits), self._width, mask)
        return pack_bits(bits, self.own_header.bits)

    def _bare(self, packed: Packed) -> Packed:
        return pack_bits(unpack_bits(packed, self.inner.header.bits), self.inner.header.bits)


def _mask(packed: Packed, state: Any) -> int:
    return 0 if starts_sequence(packed) else state_key(state)

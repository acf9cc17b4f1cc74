"""A codec that tries several others on each sample, and sends the best after that one's prefix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import Bits, Packed, pack_bits, unpack_bits
from mimolink.csi.coding.modes import Best, Prefix, decode_modes
from mimolink.csi.signal.clean_error import clean_error
from mimolink.csi.signal.layout import Csi


class Candidate(NamedTuple):
    prefix: Prefix
    plan: Plan
    tried_above: float = 0  # a sample whose error is no larger is kept as it is

    def prefixed(self, packed: Packed, header: Header) -> Packed:
        """Its own codewords, as those of `header`."""
        prefixes = np.array([self.prefix], np.uint8).repeat(len(packed), 0)
        payloads = unpack_bits(packed, self.plan.header.bits)
        return pack_bits(np.concatenate([prefixes, payloads], axis=1), header.bits)

    def decode(self, payloads: Bits) -> Csi:
        codec, header = self.plan
        return codec.unpack(pack_bits(payloads[:, : header.bits], header.bits), header)


class BestOf(Codec):
    """The best is the nearest to the clean channel. A subclass lists the modes."""

    @abstractmethod
    def modes(self, header: Header) -> Sequence[Candidate]:
        """In the order in which they are tried. The first is tried on every sample."""

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.pack_scored(csi, header).packed

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        return self.improve(csi, self.draft(csi, header), header)

    def draft(self, csi: Csi, header: Header) -> Scored:
        """Every sample in the first mode."""
        first = self.modes(header)[0]
        packed, errors, passed = first.plan.codec.pack_scored(csi, first.plan.header)
        return Scored(first.prefixed(packed, header), errors, passed)

    def improve(self, csi: Csi, draft: Scored, header: Header) -> Scored:
        """The draft, after each later mode has tried the samples that are poor enough for it."""
        later = self.modes(header)[1:]
        poor = np.flatnonzero(draft.errors > min((mode.tried_above for mode in later), default=0))
        if not later or not len(poor):
            return draft
        csi, (packed, errors, passed) = csi[poor], draft.copy()
        noise = self.quantity.noise(csi, header.layout, header.snr_db)
        best = Best(len(poor), header.bits)
        best.bits[:] = unpack_bits(packed[poor], header.bits)
        best.losses[:] = clean_error(errors[poor], noise, passed[poor])
        for prefix, plan, tried_above in later:
            if len(rows := np.flatnonzero(errors[poor] > tried_above)):
                trial, width = plan.encode_scored(csi[rows]), plan.header.bits
                losses = clean_error(trial.errors, noise[rows], trial.passed)
                lengths = np.full(len(rows), width)
                won = best.offer(prefix, rows, unpack_bits(trial.packed, width), lengths, losses)
                errors[poor[rows[won]]] = trial.errors[won]
                passed[poor[rows[won]]] = trial.passed[won]
        packed[poor] = pack_bits(best.bits, header.bits)
        return Scored(packed, errors, passed)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        decoders = {mode.prefix: mode.decode for mode in self.modes(header)}
        shape = self.quantity.shape(header.layout)
        return decode_modes(unpack_bits(packed, header.bits), decoders, shape)

    def cost(self, header: Header) -> Cost:
        costs = [mode.plan.cost for mode in self.modes(header)]
        seconds, chunk = sum(cost.seconds for cost in costs), min(cost.chunk for cost in costs)
        return Cost(seconds, chunk, costs[-1].pool)

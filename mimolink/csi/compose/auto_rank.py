"""Rank adaptation: every rank that fits is coded, and that of most throughput is sent.

A codeword is a rank indicator, which is the rank less one, and then that rank's precoders.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.coding.bitstream import Bits, Packed, pack_bits, unpack_bits, width_for
from mimolink.csi.coding.modes import Best, decode_modes, numbered
from mimolink.csi.compose.best_of import Candidate
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.throughput import single_user_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.errors import InvalidInputError, taking_bits


class AutoRankCodec(Codec):
    quantity: Precoders

    def __init__(self, by_rank: Mapping[int, Codec], quantity: Precoders) -> None:
        """by_rank: the forms of one codec."""
        self.name, self.id = by_rank[1].name, by_rank[1].id
        self._by_rank, self.quantity = by_rank, quantity

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return max(len(m.prefix) + m.plan.header.bits for m in self._modes(layout, most_bits))

    def pack(self, csi: Csi, header: Header) -> Packed:
        snr_db, rows = header.snr_db, np.arange(len(csi))
        if snr_db is None or snr_db == math.inf:
            raise InvalidInputError("the best rank depends on the SNR. Give a finite --snr-db.")
        response, best = unit_response(csi, header.layout), Best(len(csi), header.bits)
        for prefix, (codec, own), _ in self._modes(header.layout, header.bits):
            packed = codec.pack(csi, replace(own, snr_db=snr_db))
            precoders, start = codec.unpack(packed, own), self.quantity.bwp_start
            rates = np.nan_to_num(single_user_rates(response, precoders, snr_db, start))
            lengths = np.full(len(csi), own.bits)
            best.offer(prefix, rows, unpack_bits(packed, own.bits), lengths, -rates)
        return pack_bits(best.bits, header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        shape = self.quantity.shape(header.layout)

        def padded(mode: Candidate, payloads: Bits) -> Csi:
            precoders = mode.decode(payloads)
            return np.pad(precoders, [(0, 0)] * 3 + [(0, shape[-1] - precoders.shape[-1])])

        modes = self._modes(header.layout, header.bits)
        decoders = {mode.prefix: partial(padded, mode) for mode in modes}
        return decode_modes(unpack_bits(packed, header.bits), decoders, shape)

    def cost(self, header: Header) -> Cost:
        costs = [mode.plan.cost for mode in self._modes(header.layout, header.bits)]
        return costs[0]._replace(seconds=sum(cost.seconds for cost in costs))

    def _modes(self, layout: Layout, most_bits: int | None) -> list[Candidate]:
        """Rank 1 must fit, and the others may."""
        width = width_for(layers := self.quantity.layers(layout))
        room = most_bits and max(most_bits - width, 1)

        def mode(rank: int) -> Candidate:
            codec = self._by_rank[rank]
            return Candidate(numbered(rank - 1, width), Plan(codec, codec.header(layout, room)))

        with taking_bits("The rank", width):
            modes = [mode(1)]
        for rank in range(2, layers + 1):
            with suppress(InvalidInputError):
                modes.append(mode(rank))
        return modes

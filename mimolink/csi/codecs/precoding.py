"""What all codecs of precoders share: the eigenvectors that they aim at, and the choice of rank."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Codec, Plan
from mimolink.csi.codecs.quantity import Precoders, Quantity
from mimolink.csi.coding.bitstream import BitFields, Packed, pack_bits, unpack_bits, width_for
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.precoders import mean_sgcs
from mimolink.csi.signal.throughput import single_user_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.errors import InvalidInputError

CHUNK = 16  # a search holds much for each sample, however small the sample
DEFAULT_LAYER_BITS = 128
LAYER_BUDGETS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384)


class PrecoderCodec(Codec):
    """Codes subbands' eigenvectors. A subclass adds `budget`, `pack_precoders` and `unpack`."""

    quantity: Precoders = Precoders(1)

    @abstractmethod
    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        """ideal: (samples, subbands, ports, rank), with columns of unit norm or zeros."""

    def for_quantity(self, quantity: Quantity) -> Codec:
        if not isinstance(quantity, Precoders) or quantity == self.quantity:
            return self
        if quantity.rank == "auto":
            return AutoRankCodec(self, quantity)
        return self.at(quantity)

    def at(self, quantity: Precoders) -> Self:
        """This codec, at a fixed rank."""
        form = copy.copy(self)
        form.quantity = quantity
        return form

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        _check(self.quantity, layout, target_nmse_db)
        return super().header(layout, bits)

    def budgets(self, layout: Layout) -> Sequence[int]:
        return [bits * self.quantity.layers(layout) for bits in LAYER_BUDGETS]

    def chunk(self, header: Header) -> int:
        return min(super().chunk(header), CHUNK)

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.pack_precoders(self.quantity.ideal(csi, header.layout), header)

    def pack_scored(self, csi: Csi, header: Header) -> tuple[Packed, Ratios]:
        ideal = self.quantity.ideal(csi, header.layout)
        packed = self.pack_precoders(ideal, header)
        scores = mean_sgcs(ideal, self.unpack(packed, header).reshape(ideal.shape))
        return packed, np.maximum(1 - scores, 0)

    def too_few_bits(self, layout: Layout, least: int, given: int) -> InvalidInputError:
        return InvalidInputError(
            f"{self.name} needs at least {least} bits at rank {self.quantity.layers(layout)} for a "
            f"sample of {layout}, not {given}."
        )


class AutoRankCodec(Codec):
    """Codes every rank that fits, and sends that of most throughput after a rank indicator."""

    quantity: Precoders

    def __init__(self, inner: Codec, quantity: Precoders) -> None:
        self.name, self.id, self.summary = inner.name, inner.id, inner.summary
        self.inner, self.quantity = inner, quantity

    def for_quantity(self, quantity: Quantity) -> Codec:
        return self if quantity == self.quantity else self.inner.for_quantity(quantity)

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        _check(self.quantity, layout, target_nmse_db)
        return super().header(layout, bits)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        longest = max(plan.header.bits for plan in self._plans(layout, most_bits).values())
        return self._indicator_bits(layout) + longest

    def pack(self, csi: Csi, header: Header) -> Packed:
        snr_db, layout = header.snr_db, header.layout
        if snr_db is None or snr_db == math.inf:
            raise InvalidInputError("the best rank depends on the SNR. Give a finite --snr-db.")
        response, width = unit_response(csi, layout), self._indicator_bits(layout)
        chosen, best = np.zeros((len(csi), header.row_bytes), np.uint8), np.full(len(csi), -np.inf)
        for rank, (codec, own) in self._plans(layout, header.bits).items():
            packed = codec.pack(csi, replace(own, snr_db=snr_db))
            rates = single_user_rates(response, codec.unpack(packed, own), snr_db)
            indicator = BitFields([width]).to_bits(np.full((len(csi), 1), rank - 1))
            report = pack_bits(np.hstack([indicator, unpack_bits(packed, own.bits)]), header.bits)
            chosen, best = (
                np.where((rates > best)[:, None], report, chosen),
                np.maximum(rates, best),
            )
        return chosen

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout, bits = header.layout, unpack_bits(packed, header.bits)
        plans, width = self._plans(layout, header.bits), self._indicator_bits(layout)
        ranks = BitFields([width]).from_bits(bits)[:, 0] + 1
        ranks[~np.isin(ranks, list(plans))] = 1  # no UE sends these
        precoders = np.zeros((len(packed), *self.quantity.shape(layout)), np.complex64)
        for rank in set(ranks.tolist()):
            codec, own = plans[rank]
            payloads = pack_bits(bits[ranks == rank, width : width + own.bits], own.bits)
            precoders[ranks == rank, ..., :rank] = codec.unpack(payloads, own)
        return precoders

    def encoding_seconds(self, header: Header) -> float:
        plans = self._plans(header.layout, header.bits).values()
        return sum(codec.encoding_seconds(own) for codec, own in plans)

    def chunk(self, header: Header) -> int:
        return min(super().chunk(header), CHUNK)

    @property
    def thread_pool(self) -> str:
        return self.inner.thread_pool

    def _indicator_bits(self, layout: Layout) -> int:
        return width_for(self.quantity.layers(layout))

    def _plans(self, layout: Layout, most_bits: int | None) -> dict[int, Plan]:
        """By rank. Rank 1 must fit, and the others may."""
        room = most_bits and max(most_bits - self._indicator_bits(layout), 1)

        def plan(rank: int) -> Plan:
            codec = self.inner.for_quantity(replace(self.quantity, rank=rank))
            return Plan(codec, codec.header(layout, room))

        try:
            plans = {1: plan(1)}
        except InvalidInputError as error:
            if room == most_bits:
                raise
            raise InvalidInputError(
                f"{error} The rank takes {self._indicator_bits(layout)} of the bits given."
            ) from error
        for rank in range(2, self.quantity.layers(layout) + 1):
            with suppress(InvalidInputError):
                plans[rank] = plan(rank)
        return plans


def _check(quantity: Precoders, layout: Layout, target_nmse_db: float | None) -> None:
    quantity.shape(layout)  # refuses a rank, or subbands, that the layout does not have
    if target_nmse_db is not None:
        raise InvalidInputError("precoders have no NMSE to aim at. Give --bits instead.")

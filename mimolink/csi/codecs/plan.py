"""A codec bound to one header, which codes batches of any size on all cores."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi

CACHED = 256


class Plan(NamedTuple):
    """A codec, and the header of the codewords that it will make or read."""

    codec: Codec
    header: Header

    @property
    def cost(self) -> Cost:
        return _cost(self)

    def encode(self, csi: Csi) -> Packed:
        cost = self.cost
        return in_chunks(cost.pool, cost.chunk, partial(self.codec.pack, header=self.header), csi)

    def encode_scored(self, csi: Csi) -> Scored:
        cost, work = self.cost, partial(self.codec.pack_scored, header=self.header)
        return Scored(*in_chunks(cost.pool, cost.chunk, work, csi))

    def decode(self, packed: Packed) -> Csi:
        cost, work = self.cost, partial(self.codec.unpack, header=self.header)
        return in_chunks(cost.decoding_pool, cost.chunk, work, packed)


# Every request asks several times.
_cost: Callable[[Plan], Cost] = lru_cache(CACHED)(lambda plan: plan.codec.cost(plan.header))

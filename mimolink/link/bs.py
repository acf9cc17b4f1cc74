"""What the BS does with codewords: decode them, and score those that come with their true CSI."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.interface import Plan
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.drift import noise_in_errors
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios

# One damaged scale would otherwise swamp a running sum, and hide all that comes after it.
WORST_ERROR = 1e3
SUSPECT = 4  # times its validated error: only then is a sample examined for noise
CACHED = 16


class Scored(NamedTuple):
    recovered: Csi
    errors: Ratios  # NaN for a sample of zeros
    validated: Ratios  # the model's validated error plus the sample's noise; NaN if untrained


def decode(plan: Plan, packed: Packed) -> Csi:
    return plan.codec.unpack_batch(packed, plan.header)


def decode_scored(plan: Plan, packed: Packed, true: Csi) -> Scored:
    """The true CSI never reaches the decoder."""
    codec, header = plan
    by_mode = _validated_errors(plan)

    def work(packed: Packed, true: Csi) -> Scored:
        recovered, validated = codec.unpack(packed, header), by_mode[header.modes_of(packed)]
        errors = np.minimum(codec.quantity.errors(true, recovered, header.layout), WORST_ERROR)
        noise = noise_in_errors(true, recovered.__getitem__, errors, header, SUSPECT * validated)
        return Scored(recovered, errors, validated + noise)

    return Scored(*in_chunks(codec.decoding_pool, codec.chunk(header), work, packed, true))


@lru_cache(CACHED)
def _validated_errors(plan: Plan) -> Ratios:
    """Of each mode."""
    expected = (mode.codec.expected(mode.header) for mode in plan.modes)
    return np.array([10 ** (each.own_db / 10) if each else np.nan for each in expected])

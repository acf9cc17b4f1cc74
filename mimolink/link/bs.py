"""What the BS does with codewords that come with their true CSI: decode them, and score them."""

from typing import NamedTuple

import numpy as np

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.link.drift import noise_in_suspects, validated_errors

# One damaged scale would otherwise swamp a running sum, and hide all that comes after it.
WORST_ERROR = 1e3


class Monitored(NamedTuple):
    recovered: Csi
    errors: Ratios  # NaN for a sample of zeros
    validated: Ratios  # the model's validated error plus the sample's noise; NaN if untrained


def decode_monitored(plan: Plan, packed: Packed, true: Csi, precoders: bool = False) -> Monitored:
    """The true CSI, which may be the ideal `precoders`, never reaches the decoder."""
    (codec, header), by_mode = plan, validated_errors(plan)
    layout = header.precoder_layout if precoders else header.layout

    def work(packed: Packed, true: Csi) -> Monitored:
        recovered, validated = codec.unpack(packed, header), by_mode[header.modes_of(packed)]
        errors = np.minimum(codec.quantity.errors(true, recovered, layout), WORST_ERROR)
        noise = noise_in_suspects(true, errors, validated, header)
        return Monitored(recovered, errors, validated + noise)

    return Monitored(*in_chunks(plan.cost.decoding_pool, plan.cost.chunk, work, packed, true))

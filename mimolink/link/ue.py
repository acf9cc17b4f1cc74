"""What the UE does with CSI: encode it, score it, and fall back where a model does badly.

It decides before it sends, so each sample crosses the link once. A service runs the two passes
apart, so that it can do without the second when it is overloaded.
"""

from functools import partial
from typing import cast

import numpy as np

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.interface import Plan
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.compose.fallback import Draft, FallbackCodec
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios


def encode(plan: Plan, csi: Csi) -> tuple[Packed, Ratios]:
    """The codewords, and the errors that the BS will make."""
    codec, header = plan
    work = partial(codec.pack_scored, header=header)
    return in_chunks(codec.thread_pool, codec.chunk(header), work, csi)


def encode_unscored(plan: Plan, csi: Csi) -> Packed:
    return plan.codec.pack_batch(csi, plan.header)


def first_pass(plan: Plan, csi: Csi) -> Draft:
    """All that a named codec does, or what the default models make of each sample."""
    codec, header = plan
    if isinstance(codec, FallbackCodec):
        return Draft(*in_chunks(codec.thread_pool, codec.chunk(header), codec.try_models, csi))
    return Draft(*encode(plan, csi), np.zeros(len(csi), bool))


def second_pass(plan: Plan, csi: Csi, draft: Draft) -> tuple[Packed, Ratios]:
    """For a draft with poor samples."""
    return cast(FallbackCodec, plan.codec).fall_back(csi, draft)


def score(plan: Plan, truth: Csi, recovered: Csi) -> Ratios:
    codec, header = plan
    errors = partial(codec.quantity.errors, layout=header.layout)
    return in_chunks(codec.decoding_pool, codec.chunk(header), errors, truth, recovered)

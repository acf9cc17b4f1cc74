"""What the UE does with CSI, in the steps that a service schedules apart.

The default model's draft is quick, and is merged across clients. Only a request with poor samples
then waits for paths.
"""

from functools import partial
from typing import Any, cast

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.interface import Scored
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.compose.default import DefaultCodec
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.link.drift import drifted


def first_pass(plan: Plan, csi: Csi) -> Scored:
    """Every sample through the default model."""
    work = partial(cast(DefaultCodec, plan.codec).draft, header=plan.header)
    return Scored(*in_chunks(plan.cost.pool, plan.cost.chunk, work, csi))


def poor_samples(plan: Plan, draft: Scored) -> IntArray:
    """Those that paths must try."""
    return np.flatnonzero(draft.errors > cast(DefaultCodec, plan.codec).limit)


def second_pass(plan: Plan, csi: Csi, draft: Scored, poor: IntArray) -> tuple[Scored, int]:
    """The final codewords, and how many samples have drifted from the default model's data."""
    codec, rows = cast(DefaultCodec, plan.codec), draft.copy()

    def work(csi: Csi, *own: Any) -> tuple[Any, ...]:
        return *codec.improve(csi, Scored(*own), plan.header), drifted(plan, csi, own[1])

    cost, parts = codec.plans[-1].cost, (part[poor] for part in (csi, *draft))
    *improved, drifts = in_chunks(cost.pool, cost.chunk, work, *parts)
    rows.packed[poor], rows.errors[poor], rows.passed[poor] = improved
    return rows, int(drifts.sum())


def score(plan: Plan, truth: Csi, recovered: Csi) -> Ratios:
    errors = partial(plan.codec.quantity.errors, layout=plan.header.layout)
    return in_chunks(plan.cost.decoding_pool, plan.cost.chunk, errors, truth, recovered)

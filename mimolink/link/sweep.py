"""A codec's error across its budgets, for the report and for what is recorded of a new model."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean
from mimolink.errors import InvalidInputError
from mimolink.registry.nesting import plan_named

OWN_CHOICES = Coding()


def plans_by_budget(
    codec: Codec, layout: Layout, budgets: Sequence[int] = (), coding: Coding = OWN_CHOICES
) -> list[Plan]:
    """From the fewest bits up: at the codec's own budgets by default. Empty if it does not fit."""
    found = {}
    with suppress(InvalidInputError):  # a codebook has no sizes for other arrays
        budgets = budgets or codec.budgets(layout)
    for bits in budgets:
        with suppress(InvalidInputError):
            plan = plan_named(codec, layout, replace(coding, bits=bits))
            found[plan.header.bits] = plan
    return list(found.values())


def round_trip(plan: Plan, csi: Csi) -> Csi:
    """What the BS recovers."""
    return plan.decode(plan.encode(csi))


def mean_errors(plans: Sequence[Plan], blocks: Iterable[Csi]) -> list[Mean]:
    """For each plan, in one pass over the data."""
    means = [Mean() for _ in plans]
    for csi in blocks:
        for plan, mean in zip(plans, means, strict=True):
            mean.add(plan.encode_scored(csi).errors)
    return means

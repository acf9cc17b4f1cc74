"""A new model beside `paths`, which needs no training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from mimolink.core.arrays import evenly_spaced
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.link.sweep import mean_errors, plans_by_budget
from mimolink.registry.nesting import plan_named
from mimolink.registry.untrained import FALLBACK, registered_codecs
from mimolink.runtime.manifests.base import Curve

MOST_SAMPLES = 64  # paths is slow


@dataclass(frozen=True)
class Comparison:
    """Errors in dB, on the same samples and at the same bits."""

    bits: int
    own_db: float
    baseline_db: float

    @classmethod
    def measure(cls, plans: Sequence[Plan], held_out: Csi) -> list[Self]:
        """Each plan against paths, on samples from all over `held_out`."""
        scored = held_out[held_out.reshape(len(held_out), -1).any(1)]
        csi, found = scored[evenly_spaced(len(scored), MOST_SAMPLES)], []
        for plan in plans:
            header = plan.header
            precoders = header.quantity if isinstance(header.quantity, Precoders) else None
            coding = Coding(bits=header.bits, snr_db=header.snr_db, precoders=precoders)
            paths = plan_named(registered_codecs()[FALLBACK], header.layout, coding)
            own, baseline = mean_errors([plan, paths], [csi])
            found.append(cls(header.bits, own.db or 0, baseline.db or 0))
        return found

    @property
    def lag_db(self) -> float:
        return self.own_db - self.baseline_db

    def __str__(self) -> str:
        return (
            f"On held-out samples in up to {self.bits} bits, this model gives "
            f"{self.own_db:.1f} dB, and paths {self.baseline_db:.1f} dB."
        )


def curve_of(codec: Codec, layout: Layout, blocks: Iterable[Csi]) -> Curve:
    """Its errors in dB, as a manifest lists them."""
    plans = plans_by_budget(codec, layout)
    means = zip(plans, mean_errors(plans, blocks), strict=True)
    return {_listed_bits(p): round(m.db, 3) for p, m in means if m.db is not None}


def curves_of(codec: Codec, layout: Layout, held_out: Csi) -> tuple[Curve, Curve, Comparison]:
    """A manifest's `validation` and `baseline`, and the comparison at the full budget."""
    validation = curve_of(codec, layout, [held_out])
    plans = plans_by_budget(codec, layout)[::-3]
    comparisons = Comparison.measure(plans, held_out)
    lags = {_listed_bits(p): c.lag_db for p, c in zip(plans, comparisons, strict=True)}
    baseline = {bits: round(validation[bits] - lag, 3) for bits, lag in lags.items()}
    return validation, baseline, comparisons[0]


def _listed_bits(plan: Plan) -> int:
    validated = plan.codec.validated(plan.header)
    return validated.bits if validated else plan.header.bits

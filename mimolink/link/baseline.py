"""A new model beside what would serve its data without it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mimolink.core.arrays import evenly_spaced
from mimolink.csi.codecs.interface import Codec, Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.fallback import CLEARLY_BETTER_DB
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import SetupError
from mimolink.link.sweep import OWN_CHOICES, mean_errors, plans_by_budget
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.manifests.base import Curve

MOST_SAMPLES = 64  # paths is slow


@dataclass(frozen=True)
class Comparison:
    """Errors in dB, on the same samples and at the same bits."""

    bits: int
    own_db: float
    baseline_db: float

    @classmethod
    def measure(cls, plans: Sequence[Plan], held_out: Csi, out: Path | None = None) -> list[Self]:
        """Each plan against the default, on samples from all over `held_out`.

        out: the new model's folder. The models beside it count among the defaults.
        """
        scored = held_out[held_out.reshape(len(held_out), -1).any(1)]
        csi = scored[evenly_spaced(len(scored), MOST_SAMPLES)]
        catalogue, found = _beside(out), []
        others = frozenset(
            m.manifest.id
            for m in catalogue.store.models
            if not out or m.folder.path != out.resolve()
        )
        for plan in plans:
            header = plan.header
            precoders = header.quantity if isinstance(header.quantity, Precoders) else None
            default = catalogue.plan(
                header.layout, Coding(bits=header.bits, precoders=precoders), others
            )
            own, baseline = mean_errors([plan, default], [csi])
            found.append(cls(header.bits, own.db or 0, baseline.db or 0))
        return found

    @property
    def lag_db(self) -> float:
        return self.own_db - self.baseline_db

    def __str__(self) -> str:
        text = (
            f"On held-out samples in up to {self.bits} bits, this model gives "
            f"{self.own_db:.1f} dB, and the default without it {self.baseline_db:.1f} dB."
        )
        if self.lag_db > CLEARLY_BETTER_DB:
            text += " Many unnamed samples will pass it by: name it, or give the UE --max-nmse-db."
        return text


def curve_of(codec: Codec, layout: Layout, blocks: Iterable[Csi]) -> Curve:
    """Its errors in dB, as a manifest lists them."""
    plans = plans_by_budget(codec, layout)
    means = zip(plans, mean_errors(plans, blocks), strict=True)
    return {p.codec.own_bits(p.header): round(m.db, 3) for p, m in means if m.db is not None}


def curves_of(
    codec: Codec, layout: Layout, held_out: Csi, out: Path, coding: Coding = OWN_CHOICES
) -> tuple[Curve, Curve, Comparison]:
    """A manifest's `validation` and `baseline`, and the comparison at the full budget."""
    validation = curve_of(codec, layout, [held_out])
    plans = plans_by_budget(codec, layout, coding=coding)[::-3]
    comparisons = Comparison.measure(plans, held_out, out)
    lags = {p.codec.own_bits(p.header): c.lag_db for p, c in zip(plans, comparisons, strict=True)}
    baseline = {bits: round(validation[bits] - lag, 3) for bits, lag in lags.items()}
    return validation, baseline, comparisons[0]


def _beside(out: Path | None) -> Catalogue:
    with suppress(SetupError):  # the folder above it holds other things than sound models
        catalogue = Catalogue(out.resolve().parent if out else None, "cpu")
        for model in catalogue.store.live("csi"):
            if not model.shipped:
                model.folder.read()
        return catalogue
    return Catalogue(device="cpu")

"""Confidence intervals, by the delete-a-group jackknife and Student's t."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.signal.metrics import to_db

CONFIDENCE = 0.95
STRETCHES = 10
LEAST_UES = 4  # fewer say too little about other UEs, so their reports are cut by time
METHOD = (
    f"Bars, bands and ± give {CONFIDENCE:.0%} confidence intervals. The samples are cut, in their "
    f"order, into {STRETCHES} stretches, and each figure is worked out again without each stretch: "
    f"a jackknife, with Student's t. Of {LEAST_UES} or more moving UEs, each stays in one stretch. "
    "NMSE is the mean of the samples' error ratios, put in dB afterwards. The curves of a plot "
    "share their samples and noise, so a gap between two is surer than their intervals suggest."
)

Bounds = tuple[float, float]
UNBOUNDED, FRACTION, POSITIVE = (-math.inf, math.inf), (0.0, 1.0), (0.0, math.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    replicates: Float64Array  # the value without each stretch
    bounds: Bounds = UNBOUNDED  # of what it can be

    @property
    def margin(self) -> float | None:
        """Half the interval's width. None if there is too little data for one."""
        freedom = len(self.replicates) - 1
        if not freedom or not np.isfinite(self.replicates).all():
            return None
        return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * self.replicates.std() * freedom**0.5)

    @property
    def interval(self) -> Bounds | tuple[None, None]:
        if (margin := self.margin) is None:
            return None, None
        return max(self.value - margin, self.bounds[0]), min(self.value + margin, self.bounds[1])


def mean(
    scores: Float64Array, ues: IntArray | None = None, bounds: Bounds = UNBOUNDED
) -> Estimate | None:
    """Of the scores that are not NaN. ues: whose each sample is, if some share a UE."""
    stretches, scored = _stretches(len(scores), ues), ~np.isnan(scores)
    if not scored.any():
        return None
    totals = np.bincount(stretches, np.where(scored, scores, 0))
    counts = np.bincount(stretches, scored)
    others = counts.sum() - counts
    replicates = (totals.sum() - totals) / np.where(others, others, np.nan)
    return Estimate(float(np.clip(totals.sum() / counts.sum(), *bounds)), replicates, bounds)


def mean_db(ratios: Float64Array, ues: IntArray | None = None) -> Estimate | None:
    """NMSE: a mean of ratios, and only then in dB."""
    ratio = mean(ratios, ues)
    return ratio and derived(to_db, ratio)


def derived(function: Callable[..., Any], *estimates: Estimate) -> Estimate | None:
    """A function of estimates from the same samples, so that what they share cancels."""
    value = float(function(*(estimate.value for estimate in estimates)))
    replicates = map(function, *(estimate.replicates for estimate in estimates))
    return None if math.isnan(value) else Estimate(value, np.fromiter(replicates, float))


def _stretches(samples: int, ues: IntArray | None) -> IntArray:
    """Each sample's stretch. Neighbours may be alike, so they are left out together."""
    units = np.arange(samples)
    if ues is not None and len(np.unique(ues)) >= LEAST_UES:
        units = np.unique(ues, return_inverse=True)[1]
    count = units.max(initial=0) + 1
    return np.asarray(units * min(STRETCHES, count) // count)

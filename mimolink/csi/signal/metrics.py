"""Means of scores, and similarities of CSI. An all-zero sample has no score, and is left out."""

import math
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import unit_response, unit_vectors

LEAST_RATIO = 1e-30  # so that a perfect result has a finite figure

Ratios = NDArray[np.float64]


def to_db(ratio: float) -> float:
    return 10 * math.log10(max(ratio, LEAST_RATIO))


@dataclass
class Mean:
    """A running mean of samples' scores. NMSE is averaged as a ratio, and only then put in dB."""

    total: float = 0
    count: int = 0

    def add(self, scores: Ratios) -> "Mean":
        scored = list(filterfalse(math.isnan, scores.tolist()))
        self.total += sum(scored)
        self.count += len(scored)
        return self

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None

    @property
    def db(self) -> float | None:
        return to_db(self.total / self.count) if self.count else None


def _cosines(true: Csi, recovered: Csi) -> Ratios:
    """|ĥᴴh| / (‖ĥ‖‖h‖) along the last axis, as (samples, vectors)."""
    cosines = abs(np.vecdot(unit_vectors(recovered), unit_vectors(true))).reshape(len(true), -1)
    return np.where(true.reshape(len(true), -1).any(1, keepdims=True), cosines, np.nan).astype(
        float
    )


def sgcs(true_precoders: Csi, precoders: Csi) -> Ratios:
    """3GPP's squared generalised cosine similarity, averaged over each sample's subbands."""
    return np.asarray((_cosines(true_precoders, precoders) ** 2).mean(1))


def cosine_similarity(true: Csi, recovered: Csi, layout: Layout) -> Ratios:
    """The feedback papers' rho, averaged over each sample's subcarriers."""
    return np.asarray(
        _cosines(unit_response(true, layout), unit_response(recovered, layout)).mean(1)
    )

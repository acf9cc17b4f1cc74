"""Tells a channel that a model codes badly from one that is only noisy."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.compose.default import mode_plans
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios

SUSPECT = 4  # times a model's validated error: only then is a sample examined for noise
NOISE_MARGIN = 1.3  # for the error of the noise's estimate
CACHED = 16


@lru_cache(CACHED)
def validated_errors(plan: Plan) -> Ratios:
    """Of each mode: NaN for one that needs no training."""
    figures = (codec.validated(header) for codec, header in mode_plans(plan))
    return np.array([10 ** (each.error_db / 10) if each else np.nan for each in figures])


def noise_in_suspects(csi: Csi, errors: Ratios, validated: Ratios, header: Header) -> Ratios:
    """The part of each error that is the input's own noise. Most need no look, and get zero."""
    noise = np.zeros(len(csi))
    if (suspect := errors > SUSPECT * validated).any():
        noise[suspect] = header.quantity.noise(csi[suspect], header.layout, header.snr_db)
    return np.fmin(noise, errors)


def drifted(plan: Plan, csi: Csi, errors: Ratios) -> NDArray[np.bool_]:
    """The samples that a plan's first model codes far worse than its validation data."""
    validated = validated_errors(plan)[:1]
    noise = noise_in_suspects(csi, errors, validated, plan.header)
    return errors > SUSPECT * validated + NOISE_MARGIN * noise

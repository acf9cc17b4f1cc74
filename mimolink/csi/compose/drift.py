"""Tells a channel that a model codes badly from one that is only noisy."""

from collections.abc import Callable

import numpy as np

from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Expected
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.transforms import live_entries, to_angle_delay, unit_norm

# A model's margin over its own figure. A few familiar samples in a hundred stray further.
MARGIN_SHARE, WIDEST_MARGIN_DB = 0.3, 8
BASELINE_MARGIN_DB = 3
WORST_LIMIT_DB = -10
MOST_NOISE = 0.75  # of the energy. Past this the channel itself is white, and has no noise floor.
LEAST_ENTRIES = 256  # to tell white from not
FLATNESS_ERROR = 3.2  # four deviations of the flatness of n white values, times √n


def error_limit_db(expected: Expected) -> float:
    """The error past which a sample falls back. A poor model's own figure does not excuse it."""
    margin = min(-MARGIN_SHARE * expected.own_db, WIDEST_MARGIN_DB)
    limit = min(expected.own_db + margin, WORST_LIMIT_DB)
    if expected.baseline_db is None:
        return limit
    return min(limit, expected.baseline_db + BASELINE_MARGIN_DB)


def noise_in_errors(
    csi: Csi,
    recovered: Callable[[Mask], Csi],
    errors: Ratios,
    header: Header,
    least_error: float | Ratios,
    passed: float = 0,
) -> Ratios:
    """The part of each error that is the input's own noise, which no codec should send.

    It follows from the stated SNR, or else from the spectral flatness of the residual. Errors up
    to `least_error` are not examined, and count as free of noise. `recovered` gives the
    decoded samples that a mask picks. `passed` is the share of the noise that the model may pass
    on, which leaves the rest less than white: an error within that share of its noise is all noise.
    """
    noise, layout = np.zeros(len(errors)), header.layout
    examined = errors > least_error
    if header.quantity != CHANNEL or not examined.any():
        return noise
    slack = 1 + FLATNESS_ERROR / layout.size**0.5
    if header.snr_db is not None:
        noise[examined] = slack / (1 + 10 ** (header.snr_db / 10))
    elif layout.size >= LEAST_ENTRIES:
        residual = unit_norm(csi[examined] / 2 - recovered(examined) / 2)  # halves cannot overflow
        if layout.in_frequency:
            residual = to_angle_delay(live_entries(residual, layout), layout.length)
        white = errors[examined] * _flatness(residual)
        noise[examined] = np.where(white < MOST_NOISE, slack * white, 0)
        noise = np.where(errors < (1 + passed) * noise, errors, noise)
    return np.fmin(noise, errors)


def _flatness(residual: Csi) -> Ratios:
    """The geometric mean of the entries' power over its mean, scaled to 1 for white noise."""
    power = np.square(abs(residual.reshape(len(residual), -1))) + np.float32(1e-20)
    return np.exp(np.log(power).mean(1) + np.euler_gamma) / power.mean(1)

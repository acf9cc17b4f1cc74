"""Two classical baselines for CSI: a Karhunen-Loève transform, then Lloyd-Max quantisers.

Both send a scale and a delay, and share the other bits among the coefficients by reverse
water-filling. The plain one knows nothing of the site, and the fitted one has seen other samples.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.stats import norm

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.timing import delay_ramps, strongest_delays
from mimolink.csi.signal.transforms import norms, scaled, to_frequency, unit_norm

SCALE_BITS, DELAY_BITS, WIDTH_BITS = 8, 10, 4
SCALE_STEP_DB = 0.5
DEEPEST = 12  # bits for one real value
LLOYD_ROUNDS = 40
MOST_SUBCARRIERS, MOST_ENTRIES = 512, 2**13
LEAST_FITTING, MOST_FITTING = 32, 1000  # samples


def takes(layout: Layout) -> bool:
    return layout.length <= MOST_SUBCARRIERS and layout.size <= MOST_ENTRIES


def plain_errors(csi: Csi, layout: Layout, budgets: Sequence[int]) -> Float64Array:
    """(budgets, samples): squared error over energy, of samples that are not silent.

    Each antenna is coded alone, in the KLT of a Laplacian delay profile, whose width is sent.
    """
    responses, grid = _responses(csi, layout)
    delays = strongest_delays(responses, grid.positions)
    positions = grid.positions[grid.live_rows]
    errors = np.ones((len(budgets), len(responses)))
    advanced = _advanced(responses, delays, grid)[:, grid.live_rows]
    for width in np.geomspace(0.02 / grid.span, 0.5, 2**WIDTH_BITS):
        covariance = 1 / (1 + (2 * np.pi * width * (positions - positions[:, None])) ** 2)
        variances, vectors = np.linalg.eigh(covariance / advanced[0].size)
        coefficients = (vectors.T.astype(np.float32) @ advanced).reshape(len(responses), -1)
        rooms = [bits - SCALE_BITS - DELAY_BITS - WIDTH_BITS for bits in budgets]
        variances = variances.repeat(advanced.shape[2])
        errors = np.minimum(errors, _errors(advanced, coefficients, variances, rooms))
    return errors


def fitted_errors(fitting: Csi, csi: Csi, layout: Layout, budgets: Sequence[int]) -> Float64Array:
    """As `plain_errors`, in the KLT of the whole of each `fitting` sample."""
    known, grid = _responses(fitting[:: -(-len(fitting) // MOST_FITTING)], layout)
    known = unit_norm(_advanced(known, strongest_delays(known, grid.positions), grid))
    _, values, vectors = np.linalg.svd(known.reshape(len(known), -1), full_matrices=False)
    responses, _ = _responses(csi, layout)
    advanced = _advanced(responses, strongest_delays(responses, grid.positions), grid)
    coefficients = advanced.reshape(len(advanced), -1) @ vectors.T.conj()
    rooms = [bits - SCALE_BITS - DELAY_BITS for bits in budgets]
    return _errors(advanced, coefficients, values.astype(float) ** 2 / len(known), rooms)


def _responses(csi: Csi, layout: Layout) -> tuple[Csi, Grid]:
    """(samples, rows, live antennas of both ends), each divided by its scale as that is sent."""
    csi, grid = csi[norms(csi) > 0], layout.grid_or_plain
    levels = 20 * np.log10(norms(csi)) / SCALE_STEP_DB
    middle, reach = np.median(levels), 2 ** (SCALE_BITS - 1)  # the range is fixed for the set
    sent = middle + np.round(levels - middle).clip(-reach, reach - 1)
    csi = scaled(csi, 10 ** (-sent * SCALE_STEP_DB / 20))
    response = csi if layout.in_frequency else to_frequency(csi, layout.length)
    response = np.delete(response, grid.dead_antennas, axis=-1)
    return np.moveaxis(response, -2, 1).reshape(len(csi), layout.length, -1), grid


def _advanced(responses: Csi, delays: Float64Array, grid: Grid) -> Csi:
    sent = np.round(delays * 2**DELAY_BITS) / 2**DELAY_BITS
    return responses * delay_ramps(sent, grid).conj()


def _errors(
    samples: Csi, coefficients: Csi, variances: Float64Array, rooms: list[int]
) -> Float64Array:
    """The transforms are unitary, so the error is the energy less what each value recovers."""
    values = np.ascontiguousarray(coefficients).view(np.float32)
    deviations = np.sqrt(variances.clip(1e-20) / 2).repeat(2)
    recovered = np.zeros((len(rooms), len(samples)))
    for total, room in zip(recovered, rooms, strict=True):
        depths = _water_filling(deviations, room)
        for depth in np.unique(depths[depths > 0]).tolist():
            true, scale = values[:, depths == depth].astype(float), deviations[depths == depth]
            levels = _lloyd_max(depth)[0]
            sent = scale * levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, true / scale)]
            total += (true**2 - (true - sent) ** 2).sum(1)
    return 1 - recovered / norms(samples) ** 2


def _water_filling(deviations: Float64Array, bits: int) -> IntArray:
    """Each value's bits: every next one goes where it takes away the most error."""
    savings = -np.diff([_lloyd_max(depth)[1] for depth in range(DEEPEST + 1)])
    ranked = np.argsort(-np.outer(deviations**2, savings), axis=None)[: max(bits, 0)]
    return np.bincount(ranked // DEEPEST, minlength=len(deviations))


@cache
def _lloyd_max(bits: int) -> tuple[Float64Array, float]:
    """The levels of the best quantiser of a unit Gaussian, and its mean squared error."""
    levels = np.sqrt(3) * norm.ppf((np.arange(2**bits) + 0.5) / 2**bits)  # the best, for many
    for _ in range(LLOYD_ROUNDS):
        edges = np.array([-np.inf, *(levels[1:] + levels[:-1]) / 2, np.inf])
        shares = np.diff(norm.cdf(edges))
        levels = -np.diff(norm.pdf(edges)) / shares
    return levels, float(1 - shares @ levels**2)

"""Fits the quantiser of an imported network, whose decoder can be run but not differentiated."""

from bisect import bisect_left

import numpy as np

from mimolink.core.arrays import Float32Array, Float64Array, evenly_spaced
from mimolink.csi.codecs.imported.latent import Latent
from mimolink.csi.codecs.imported.network import Network
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.coding.quantiser import Quantiser
from mimolink.csi.coding.quantiser_fitting import allocate_bits, decorrelating_basis, fit_companders
from mimolink.errors import CodecError, LimitExceededError
from mimolink.runtime.manifests.imported import MOST_INDICES
from mimolink.runtime.manifests.transnet import BITS_PER_VALUE

MOST_LEVELS, LEVEL_TOLERANCE, VALUES_PER_LEVEL = 256, 1e-5, 8
DECODER_RUNS, LEAST_PROBES, PROBE_BATCH = 4096, 2, 64
STEP = 0.25  # of a value's deviation, for a finite difference
STRETCHES = 16


def fit_latent(latents: Float32Array, norms: Float64Array, decoder: Network) -> Latent:
    """latents: (samples, values). norms: of each sample, at the scale that the network takes."""
    count, values = latents.shape
    levels, basis = own_levels(latents), None
    costs = _costs(latents, norms, decoder, levels)
    if levels is None:
        # A basis flatters the samples that it was found on, so the scales are fitted on others.
        is_first = np.arange(count) * STRETCHES // count % 2 == 0
        forward = decorrelating_basis(latents[is_first], costs)
        back = np.linalg.inv(forward)
        basis, weights = np.array([forward, back], np.float32), (back @ costs * back).sum(1)
        centres, scales, errors = fit_companders(latents[~is_first] @ basis[0])
    else:
        centres, scales, errors = fit_companders(latents)
        weights = costs.diagonal()
        errors = np.pad(errors[:, : width_for(len(levels))], ((0, 0), (0, 1)))
    allocation, _ = allocate_bits(errors, weights, BITS_PER_VALUE * values)
    no_beams = np.zeros(0, np.uint16)
    return Latent(Quantiser(centres, scales, no_beams, allocation[None]), basis, levels)


def index_count(latents: Float32Array, decoder: Network) -> int:
    """The size of the codebook that these values are indices into, or 0 if they are none.

    The samples may not have used its last entries, so the decoder is asked for those.
    """
    if (
        (latents != latents.round()).any()
        or latents.min() < 0
        or (seen := int(latents.max()) + 1) < 3
    ):
        return 0
    if seen > MOST_INDICES:
        raise LimitExceededError(f"the encoder gives an index past the limit of {MOST_INDICES}.")
    row, place = np.unravel_index(latents.argmax(), latents.shape)

    def lacks(index: int) -> bool:
        trial = latents[[row]]
        trial[0, place] = index
        try:
            decoder(trial)
        except CodecError:
            return True
        return False

    if not lacks(MOST_INDICES):  # it looks nothing up
        return 2 ** width_for(seen)
    return bisect_left(range(MOST_INDICES), True, seen, key=lacks)


def own_levels(latents: Float32Array) -> Float32Array | None:
    """The few values that a quantising network gives, such as the signs. None for any other."""
    ordered = np.sort(latents, axis=None)
    tolerance = LEVEL_TOLERANCE * np.ptp(ordered)  # a straight-through estimator leaves rounding
    edges = np.flatnonzero(np.diff(ordered) > tolerance) + 1
    if len(edges) >= min(MOST_LEVELS, ordered.size // VALUES_PER_LEVEL):
        return None
    groups = np.split(ordered, edges)
    if any(np.ptp(group) > tolerance for group in groups):
        return None
    return np.array([np.median(group) for group in groups])


def _costs(
    latents: Float32Array, norms: Float64Array, decoder: Network, levels: Float32Array | None
) -> Float64Array:
    """The mean of JᵀJ over a sample's energy, for the decoder's Jacobian by finite differences."""
    count, values = latents.shape
    probes = evenly_spaced(count, max(DECODER_RUNS // values, LEAST_PROBES))
    deviations, costs = latents.std(0), np.zeros((values, values))
    for sample in probes:
        latent = latents[sample]
        if levels is None:
            steps = STEP * np.maximum(deviations, 1e-3 * deviations.max())
        else:  # to the level below, or above the lowest
            steps = levels[abs(abs(latent[:, None] - levels).argmin(1) - 1)] - latent
        moved = np.array_split(latent + np.diag(steps), -(-values // PROBE_BATCH))
        changes = np.concatenate([decoder(part) for part in moved]) - decoder(latent[None])
        slopes = np.nan_to_num(changes) / (steps[:, None] * norms[sample : sample + 1])
        costs += slopes @ slopes.T / len(probes)
    return costs

"""Estimates how much of a sample is white noise, from that sample alone.

Noise fills every direction equally, and a channel leaves some nearly empty. Two estimators look for
those. A channel can only raise either one, so the lower is taken.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import unit_norm

Shares = NDArray[np.float64]

LEAST_ENTRIES = 64  # in fewer, noise cannot be told from a channel
LEAST_SHARE = 1e-6  # a lower floor counts as none
QUANTILE = 0.25
WHITE_KURTOSIS = 20  # over √entries: the most by which white noise's kurtosis passes its mean of 2
MOST_DIMENSIONS = 64  # of the subspace estimator, whose time grows as their square


def noise_shares(csi: Csi, layout: Layout, snr_db: float | None = None) -> Shares:
    """Each sample's noise energy over its total: as `snr_db` says, or else estimated.

    The estimate is 0 for a sample that shows no floor: one that is clean, tiny or wholly white.
    """
    if snr_db is not None:
        return np.full(len(csi), 1 / (1 + 10 ** min(snr_db / 10, 300)) * (snr_db < np.inf))
    samples = unit_norm(csi).reshape(len(csi), layout.ue_antennas, *layout.shape[-2:])
    if grid := layout.grid:
        samples = np.delete(samples[:, :, grid.live_rows], grid.dead_antennas, axis=3)
    entries = samples[0].size
    if entries < LEAST_ENTRIES:
        return np.zeros(len(csi))
    powers = _periodogram(fft.fft2(samples, norm="ortho") if layout.in_frequency else samples)
    kurtosis = entries * np.vecdot(powers, powers) / (powers.sum(1) ** 2 + 1e-30)
    rank = int(QUANTILE * entries)
    # Noise's power in a bin is exponentially distributed.
    shares = entries * np.partition(powers, rank)[:, rank].astype(float) / -np.log(1 - QUANTILE)
    shares[kurtosis < 2 + WHITE_KURTOSIS / entries**0.5] = 0
    if (noisy := shares > LEAST_SHARE).any():
        variances = _subspace_variances(
            samples[noisy] if layout.in_frequency else samples[noisy].mT
        )
        shares[noisy] = np.minimum(shares[noisy], entries * variances)
    return np.where(shares > LEAST_SHARE, np.minimum(shares, 1), 0)


def _periodogram(spectra: Csi) -> NDArray[np.float32]:
    """(samples, bins) of power in angle and delay, under a Hann window against leakage."""
    gain = 1.0
    for _ in range(2):  # each of the last two axes in turn
        if spectra.shape[2] >= 8:
            wrapped = np.concatenate([spectra[:, :, -1:], spectra, spectra[:, :, :1]], 2)
            spectra, gain = 2 * spectra - wrapped[:, :, :-2] - wrapped[:, :, 2:], 6 * gain
        spectra = spectra.mT
    return (spectra.real**2 + spectra.imag**2).reshape(len(spectra), -1) / gain


def _subspace_variances(samples: Csi) -> Shares:
    """The noise's variance, from what the other columns cannot predict of the weakest quarter.

    samples: (samples, UE antennas, subcarriers or taps, antennas). It needs no calibrated array
    or even grid. The squared Cholesky pivots of noise's Gram matrix are chi-squared (Bartlett).
    """
    matrices = samples.swapaxes(1, 2).reshape(len(samples), samples.shape[2], -1)
    if matrices.shape[1] > matrices.shape[2]:
        matrices = matrices.mT
    if matrices.shape[1] < 4:
        return np.full(len(samples), np.inf)
    order = np.argsort(-np.vecdot(matrices, matrices).real)
    order = order[:, :: -(-order.shape[1] // MOST_DIMENSIONS)]
    matrices = matrices[np.arange(len(order))[:, None], order].astype(complex)
    _, size, length = matrices.shape
    factors = np.linalg.cholesky(matrices @ matrices.mT.conj() + 1e-14 * np.eye(size))
    weakest = np.arange(size - size // 4, size)
    freedom = (length - weakest).sum()
    margin = 1 + 2 / freedom**0.5  # two deviations: it has fewer values than the periodogram
    return margin * (factors[:, weakest, weakest].real ** 2).sum(1) / freedom

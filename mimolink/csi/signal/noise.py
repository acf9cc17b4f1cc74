"""Estimates how much of a sample is white noise.

Noise fills every direction equally, and a channel leaves some nearly empty. Two estimators look for
those in each sample alone. A channel can only raise either one, so the lower is taken. Several
samples together can show that both are wrong.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import live_entries, unit_norm, unit_vectors

Shares = NDArray[np.float64]

LEAST_ENTRIES = 64  # in fewer, noise cannot be told from a channel
LEAST_SHARE = 1e-6  # a lower floor counts as none
QUANTILE = 0.25
WHITE_KURTOSIS = 20  # over √entries: the most by which white noise's kurtosis passes its mean of 2
WHITE_PEAK = 12  # noise's strongest bin passes log(entries) by this once in e¹² samples
MOST_DIMENSIONS = 64  # of the subspace estimator, whose time grows as their square
DEVIATIONS = 5  # of a bin of a mean periodogram, which chance does not reach
COLOURED = 1.5  # a floor that is this far above the emptiest delay or angle is no white noise
REPEATED = 4  # nor is one that is this far above the difference between two samples
BURIED = 0.7  # a share of noise, past which many samples look white
COMPARED_SAMPLES = 8


def noise_shares(csi: Csi, layout: Layout, snr_db: float | None = None) -> Shares:
    """Each sample's noise energy over its total: as `snr_db` says, or else estimated.

    The estimate is 0 for a sample that shows no floor: one that is clean, tiny or wholly white.
    """
    if snr_db is not None:
        return np.full(len(csi), 1 / (1 + 10 ** min(snr_db / 10, 300)) * (snr_db < np.inf))
    samples = _live_samples(csi, layout)
    entries = samples[0].size
    if entries < LEAST_ENTRIES:
        return np.zeros(len(csi))
    powers = _periodogram(fft.fft2(samples, norm="ortho") if layout.in_frequency else samples)
    kurtosis = entries * np.vecdot(powers, powers) / (powers.sum(1) ** 2 + 1e-30)
    rank = int(QUANTILE * entries)
    # Noise's power in a bin is exponentially distributed.
    shares = entries * np.partition(powers, rank)[:, rank].astype(float) / -np.log(1 - QUANTILE)
    has_no_peak = powers.max(1) < (math.log(entries) + WHITE_PEAK) * powers.mean(1)
    shares[(kurtosis < 2 + WHITE_KURTOSIS / entries**0.5) & has_no_peak] = 0
    if (noisy := shares > LEAST_SHARE).any():
        variances = _subspace_variances(
            samples[noisy] if layout.in_frequency else samples[noisy].mT
        )
        shares[noisy] = np.minimum(shares[noisy], entries * variances)
    return np.where(shares > LEAST_SHARE, np.minimum(shares, 1), 0)


def shared_snr_db(csi: Csi, layout: Layout) -> float | None:
    """The SNR of some samples, where together they overrule what each shows alone.

    That is so of a channel below its noise, and of rich scattering, which is coloured, or else
    stays the same from one sample to the next.
    """
    samples = _live_samples(csi, layout)
    if samples[0].size < LEAST_ENTRIES:
        return None
    own = noise_shares(csi[:COMPARED_SAMPLES], layout)
    spectra = fft.fft2(samples, norm="ortho") if layout.in_frequency else samples.mT
    powers = _periodogram(spectra).reshape(-1, *spectra.shape[2:]).mean(0, dtype=float)
    powers /= powers.mean()
    # A window makes neighbouring bins alike, which halves the values that each mean is of.
    delays, angles = powers.mean(1), powers.mean(0)
    delay_margin, angle_margin = (
        1 + DEVIATIONS * (2 * len(profile) / samples.size) ** 0.5 for profile in (delays, angles)
    )
    least, quartile, middle = np.quantile(delays, [0, QUANTILE, 0.5])
    floor = np.median(own[own > 0]) if np.count_nonzero(own) > len(own) / 4 else 0
    if floor > COLOURED * delay_margin * least:
        return _snr_db(least) if quartile < delay_margin**0.5 * least else math.inf
    if floor > COLOURED * angle_margin * angles.min():
        return math.inf
    if ((own == 0) | (own > BURIED)).all() and middle / least < delay_margin < COLOURED:
        # The correlation of neighbouring subcarriers is about the channel's share of the energy.
        share = abs(fft.ifft(delays)[min(1, len(delays) - 1)])
        if WHITE_PEAK / samples.size < share**2 < (1 - BURIED) ** 2:
            return _snr_db(1 - max(share, 1 - middle))
    if own.all() and layout.in_frequency:
        sizes = abs(unit_vectors(samples[:COMPARED_SAMPLES].mT))  # with no gain, phase or timing
        changes = ((sizes[1:] - sizes[:-1]) ** 2).sum(3).mean((1, 2))
        if (repeats := REPEATED * changes < own[1:]).mean() > 0.5:
            return _snr_db(float(changes[repeats].mean()))
    return None


def median_snr_db(csi: Csi, layout: Layout) -> float:
    """Of what each sample shows alone. Infinite if that is no floor."""
    return _snr_db(float(np.median(noise_shares(csi, layout))))


def _snr_db(noise_share: float) -> float:
    """To a whole dB, as no estimate is finer."""
    if noise_share < LEAST_SHARE:
        return math.inf
    return float(round(10 * math.log10(max(1 / noise_share - 1, 1e-3))))


def _live_samples(csi: Csi, layout: Layout) -> Csi:
    """(samples, UE antennas, ...) at unit norm, without the nulls."""
    samples = unit_norm(csi).reshape(len(csi), layout.ue_antennas, *layout.shape[-2:])
    return live_entries(samples, layout)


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

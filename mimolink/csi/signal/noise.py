"""Estimates how much of a sample is white noise.

Noise fills every direction equally, and a channel leaves some nearly empty. Two estimators look for
those in each sample alone. A channel can only raise either one, so the lower is taken. Several
samples together can show that both are wrong.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mimolink.core import cancellation
from mimolink.csi.signal.filling import bridge_gaps
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import live_entries, unit_norm, unit_vectors

Shares = NDArray[np.float64]

LEAST_ENTRIES = 48  # in fewer, one sample's noise cannot be told from its channel
LEAST_SHARE = 1e-6  # a lower floor counts as none
QUANTILE = 0.25
LOW_QUANTILE = 0.05  # of the delays, for the level of a floor: the emptiest may be so by chance
WHITE_KURTOSIS = 20  # over √entries: the most by which white noise's kurtosis passes its mean of 2
WHITE_PEAK = 12  # noise's strongest bin passes log(entries) by this once in e¹² samples
MOST_DIMENSIONS = 64  # of the subspace estimator, whose time grows as their square
DEVIATIONS = 5  # which chance does not reach
WIDEST_MARGIN = 1.7  # with more chance than this in it, no profile can be called flat
COLOURED = 1.5  # a floor that is this far above the emptiest delay or angle is no white noise
REPEATED = 2  # nor is one that is this far above the difference between two samples' sizes,
MUCH_NOISE = 0.1  # if that is less than this, past which sizes hide much of the noise
BURIED = 0.7  # a share of noise, past which some samples look white
COMPARED_SAMPLES = 8


def noise_shares(csi: Csi, layout: Layout, snr_db: float | None = None) -> Shares:
    """Each sample's noise energy over its total: as `snr_db` says, or else estimated.

    The estimate is 0 for a sample that shows no floor: one that is clean, tiny or wholly white.
    """
    if snr_db is not None:
        return np.full(len(csi), 1 / (1 + 10 ** min(snr_db / 10, 300)) * (snr_db < np.inf))
    samples = _live_samples(csi, layout)
    if samples[0].size < LEAST_ENTRIES:
        return np.zeros(len(csi))
    shares, is_white = _floors(samples, layout)
    return shares * ~is_white


def shared_snr_db(csi: Csi, layout: Layout) -> float | None:
    """The SNR of some samples, where together they overrule what each shows alone.

    Their mean periodogram has far less chance in it. It shows a channel under noise that makes
    samples look white, and it shows rich scattering to be coloured, as noise is not.
    """
    samples = _live_samples(csi, layout)
    if samples[0].size < LEAST_ENTRIES // 2:
        return None
    floors, is_white = _floors(samples[:COMPARED_SAMPLES], layout)
    if not (floor := np.median(floors)):
        return None
    is_blind = is_white.any() or floor > BURIED or samples[0].size < LEAST_ENTRIES
    spectra = fft.fft2(samples, norm="ortho") if layout.in_frequency else samples.mT
    powers = _periodogram(spectra).reshape(-1, *spectra.shape[2:]).mean(0, dtype=float)
    delays, angles = powers.mean(1) / powers.mean(), powers.mean(0) / powers.mean()
    # A window makes neighbouring bins alike, which halves the values that each mean is of.
    delay_margin, angle_margin = (
        1 + DEVIATIONS * (2 * len(profile) / samples.size) ** 0.5 for profile in (delays, angles)
    )
    least, low, quartile, middle = np.quantile(delays, [0, LOW_QUANTILE, QUANTILE, 0.5])
    if floor > COLOURED * delay_margin * least:
        is_flat = quartile < max(COLOURED, delay_margin**0.5) * low
        return _snr_db(low) if is_flat else math.inf
    if floor > COLOURED * angle_margin * angles.min():
        return math.inf
    if is_blind and middle / least < delay_margin < WIDEST_MARGIN and middle < COLOURED * floor:
        # The correlation of neighbouring subcarriers is about the channel's share of the energy.
        share = abs(fft.ifft(delays)[min(1, len(delays) - 1)])
        if share**2 > WHITE_PEAK / samples.size:
            return _snr_db(middle if middle < 0.5 else min(middle, 1 - share))
    if layout.in_frequency:  # scattering may stay the same from one sample to the next
        sizes = abs(unit_vectors(samples[:COMPARED_SAMPLES].mT))  # with no gain, phase or timing
        changes = ((sizes[1:] - sizes[:-1]) ** 2).sum(3).mean((1, 2))
        is_copy = changes < LEAST_SHARE**2  # which repeats its noise too
        if (
            repeats := (changes < np.minimum(floors[1:] / REPEATED, MUCH_NOISE)) & ~is_copy
        ).mean() > 0.5:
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


def _floors(samples: Csi, layout: Layout) -> tuple[Shares, Mask]:
    """The share of each sample that lies in its floor, and whether nothing stands above that."""
    # A gap between subcarriers would leak like noise.
    bridged = bridge_gaps(samples, layout.grid) if layout.grid else samples
    powers = _periodogram(fft.fft2(bridged, norm="ortho") if layout.in_frequency else samples)
    entries = powers.shape[1]
    kurtosis = entries * np.vecdot(powers, powers) / (powers.sum(1) ** 2 + 1e-30)
    is_white = kurtosis < 2 + WHITE_KURTOSIS / entries**0.5
    is_white &= powers.max(1) < (math.log(entries) + WHITE_PEAK) * powers.mean(1)
    rank = int(QUANTILE * entries)
    # Noise's power in a bin is exponentially distributed.
    variances = np.partition(powers, rank)[:, rank].astype(float) / -np.log(1 - QUANTILE)
    if (noisy := (entries * variances > LEAST_SHARE) & ~is_white).any():
        matrices = samples[noisy] if layout.in_frequency else samples[noisy].mT
        variances[noisy] = _lowered_by_subspace(variances[noisy], matrices)
    shares = samples[0].size * variances
    return np.where(shares > LEAST_SHARE, np.minimum(shares, 1), 0), is_white


def _periodogram(spectra: Csi) -> NDArray[np.float32]:
    """(samples, bins) of power in angle and delay, under a Hann window against leakage."""
    gain = 1.0
    for _ in range(2):  # each of the last two axes in turn
        cancellation.check()
        if spectra.shape[2] >= 8:
            wrapped = np.concatenate([spectra[:, :, -1:], spectra, spectra[:, :, :1]], 2)
            spectra, gain = 2 * spectra - wrapped[:, :, :-2] - wrapped[:, :, 2:], 6 * gain
        spectra = spectra.mT
    return (spectra.real**2 + spectra.imag**2).reshape(len(spectra), -1) / gain


def _lowered_by_subspace(variances: Shares, samples: Csi) -> Shares:
    """The noise's variances, or what the other columns cannot predict of the weakest quarter.

    samples: (samples, UE antennas, subcarriers or taps, antennas). It needs no calibrated array
    or even grid. The squared Cholesky pivots of noise's Gram matrix are chi-squared (Bartlett).
    """
    matrices = samples.swapaxes(1, 2).reshape(len(samples), samples.shape[2], -1)
    if matrices.shape[1] > matrices.shape[2]:
        matrices = matrices.mT
    if matrices.shape[1] < 4:
        return variances
    order = np.argsort(-np.vecdot(matrices, matrices).real)
    order = order[:, :: -(-order.shape[1] // MOST_DIMENSIONS)]
    matrices = matrices[np.arange(len(order))[:, None], order].astype(complex)
    _, size, length = matrices.shape
    factors = np.linalg.cholesky(matrices @ matrices.mT.conj() + 1e-14 * np.eye(size))
    weakest = np.arange(size - size // 4, size)
    freedom = (length - weakest).sum()
    own = (factors[:, weakest, weakest].real ** 2).sum(1) / freedom
    # It has far fewer values than the periodogram, so it counts only well beyond chance.
    is_lower = own < variances * np.exp(-(DEVIATIONS + 1) / freedom**0.5)
    return np.where(is_lower, own * (1 + 2 / freedom**0.5), variances)

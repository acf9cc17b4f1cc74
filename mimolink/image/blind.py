"""Blind correction of the equalised symbols of a tile, which has no room for pilots.

Each correction is made only where a likelihood-ratio test finds the error, so that a perfect radio
loses almost nothing.
"""

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.image.streams import Matrices
from mimolink.radio.spreading import despread

PHASE_NOISE = 0.8  # radians, from the plain copy's noise: one value in 10,000 slips a turn
GAINS = np.exp(np.linspace(-0.2, 0.2, 161, dtype=np.float32))  # within 1.7 dB
PHASES = np.radians(np.linspace(-12, 12, 17, dtype=np.float32))
USUAL_AGREEMENT = np.exp(-(PHASE_NOISE**2) / 2)  # the mean cosine of that noise
LEAST_EVIDENCE = 4  # nats, for an error rather than none


def cancel_leaks(symbols: Matrices) -> Matrices:
    """Take the strongest stream out of the others, with which it was sent uncorrelated.

    symbols: (tiles, streams, uses). Unequal receive antennas cause such leaks.
    """
    strong, others = symbols[:, :1], symbols[:, 1:]
    strong_energy, energies = (np.vecdot(each, each).real + 1e-20 for each in (strong, others))
    leaks = np.vecdot(strong, others) / strong_energy
    evidence = symbols.shape[2] * abs(leaks) ** 2 * strong_energy / energies
    trust = np.maximum(1 - LEAST_EVIDENCE / (evidence + 1e-20), 0)
    return np.concatenate([strong, others - (trust * leaks)[..., None] * strong], axis=1)


def despread_coherently(symbols: Matrices, noise: Float32Array, carriers: int) -> Float32Array:
    """The (tiles, streams, reals) values, free of a gain and a phase that all streams share.

    They are found by maximum likelihood: only the right ones make each carrier agree with its plain
    copy. noise: (tiles,), of the strongest stream. carriers: how many that stream starts with.
    """
    values, turned = despread(np.stack([symbols, 1j * symbols]).view(np.float32))
    if not carriers:
        return values
    sent, sent_turned = (each[:, None, 0, : 3 * carriers] for each in (values, turned))
    gains = _likeliest(GAINS, sent, noise, GAINS[:, None])
    phases = _likeliest(PHASES, sent + PHASES[:, None] * sent_turned, noise, gains)
    return (values * np.cos(phases) + turned * np.sin(phases)) / gains


def _likeliest(
    choices: Float32Array, values: Float32Array, noise: Float32Array, gains: Float32Array
) -> Float32Array:
    """(tiles, 1, 1). values: (tiles, choices or 1, reals). The middle choice is no error."""
    copies, cosines, sines = np.split(values, 3, axis=2)
    noise = noise[:, None, None]
    expected = copies * PHASE_NOISE / np.sqrt(noise) / gains
    concentrations = 1.3 / (PHASE_NOISE**2 + noise / (cosines**2 + sines**2 + 1e-20))  # von Mises
    likelihoods = np.vecdot(concentrations, np.cos(expected - np.arctan2(sines, cosines)))
    # A larger gain also shrinks the copies' noise, which is no evidence for it.
    likelihoods *= USUAL_AGREEMENT ** (1 - gains[..., 0] ** -2)
    # More noise than was stated shows as poor agreement at best, and weakens the evidence.
    agreement = likelihoods.max(1, keepdims=True) / concentrations.sum(2).mean(1, keepdims=True)
    likelihoods *= np.clip(agreement / USUAL_AGREEMENT, 0, 1) ** 2
    likelihoods -= np.linspace(-2, 2, len(choices)) ** 2 / 2  # a Gaussian prior
    likelihoods[:, len(choices) // 2] += LEAST_EVIDENCE
    return choices[likelihoods.argmax(1), None, None]

"""Precoded pilots, from which the receiver mends its picture of the channel and finds the noise."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mimolink.core.arrays import Complex128Array, Float32Array, IntArray
from mimolink.image.streams import DEAD_STREAM, Matrices, Streams, gram_inverse
from mimolink.radio.sequences import fixed_signs

PILOT_DENSITY = 0.7  # times the root of the symbols, which balances their cost against their error
SHRINKAGE = 1.5  # a correction must be this many times what noise alone would fit
LEAST_NOISE = 1e-9  # of the received power


@dataclass(frozen=True)
class Pilots:
    """QPSK symbols on every stream, in channel uses that are spaced evenly over the image."""

    blocks: IntArray  # (pilots,)
    uses: IntArray  # (pilots,)
    symbols: Matrices  # (pilots, streams)

    @classmethod
    def place(cls, blocks: int, uses: int, streams: int) -> Self:
        count = max(round(PILOT_DENSITY * math.sqrt(blocks * uses * streams)), 3 * streams)
        places = np.arange(count) * (blocks * uses) // count
        symbols = (fixed_signs("pilots", count, 2 * streams) * math.sqrt(0.5)).view(np.complex64)
        return cls(*np.divmod(places, uses), symbols)

    def equalise(self, received: Matrices, streams: Streams) -> tuple[Matrices, Float32Array]:
        """Unbiased LMMSE: (blocks, streams, uses), and the (blocks, streams) noise of a real."""
        channel, variance = self._estimate(received, streams.precoded_channel)
        # The sender gives a noisy stream little power, so that it interferes little.
        amplitudes = np.sqrt(np.minimum(0.25 / streams.noise.astype(float), 1))[:, None]
        loaded = channel * amplitudes
        inverse = gram_inverse(loaded, np.full((1, 1), variance))
        errors = variance * abs(inverse.diagonal(axis1=1, axis2=2))
        gains = np.maximum(1 - errors, DEAD_STREAM)
        equaliser = (amplitudes.mT / gains[..., None]) * (inverse @ loaded.mT.conj())
        noise = np.where(gains > DEAD_STREAM, amplitudes[:, 0] ** 2 * errors, 1) / gains / 2
        return equaliser.astype(np.complex64) @ received, noise.astype(np.float32)

    def _estimate(self, received: Matrices, known: Matrices) -> tuple[Complex128Array, float]:
        """The precoded channel and the noise variance, by least squares with James-Stein shrinkage.

        One matrix for all blocks is estimated whole. Of a matrix for each block, only the complex
        gain of each receive antenna can be.
        """
        heard = received[self.blocks, :, self.uses].astype(complex)  # (pilots, antennas)
        channel = known.astype(complex)
        expected = (channel[self.blocks % len(known)] @ self.symbols[..., None])[..., 0]
        surprise = heard - expected
        if len(known) == 1:
            change = np.linalg.lstsq(self.symbols, surprise)[0].T
            fitted, unknowns = self.symbols @ change.T, change.size
        else:
            gains = np.vecdot(expected.T, surprise.T) / (np.sum(abs(expected) ** 2, 0) + 1e-30)
            change, fitted, unknowns = gains[:, None] * channel, gains * expected, len(gains)
        variance = np.sum(abs(surprise - fitted) ** 2) / (surprise.size - unknowns)
        variance = max(variance, LEAST_NOISE * np.mean(abs(heard) ** 2), 1e-30)
        trust = 1 - SHRINKAGE * unknowns * variance / (np.sum(abs(fitted) ** 2) + 1e-30)
        return channel + max(trust, 0) * change, float(variance)

"""Turns a MIMO channel into parallel streams: the precoder, the equaliser and the noise heatmap."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.channels.rayleigh import noise_variance

Matrices = NDArray[np.complex64]

DEAD_STREAM = 1e-6  # the SNR that a stream of no gain at all is taken to have
QUIETEST = 1e-3  # the least that a heatmap states: the networks gain nothing from being told less


@dataclass(frozen=True)
class Streams:
    """The first axis counts tiles, or has one entry for all of them."""

    precoder: Matrices  # (tiles, transmit antennas, streams)
    equaliser: Matrices  # (tiles, streams, receive antennas)
    heatmap: NDArray[np.float32]  # (tiles, streams): the noise of each real value once equalised

    @classmethod
    def plan(
        cls,
        channel: Matrices,
        snr_db: float | NDArray[np.floating],
        streams: int,
        svd: bool = True,
        channel_error: float = 0,
    ) -> Self:
        """From the channel as both ends know it, (tiles, receive, transmit antennas).

        channel_error: the variance of each entry's error, whose interference counts as noise.
        """
        known = channel.astype(np.complex128)
        if svd:
            precoder = _right_singular_vectors(known)[..., :streams]
        else:
            precoder = np.tile(np.eye(known.shape[2], streams, dtype=complex), (len(known), 1, 1))
        effective = known @ precoder
        variance = np.reshape(noise_variance(snr_db, streams) + streams * channel_error, (-1, 1))
        inverse = _gram_inverse(effective, variance * DEAD_STREAM)
        noise = variance / 2 * abs(inverse.diagonal(axis1=1, axis2=2))
        return cls(
            precoder.astype(np.complex64),
            (inverse @ effective.mT.conj()).astype(np.complex64),
            np.maximum(noise, QUIETEST).astype(np.float32),
        )

    def through(self, true_channel: Matrices, snr_db: float) -> Self:
        """For a receiver that has measured the precoded channel, as precoded pilots let it.

        The heatmap stays the one that the sender used. The least-squares estimate is scaled to
        stand in for the unbiased one that the decoder expects.
        """
        measured = true_channel.astype(np.complex128) @ self.precoder
        variance = noise_variance(snr_db, measured.shape[2]).reshape(1, 1)
        estimator = _gram_inverse(measured, variance) @ measured.mT.conj()
        equaliser = (1 + 2 * self.heatmap[..., None]) * estimator
        return replace(self, equaliser=equaliser.astype(np.complex64))


def _right_singular_vectors(channel: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Free of the SVD's arbitrary choices, so that two ends on two machines find the same ones."""
    tie_breaker, reference = _conventions(channel.shape[2])
    vectors = np.linalg.svd(channel * tie_breaker, full_matrices=False).Vh.mT.conj()
    return np.asarray(vectors * np.exp(-1j * np.angle(reference @ vectors))[:, None])


@cache
def _conventions(count: int) -> tuple[NDArray[np.float64], NDArray[np.complex128]]:
    """Weights that order equal singular values, and a vector orthogonal to no usual one."""
    antennas = np.arange(count)
    return 1 - 1e-9 * antennas, np.exp(1j * antennas**2) / np.sqrt(1 + antennas)


def _gram_inverse(
    channel: NDArray[np.complex128], ridge: NDArray[np.float64]
) -> NDArray[np.complex128]:
    """(HᴴH + ridge)⁻¹, which stays sound however far the ridge lies below the gains."""
    _, gains, right = np.linalg.svd(channel, full_matrices=False)
    return np.asarray(right.mT.conj() / (gains**2 + ridge)[:, None] @ right)

"""The linear baseline for images: principal components sent as they are, with the best powers."""

import numpy as np

from mimolink.channels.rayleigh import noise_variance
from mimolink.core.arrays import Float64Array
from mimolink.image.metrics import psnr_db
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Pixels

LEAST_FITTING_TILES = 5000


class LinearScheme:
    """The strongest components go on the strongest stream, and the receiver is LMMSE."""

    def __init__(self, fitting: Pixels) -> None:
        values = fitting.reshape(len(fitting), -1).astype(np.float32)
        self._mean = values.mean(0)
        values -= self._mean
        variances, components = np.linalg.eigh(values.T @ values / len(values))
        self._variances, self._components = variances[::-1].clip(1e-6), components[:, ::-1].copy()

    def psnrs_db(self, tiles: Pixels, channels: Matrices, uses: int, snr_db: float) -> Float64Array:
        """The power constraint holds on average over images, which favours this scheme."""
        antennas = channels.shape[2]
        count = min(2 * antennas * uses, len(self._variances))
        variances, components = self._variances[:count], self._components[:, :count]
        gains = np.linalg.svdvals(channels).repeat(2 * uses, axis=1)[:, :count]
        noise = np.float32(noise_variance(snr_db, antennas) / 2) / gains**2
        # Reverse water-filling: a component gets level * √(variance * noise) - noise, or nothing.
        root = np.sqrt(variances * noise)
        level = ((antennas * uses + noise.cumsum(1)) / root.cumsum(1)).min(1, keepdims=True)
        power = np.maximum(level * root - noise, 0)
        values = (tiles.reshape(len(tiles), -1) - self._mean) @ components
        unit_noise = np.random.default_rng(1).standard_normal(values.shape, np.float32)
        received = np.sqrt(power / variances) * values + np.sqrt(noise) * unit_noise
        estimate = received * np.sqrt(power * variances) / (power + noise)
        restored = np.rint(estimate @ components.T + self._mean).clip(0, 255).astype(np.uint8)
        return psnr_db(tiles.reshape(restored.shape), restored)

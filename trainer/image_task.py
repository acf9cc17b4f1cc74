"""ViT-MIMO's training data: tiles, each with a channel draw, an SNR and noise of its own."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.channels.rayleigh import complex_normal, noise_variance
from mimolink.image.streams import Streams
from mimolink.parallel import cut
from trainer.settings import Snrs
from trainer.vit_mimo import VitMimo

VALIDATION_BATCH = 250
RATE_SCALES = {"bypass": 0.25, "gains": 3, "radii": 3}


class ImageTask:
    def __init__(
        self,
        network: VitMimo,
        training: NDArray[np.uint8],
        validation: NDArray[np.uint8],
        snrs: Snrs,
    ) -> None:
        """training, validation: (count, 32, 32, 3)."""
        self.network, self.snrs = network, snrs
        self.training, self.validation = training, validation
        self.samples = len(training)

    def batch(self, indices: NDArray[np.int64], rng: np.random.Generator) -> tuple[Tensor, ...]:
        tiles = self.training[indices]
        mirrored, upturned, transposed = rng.random((3, len(tiles))) < 0.5
        tiles[mirrored] = tiles[mirrored, :, ::-1]
        tiles[upturned] = tiles[upturned, ::-1]
        tiles[transposed] = tiles[transposed].swapaxes(1, 2)
        return self._with_channels(tiles, rng)

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        rng = np.random.default_rng(0)
        return [
            self._with_channels(tiles, rng) for (tiles,) in cut(VALIDATION_BATCH, self.validation)
        ]

    def rate_scale(self, parameter: str) -> float:
        return RATE_SCALES.get(parameter.split(".")[1], 1)

    def _with_channels(
        self, tiles: NDArray[np.uint8], rng: np.random.Generator
    ) -> tuple[Tensor, ...]:
        """Precoding and equalising leave only the equalised noise, so that is all we add."""
        settings, count = self.network.settings, len(tiles)
        channel = complex_normal(rng, count, settings.antennas, settings.antennas)
        low, high, usual = self.snrs
        snr_db = (
            rng.uniform(low, high, count)
            if usual is None
            else rng.triangular(low, usual, high, count)
        )
        streams = Streams.plan(channel, snr_db, settings.antennas, settings.svd)
        deviation = np.sqrt(noise_variance(snr_db, settings.antennas), dtype=np.float32)
        noise = complex_normal(rng, count, settings.antennas, settings.uses)
        noise = streams.equaliser * deviation[:, None, None] @ noise
        return (
            torch.tensor(tiles) / 255,
            torch.from_numpy(streams.heatmap),
            torch.view_as_real(torch.from_numpy(noise)),
        )

"""The denoiser's training data. A batch of crops crosses the link as the parts of one image."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.channels.rayleigh import complex_normal, noise_variance
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo.allocation import SLOT_POWER, Planner, worst_noise
from mimolink.image.photo.estimate import Estimate, Posterior
from mimolink.image.photo.source import best_of, drafts
from mimolink.image.photo.syntax import WATERS
from mimolink.image.photo.transform import Pyramid, colour_angles, to_planes
from mimolink.image.photo.variances import Codebook
from mimolink.image.tiling import Pixels
from trainer.image.photo.network import CROP, PhotoNetwork

CPU = torch.device("cpu")
VALIDATION_BATCHES, VALIDATION_CROPS = 24, 8
RATIOS = (1 / 48, 1 / 5)
SNRS_DB = (-2, 10, 22)  # the least, the usual and the most
STREAMS = (1, 2, 2, 2, 4)
WRONG_SNR_SHARE = 0.15
RATE_SCALES = {"analysis": 0.15, "synthesis": 0.15, "prior": 4}


class PhotoTask:
    def __init__(
        self,
        network: PhotoNetwork,
        codebook: Codebook,
        training: Sequence[Pixels],
        validation: Sequence[Pixels],
    ) -> None:
        self.network, self._codebook = network, codebook
        self._training, self._validation = (
            [(pixels, colour_angles(pixels[::2])) for pixels in part]
            for part in (training, validation)
        )
        # A sample is a crop, and an epoch has as many as cover the photographs once.
        self._owners = np.repeat(
            np.arange(len(training)), [p.size // 3 // CROP**2 for p in training]
        )
        self.samples = len(self._owners)

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device = CPU
    ) -> tuple[Tensor, ...]:
        crops = [_crop(self._training[owner], rng) for owner in self._owners[indices]]
        return tuple(tensor.to(device) for tensor in self._send(crops, rng))

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        rng = np.random.default_rng(0)
        owners = rng.integers(len(self._validation), size=(VALIDATION_BATCHES, VALIDATION_CROPS))
        return [self._send([_crop(self._validation[i], rng) for i in row], rng) for row in owners]

    def rate_scale(self, parameter: str) -> float:
        return RATE_SCALES.get(parameter.rpartition(".")[2], 1)

    def _send(self, crops: list[Float32Array], rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The digital layer is taken to arrive, at its cost in power."""
        planes, source = np.concatenate(crops), None
        pyramid = Pyramid(*planes.shape)
        coefficients = pyramid.analyse(planes)
        while not source:  # until a channel is drawn that can carry it
            noise = _slot_noise(planes.size, snr_db := rng.triangular(*SNRS_DB), rng)
            planner = Planner(noise, worst_noise(noise, snr_db), 0, SLOT_POWER * len(noise))
            choices = drafts(coefficients, pyramid, self._codebook, planner)
            source = best_of(choices, angles=np.zeros(3, np.int64))
        (layout, water), told = source.allocate(planner), source.description
        if rng.random() < WRONG_SNR_SHARE:
            noise = noise * np.float32(4 ** rng.uniform(-1, 1))
        received = np.sqrt(noise) * rng.standard_normal(len(noise), np.float32)
        received[layout.slots] += layout.amplitudes(WATERS[water]) * source.values[layout.order]
        posterior = Posterior.lmmse(received, noise, layout, WATERS[water], told.analogue_levels)
        estimate = Estimate.of(posterior, told.coarse_values, told.levels, told.unit, pyramid)
        errors = pyramid.first_level(coefficients) / np.float32(estimate.scale) - estimate.means
        arrays = (estimate.means, estimate.heatmap, estimate.shares, errors)
        return tuple(torch.from_numpy(array).unflatten(0, (-1, 3)) for array in arrays)


def _crop(photograph: tuple[Pixels, IntArray], rng: np.random.Generator) -> Float32Array:
    """Turned, mirrored and with its colours' signs changed, all at random."""
    pixels, angles = photograph
    top, left = rng.integers(np.array(pixels.shape[:2]) - CROP + 1)
    crop = np.rot90(pixels[top : top + CROP, left : left + CROP], int(rng.integers(4)))
    planes = to_planes(crop[:: rng.choice([1, -1])], angles)
    planes[1:] *= rng.choice([1, -1], (2, 1, 1))
    return planes


def _slot_noise(values: int, snr_db: float, rng: np.random.Generator) -> Float32Array:
    """Of one Rayleigh draw, at a random ratio."""
    streams, ratio = rng.choice(STREAMS), math.exp(rng.uniform(*np.log(RATIOS)))
    gains = np.linalg.svdvals(complex_normal(rng, streams, streams)) ** 2
    noise = noise_variance(snr_db, streams) / 2 / gains
    return np.repeat(noise.astype(np.float32), round(2 * ratio * values))

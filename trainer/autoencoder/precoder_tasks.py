"""What a two-sided model is trained on, and its losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mimolink.csi.codecs.imported.exact import Payload
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.precoders import each_layer
from mimolink.csi.signal.transforms import unit_vectors
from trainer.autoencoder.complex import Complex
from trainer.autoencoder.frozen import FrozenDecoder
from trainer.autoencoder.two_sided import Decoder, Encoder, direction_of
from trainer.engine.layers import TINY

SMALLER_SHARE = 0.1  # of the samples, which are cut to fewer ports and subbands
GUIDE_WEIGHT, GUIDE_DECAY = 3.0, 0.995  # of the direction's error in the loss, and with each step
VALIDATION_BATCH = 500


def quantised(latents: Tensor, steps: Tensor) -> Tensor:
    """The decoder's input, with a straight-through gradient. A step of 0 is a value not sent."""
    cells = (latents.clamp(max=1 - 1e-6) / steps.clamp(min=TINY)).floor()
    return (latents + ((cells + 0.5) * steps - latents).detach()) * (steps > 0)


def sgcs_error(ideal: Tensor, recovered: Tensor) -> Tensor:
    """1 - SGCS of the batch, on the ports and subbands that each ideal layer has."""
    wanted, given = Complex(*ideal.unbind(-1)), Complex(*recovered.unbind(-1))
    energies = (given.energy() * (wanted.energy().sum(1, keepdim=True) > 0)).sum(2)
    cosines = (wanted.conj() * given).sum(2).energy() / (energies + TINY)
    return 1 - cosines.sum() / wanted.energy().sum()


class Pair(nn.Module):
    """An encoder and a decoder, whose loss is 1 - SGCS in dB."""

    guide: Tensor

    def __init__(self, encoder: Encoder, decoder: Decoder | FrozenDecoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.register_buffer("guide", torch.tensor(GUIDE_WEIGHT))

    def forward(self, layers: Tensor, steps: Tensor) -> Tensor:
        recovered, direction = self.decoder.with_direction(quantised(self.encoder(layers), steps))
        loss = sgcs_error(layers, recovered)
        if self.training:  # far from the right direction, the SGCS has no slope towards it
            errors = direction - direction_of(layers, self.decoder.panel)
            loss = loss + self.guide.mul_(GUIDE_DECAY).clone() * errors.square().mean()
        return 10 * loss.clamp(min=TINY).log10()


@dataclass(frozen=True)
class LayerTask:
    """Each sample is one of a channel's layers, at one of the payloads."""

    network: nn.Module
    panel: Panel
    payloads: Sequence[Payload]
    training: Csi  # (samples, subbands, ports, rank)
    validation: Csi
    mirror: bool
    pads: bool

    @property
    def samples(self) -> int:
        return len(self.training)

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]:
        layers = self.training[
            indices, ..., rng.integers(self.training.shape[3], size=len(indices))
        ]
        elements = layers.reshape(*layers.shape[:2], *self.panel)
        elements = _mirrored(elements, rng) if self.mirror else elements
        elements = _cut(elements, rng) if self.pads else elements
        return tuple(part.to(device) for part in self._inputs(elements.reshape(layers.shape), rng))

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        inputs = self._inputs(each_layer(self.validation), np.random.default_rng(0))
        return list(zip(*(part.split(VALIDATION_BATCH) for part in inputs), strict=True))

    def rate_scale(self, parameter: str) -> float:
        return _rate_scale(parameter)

    def _inputs(self, layers: Csi, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The layers, and the quantiser's step for each of their values."""
        values, depths = np.array(self.payloads).T[..., None]
        steps = np.float32(np.where(np.arange(values.max()) < values, 0.5**depths, 0))
        return as_tensor(layers), torch.tensor(rng.choice(steps, len(layers)))


class Imitator(nn.Module):
    """An encoder, whose loss is the NMSE in dB against another's latent values."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, layers: Tensor, latents: Tensor) -> Tensor:
        errors = (self.encoder(layers) - latents).square().sum()
        return 10 * (errors / (latents - 0.5).square().sum()).log10()


@dataclass(frozen=True)
class LatentTask:
    network: Imitator
    training: tuple[Tensor, Tensor]  # layers, and their latents
    validation: tuple[Tensor, Tensor]

    @property
    def samples(self) -> int:
        return len(self.training[0])

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]:
        return tuple(part[indices].to(device) for part in self.training)

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        return list(zip(*(part.split(VALIDATION_BATCH) for part in self.validation), strict=True))

    def rate_scale(self, parameter: str) -> float:
        return _rate_scale(parameter)


def _mirrored(elements: Csi, rng: np.random.Generator) -> Csi:
    """As likely: azimuths mirrored, gains conjugated, and polarisations swapped or turned.

    elements: (samples, subbands, polarisations, columns, rows).
    """
    mirrored, conjugated, swapped, turns = rng.random((4, len(elements), 1, 1, 1, 1), np.float32)
    elements = np.where(mirrored < 0.5, elements, np.flip(elements, 3))
    elements = np.where(conjugated < 0.5, elements, np.flip(elements, (1, 3, 4)).conj())
    elements = np.where(swapped < 0.5, elements, np.flip(elements, 2))
    elements[:, :, 1:] *= np.exp(2j * math.pi * turns)
    return elements


def _cut(elements: Csi, rng: np.random.Generator) -> Csi:
    """Some samples keep only their first subbands, columns and rows, as smaller input would."""
    for index in np.flatnonzero(rng.random(len(elements)) < SMALLER_SHARE):
        sample = elements[index]
        subbands, _, columns, rows = rng.integers(sample.shape) + 1
        sample[subbands:] = sample[:, :, columns:] = sample[..., rows:] = 0
        sample[:] = unit_vectors(sample.reshape(len(sample), -1)).reshape(sample.shape)
    return elements


def as_tensor(layers: Csi) -> Tensor:
    return torch.view_as_real(torch.tensor(layers))


def _rate_scale(parameter: str) -> float:
    return 0.15 if "fully_connected" in parameter else 0.5

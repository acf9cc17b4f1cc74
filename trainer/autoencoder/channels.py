"""Trains a published network on channels, and then imports it as a user's own would be."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mimolink.channels.generate import generate
from mimolink.core.arrays import evenly_spaced
from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.imported.convention import takes, to_channels, to_rows
from mimolink.csi.codecs.imported.fitting import fit_network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import norms
from mimolink.errors import InvalidInputError
from mimolink.link.baseline import curve_of
from mimolink.link.importing import MOST_SAMPLES, scored_fields
from mimolink.runtime.folder import Files, ModelFolder
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.imported import PART, Convention, ImportedManifest
from trainer.autoencoder.networks import NETWORKS
from trainer.autoencoder.recipe import AutoencoderRecipe
from trainer.csi.data import SCENARIO_SEED
from trainer.engine.export import export, round_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import load_weights, open_parent, train
from trainer.engine.split import validation_mask

TAPS, PEAK = 32, 0.5  # as the papers prepare a channel
VALIDATION_BATCH = 500
RATE_SCALE = 0.3


class Autoencoder(nn.Module):
    def __init__(self, network: str, rows: int, columns: int, values: int) -> None:
        super().__init__()
        self.encoder = NETWORKS[network].encoder(rows, columns, values)
        self.decoder = NETWORKS[network].decoder(rows, columns, values)

    def forward(self, matrices: Tensor) -> Tensor:
        """The loss: the batch's NMSE in dB."""
        errors = (self.decoder(self.encoder(matrices)) - matrices).square().sum((1, 2, 3))
        return 10 * (errors / matrices.square().sum((1, 2, 3))).mean().log10()


@dataclass(frozen=True)
class MatrixTask:
    network: Autoencoder
    training: Tensor  # (samples, parts, angles, taps)
    validation: Tensor

    @property
    def samples(self) -> int:
        return len(self.training)

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]:
        return (self.training[indices].to(device),)

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        return [(batch,) for batch in self.validation.split(VALIDATION_BATCH)]

    def rate_scale(self, parameter: str) -> float:
        return RATE_SCALE


def train_for_channels(recipe: AutoencoderRecipe) -> ImportedManifest | None:
    parent, source = open_parent(recipe, ImportedManifest), _source(recipe)
    layout, csi = source.layout, source.read()
    shape = (2, layout.antennas, min(layout.length, TAPS) if layout.in_frequency else layout.length)
    convention = Convention(axes=(PART, "angle", "delay"), shape=shape, gain=PEAK)
    test = CsiSource.open(recipe.test, **recipe.read_options) if recipe.test else None
    if layout.of_precoders or (test and not takes(convention, test.layout)):
        raise InvalidInputError("give --data and --test channels of one shape, or a --payload.")
    csi = csi[norms(csi) > 0]
    held_out = validation_mask(len(csi), recipe.out)
    known, validation = csi[~held_out], csi[held_out]
    matrices = [_matrices(part, layout, convention) for part in (known, validation)]
    values, fingerprint = (
        max(int(recipe.ratio * math.prod(shape)), 1),
        hashlib.sha256(csi.data).hexdigest(),
    )
    with open_hardware(recipe.device) as hardware:
        torch.manual_seed(recipe.seed)
        network = Autoencoder(recipe.network, *shape[1:], values)
        if parent:
            load_weights(network, parent)
        task = MatrixTask(network, *matrices)
        training = train(task, recipe, hardware, source.origin, fingerprint, parent)
        if not hardware.leads:
            return None
    known = known[evenly_spaced(len(known), MOST_SAMPLES)]
    fit = fit_network(
        *_as_imported(_export(network, matrices[1])), known, validation, layout, convention
    )
    codec = ImportedCodec(recipe.model_name, fit.spec, fit.files, {})
    manifest = ImportedManifest(
        name=codec.name,
        default=recipe.default,
        network={"network": recipe.network},
        training=training,
        test=curve_of(codec, test.layout, test.blocks()) if test else {},
        **scored_fields(fit, validation, layout),
    )
    ModelFolder(recipe.out, manifest).write(fit.files)
    return manifest


def _source(recipe: AutoencoderRecipe) -> CsiSource:
    if recipe.data:
        return CsiSource.open(recipe.data, **recipe.read_options)
    drawn = generate(str(recipe.scenario), recipe.samples, SCENARIO_SEED, panel=recipe.panel)
    source = CsiSource.of(drawn, panel=recipe.panel)
    source.origin = f"{recipe.scenario}, seed {SCENARIO_SEED}"
    return source


def _matrices(csi: Csi, layout: Layout, convention: Convention) -> Tensor:
    channels = to_channels(csi, layout, convention)
    rows, _ = to_rows(channels[norms(channels) > 0], convention)
    return torch.from_numpy(rows).unflatten(1, convention.shape)


def _export(network: Autoencoder, matrices: Tensor) -> Files:
    round_weights(network)

    def some_matrices(count: int) -> dict[str, Tensor]:
        return {"csi": matrices[torch.arange(count) % len(matrices)]}

    def some_values(count: int) -> dict[str, Tensor]:
        return {"values": network.encoder(*some_matrices(count).values()).detach()}

    return {
        ENCODER: export(network.encoder, some_matrices, "values"),
        DECODER: export(network.decoder, some_values, "csi"),
    }


def _as_imported(files: Files) -> tuple[OnnxFile, OnnxFile]:
    with TemporaryDirectory() as folder:
        for name, graph in files.items():
            Path(folder, name).write_bytes(graph)
        return OnnxFile(Path(folder, ENCODER)), OnnxFile(Path(folder, DECODER))

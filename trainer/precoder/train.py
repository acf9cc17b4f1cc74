"""From CSI to a model folder of TransNet+ for precoders."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor

from mimolink.channels import tr38901
from mimolink.core.progress import stderr
from mimolink.csi.codecs.paths.pursuit.codec import PursuitCodec
from mimolink.csi.codecs.precoder_net.alignment import LayerAligner
from mimolink.csi.codecs.precoder_net.codec import LEAST_PAYLOAD, PrecoderNetCodec
from mimolink.csi.codecs.precoder_net.prior import Prior, condition
from mimolink.csi.codecs.precoder_net.trellis import LEVELS, MOST_RATE
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.csi.signal.metrics import Mean
from mimolink.csi.signal.precoders import MOST_RANK, mean_sgcs
from mimolink.errors import InvalidInputError
from mimolink.link.baseline import Comparison
from mimolink.runtime.folder import Files, ModelFolder
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.precoder import PrecoderManifest, PrecoderSpec
from mimolink.runtime.manifests.transnet import QUANTISER
from mimolink.runtime.sessions import Runtime
from trainer.engine.export import export, round_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import load_weights, open_parent, train
from trainer.engine.split import validation_mask
from trainer.precoder.channels import draw_eigenvectors, read_eigenvectors
from trainer.precoder.data import LayerData
from trainer.precoder.network import PrecoderNet
from trainer.precoder.recipe import PrecoderRecipe
from trainer.precoder.settings import NetworkSettings

PCA_SAMPLES = 24_000
VALIDATION_DRAWS = 2  # of a layer and a budget, for each validation sample
SCORED_SAMPLES = 100
SCORED_LAYER_BITS = (32, 64, 128, 256, 384)
LEVEL_SPREAD = 1.04
# By part of a parameter's name. Principal components are a fine start, and should move slowly.
RATE_SCALES = {
    "prior.fully_connected": 0.02,
    "fully_connected": 0.1,
    "log_variances": 1,
    "prior.": 0.3,
    "readout": 0.3,
}


@dataclass(frozen=True)
class PrecoderTask:
    network: PrecoderNet
    data: LayerData
    validation: LayerData
    mirror: bool

    @property
    def samples(self) -> int:
        return len(self.data.tokens)

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]:
        return self.data.batch(indices, rng, self.mirror)

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        rng, every = np.random.default_rng(0), np.arange(len(self.validation.tokens))
        return [self.validation.batch(every, rng) for _ in range(VALIDATION_DRAWS)]

    def rate_scale(self, parameter: str) -> float:
        return next((RATE_SCALES[part] for part in RATE_SCALES if part in parameter), 1)


def train_precoder(recipe: PrecoderRecipe) -> PrecoderManifest | None:
    """The manifest that was written; None in the other processes of a torchrun."""
    parent = open_parent(recipe, PrecoderManifest)
    description, panel, ideal = _eigenvectors(recipe)
    test = read_eigenvectors(recipe.test, recipe, recipe.subbands)[2] if recipe.test else None
    spec = _spec(recipe, panel, ideal.shape[1])
    if test is not None and test.shape[1:3] != ideal.shape[1:3]:
        raise InvalidInputError("--test has other ports or subbands than the training data.")
    if parent and parent.manifest.spec != spec:
        raise InvalidInputError(
            f"{parent.manifest.name} has {parent.manifest.spec}, and this run has {spec}. "
            "Give the same, or leave out --start-from."
        )
    settings = recipe.part(NetworkSettings, parent.manifest.network if parent else None)
    held_out = validation_mask(len(ideal), recipe.out)
    others = [name.strip() for name in recipe.mix.split(",") if name.strip()]
    mixed = (draw_eigenvectors(name, len(ideal) // 2, panel, spec.subbands) for name in others)
    parts = [ideal[~held_out], *(part[..., : ideal.shape[-1]] for part in mixed)]
    data, validation = (LayerData.of(own, spec) for own in (np.concatenate(parts), ideal[held_out]))
    description = ", ".join([description, *others])
    with open_hardware(recipe.device) as hardware:
        torch.manual_seed(recipe.seed)
        network, rng = PrecoderNet(spec, settings), np.random.default_rng(0)
        if parent:
            load_precoder_weights(network, parent)
        else:
            drawn = rng.integers(len(data.tokens), size=min(PCA_SAMPLES, 8 * len(data.tokens)))
            network.start_as_pca(*data.batch(drawn, rng, recipe.mirror)[:2])
        task = PrecoderTask(network, data.to(hardware.device), validation, recipe.mirror)
        training = train(task, recipe, hardware, description, data.fingerprint, parent)
        if not hardware.leads:
            return None
    files = _export(network, validation)
    codec = PrecoderNetCodec(recipe.model_name, spec, files, Runtime("cpu"))
    scored = ideal[held_out][:: max(int(held_out.sum()) // SCORED_SAMPLES, 1)]
    manifest = PrecoderManifest(
        id=codec.id,
        name=codec.name,
        default=recipe.default,
        spec=spec,
        network=settings.model_dump(mode="json"),
        training=training,
        validation=_errors(codec, spec, scored),
        baseline=_errors(PursuitCodec(), spec, scored),
        test={} if test is None else _errors(codec, spec, test),
    )
    ModelFolder(recipe.out, manifest).write(files)
    bits = max(manifest.validation[1])
    stderr.print(str(Comparison(bits, manifest.validation[1][bits], manifest.baseline[1][bits])))
    return manifest


def load_precoder_weights(network: PrecoderNet, folder: ModelFolder) -> None:
    """The prior is in neither graph, but with the quantiser."""
    weights = Prior.from_bytes(folder.read()[QUANTISER]).weights
    load_weights(
        network, folder, others={f"prior.{n}": torch.tensor(w) for n, w in weights.items()}
    )


def _eigenvectors(recipe: PrecoderRecipe) -> tuple[str, Panel, Csi]:
    if recipe.data:
        return read_eigenvectors(recipe.data, recipe, recipe.subbands)
    if not recipe.scenario:
        raise InvalidInputError("there is nothing to train on. Give --data or --scenario.")
    panel = Panel.parse(recipe.panel) if recipe.panel else tr38901.PANEL
    ideal = draw_eigenvectors(recipe.scenario, recipe.samples, panel, recipe.subbands)
    return recipe.scenario, panel, ideal


def _spec(recipe: PrecoderRecipe, panel: Panel, subbands: int) -> PrecoderSpec:
    parts = 2 * int(np.prod(panel)) * subbands
    if MOST_RATE * parts < recipe.layer_bits:
        raise InvalidInputError(
            f"a layer of {parts} real values cannot use {recipe.layer_bits} bits. "
            f"Give --layer-bits {MOST_RATE * parts} or fewer."
        )
    if recipe.layer_bits < (
        least := LayerAligner(panel, subbands).side_widths(1)[0] + LEAST_PAYLOAD
    ):
        raise InvalidInputError(f"a layer of a {panel} panel needs --layer-bits {least} or more.")
    values = min(recipe.values, parts + 1)
    return PrecoderSpec(panel=panel, subbands=subbands, values=values, layer_bits=recipe.layer_bits)


def _export(network: PrecoderNet, data: LayerData) -> Files:
    round_weights(network)
    cells = network.spec.cells

    def encoder_inputs(count: int) -> dict[str, Tensor]:
        return {
            "tokens": data.tokens[torch.arange(count) % len(data.tokens), 0],
            "condition": torch.tensor(condition(0, network.spec.layer_bits, count)),
        }

    def decoder_inputs(count: int) -> dict[str, Tensor]:
        tokens, conditions = encoder_inputs(count).values()
        return {
            "cells": network.encoder.stack.to_cells(tokens).flatten(1),
            "fidelities": torch.rand(count, cells),
            "log_variances": -12 * torch.rand(count, cells),
            "condition": conditions,
        }

    weights = {name: weight.double().numpy() for name, weight in network.prior.state_dict().items()}
    return {
        ENCODER: export(network.encoder, encoder_inputs, "values"),
        DECODER: export(network.decoder, decoder_inputs, "tokens"),
        QUANTISER: Prior(weights, _levels()).to_bytes(),
    }


def _levels() -> NDArray[np.float32]:
    """Gaussian quantiles in a random order."""
    levels = np.random.default_rng(0).permutation(ndtri((np.arange(LEVELS) + 0.5) / LEVELS))
    return (LEVEL_SPREAD * levels).astype(np.float32)


def _errors(codec: PrecoderCodec, spec: PrecoderSpec, ideal: Csi) -> dict[int, Curve]:
    """1 - SGCS in dB, by rank and bits."""
    layout = Layout((MOST_RANK, spec.subbands, spec.ports), Domain.FREQUENCY, Panel(*spec.panel))
    curves: dict[int, Curve] = {}
    for rank in range(1, ideal.shape[-1] + 1):
        form, wanted = codec.at(Precoders(rank, spec.subbands)), ideal[..., :rank]
        for bits in {min(bits, spec.layer_bits) for bits in SCORED_LAYER_BITS}:
            header, mean = form.header(layout, rank * bits), Mean()
            for block in np.array_split(wanted, -(-len(wanted) // form.cost(header).chunk)):
                mean.add(
                    1 - mean_sgcs(block, form.unpack(form.pack_precoders(block, header), header))
                )
            curves.setdefault(rank, {})[header.bits] = round(mean.db or 0, 3)
    return {rank: dict(sorted(curve.items())) for rank, curve in curves.items()}

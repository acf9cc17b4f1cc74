"""From images to a ViT-MIMO model folder."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from mimolink.errors import InvalidInputError
from mimolink.image.datasets import read_tile_groups, read_tiles
from mimolink.image.model import REPORTED_SNRS_DB, ImageModel
from mimolink.image.tiling import Pixels
from mimolink.runtime.folder import Files, ModelFolder
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.image import ImageManifest, ImageSpec
from mimolink.runtime.sessions import Runtime
from trainer.engine.export import export, round_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import load_weights, open_parent, train
from trainer.engine.split import validation_mask
from trainer.image.network import SYMBOL_LAYERS, VitMimo
from trainer.image.recipe import ImageRecipe
from trainer.image.settings import VitMimoSettings
from trainer.image.task import ImageTask

PCA_TILES = 2000
FINE_TUNING_RATE = 1e-4  # the full rate first loses several dB, which a short run never regains


def train_image(recipe: ImageRecipe) -> ImageManifest | None:
    """The manifest that was written; None in the other processes of a torchrun."""
    if (data := recipe.data) is None:
        raise InvalidInputError("there is nothing to train on. Give --data.")
    parent = open_parent(recipe, ImageManifest)
    settings = recipe.part(VitMimoSettings, parent.manifest.network if parent else None)
    if parent and settings == _settings_of(parent) and "rate" not in recipe.model_fields_set:
        recipe = recipe.model_copy(update={"rate": FINE_TUNING_RATE})
    spec = ImageSpec(antennas=settings.antennas, uses=settings.uses, svd=settings.svd)
    test = read_tiles(recipe.test, test=True) if recipe.test else None
    photographs = read_tile_groups(data)
    tiles = np.concatenate(photographs)
    held_out = validation_mask(len(tiles), recipe.out, groups=list(map(len, photographs)))
    del photographs
    tiles, validation = tiles[~held_out], tiles[held_out]

    torch.manual_seed(recipe.seed)
    network = VitMimo(settings)
    if settings.bypass:
        network.start_as_pca(torch.tensor(tiles[:: max(len(tiles) // PCA_TILES, 1)]) / 255)
    if parent:
        start_from(parent, network)
    task = ImageTask(network, tiles, validation, recipe.snrs)
    with open_hardware(recipe.device) as hardware:
        fingerprint = hashlib.sha256(validation.tobytes()).hexdigest()
        training = train(task, recipe, hardware, data.resolve().name, fingerprint, parent)
    if not hardware.leads:
        return None

    files, recorded = _export(task), settings.model_dump(mode="json")
    model = ImageModel(recipe.model_name, spec, files, Runtime("cpu"), recorded)
    manifest = ImageManifest(
        id=model.id,
        name=model.name,
        default=recipe.default,
        spec=spec,
        network=recorded,
        training=training.model_copy(
            update={"schedule": training.schedule | {"snr_db": recipe.snrs._asdict()}}
        ),
        validation=_psnr_by_snr(model, validation),
        test={} if test is None else _psnr_by_snr(model, test),
    )
    ModelFolder(recipe.out, manifest).write(files)
    return manifest


def start_from(parent: ModelFolder, network: VitMimo) -> None:
    """Copy the parent's weights. With another ratio or other carriers, the linear code is kept."""
    own, theirs = (
        (s.antennas, s.uses, s.carriers) for s in (network.settings, _settings_of(parent))
    )
    load_weights(network, parent, kept=() if own == theirs else SYMBOL_LAYERS)


def _settings_of(model: ModelFolder) -> VitMimoSettings:
    return VitMimoSettings.model_validate(model.manifest.network)


def _export(task: ImageTask) -> Files:
    network = task.network
    round_weights(network)

    def some_tiles(count: int) -> dict[str, Tensor]:
        tiles, heatmap, _ = task.batch(np.arange(count) % task.samples, np.random.default_rng(0))
        return {"tiles": tiles, "heatmap": heatmap}

    def some_symbols(count: int) -> dict[str, Tensor]:
        tiles, heatmap = some_tiles(count).values()
        return {"symbols": network.encoder(tiles, heatmap).detach(), "heatmap": heatmap}

    return {
        ENCODER: export(network.encoder, some_tiles, "symbols"),
        DECODER: export(network.decoder, some_symbols, "tiles"),
    }


def _psnr_by_snr(model: ImageModel, tiles: Pixels) -> dict[int, float]:
    return {snr_db: round(model.mean_psnr_db(tiles, snr_db), 3) for snr_db in REPORTED_SNRS_DB}

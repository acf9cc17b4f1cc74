"""From photographs to a model folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mimolink.core.files import replacing
from mimolink.errors import InvalidInputError
from mimolink.image.datasets import image_files
from mimolink.image.files import read_image
from mimolink.image.metrics import psnr_db
from mimolink.image.model import REPORTED_SNRS_DB, reporting_channels
from mimolink.image.photo.codec import PhotoCodec
from mimolink.image.photo.transform import BLOCK
from mimolink.image.photo.variances import Codebook
from mimolink.image.tiling import Pixels
from mimolink.link.images import Air, KnownChannel, send
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.manifests.base import DECODER
from mimolink.runtime.manifests.image import CODEBOOK, PhotoManifest, PhotoSpec
from mimolink.runtime.sessions import Runtime
from trainer.engine.checkpoint import CHECKPOINT_FILE, RUN_FOLDER
from trainer.engine.export import export, round_weights, stored_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import open_parent, train
from trainer.image.photo.codebook import fit_codebook
from trainer.image.photo.network import CROP, Denoiser, PhotoNetwork
from trainer.image.photo.recipe import PhotoRecipe
from trainer.image.photo.screens import render_screen
from trainer.image.photo.settings import PhotoSettings
from trainer.image.photo.task import PhotoTask

HELD_OUT = 16  # one whole photograph in this many
MOST_SCORED, SCORED_SIDE = 8, 768
FINE_TUNING_RATE = 3e-4
SPEC = PhotoSpec(window=160)


def train_photo(recipe: PhotoRecipe) -> PhotoManifest | None:
    """The manifest that was written; None in the other processes of a torchrun."""
    if (data := recipe.data) is None:
        raise InvalidInputError("there is nothing to train on. Give --data.")
    parent = open_parent(recipe, PhotoManifest)
    settings = recipe.part(PhotoSettings, parent.manifest.network if parent else None)
    if parent and "rate" not in recipe.model_fields_set:
        recipe = recipe.model_copy(update={"rate": FINE_TUNING_RATE})
    test = _read_photographs(recipe.test, 1) if recipe.test else []
    photographs, rng = _read_photographs(data, 2), np.random.default_rng(recipe.seed)
    validation = photographs[::HELD_OUT]
    del photographs[::HELD_OUT]
    screens = round(recipe.screen_share * len(photographs))
    photographs += [render_screen(rng) for _ in range(screens)]

    torch.manual_seed(recipe.seed)
    network, run = PhotoNetwork(settings), recipe.out / RUN_FOLDER
    if parent:
        codebook = _start_from(parent, network, settings)
    elif (run / CHECKPOINT_FILE).exists() and (run / CODEBOOK).exists():
        codebook = (run / CODEBOOK).read_bytes()
    else:
        codebook = fit_codebook(photographs, settings.spectra, rng).to_bytes()
        run.mkdir(parents=True, exist_ok=True)
        with replacing(run / CODEBOOK) as draft:
            draft.write_bytes(codebook)
    task = PhotoTask(network, Codebook.from_bytes(codebook), photographs, validation)
    with open_hardware(recipe.device) as hardware:
        fingerprint = hashlib.sha256(b"".join(p.tobytes() for p in validation)).hexdigest()
        name = data.resolve().name
        training = train(task, recipe, hardware, name, fingerprint, parent, recipe.workers)
    if not hardware.leads:
        return None

    files = {CODEBOOK: codebook, DECODER: _export(network, settings)}
    codec = PhotoCodec(recipe.model_name, SPEC, files, Runtime("cpu"))
    manifest = PhotoManifest(
        id=codec.id,
        name=codec.name,
        default=recipe.default,
        spec=SPEC,
        network=settings.model_dump(mode="json"),
        training=training,
        validation=_psnr_by_snr(codec, validation),
        test=_psnr_by_snr(codec, test) if test else {},
    )
    ModelFolder(recipe.out, manifest).write(files)
    return manifest


def _read_photographs(path: Path, least: int) -> list[Pixels]:
    """Those smaller than a crop are left out."""
    photographs = (read_image(file)[0] for file in (image_files(path) if path.is_dir() else [path]))
    large = [pixels for pixels in photographs if min(pixels.shape[:2]) >= CROP]
    if len(large) < least:
        raise InvalidInputError(
            f"{path} must hold at least {least} images of {CROP} by {CROP} or more, and has "
            f"{len(large)}. For smaller ones, use `python -m trainer image`."
        )
    return large


def _start_from(parent: ModelFolder, network: PhotoNetwork, settings: PhotoSettings) -> bytes:
    """Copy the parent's weights, and return its codebook."""
    if settings != PhotoSettings.model_validate(parent.manifest.network):
        raise InvalidInputError(
            f"{parent.manifest.name} has other sizes than these settings. "
            "Leave them out, or leave out --start-from."
        )
    files = parent.read()
    network.decoder.load_state_dict(stored_weights(files[DECODER]))
    return files[CODEBOOK]


def _export(network: PhotoNetwork, settings: PhotoSettings) -> bytes:
    round_weights(network)
    denoiser, side = Denoiser(settings, SPEC.window).eval(), SPEC.window // BLOCK
    denoiser.load_state_dict(network.decoder.state_dict())

    def example(count: int) -> dict[str, Tensor]:
        means, heatmap, shares = torch.rand(3, count, 3, side, side, BLOCK**2)
        return {"means": 4 * means - 2, "heatmap": heatmap, "shares": shares}

    return export(denoiser, example, "corrections")


def _psnr_by_snr(codec: PhotoCodec, photographs: Sequence[Pixels]) -> dict[int, float]:
    """Each on a Rayleigh draw of its own. Of many or large ones, only a part is scored."""
    scored = [pixels[:SCORED_SIDE, :SCORED_SIDE] for pixels in photographs[:MOST_SCORED]]
    channels = reporting_channels(len(scored), 2)[:, None]

    def score(pixels: Pixels, channel: np.ndarray, snr_db: int) -> float:
        air = Air(channel, KnownChannel(channel, snr_db), np.random.default_rng(1))
        return float(psnr_db(pixels[None], send(codec, pixels, air).image[None])[0])

    return {
        snr_db: round(
            float(np.mean([score(*pair, snr_db) for pair in zip(scored, channels, strict=True)])), 3
        )
        for snr_db in REPORTED_SNRS_DB
    }

"""Trains a two-sided model: both halves, or an encoder for another vendor's decoder."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mimolink.channels import tr38901
from mimolink.core.progress import stderr
from mimolink.csi.codecs.imported.exact import Payload
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.imported.two_sided_fitting import plain_convention
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.csi.signal.metrics import to_db
from mimolink.csi.signal.precoders import each_layer
from mimolink.csi.signal.transforms import unit_vectors
from mimolink.errors import InvalidInputError
from mimolink.link.dataset import latent_nmse, read_dataset
from mimolink.link.importing import curves_by_rank
from mimolink.runtime.folder import Files, ModelFolder, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.two_sided import EncoderManifest, TwoSidedManifest, TwoSidedSpec
from trainer.autoencoder.frozen import FrozenDecoder
from trainer.autoencoder.precoder_tasks import Imitator, LatentTask, LayerTask, Pair, as_tensor
from trainer.autoencoder.recipe import AutoencoderRecipe
from trainer.autoencoder.two_sided import Decoder, Encoder
from trainer.engine.export import export, round_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import load_weights, open_parent, train
from trainer.engine.split import validation_mask
from trainer.precoder.channels import draw_eigenvectors, read_eigenvectors


def train_for_precoders(recipe: AutoencoderRecipe) -> TwoSidedManifest | EncoderManifest | None:
    parent = open_parent(recipe, TwoSidedManifest)
    origin, panel, ideal = _eigenvectors(recipe, recipe.data)
    test = _eigenvectors(recipe, recipe.test)[2] if recipe.test else None
    if test is not None and test.shape[1:] != ideal.shape[1:]:
        raise InvalidInputError("--test has other ports or subbands than the training data.")
    subbands, held_out = ideal.shape[1], validation_mask(len(ideal), recipe.out)
    frozen = FrozenDecoder(recipe.decoder, subbands, panel) if recipe.decoder else None
    other, payloads = frozen and frozen.model, _payloads(recipe, frozen)
    values = frozen.values if frozen else max(payload.values for payload in payloads)
    pads = not frozen or bool(other and other.spec.pads)
    fingerprint = hashlib.sha256(
        ideal.round(2).tobytes() + (frozen.graph if frozen else b"")
    ).hexdigest()
    with open_hardware(recipe.device) as hardware:
        torch.manual_seed(recipe.seed)
        sizes = recipe.network, subbands, panel, values
        pair = Pair(Encoder(*sizes), frozen or Decoder(*sizes))
        if parent:
            load_weights(pair, parent, kept=("guide",))
        task = LayerTask(
            pair, panel, payloads, ideal[~held_out], ideal[held_out], recipe.mirror, pads
        )
        training = train(task, recipe, hardware, origin, fingerprint, parent)
        if not hardware.leads:
            return None
    layers = as_tensor(each_layer(ideal[held_out]))
    files, spec = (
        _export_encoder(pair.encoder, layers),
        _spec(subbands, panel, values, payloads, pads=pads),
    )
    if other:
        spec = spec.model_copy(update={"pairing_id": other.id})
    else:
        files[DECODER] = frozen.graph if frozen else _export_decoder(pair, layers)
        spec = spec.model_copy(
            update={"decoder_input": frozen.input_shape if frozen else (-1, values)}
        )
    codec = TwoSidedCodec(recipe.model_name, spec, files, {})
    codec = codec.with_decoder_of(other) if other else codec
    manifest = (EncoderManifest if other else TwoSidedManifest)(
        **_fields(recipe, spec, files),
        training=training,
        validation=curves_by_rank(codec, ideal[held_out]),
        test={} if test is None else curves_by_rank(codec, test),
    )
    ModelFolder(recipe.out, manifest).write(files)
    bits, error_db = max(manifest.validation[1].items())
    stderr.print(
        f"Held out, layer 1 has an SGCS of {1 - 10 ** (error_db / 10):.3f} in {bits} bits."
    )
    return manifest


def train_from_dataset(recipe: AutoencoderRecipe, path: Path) -> EncoderManifest | None:
    open_parent(recipe, EncoderManifest)
    attributes, ideal, latents = read_dataset(path)
    subbands, panel, values = ideal.shape[1], attributes.panel, latents.shape[2]
    layers, latents = unit_vectors(each_layer(ideal)), latents.reshape(-1, values)
    held_out = validation_mask(len(ideal), recipe.out).repeat(attributes.rank)
    parts = [
        (as_tensor(layers[rows]), torch.from_numpy(latents[rows])) for rows in (~held_out, held_out)
    ]
    with open_hardware(recipe.device) as hardware:
        torch.manual_seed(recipe.seed)
        network = Imitator(Encoder(recipe.network, subbands, panel, values))
        fingerprint = hashlib.sha256(latents.data).hexdigest()
        training = train(
            LatentTask(network, *parts), recipe, hardware, path.name, fingerprint, None
        )
        if not hardware.leads:
            return None
    files, payloads = (
        _export_encoder(network.encoder, parts[1][0]),
        Payload.parse_list(attributes.payloads),
    )
    spec = _spec(subbands, panel, values, payloads, pairing_id=attributes.pairing_id)
    codec, layout = (
        TwoSidedCodec(recipe.model_name, spec, files, {}),
        Layout(layers.shape[1:], Domain.PRECODERS),
    )
    errors = latent_nmse(latents[held_out], codec.latents(layers[held_out], layout))
    manifest = EncoderManifest(
        **_fields(recipe, spec, files),
        training=training,
        latent_nmse_db=round(to_db(errors.mean()), 3),
    )
    ModelFolder(recipe.out, manifest).write(files)
    return manifest


def _eigenvectors(recipe: AutoencoderRecipe, path: Path | None) -> tuple[str, Panel, Csi]:
    """Those of the file, or with none, of the recipe's scenario."""
    if path:
        origin, panel, ideal = read_eigenvectors(path, recipe, recipe.subbands)
    else:
        origin, panel = str(recipe.scenario), tr38901.BsArray.asked(recipe.panel, None).panel
        ideal = draw_eigenvectors(origin, recipe.samples, panel, recipe.subbands)
    if recipe.rank > ideal.shape[3]:
        raise InvalidInputError(f"{origin} has no rank {recipe.rank}. Give a lower --rank.")
    return origin, panel, ideal[ideal.any((1, 2, 3)), ..., : recipe.rank]


def _payloads(recipe: AutoencoderRecipe, frozen: FrozenDecoder | None) -> Sequence[Payload]:
    known = (
        [Payload(*each) for each in frozen.model.spec.payloads] if frozen and frozen.model else []
    )
    payloads = Payload.parse_list(recipe.payload) if recipe.payload else known
    if not payloads:
        raise InvalidInputError("a model of precoders needs a --payload, such as 64x2.")
    if frozen and any(p.values > frozen.values or p not in (known or payloads) for p in payloads):
        raise InvalidInputError(f"{recipe.decoder} does not take a payload of {recipe.payload}.")
    return payloads


def _spec(
    subbands: int, panel: Panel, values: int, payloads: Sequence[Payload], **others: Any
) -> TwoSidedSpec:
    convention = plain_convention(subbands, math.prod(panel))
    return TwoSidedSpec(
        convention=convention,
        panel=panel,
        values=values,
        payloads=tuple(payloads),
        encoder_input=(-1, *convention.shape),
        **others,
    )


def _fields(recipe: AutoencoderRecipe, spec: TwoSidedSpec, files: Files) -> dict[str, Any]:
    return {
        "id": content_id(spec, files),
        "name": recipe.model_name,
        "default": recipe.default,
        "spec": spec,
        "network": {"network": recipe.network},
    }


def _some(layers: Tensor, count: int) -> Tensor:
    return layers[np.arange(count) % len(layers)]


def _export_encoder(encoder: Encoder, layers: Tensor) -> Files:
    round_weights(encoder)
    return {ENCODER: export(encoder, lambda count: {"layer": _some(layers, count)}, "latents")}


def _export_decoder(pair: Pair, layers: Tensor) -> bytes:
    round_weights(pair.decoder)

    def some_levels(count: int) -> dict[str, Tensor]:
        return {"levels": pair.encoder(_some(layers, count)).detach()}

    return export(pair.decoder, some_levels, "layer")

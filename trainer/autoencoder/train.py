"""From CSI, or another vendor's dataset or decoder, to a model folder of plain ONNX files."""

from mimolink.runtime.manifests.base import BaseManifest
from trainer.autoencoder.channels import train_for_channels
from trainer.autoencoder.precoders import train_for_precoders, train_from_dataset
from trainer.autoencoder.recipe import AutoencoderRecipe


def train_autoencoder(recipe: AutoencoderRecipe) -> BaseManifest | None:
    """The manifest that was written; None in the other processes of a torchrun."""
    if recipe.from_dataset:
        return train_from_dataset(recipe, recipe.from_dataset)
    return train_for_precoders(recipe) if recipe.of_precoders else train_for_channels(recipe)

"""Another vendor's decoder, which an encoder is trained against."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mimolink.csi.codecs.imported.convention import places_of
from mimolink.csi.codecs.imported.network import Network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.imported.two_sided_fitting import plain_convention
from mimolink.csi.signal.layout import Panel
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import MANIFEST_FILE, ModelFolder
from mimolink.runtime.manifests.base import DECODER
from mimolink.runtime.manifests.two_sided import TwoSidedManifest
from trainer.autoencoder.onnx_module import OnnxModule
from trainer.autoencoder.two_sided import direction_of

CHECKED_ROWS, TOLERANCE = 5, 1e-3


def model_of(path: Path) -> TwoSidedCodec | None:
    """The model whose decoder this file is. None for a file that lies in no model's folder."""
    if path.name != DECODER or not path.with_name(MANIFEST_FILE).exists():
        return None
    folder = ModelFolder.open(path.parent)
    if not (isinstance(manifest := folder.manifest, TwoSidedManifest) and manifest.spec.payloads):
        raise InvalidInputError(f"{path.parent} is no two-sided model with a --payload.")
    return TwoSidedCodec(manifest.name, manifest.spec, folder.read(), {})


class FrozenDecoder(nn.Module):
    """With the interface of our own decoder."""

    places: Tensor

    def __init__(self, path: Path, subbands: int, panel: Panel) -> None:
        super().__init__()
        file, self.model, self.panel = OnnxFile(path), model_of(path), panel
        plain = plain_convention(subbands, math.prod(panel))
        convention = self.model.spec.convention if self.model else plain
        self.graph, self.layer_shape, self.offset = (
            file.with_free_batch(),
            plain.shape,
            convention.offset,
        )
        self.input_shape = (-1, *(size or 1 for size in file.dims[1:]))
        self.values, self.module = -math.prod(self.input_shape), OnnxModule(file.name, self.graph)
        self.register_buffer("places", torch.tensor(places_of(convention)[1]), persistent=False)
        levels = np.random.default_rng(0).random((CHECKED_ROWS, self.values), np.float32)
        expected = Network(file.name, self.graph, self.input_shape)(levels)
        if convention.sample_shape != plain.sample_shape or expected[0].size != len(self.places):
            raise InvalidInputError(
                f"{file.name} does not give the {subbands} subbands by {math.prod(panel)} ports of "
                "this data. Give the --subbands and --panel that it was trained for."
            )
        try:
            error = float(np.linalg.norm(self._rows(torch.tensor(levels)).numpy() - expected))
        except (
            IndexError,
            RuntimeError,
            TypeError,
            ValueError,
        ):  # a form of an operator that we lack
            error = np.inf
        if not error <= TOLERANCE * np.linalg.norm(expected):
            raise InvalidInputError(
                f"torch cannot run {file.name} as ONNX Runtime does. Export it with opset 18 or "
                "later, or train with --from-dataset."
            )

    def with_direction(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        layer = (self._rows(levels).float() - self.offset)[:, self.places]
        layer = layer.unflatten(1, self.layer_shape)
        return layer, direction_of(layer, self.panel)

    def _rows(self, levels: Tensor) -> Tensor:
        return self.module(levels.reshape(self.input_shape)).flatten(1)

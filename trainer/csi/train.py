"""From CSI to a TransNet+ model folder."""

import copy
import math
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.core.progress import stderr
from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.codecs.transnet.codec import TransNetCodec, fits
from mimolink.csi.compose.calibrated import CalibratedCodec
from mimolink.csi.io.holdout import some_reports
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError
from mimolink.link.baseline import curve_of, curves_of
from mimolink.registry import SHIPPED
from mimolink.runtime.folder import Files, ModelFolder, find_model_folders
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.site import CALIBRATION, CalibratedManifest, CalibratedSpec
from mimolink.runtime.manifests.transnet import QUANTISER, CsiManifest, CsiSpec
from mimolink.runtime.sessions import Runtime
from trainer.csi.calibration import calibration_for
from trainer.csi.data import Channels, CsiData, held_out_mask, open_channels
from trainer.csi.network import TransNet
from trainer.csi.quantiser import decorrelate, fit_quantiser
from trainer.csi.recipe import SCRATCH, CsiRecipe
from trainer.csi.settings import TransNetSettings
from trainer.engine.checkpoint import run_format
from trainer.engine.export import export, round_weights
from trainer.engine.hardware import open_hardware
from trainer.engine.runs import load_weights, open_parent, train

PCA_SAMPLES = 20_000
QUANTISER_SAMPLES = 8192
SAMPLES_PER_VALUE = 8
VALIDATION_BATCH = 500
FINE_TUNING_RATE = 1e-3
PRETRAINING_DB = 3  # a shipped model may start this far behind principal components
LEAST_VALUES = 5  # the scale, one beam, and one value for the network


@dataclass(frozen=True)
class CsiTask:
    network: TransNet
    data: CsiData

    @property
    def samples(self) -> int:
        return self.data.samples

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]:
        return tuple(tensor.to(device) for tensor in self.data.batch(indices))

    def validation_batches(self) -> list[tuple[Tensor, ...]]:
        parts = (tensor.split(VALIDATION_BATCH) for tensor in self.data.validation_batch())
        return list(zip(*parts, strict=True))

    def rate_scale(self, parameter: str) -> float:
        # Principal components are a fine start, and the finer the model, the less they should move.
        return 8 / max(self.network.spec.values, 64) if "fully_connected" in parameter else 1


def train_csi(recipe: CsiRecipe) -> CsiManifest | None:
    """The manifest that was written; None in the other processes of a torchrun."""
    afresh = recipe.start_from == SCRATCH
    parent = open_parent(
        recipe.model_copy(update={"start_from": None}) if afresh else recipe, CsiManifest
    )
    channels = open_channels(recipe, recipe.data)
    test = open_channels(recipe, recipe.test) if recipe.test else None
    spec = _spec(recipe, channels.layout, parent)
    if test and not fits(spec, test.layout):
        raise InvalidInputError(f"--test has {test.layout}, unlike the training data.")
    settings = recipe.part(TransNetSettings, parent.manifest.network if parent else None)
    held_out = held_out_mask(channels, recipe.out)
    calibration = _calibration(recipe, channels, held_out, spec)
    correction = calibration.for_layout(channels.layout) if calibration else None
    if calibration and test:
        calibration.for_layout(test.layout)  # which refuses another radio's reports
    recipe.out.mkdir(parents=True, exist_ok=True)
    with open_hardware(recipe.device) as hardware, TemporaryFile(dir=recipe.out) as scratch:
        data = CsiData(channels, held_out, correction, Aligner(spec), scratch)
        if data.samples < SAMPLES_PER_VALUE * spec.values:
            stderr.print(
                f"warning: {data.samples} samples are few for {spec.values} values, and the model "
                "will generalise poorly. The paths codec needs no training."
            )
        if calibration and recipe.start_from is None:
            parent = _best_shipped(spec, settings, data)
            if parent and "rate" not in recipe.model_fields_set:
                recipe = recipe.model_copy(update={"rate": FINE_TUNING_RATE})
        torch.manual_seed(recipe.seed)
        network = _first_network(TransNet(spec, settings), data, parent)
        training = train(
            CsiTask(network, data), recipe, hardware, channels.description, data.fingerprint, parent
        )
        if not hardware.leads:
            return None
        files = _export(network, data.spread(QUANTISER_SAMPLES)[0])
    if calibration:
        spec = CalibratedSpec(**dict(spec), array=calibration.spec)
        files[CALIBRATION] = calibration.to_bytes()
    transnet = TransNetCodec(recipe.model_name, spec, files, Runtime("cpu"), {})
    codec = CalibratedCodec(transnet, calibration) if calibration else transnet
    validation, baseline, comparison = curves_of(codec, channels.layout, data.validation)
    stderr.print(str(comparison))
    kind: type[CsiManifest] = CalibratedManifest if calibration else CsiManifest
    manifest = kind(
        id=codec.id,
        name=codec.name,
        default=recipe.default,
        spec=spec,
        network=settings.model_dump(mode="json"),
        training=training,
        validation=validation,
        baseline=baseline,
        test=curve_of(codec, test.layout, test.blocks) if test else {},
    )
    ModelFolder(recipe.out, manifest).write(files)
    return manifest


def _spec(recipe: CsiRecipe, layout: Layout, parent: ModelFolder | None) -> CsiSpec:
    if parent and isinstance(inherited := parent.manifest.spec, CsiSpec):
        spec = CsiSpec(**inherited.model_dump(exclude={"array"}))  # it is calibrated afresh
        if not fits(spec, layout):
            raise InvalidInputError(
                f"{parent.manifest.name} takes {spec.antennas} antennas by {spec.taps} taps, "
                f"not {layout}. Leave out --start-from."
            )
        if fixed := recipe.model_fields_set & {"ratio", "beams", "shifted", "phase_bits", "taps"}:
            raise InvalidInputError(
                f"--start-from settles {', '.join(sorted(fixed))}: leave it out."
            )
        return spec
    taps = min(recipe.taps, layout.length) if layout.in_frequency else layout.length
    values = max(int(recipe.ratio * 2 * layout.antennas * taps), LEAST_VALUES)
    beams = min(round(math.sqrt(values)), values // LEAST_VALUES, layout.antennas)
    return CsiSpec(
        antennas=layout.antennas,
        taps=taps,
        values=values,
        beams=beams if recipe.beams is None else recipe.beams,
        shifted=recipe.shifted,
        phase_bits=recipe.phase_bits,
    )


def _calibration(
    recipe: CsiRecipe, channels: Channels, held_out: NDArray[np.bool_], spec: CsiSpec
) -> Calibration | None:
    """Of a file's frequency responses. A run of format 1 began without one, and so goes on."""
    source, layout = channels.source, channels.layout
    if not (recipe.calibrate and source and layout.in_frequency) or run_format(recipe.out) == 1:
        return None
    reports = some_reports(source, np.flatnonzero(~held_out))
    calibration = calibration_for(reports, source.layout_with_line, spec)
    if calibration:
        mixed = ", and its ports are mixed into a line" * (calibration.mixing is not None)
        stderr.print(f"The array is calibrated, as {calibration.panel or 'a line'}{mixed}.")
    return calibration


def _best_shipped(spec: CsiSpec, settings: TransNetSettings, data: CsiData) -> ModelFolder | None:
    """The shipped model of this size that validates best, unless it is far from the data.

    A calibrated array is like the one that they were trained on, and a site has few reports.
    """
    batch = data.validation_batch()

    @torch.no_grad()
    def loss(parent: ModelFolder | None) -> float:
        network = TransNet(spec, settings)
        if parent:
            load_weights(network, parent)
        else:
            network.start_as_pca(data.spread(PCA_SAMPLES)[0])
        return float(network(*batch)) - PRETRAINING_DB * bool(parent)

    alike = [
        folder
        for folder in map(ModelFolder.open, find_model_folders(SHIPPED))
        if folder.manifest.spec == spec and TransNetSettings(**folder.manifest.network) == settings
    ]
    starts: list[ModelFolder | None] = [None, *alike]
    if best := min(starts, key=loss) if alike else None:
        stderr.print(f"It starts from {best.manifest.name}. --start-from {SCRATCH} would not.")
    return best


def _first_network(network: TransNet, data: CsiData, parent: ModelFolder | None) -> TransNet:
    if parent:
        load_weights(network, parent)
    if network.settings.as_published:
        return network
    refitted = copy.deepcopy(network)
    refitted.start_as_pca(data.spread(PCA_SAMPLES)[0])
    # On channels unlike the parent's, new principal components are the better start.
    batch = data.validation_batch()
    with torch.no_grad():
        return network if parent and network(*batch) < refitted(*batch) else refitted


def _export(network: TransNet, tokens: Tensor) -> Files:
    torch.manual_seed(0)  # for the probes
    decorrelate(network, tokens)
    round_weights(network)

    def some_tokens(count: int) -> dict[str, Tensor]:
        return {"tokens": tokens[torch.arange(count) % len(tokens)]}

    def some_values(count: int) -> dict[str, Tensor]:
        return {"values": network.encoder(*some_tokens(count).values()).detach()}

    return {
        ENCODER: export(network.encoder, some_tokens, "values"),
        DECODER: export(network.decoder, some_values, "tokens"),
        QUANTISER: fit_quantiser(network, tokens).to_bytes(),
    }

"""Release 20's dataset exchange: target CSI and its latent values, from which to train an encoder.

docs/reference/formats.md has the file's format.
"""

import math
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

import h5py
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from mimolink.core.arrays import Float32Array, evenly_spaced
from mimolink.core.files import replacing
from mimolink.core.parallel import in_chunks
from mimolink.core.progress import with_progress
from mimolink.csi.codecs.imported.exact import LevelCoder, Payload
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.precoders import MOST_RANK, each_layer, layer_sgcs, subband_blocks
from mimolink.csi.signal.transforms import subcarriers_of
from mimolink.errors import InvalidInputError, first_problem
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.manifests.two_sided import PAIRING_ID_PATTERN

PERCENTILES = (5, 50, 95)
SCORED_SAMPLES, PROBED_LAYERS, CHUNK = 2000, 256, 64
SGCS_LOSS = 0.01  # that the latent NMSE to reach would cost
HALVINGS = 8


class Attributes(BaseModel):
    format: Literal[1] = 1
    pairing_id: str = Field(pattern=PAIRING_ID_PATTERN)
    polarisations: Literal[1, 2] = 2
    n1: PositiveInt
    n2: PositiveInt
    subband_size: int = 0  # in resource blocks, if that is known
    rank: int = Field(ge=1, le=MOST_RANK)
    payloads: str

    @property
    def panel(self) -> Panel:
        return Panel(self.polarisations, self.n1, self.n2)


class Dataset(NamedTuple):
    attributes: Attributes
    target_csi: Csi  # (samples, subbands, ports, rank)
    latents: Float32Array  # (samples, rank, values)


def write_dataset(
    csi: ArrayLike | CsiSource,
    codec: str,
    out: str | PathLike[str],
    *,
    rank: int | None = None,
    subbands: int | None = None,
    models: str | PathLike[str] | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Do what `mimolink dataset` does. Returns the file's attributes, and its mean `targets`."""
    source, catalogue = (
        CsiSource.of(csi, **options),
        Catalogue(Path(models) if models else None, "cpu"),
    )
    model, layout = catalogue.codecs_named(codec)[0], source.layout
    if not (isinstance(model, TwoSidedCodec) and model.spec.payloads and model.has_decoder):
        raise InvalidInputError(
            f"{codec} is no two-sided model with a --payload and a decoder. "
            "`python -m trainer autoencoder` and `mimolink import-model` make those."
        )
    rank = rank or (layout.ue_antennas if layout.of_precoders else 1)
    model = model.at(Precoders(rank, subbands))
    model.header(layout)  # which refuses what it cannot code
    polarisations, n1, n2 = model.panel_of(layout)
    shape, payloads = model.quantity.shape(layout), [Payload(*p) for p in model.spec.payloads]
    attributes = Attributes(
        pairing_id=model.id,
        polarisations=polarisations,  # type: ignore[arg-type]
        n1=n1,
        n2=n2,
        subband_size=0 if layout.of_precoders else subband_blocks(subcarriers_of(layout), shape[0]),
        rank=rank,
        payloads=",".join(map(str, payloads)),
    )

    def encode(csi: Csi) -> tuple[Csi, Float32Array]:
        ideal = model.quantity.ideal(csi, layout)
        return ideal, model.latents(each_layer(ideal), layout).reshape(len(csi), rank, -1)

    with replacing(Path(out), (".h5", ".hdf5")) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(attributes.model_dump())
        targets = file.create_dataset("target_csi", (len(source), *shape), np.complex64)
        latents = file.create_dataset("latents", (len(source), rank, model.spec.values), np.float32)
        start = 0
        for block in with_progress(source.blocks(), len(source), "encoding"):
            rows, start = slice(start, start + len(block)), start + len(block)
            targets[rows], latents[rows] = in_chunks("dataset", CHUNK, encode, block)
        some = evenly_spaced(len(source), SCORED_SAMPLES)
        ideal, values = targets[some], latents[some]
        figures = np.array(
            [
                [
                    _to_reach(model, model.coders[p.bits], layout, ideal[..., n], values[:, n])
                    for n in range(rank)
                ]
                for p in payloads
            ]
        )
        file["sgcs"], file["latent_nmse"] = figures[:, :, 0], figures[:, :, 1]
    means = [
        {
            "payload": str(payload),
            "layer": layer,
            "sgcs": sgcs,
            "latent_nmse_db": 10 * math.log10(nmse),
        }
        for payload, layers in zip(payloads, figures[..., 0].tolist(), strict=True)
        for layer, (sgcs, nmse) in enumerate(layers, 1)
    ]
    return {"samples": len(source), **attributes.model_dump(), "targets": means}


def read_dataset(path: Path) -> Dataset:
    try:
        with h5py.File(path) as file:
            stated = {
                name: np.asarray(value).item()
                for name, value in file.attrs.items()
                if name in Attributes.model_fields
            }
            attributes = Attributes.model_validate(stated)
            targets = np.asarray(file["target_csi"], np.complex64)
            latents = np.asarray(file["latents"], np.float32)
    except (OSError, KeyError, TypeError, ValueError, MemoryError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else str(error)[:200]
        raise InvalidInputError(f"{path} is not an exchanged dataset: {cause}") from error
    values = max(payload.values for payload in Payload.parse_list(attributes.payloads))
    if (
        not targets.size
        or targets.shape[2:] != (math.prod(attributes.panel), attributes.rank)
        or latents.shape[:-1] != (len(targets), attributes.rank)
        or latents.shape[-1] < values
        or not (np.isfinite(targets).all() and (abs(latents - 0.5) <= 0.5).all())
    ):
        raise InvalidInputError(
            f"{path} must hold finite target_csi of (samples, subbands, ports, rank), and latents "
            "from 0 to 1 of (samples, rank, values), with the sizes that its attributes give."
        )
    return Dataset(attributes, targets, latents)


def latent_nmse(latents: Float32Array, others: Float32Array) -> Float32Array:
    """Of each row, about the quantiser's middle."""
    return np.square(others - latents).sum(-1) / np.square(latents - 0.5).sum(-1)


def _to_reach(
    model: TwoSidedCodec, coder: LevelCoder, layout: Layout, layers: Csi, latents: Float32Array
) -> list[list[float]]:
    """The SGCS, and the NMSE of white noise on the latents that costs SGCS_LOSS of it."""
    if not (heard := layers.any((1, 2))).any():
        raise InvalidInputError("this CSI lacks some of those layers. Give a lower --rank.")
    layers, latents = layers[heard], latents[heard]

    def sgcs(layers: Csi, latents: Float32Array) -> Any:
        recovered = model.recover(coder.restore(coder.quantise(latents)), layout)
        return layer_sgcs(layers[..., None], recovered[..., None])[:, 0]

    probes = evenly_spaced(len(layers), PROBED_LAYERS)
    some, own = layers[probes], latents[probes]
    noise = np.random.default_rng(0).standard_normal(own.shape, np.float32)
    least, deviation = sgcs(some, own).mean() - SGCS_LOSS, 0.25
    for step in deviation / 2 ** np.arange(1, HALVINGS + 1):
        deviation += step if sgcs(some, own + deviation * noise).mean() > least else -step
    errors = latent_nmse(own[:, : coder.sent], (own + deviation * noise)[:, : coder.sent])
    return [
        [each.mean(), *np.percentile(each, PERCENTILES)] for each in (sgcs(layers, latents), errors)
    ]

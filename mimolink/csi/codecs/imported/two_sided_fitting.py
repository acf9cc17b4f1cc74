"""From two ONNX files and sample precoders to a two-sided model, which is judged by its SGCS."""

import math
from collections.abc import Callable, Iterator
from itertools import permutations, product
from typing import Literal

import numpy as np

from mimolink.core.arrays import Float32Array, evenly_spaced
from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.imported.exact import Payload
from mimolink.csi.codecs.imported.fitting import CHECKED_ROWS, CHUNK, POOL
from mimolink.csi.codecs.imported.latent_fitting import index_count, own_levels
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.codecs.imported.pairing import batched, pair_up
from mimolink.csi.codecs.imported.two_sided import layer_rows, layers_of
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.csi.signal.precoders import layer_sgcs
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.imported import PART, Convention
from mimolink.runtime.manifests.two_sided import TwoSidedSpec

SEARCHED_LAYERS = 48
MARGIN = 0.002  # of SGCS, that a later convention must gain
CHANCE_MARGIN = 0.1  # over the SGCS against other samples' layers

RealPort = Literal[0, -1] | None


def plain_convention(subbands: int, ports: int) -> Convention:
    """(subbands, ports, parts), with each subband at unit norm."""
    axes = ("subcarrier", "antenna", PART)
    return Convention(axes=axes, shape=(subbands, ports, 2), scaling="none")


def fit_two_sided(
    halves: tuple[OnnxFile, OnnxFile], layers: Csi, panel: Panel, payloads: tuple[Payload, ...]
) -> tuple[TwoSidedSpec, Files]:
    """layers: (count, subbands, ports), none of them zeros."""
    pair = pair_up(*halves, Layout(layers.shape[1:], Domain.FREQUENCY))
    if not any(view.in_frequency for view in pair.views):
        raise InvalidInputError(f"{halves[0].name} takes fewer than {layers.shape[1]} subbands.")
    values = math.prod(pair.decoder.shape)
    if any(payload.values > values for payload in payloads):
        raise InvalidInputError(f"{halves[0].name} gives {values} values, too few for --payload.")

    def sent(latents: Float32Array) -> Float32Array:
        coder = payloads[-1].coder(values) if payloads else None
        return coder.restore(coder.quantise(latents)) if coder else latents

    convention, real_port = _best_convention(
        layers[evenly_spaced(len(layers), SEARCHED_LAYERS)],
        lambda rows: pair.decoder(sent(pair.encoder(rows))),
    )
    rows = layer_rows(layers, convention, real_port)
    encoder = batched(halves[0], pair.encoder, rows[:CHECKED_ROWS])
    latents = in_chunks(POOL, CHUNK, encoder, rows)
    decoder = batched(halves[1], pair.decoder, sent(latents[:CHECKED_ROWS]))
    indices = 0 if payloads else index_count(latents, decoder)
    levels = None if payloads or indices else own_levels(latents)
    if not (payloads or indices or levels is not None):
        raise InvalidInputError(
            f"{halves[0].name} gives floats, and not bits. Put its quantiser in it or, for values "
            "between 0 and 1, give a --payload such as 64x2."
        )
    spec = TwoSidedSpec(
        convention=convention,
        real_port=real_port,
        panel=panel,
        values=values,
        payloads=payloads,
        levels=() if levels is None else tuple(levels.tolist()),
        indices=indices,
        encoder_input=encoder.shape,
        decoder_input=decoder.shape,
    )
    return spec, {ENCODER: encoder.graph, DECODER: decoder.graph}


def _best_convention(
    layers: Csi, through: Callable[[Float32Array], Float32Array]
) -> tuple[Convention, RealPort]:
    """Refuses a network that reconstructs under none."""

    def sgcs(convention: Convention, real_port: RealPort, shift: int = 0) -> float:
        recovered = layers_of(through(layer_rows(layers, convention, real_port)), convention)
        return float(layer_sgcs(np.roll(layers, shift, 0)[..., None], recovered[..., None]).mean())

    tried = list(_conventions(*layers.shape[1:]))
    scores = np.array([sgcs(*each) for each in tried])
    best = tried[np.argmax(scores >= scores.max() - MARGIN)]
    if scores.max() < sgcs(*best, shift=len(layers) // 2) + CHANCE_MARGIN:
        raise InvalidInputError(
            "this network does not reconstruct these precoders. Its best SGCS is "
            f"{scores.max():.2f}, which is little better than chance. Give the two halves of one "
            "trained network, any --payload that it needs, and precoders like its training data."
        )
    return best


def _conventions(subbands: int, ports: int) -> Iterator[tuple[Convention, RealPort]]:
    """The likelier first. A phase that is fixed comes before one that is left as it is given."""
    plain = plain_convention(subbands, ports)
    # Unit subbands, unit power, a unit layer, and unit subbands between 0 and 1.
    scalings = (1, 0), (ports**0.5, 0), (subbands**-0.5, 0), (0.5, 0.5)
    real_ports: tuple[RealPort, ...] = (0, -1, None)
    for order, (gain, offset), real_port in product(permutations(range(3)), scalings, real_ports):
        axes, shape = (tuple(each[at] for at in order) for each in (plain.axes, plain.shape))
        changes = {"axes": axes, "shape": shape, "gain": float(gain), "offset": float(offset)}
        yield plain.model_copy(update=changes), real_port

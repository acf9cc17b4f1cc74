"""Joins two ONNX files into an autoencoder for CSI of some layout, by their shapes."""

import math
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.imported.convention import takes
from mimolink.csi.codecs.imported.network import Network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.signal.layout import AXES, Domain, Layout
from mimolink.errors import CodecError, InvalidInputError, LimitExceededError
from mimolink.runtime.manifests.imported import MOST_VALUES, PART, Convention

TOLERANCE = 1e-3  # of how much samples' results differ

Shape = tuple[int, ...]


class Pair(NamedTuple):
    """Each half takes one sample at a time, so that none can depend on its batch."""

    encoder: Network
    decoder: Network
    views: list[Convention]  # the forms of the CSI that are of its size, with their axes as usual


def pair_up(encoder: OnnxFile, decoder: OnnxFile, layout: Layout) -> Pair:
    views = _views(encoder, layout)
    if not views and _views(decoder, layout):
        raise _swapped(encoder, decoder)
    if not views:
        raise InvalidInputError(
            f"{encoder.name} takes {_shown(encoder)}, which is not the real and imaginary parts of "
            f"a sample of {layout}. Give CSI of the shape that it was trained on."
        )
    size, shape = math.prod(views[0].shape), _input_shape(encoder, views[0].shape)
    first, latent = _alone(encoder, shape, np.random.default_rng(0).random(size, np.float32))
    if latent.size > size and _views(decoder, layout):
        raise _swapped(encoder, decoder)
    if latent.size > MOST_VALUES:
        raise LimitExceededError(
            f"{encoder.name} gives {latent.size} values, and the limit is {MOST_VALUES}."
        )
    if not (shape := _input_shape(decoder, latent.shape[latent.shape[:1] == (1,) :])):
        raise InvalidInputError(
            f"{encoder.name} gives {latent.size} values, but {decoder.name} takes "
            f"{_shown(decoder)}. Give the two halves of one network."
        )
    second, recovered = _alone(decoder, shape, latent.astype(np.float32))
    if recovered.size != size:
        raise InvalidInputError(
            f"{encoder.name} takes {size} values, but {decoder.name} gives {recovered.size}. "
            "Give the two halves of one network."
        )
    return Pair(first, second, [view for view in views if math.prod(view.shape) == size])


def batched(file: OnnxFile, alone: Network, rows: Float32Array) -> Network:
    """The network for batches of any size, if those give these rows the results they get alone."""
    expected = alone(rows)
    if not np.array_equal(alone(rows), expected):
        raise InvalidInputError(
            f"{file.name} gives other results each time. Export it without its random layers."
        )
    with suppress(CodecError, ValueError):  # its batch size is baked in
        network = Network(file.name, file.with_free_batch(), (-1, *alone.shape[1:]))
        together = np.concatenate([network(part) for part in np.split(rows, [1, 3])])
        if np.linalg.norm(together - expected) <= TOLERANCE * np.linalg.norm(expected.std(0)):
            return network
    return alone


def _views(file: OnnxFile, layout: Layout) -> list[Convention]:
    """A channel as given, all the UE's antennas together, or a frequency response's first taps."""
    taps = math.prod(dim or 1 for dim in file.dims[1:]) // (2 * layout.antennas)
    forms = [(layout.axes[-rank:], layout.shape[-rank:]) for rank in {2, len(layout.shape)}]
    if layout.in_frequency and taps and None not in file.dims[1:]:
        forms.append((AXES[Domain.ANGLE_DELAY], (layout.antennas, taps)))
    views = (Convention(axes=(*axes, PART), shape=(*shape, 2)) for axes, shape in forms)
    fitting = [view for view in views if takes(view, layout) and _input_shape(file, view.shape)]
    return sorted(fitting, key=lambda view: _input_shape(file, view.shape)[0] != 1)  # batch first


def _input_shape(file: OnnxFile, sample: Shape) -> Shape:
    """The shape in which a graph takes one sample's values. Empty if it takes another number."""
    size, dims = math.prod(sample), file.dims
    for shape in (
        tuple(dim or 0 for dim in dims),  # a batch of one, or no batch axis
        (1, *(dim or 0 for dim in dims[1:])),
        *((1, *order) for order in (*permutations(sample[:5]), (size,))),  # free sizes
    ):
        stated = zip(dims[1:], shape[1:], strict=False)
        fits = len(shape) == len(dims) and all(dim in (None, own) for dim, own in stated)
        if fits and math.prod(shape) == size:
            return shape
    return ()


def _alone(file: OnnxFile, shape: Shape, sample: Float32Array) -> tuple[Network, Float32Array]:
    """The network for one sample at a time, and its result for this one."""
    if file.dims[0] in (None, shape[0]):
        network = Network(file.name, file.as_exported(), shape)
        return network, network.run(sample)
    with suppress(CodecError):
        network = Network(file.name, file.with_free_batch(), shape)
        return network, network.run(sample)
    raise InvalidInputError(
        f"{file.name} takes only batches of {file.dims[0]}. Export it with a batch of one, or with "
        "a free batch size."
    )


def _swapped(encoder: OnnxFile, decoder: OnnxFile) -> InvalidInputError:
    return InvalidInputError(
        f"{decoder.name} takes this CSI, and {encoder.name} does not. Give the encoder first."
    )


def _shown(file: OnnxFile) -> str:
    return f"({', '.join(str(dim or 'any') for dim in file.dims)})"

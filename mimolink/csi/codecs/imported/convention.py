"""Between CSI and the rows of reals that a user's network takes."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.coding.scale import code_of, scale_of
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import norms, scaled
from mimolink.csi.signal.window import first_taps, spread_first_taps
from mimolink.runtime.manifests.imported import USUAL_AXES, Convention


def takes(convention: Convention, layout: Layout) -> bool:
    """A network of taps also takes a frequency response that is long enough to cut them from."""
    shape, given = convention.sample_shape, layout.shape
    if _needs_cutting(convention, layout):
        given = (*given[:-2], layout.antennas, min(layout.length, shape[-1]))
    elif layout.in_frequency != convention.in_frequency:
        return False
    return given[-len(shape) :] == shape


def to_channels(csi: Csi, layout: Layout, convention: Convention) -> Csi:
    """What the network takes at once: each UE antenna's channel, unless it takes them together."""
    shape = convention.sample_shape
    if _needs_cutting(convention, layout):
        csi = first_taps(csi, layout, shape[-1])
    return csi.reshape(-1, *shape)


def from_channels(channels: Csi, layout: Layout, convention: Convention) -> Csi:
    """Undo `to_channels`, with zeros at the grid's nulls."""
    csi = channels.reshape(-1, *layout.shape[:-2], *channels.shape[-2:])
    if _needs_cutting(convention, layout):
        return spread_first_taps(csi, layout)
    return csi * layout.grid.live(layout.antennas) if layout.grid else csi


def to_rows(channels: Csi, convention: Convention) -> tuple[Float32Array, IntArray]:
    """The network's input, and the code of each scale. Dividing by that costs no rounding."""
    codes = np.array([code_of(scale) for scale in scales(channels, convention)])
    sent = _sent_scales(codes, convention)
    parts = scaled(channels, convention.gain / np.where(sent, sent, 1)).view(np.float32)
    rows = parts.reshape(len(parts), -1).take(places_of(convention)[0], 1)
    return rows + np.float32(convention.offset), codes


def from_rows(rows: Float32Array, codes: IntArray, convention: Convention) -> Csi:
    """Undo `to_rows`. The result is finite, whatever a decoder gave."""
    rows = rows if np.isfinite(rows).all() else np.nan_to_num(rows)
    parts = (rows - np.float32(convention.offset)).take(places_of(convention)[1], 1)
    channels = parts.view(np.complex64).reshape(-1, *convention.sample_shape)
    return scaled(channels, _sent_scales(codes, convention) / convention.gain)


def scales(channels: Csi, convention: Convention) -> NDArray[np.float64]:
    if convention.scaling == "norm":
        return norms(channels)
    if convention.scaling == "peak":  # halves cannot overflow
        return 2 * abs(channels / 2).reshape(len(channels), -1).max(1).astype(float)
    return np.ones(len(channels))


def _sent_scales(codes: IntArray, convention: Convention) -> NDArray[np.float64]:
    if convention.scaling == "none":
        return np.ones(len(codes))
    return np.array([scale_of(code) for code in codes.tolist()])


def _needs_cutting(convention: Convention, layout: Layout) -> bool:
    return layout.in_frequency and not convention.in_frequency


@lru_cache(maxsize=16)
def places_of(convention: Convention) -> tuple[IntArray, IntArray]:
    """Where each of the network's inputs lies among a channel's reals, and the inverse."""
    places = np.arange(math.prod(convention.shape)).reshape(*convention.sample_shape, 2)
    angles = np.fft.ifftshift(np.arange(places.shape[-3]))
    angles = angles[-np.arange(len(angles))] if convention.mirrored else angles
    places = places.take(np.fft.fftshift(angles) if convention.centred else angles, -3)
    usual = [axis for axis in USUAL_AXES if axis in convention.axes]
    order = places.transpose([usual.index(axis) for axis in convention.axes]).ravel()
    return order, order.argsort()

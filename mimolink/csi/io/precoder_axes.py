"""Tells precoders from a channel, and finds their axes, by their unit norm across the ports."""

import numpy as np

from mimolink.core import limits
from mimolink.csi.io.stored_array import Stored
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.errors import InvalidInputError

LOOKS = (2, 16)  # places along every other axis. The first look clears most channels.
TOLERANCE = 4e-3  # of a squared norm, which float16 keeps
ORDERS = (  # the documented ones, the likelier first
    "subband,port",
    "sample,subband,port",
    "subband,port,layer",
    "sample,subband,port,layer",
    "sample,time,subband,port",
    "sample,time,subband,port,layer",
)


def refuse_precoders(stored: Stored) -> None:
    """Taken for a channel, they would come back conjugated, with a good score."""
    if any(_port_axes(stored, part) for part in stored.part_axes):
        raise InvalidInputError(
            f"every subband of {stored.origin} has unit norm, as precoders do. Give --precoders, "
            "or if it is a channel, --domain frequency."
        )


def infer_precoder_axes(stored: Stored) -> str:
    """The documented order that fits the array's shape and its norms."""
    for part in stored.part_axes if len(stored.part_axes) == 1 else ():
        shape = [size for axis, size in enumerate(stored.shape) if axis != part]
        port_axes = _port_axes(stored, part)
        for order in ORDERS:
            if len(names := order.split(",")) != len(shape):
                continue
            sizes = dict(zip(names, shape, strict=True))
            could_be_layers = sizes.get("layer", 1) <= MOST_RANK
            time_is_clear = "layer" in sizes or sizes.get("time", np.inf) > MOST_RANK
            ports_fit = not port_axes or names.index("port") in port_axes
            if could_be_layers and time_is_clear and ports_fit:
                return order
    raise InvalidInputError(
        f"{stored.origin} is {stored.dtype} of shape {stored.shape}, which is not clearly complex "
        "(samples, [time,] subbands, ports, [rank]). Name its --axes, such as "
        "sample,layer,subband,port,part."
    )


def _port_axes(stored: Stored, part: int | None) -> list[int]:
    """The complex array's axes along which each vector is a precoder, or zeros."""
    shape = [size for axis, size in enumerate(stored.shape) if axis != part]
    return [
        axis
        for axis, size in enumerate(shape)
        if 1 < size <= limits.ANTENNAS
        and all(_has_unit_norms(stored, part, axis, places) for places in LOOKS)
    ]


def _has_unit_norms(stored: Stored, part: int | None, axis: int, places: int) -> bool:
    """TS 38.214 shares the unit power among the layers."""
    axes = range(len(stored.shape) - (part is not None))
    corner = tuple(slice(None if other == axis else places) for other in axes)
    values = stored.read_complex(corner, part).astype(complex)
    with np.errstate(all="ignore"):
        energies = (abs(values) ** 2).sum(axis)
    if not 1 / (MOST_RANK + 1) < (most := energies.max()) < 2:
        return False
    heard = energies[energies > 0]
    is_unit = abs(heard * round(1 / most) - 1) < TOLERANCE
    return bool(heard.size * MOST_RANK >= energies.size and is_unit.all())

"""Holds a user's codec to the interface, since its results are written out as raw bytes."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import CodecError, MimolinkError


def hold_to_contract(codec: Codec) -> None:
    """From now on, its faults are errors that say where they are."""
    own_budget, own_pack, own_unpack = codec.budget, codec.pack, codec.unpack

    def fault(method: str, problem: str) -> CodecError:
        return CodecError(f"{method} of the codec {codec.name} {problem}")

    def call(method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except MimolinkError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = frames[min(1, len(frames) - 1)]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise fault(method.__name__, f"failed in {place}: {error!r}") from error

    def budget(layout: Layout, most_bits: int | None) -> int:
        bits = call(own_budget, layout, most_bits)
        if not isinstance(bits, int | np.integer) or not 0 < bits <= (most_bits or bits):
            raise fault(
                "budget", f"gave {bits!r}, not a whole number from 1 to the bits asked for."
            )
        return int(bits)

    def pack(csi: Csi, header: Header) -> Packed:
        packed, shape = np.asarray(call(own_pack, csi, header)), (len(csi), header.row_bytes)
        if packed.dtype != np.uint8 or packed.shape != shape:
            raise fault("pack", f"gave {packed.dtype} {packed.shape}, not uint8 {shape}.")
        if (packed[:, -1] & (1 << -header.bits % 8) - 1).any():
            raise fault("pack", f"set bits past the {header.bits} of its budget.")
        return packed

    def unpack(packed: Packed, header: Header) -> Csi:
        csi = call(own_unpack, packed, header)
        csi, shape = (
            np.asarray(csi, np.complex64),
            (len(packed), *codec.quantity.shape(header.layout)),
        )
        if csi.shape != shape:
            raise fault("unpack", f"gave the shape {csi.shape}, not {shape}.")
        if not np.isfinite(csi).all():
            raise fault("unpack", "gave NaN or infinity.")
        if (grid := header.layout.grid) and codec.quantity == CHANNEL:
            return csi * grid.live(header.layout.antennas)
        return csi

    vars(codec).update(budget=budget, pack=pack, unpack=unpack)

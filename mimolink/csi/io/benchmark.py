"""The COST 2100 benchmark's forms of CSI: flattened samples, and real values offset by a half."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.io.stored_array import Index, Stored

OFFSET = complex(0.5, 0.5)
SHAPE = (32, 32)
PEAK_SHARE = 1 / 64  # of the energy, which no one value of a frequency response has

# The axes within a row, by whether it is complex and by its length: HT, and HF_all.
FLAT_SAMPLES = {
    (False, 2048): {"part": 2, "angle": SHAPE[0], "delay": SHAPE[1]},
    (True, 4000): {"antenna": 32, "subcarrier": 125},
}


def unflattened(stored: Stored, axes: str | None = None) -> tuple[Stored, str | None]:
    """The benchmark's rows as samples, with their axes, which `axes` may put in another order.

    Any other array is left as it is, and so is one of which other axes are stated.
    """
    sizes = len(stored.shape) == 2 and FLAT_SAMPLES.get((stored.is_complex, stored.shape[1]))
    if not sizes:
        return stored, None
    first, *names = map(str.strip, axes.split(",")) if axes else ("sample", *sizes)
    if "part" in sizes and "part" not in names:
        names.insert(0, "part")
    if first != "sample" or sorted(names) != sorted(sizes):
        return stored, None
    shape = [sizes[name] for name in names]

    def read(at: Index) -> NDArray[Any]:
        return stored.read((at[0], slice(None))).reshape(-1, *shape)[(slice(None), *at[1:])]

    return replace(stored, shape=(stored.shape[0], *shape), read=read), ",".join((first, *names))


def has_its_form(csi: NDArray[Any]) -> bool:
    """Whether complex values are of 32 by 32, and the first sample has a peak, as taps do."""
    if csi.shape[-2:] != SHAPE:
        return False
    magnitudes = abs(csi[(0,) * (csi.ndim - 2)]).ravel()
    return magnitudes.max() > math.sqrt(PEAK_SHARE * np.vdot(magnitudes, magnitudes))


def find_offset(rows: list[NDArray[Any]]) -> complex:
    """What seems to have been added to every value of these complex arrays, or zero.

    A channel's parts take either sign. Where they never do, each one's median is its zero:
    OFFSET is returned if they all lie at a half, and otherwise the one farthest from it.
    """
    medians, at_half = [], True
    for row in rows:
        parts = np.stack([row.real.ravel(), row.imag.ravel()])
        if np.count_nonzero(parts < 0) > parts.size // 100:
            return 0
        median = np.median(parts, 1, keepdims=True)
        if spread := abs(parts - median).mean():  # a constant says nothing
            medians.append(complex(*median.ravel()))
            at_half &= abs(median - OFFSET.real).max() <= spread / 2
    if not medians:
        return 0
    return OFFSET if at_half else max(medians, key=lambda median: abs(median - OFFSET))

"""Names for the plain kinds of array."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Reals = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]


def evenly_spaced(count: int, most: int) -> Integers:
    """Up to `most` indices, from all over a range."""
    return np.linspace(0, count - 1, min(count, most), dtype=np.int64)

"""Names for the plain kinds of array."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Complex128Array = NDArray[np.complex128]
IntArray = NDArray[np.int64]


def evenly_spaced(count: int, most: int) -> IntArray:
    """Up to `most` indices, from all over a range."""
    return np.linspace(0, count - 1, min(count, most), dtype=np.int64)

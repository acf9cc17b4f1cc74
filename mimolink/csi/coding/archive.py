"""Named arrays as the bytes of a .npz file."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_npz(arrays: dict[str, Any]) -> bytes:
    """Those that are None are left out."""
    file = io.BytesIO()
    np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    return file.getvalue()


def from_npz(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its arrays are not finite")
    return arrays

"""The normalised squared error of recovered CSI. An all-zero sample has none, and is left out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.core.compiled import compiled, read_only
from mimolink.core.tensors import as_array
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Mean, Ratios
from mimolink.errors import InvalidInputError


def nmse_db(true: ArrayLike, recovered: ArrayLike) -> float | None:
    """Of (samples, ...) arrays or tensors: the mean of the samples' ratios, put in dB.

    An array of one or two axes is one sample.
    """
    pair = (each if each.ndim > 2 else each[None] for each in map(as_array, (true, recovered)))
    return Mean().add(nmse_ratios(*pair)).db


def nmse_ratios(true: Csi, recovered: Csi) -> Ratios:
    """‖H - Ĥ‖² / ‖H‖² for each sample, or NaN."""
    if true.shape != recovered.shape:
        raise InvalidInputError(
            f"CSI of shapes {true.shape} and {recovered.shape} cannot be compared."
        )
    ratios = np.empty(len(true))
    _ratios(_parts(true), _parts(recovered), ratios)
    return ratios


def _parts(csi: Csi) -> NDArray[np.float32]:
    return read_only(np.asarray(csi, np.complex64)).reshape(len(csi), -1).view(np.float32)


@compiled
def _ratios(true: NDArray[np.float32], recovered: NDArray[np.float32], ratios: Ratios) -> None:
    for sample in range(len(true)):
        error = energy = 0.0  # float64's range holds the square of any float32
        for index in range(true.shape[1]):
            part = np.float64(true[sample, index])
            error, energy = error + (part - recovered[sample, index]) ** 2, energy + part**2
        ratios[sample] = error / energy if energy else np.nan

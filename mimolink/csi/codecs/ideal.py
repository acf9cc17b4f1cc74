"""Ideal precoders, and the SGCS against them, for users' own arrays."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.csi.codecs.quantity import Precoders, Rank
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Mean
from mimolink.csi.signal.precoders import layer_sgcs, mean_sgcs, scored_layers
from mimolink.csi.signal.transforms import unit_norm
from mimolink.errors import InvalidInputError


def eigenvectors(
    csi: ArrayLike | CsiSource,
    rank: Rank = 1,
    subbands: int | None = None,
    bwp_start: int = 0,
    **options: Unpack[ReadOptions],
) -> Csi:
    """What perfect feedback would give: complex64 (samples, [time,] subbands, ports, rank)."""
    source, quantity = CsiSource.of(csi, **options), Precoders(rank, subbands, bwp_start)
    ideal = np.concatenate([quantity.ideal(block, source.layout) for block in source.blocks()])
    return quantity.restore(ideal, source.arrangement)


def sgcs(
    ideal: ArrayLike, precoders: ArrayLike, by_layer: bool = False
) -> float | NDArray[np.float64]:
    """3GPP's squared generalised cosine similarity: the mean over subbands, layers and samples.

    Both are (samples, [time,] subbands, ports, rank), or at rank 1 (samples, subbands, ports).
    A layer of zeros, in either, is left out. A failed report, which is all zeros, scores 0.
    """
    wanted, given = (_with_rank_axis(values) for values in (ideal, precoders))
    if wanted.shape != given.shape:
        raise InvalidInputError(
            f"precoders of shapes {np.shape(ideal)} and {np.shape(precoders)} cannot be compared. "
            "mimolink.eigenvectors gives a channel's ideal precoders."
        )
    if not by_layer:
        return _mean(mean_sgcs(wanted, given))
    scores = np.where(scored_layers(given), layer_sgcs(wanted, given), np.nan)
    return np.array([_mean(layer) for layer in scores.T])


def _with_rank_axis(precoders: ArrayLike) -> Csi:
    """(reports, subbands, ports, rank)."""
    values = np.asarray(precoders, np.complex64)
    if values.ndim < 3 or not values.size or not np.isfinite(values).all():
        raise InvalidInputError(
            f"precoders are finite, and (samples, subbands, ports, rank). These are {values.shape}."
        )
    return unit_norm(
        values[..., None] if values.ndim == 3 else values.reshape(-1, *values.shape[-3:])
    )


def _mean(scores: NDArray[np.float64]) -> float:
    mean = Mean().add(scores).value
    return np.nan if mean is None else mean

"""Reads a little from all over the CSI, to judge its form by."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.csi.io.stored_array import Index, Stored
from mimolink.csi.signal.nulls import SAME_PHASE, STUCK

Piece = NDArray[np.complex128]

MOST_PIECES = 16
MOST_VALUES = 2**20


def probe(arrays: list[Stored], part: int | None) -> list[Piece]:
    """Pairs of neighbouring rows of the first axis, finite and not all zeros.

    An array of two axes is one row. part: the axis of real and imaginary parts, if any.
    """
    pieces: list[Piece] = []
    for at in _spread(len(arrays)):
        found = (_piece(arrays[at], part, index) for index in _indices(arrays[at], part))
        wanted = max(MOST_PIECES // len(arrays), 1)
        for piece in islice(filter(np.any, found), wanted):
            if not pieces or piece.shape[1:] == pieces[0].shape[1:]:
                pieces.append(piece)
            if len(pieces) == MOST_PIECES or sum(each.size for each in pieces) > MOST_VALUES:
                return pieces
    return pieces


def normalised(pieces: list[Piece]) -> list[Piece]:
    """Each row at a peak of one, so that a weak UE counts as much as a strong one."""
    peaks = (abs(piece).max(tuple(range(1, piece.ndim)), keepdims=True) for piece in pieces)
    return [piece / np.where(peak, peak, 1) for piece, peak in zip(pieces, peaks, strict=True)]


def without_constants(pieces: list[Piece]) -> list[Piece]:
    """With zeros at the few entries that are stuck at a few phases, as junk in guard bands is."""
    if not pieces:
        return pieces
    phases = np.sort(np.angle(np.concatenate(pieces)), axis=0)
    varies = (np.diff(phases, axis=0) > SAME_PHASE).sum(0) >= STUCK * len(phases)
    return [piece * varies for piece in pieces] if varies.mean() > 0.5 else pieces


def _indices(stored: Stored, part: int | None) -> Iterator[Index]:
    shape = [size for axis, size in enumerate(stored.shape) if axis != part]
    matrix = (slice(limits.SUBCARRIERS),) * min(len(shape), 2)
    if len(shape) <= 2:
        return iter([matrix])
    between = (slice(limits.UE_ANTENNAS),) * (len(shape) - 3)
    pairs = _spread(math.ceil(shape[0] / 2))
    return ((slice(2 * pair, 2 * pair + 2), *between, *matrix) for pair in pairs)


def _piece(stored: Stored, part: int | None, index: Index) -> Piece:
    values = np.array(stored.read_complex(index, part), complex, ndmin=1)
    values[~np.isfinite(values)] = 0
    return values if values.ndim > 2 else values[None]


def _spread(count: int) -> Iterator[int]:
    """Each number below `count`, with the first few far apart."""
    stride = math.ceil(count / MOST_PIECES)
    return (at for first in range(stride) for at in range(first, count, stride))

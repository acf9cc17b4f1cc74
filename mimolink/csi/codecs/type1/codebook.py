"""Every entry of the codebook: TS 38.214, 5.2.2.2.1, at ranks 1 to 4."""

from functools import lru_cache

import numpy as np

from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import Directions, beam_grid, oversampled, steering

OVERSAMPLING = 4
# Tables 5.2.2.2.1-3 and -4: from the first beam to the second, in orthogonal beams, by i1,3.
RANK_2_STEPS = {
    "wide": ((0, 0), (1, 0), (0, 1), (2, 0)),
    "square": ((0, 0), (1, 0), (0, 1), (1, 1)),
    "line": ((0, 0), (1, 0), (2, 0), (3, 0)),
}
HIGH_RANK_STEPS = {
    (2, 1): ((1, 0),),
    (4, 1): ((1, 0), (2, 0), (3, 0)),
    (6, 1): ((1, 0), (2, 0), (3, 0), (4, 0)),
    (2, 2): ((1, 0), (0, 1), (1, 1)),
    (3, 2): ((1, 0), (0, 1), (1, 1), (2, 0)),
}
SIGNS = {1: (1,), 2: (1, -1), 3: (1, 1, -1), 4: (1, 1, -1, -1)}  # on the second polarisation


def modes(rank: int) -> tuple[int, ...]:
    """In mode 2 each subband also picks one of four beams. Above rank 2 the modes are alike."""
    return (1, 2) if rank <= 2 else (1,)


@lru_cache(maxsize=16)
def entries(panel: Panel, rank: int, mode: int) -> Csi:
    """(i1,1, i1,2, i1,3, i2, ports, rank), with unit columns."""
    shape = (panel.columns, panel.rows)
    counts = oversampled([OVERSAMPLING] * 2, shape)
    directions = beam_grid(counts).reshape(*counts, 1, 1, 2)  # (i1,1, i1,2, i1,3, neighbours, 2)
    if mode == 2:
        neighbours = [(0, 0), (1, 0), *(((0, 1), (1, 1)) if panel.rows > 1 else ((2, 0), (3, 0)))]
        directions = directions[::2, ::2] + np.divide(neighbours, counts)
    if rank > 2 and 2 * panel.columns * panel.rows >= 16:
        first, second = _split_beams(panel, directions[: counts[0] // 2])
    else:
        steps = np.divide(_steps(shape, rank), shape)[:, None]
        first, second = (steering(panel, directions + step) for step in (0 * steps, steps))
    beams = np.stack([first, second, first, second][:rank], -1)[..., None, :, :]
    phases = 1j ** np.arange(4 if rank == 1 else 2)[:, None, None] * SIGNS[rank]
    precoders = np.concatenate(np.broadcast_arrays(beams, phases * beams), -2)
    precoders = precoders.reshape(*precoders.shape[:3], -1, *precoders.shape[-2:])
    return (precoders / np.sqrt(precoders.shape[-2])).astype(np.complex64)


def _steps(shape: tuple[int, int], rank: int) -> tuple[tuple[int, int], ...]:
    columns, rows = shape
    if rank == 1:
        return ((0, 0),)
    if rank > 2:
        return HIGH_RANK_STEPS[shape]
    kind = "line" if rows == 1 else "square" if columns == rows else "wide"
    return RANK_2_STEPS[kind][: 2 if shape == (2, 1) else 4]


def _split_beams(panel: Panel, directions: Directions) -> tuple[Csi, Csi]:
    """From 16 ports on, both halves of the panel take one wide beam, and i1,3 turns the second."""
    half = steering(panel._replace(columns=panel.columns // 2), directions * (2, 1))
    turned = half * np.exp(1j * np.pi * np.arange(4) / 4)[:, None, None]
    half = np.broadcast_to(half, turned.shape)
    return np.concatenate([half, turned], -1), np.concatenate([half, -turned], -1)

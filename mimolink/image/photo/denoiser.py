"""Runs the denoising network over an image, in overlapping windows of one size."""

import math

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.parallel import IMAGE_POOL, in_chunks
from mimolink.image.photo.drawing import Mask
from mimolink.image.photo.estimate import Estimate
from mimolink.runtime.sessions import Network

MARGIN = 1  # blocks, at a window's inner edges, whose corrections are not used


def denoise(network: Network, window: int, estimate: Estimate, drawn: Mask) -> Float32Array:
    """The corrected coefficients, in grey levels.

    window: the network's side, in blocks. drawn: (rows, columns), the blocks that need none.
    """
    rows, columns = estimate.means.shape[1:3]
    corrected = estimate.means.copy()

    def correct(windows: IntArray) -> IntArray:
        for top, first_row, last_row, left, first_column, last_column in windows:
            if drawn[first_row:last_row, first_column:last_column].all():
                continue
            # An image smaller than the window repeats its last blocks.
            down = np.minimum(top + np.arange(window), rows - 1)[:, None]
            across = np.minimum(left + np.arange(window), columns - 1)
            inputs = (estimate.means, estimate.heatmap, estimate.shares)
            (change,) = network(*(np.ascontiguousarray(a[None, :, down, across]) for a in inputs))
            corrected[:, first_row:last_row, first_column:last_column] += change[
                :, first_row - top : last_row - top, first_column - left : last_column - left
            ]
        return windows

    spans = [
        (*down, *across) for down in _spans(rows, window) for across in _spans(columns, window)
    ]
    in_chunks(IMAGE_POOL, 1, correct, np.array(spans))
    corrected *= estimate.scale
    return corrected


def _spans(blocks: int, window: int) -> list[tuple[int, int, int]]:
    """Each window's start, and the first block and the end of the stretch that it corrects."""
    slack = max(blocks - window, 0)
    steps = math.ceil(slack / (window - 2 * MARGIN))
    starts = [slack * step // max(steps, 1) for step in range(steps + 1)]
    borders = [0, *((starts[i] + starts[i + 1] + window) // 2 for i in range(steps)), blocks]
    return list(zip(starts, borders, borders[1:], strict=False))

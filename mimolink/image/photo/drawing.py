"""Text and graphics, coded as pixels: a transform would smear their sharp, sparse edges.

The blocks that look drawn are quantised to a palette, and the digital layer tells each pixel's
entry. The errors that are left go in the analogue slots, with a variance for each entry and colour
axis: one for pixels on an edge, and one for those in a flat area.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from scipy.ndimage import uniform_filter

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo.transform import BLOCK, to_planes
from mimolink.image.photo.variances import ABSENT, FLOOR, LEVELS, Levels
from mimolink.image.tiling import Pixels

BRIGHTNESS = np.array([3, 6, 1])  # in tenths of red, green and blue
# The grades of an error's variance, in dB over a grey level squared. One of grade 0 is not sent.
GRADES, GRADE_DB, FINEST_DB = 18, 3, -9
SMALL_STEP, SHARP_STEP = 6, 32  # grey levels between neighbours
LEAST_CONTRAST_SHARE = 0.2  # of the image's, that drawn blocks must hold to be worth a trial
FLAT_WEIGHT = 30  # of a pixel in a flat area, whose error no analogue value is likely to mend
TRAINING_COLOURS, ROUNDS = 4096, 4

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Drawing:
    mask: Mask  # (height, width), alike over each block
    colours: IntArray  # (entries, 3), darkest first
    entries: IntArray  # (height, width), and zero outside the mask
    grades: IntArray  # (entries, flat or on an edge, colour axes)

    @classmethod
    def blank(cls, shape: tuple[int, int], size: int) -> Self:
        integers = (np.zeros(each, np.int64) for each in ((size, 3), shape, (size, 2, 3)))
        return cls(np.zeros(shape, bool), *integers)

    def classes(self) -> IntArray:
        """Of each drawn pixel: twice its entry, plus one on an edge."""
        return np.asarray((2 * self.entries + on_edge(self.entries))[self.mask])

    def levels(self, unit: float) -> Levels:
        """Of the errors: (colour axes, drawn pixels)."""
        decibels = FINEST_DB + GRADE_DB * self.grades - round(20 * math.log10(unit))
        levels = np.where(self.grades, (FLOOR + decibels).clip(ABSENT, LEVELS - 1), ABSENT)
        return levels.astype(np.uint8).reshape(-1, 3).T[:, self.classes()]

    def planes(self, angles: IntArray) -> Float32Array:
        """The palette's part of the image: (colour axes, drawn pixels)."""
        colours = to_planes(self.colours.astype(np.uint8)[None], angles)[:, 0]
        return colours[:, self.entries[self.mask]]


class Palettes:
    """An image's drawn blocks, which can be quantised to any number of colours."""

    def __init__(self, pixels: Pixels, mask: Mask, angles: IntArray) -> None:
        self._mask, self._angles = mask, angles
        self._planes = to_planes(pixels[mask][None], angles)[:, 0]
        packed = pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        distinct, self._which = np.unique(packed[mask], return_inverse=True)
        self._colours = (distinct[:, None] >> [16, 8, 0] & 255).astype(float)
        weights = np.bincount(self._which, np.where(on_edge(packed)[mask], 1, FLAT_WEIGHT))
        commonest = np.argsort(-weights, kind="stable")[:TRAINING_COLOURS]
        self._training, self._weights = self._colours[commonest], weights[commonest]
        self._seeds, self._distances = [0], np.full(len(commonest), np.inf)

    def quantise(self, size: int) -> tuple[Drawing, Float32Array]:
        """The drawing with at most so many colours, and its errors in grey levels."""
        colours = self._palette(size)
        colours = colours[np.argsort(colours @ BRIGHTNESS, kind="stable")]
        entries = np.zeros(self._mask.shape, np.int64)
        entries[self._mask] = vq(self._colours, colours)[0][self._which]
        grades = np.zeros((len(colours), 2, 3), np.int64)
        cancellation.check()
        drawing = Drawing(self._mask, colours.astype(np.int64), entries, grades)
        errors, classes = self._planes - drawing.planes(self._angles), drawing.classes()
        counts = np.bincount(classes, minlength=2 * len(colours)).clip(1)
        for axis, squares in enumerate(np.square(errors)):
            decibels = 10 * np.log10(np.bincount(classes, squares, len(counts)) / counts + 1e-9)
            nearest = np.rint((decibels - FINEST_DB) / GRADE_DB).clip(0, GRADES - 1)
            grades[..., axis] = nearest.reshape(-1, 2)
        return drawing, errors

    def _palette(self, size: int) -> np.ndarray:
        """Lloyd's algorithm, from seeds that are each the worst served by those before."""
        points, weights = self._training, self._weights
        while len(self._seeds) < min(size, len(points)):
            latest = np.square(points - points[self._seeds[-1]]).sum(1)
            self._distances = np.minimum(self._distances, latest)
            self._seeds.append(int((np.sqrt(weights) * self._distances).argmax()))
        colours = points[self._seeds[:size]]
        for _ in range(ROUNDS):
            cancellation.check()
            nearest = vq(points, colours)[0]
            totals, *sums = (np.bincount(nearest, weights * each) for each in (1, *points.T))
            colours = np.rint(np.transpose(sums)[totals > 0] / totals[totals > 0, None])
        return colours


def find_drawn(pixels: Pixels) -> Mask | None:
    """The pixels of the blocks that look drawn, if there are enough to matter.

    Neighbours in a photograph mostly differ a little. In a rendering they are mostly equal, and in
    a scanned or compressed page they differ by noise or else sharply.
    """
    signed, steps = pixels.transpose(2, 0, 1).astype(np.int16, order="C"), []
    for axis in (1, 2):
        cancellation.check()
        steps.append(abs(np.diff(signed, axis=axis, prepend=signed.take([0], axis))).max(0))
    flat, quiet, gentle, every = (
        _block_sums(np.add(steps[0] <= most, steps[1] <= most, dtype=np.uint8))
        for most in (0, SMALL_STEP, SHARP_STEP, 255)
    )
    rendered = (3 * (quiet - flat) < flat) & (4 * flat > every)
    printed = (3 * quiet > every) & (every - gentle > 0.7 * (gentle - quiet))
    drawn, contrast = rendered | printed, _block_sums(steps[0] + steps[1])
    if contrast[drawn].sum() <= LEAST_CONTRAST_SHARE * contrast.sum():
        return None
    return spread_over_pixels(drawn, pixels.shape)


def spread_over_pixels(blocks: Mask, shape: tuple[int, ...]) -> Mask:
    return blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)[: shape[0], : shape[1]]


def on_edge(values: np.ndarray) -> Mask:
    """Whether each differs from any of its four neighbours."""
    padded = np.pad(values, 1, "edge")
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.asarray(np.logical_or.reduce([values != other for other in neighbours]))


def paint_out(planes: Float32Array, mask: Mask) -> Float32Array:
    """Fill the mask smoothly from the pixels around it, so that a transform spends little there."""
    return _push_and_pull(planes * ~mask, (~mask).astype(np.float32))


def _push_and_pull(sums: Float32Array, weights: Float32Array) -> Float32Array:
    """Where weight is lacking, take the same at half the size (Gortler et al., 1996)."""
    height, width = weights.shape
    if weights.min() >= 1 or not weights.any() or weights.size == 1:
        return np.asarray(sums / np.maximum(weights, 1e-9), np.float32)
    cancellation.check()
    halves = _push_and_pull(_block_sums(sums, 2), _block_sums(weights, 2))
    smooth = uniform_filter(halves.repeat(2, 1).repeat(2, 2)[:, :height, :width], (1, 3, 3))
    return np.where(weights > 0, sums / np.maximum(weights, 1), smooth)


def _block_sums(values: np.ndarray, side: int = BLOCK) -> Float32Array:
    for axis in (-2, -1):
        values = np.add.reduceat(values, range(0, values.shape[axis], side), axis, np.float32)
    return values

"""The orthonormal transform: the image's own colour axes, then a lapped DCT.

The lapping is the time-domain pre-filter of Tran, Liang and Tu (2003). A second level of plain DCTs
transforms the DC values. Coefficients are (blocks, 256), with the first level's blocks first.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.tiling import Pixels

BLOCK = 16
OVERLAP = 8  # pixels about each border between blocks
ANGLE_STEPS = 64  # of each Euler angle of the colour axes
GREY = 128

Grid = tuple[int, int, int]  # planes, rows and columns of blocks


def dct_matrix(size: int, kind: int = 2) -> Float32Array:
    return np.asarray(dct(np.eye(size, dtype=np.float32), kind, norm="ortho", axis=0))


def _pre_filter() -> Float32Array:
    half = OVERLAP // 2
    same, zeros = np.eye(half), np.zeros((half, half))
    butterfly = np.block([[same, same[::-1]], [same[::-1], -same]]) / math.sqrt(2)
    rotation = (dct_matrix(half).T @ dct_matrix(half, 4))[::-1, ::-1]
    return (butterfly @ np.block([[same, zeros], [zeros, rotation]]) @ butterfly).astype(np.float32)


DCT, PRE_FILTER = dct_matrix(BLOCK), _pre_filter()


def colour_angles(pixels: Pixels) -> IntArray:
    """The principal axes of the image's colour differences, as three quantised Euler angles."""
    steps = np.diff(pixels[::2].astype(np.float32), axis=1).reshape(-1, 3)
    steps /= np.sqrt(np.einsum("ij,ij->i", steps, steps) + 25)[:, None]  # edges must not rule
    usual = dct_matrix(3)  # brightness, red against blue, green against both: for grey images
    scatter = steps.T @ steps + usual.T * [3, 2, 1] @ usual
    axes = np.linalg.eigh(scatter)[1].T[::-1]
    axes[:2] *= np.copysign(1, (axes * usual).sum(1, keepdims=True))[:2]
    axes[2] = np.cross(axes[0], axes[1])
    turns = Rotation.from_matrix(axes).as_euler("xyz", suppress_warnings=True) / (2 * math.pi)
    return np.rint(turns * ANGLE_STEPS).astype(np.int64) % ANGLE_STEPS


def to_planes(pixels: Pixels, angles: IntArray) -> Float32Array:
    """(height, width, 3) to (3, height, width), in grey levels about zero."""
    cancellation.check()
    centred = np.subtract(pixels.transpose(2, 0, 1), GREY, dtype=np.float32, order="C")
    return np.tensordot(_colour_axes(angles), centred, 1)


def to_pixels(planes: Float32Array, angles: IntArray) -> Pixels:
    colours = np.tensordot(planes, _colour_axes(angles), (0, 0)) + GREY
    return np.rint(np.nan_to_num(colours).clip(0, 255)).astype(np.uint8)


def _colour_axes(angles: IntArray) -> Float32Array:
    axes = Rotation.from_euler("xyz", angles * 2 * math.pi / ANGLE_STEPS).as_matrix()
    return np.asarray(axes, np.float32)


def lapped_dct(planes: Float32Array) -> Float32Array:
    """(planes, height, width) to (planes, rows, columns, 256). The edges are extended to fit."""
    padding = [(0, 0), *((0, -side % BLOCK) for side in planes.shape[1:])]
    padded = _across_borders(np.pad(planes, padding, "edge"), PRE_FILTER)
    count, height, width = padded.shape
    rows = (DCT @ padded.reshape(count, height // BLOCK, BLOCK, width)).reshape(-1, BLOCK) @ DCT.T
    return _as_blocks(rows.reshape(padded.shape))


def inverse_lapped_dct(blocks: Float32Array) -> Float32Array:
    across = _as_planes((blocks.reshape(-1, BLOCK) @ DCT).reshape(blocks.shape))
    planes = DCT.T @ across.reshape(-1, BLOCK, across.shape[2])
    return _across_borders(planes.reshape(across.shape), PRE_FILTER.T)


def _as_blocks(planes: np.ndarray) -> np.ndarray:
    cancellation.check()
    count, height, width = planes.shape
    blocks = planes.reshape(count, height // BLOCK, BLOCK, width // BLOCK, BLOCK).swapaxes(2, 3)
    return blocks.reshape(*blocks.shape[:3], BLOCK**2)


def _as_planes(blocks: Float32Array) -> Float32Array:
    count, rows, columns, _ = blocks.shape
    grid = blocks.reshape(count, rows, columns, BLOCK, BLOCK).swapaxes(2, 3)
    return grid.reshape(count, rows * BLOCK, columns * BLOCK)


def _second_level(length: int) -> Float32Array:
    """DCTs of equal runs of up to 16 values, each padded with rows of zeros to 16."""
    runs = np.array_split(np.arange(length), -(-length // BLOCK))
    return block_diag(
        *(np.pad(dct_matrix(len(run)), ((0, BLOCK - len(run)), (0, 0))) for run in runs)
    )


def _across_borders(planes: Float32Array, matrix: Float32Array) -> Float32Array:
    """Apply `matrix` to the pixels about every inner border, in place."""
    for view in (planes, planes.swapaxes(1, 2)):
        cancellation.check()
        borders = np.arange(BLOCK, view.shape[1], BLOCK)[:, None]
        near = borders + np.arange(OVERLAP) - OVERLAP // 2
        view[:, near] = matrix @ view[:, near]
    return planes


@dataclass(frozen=True)
class Pyramid:
    """The two levels of blocks, for planes of one size."""

    planes: int
    height: int
    width: int

    @property
    def grids(self) -> tuple[Grid, Grid]:
        fine, coarse = (
            (self.planes, -(-self.height // side), -(-self.width // side))
            for side in (BLOCK, BLOCK**2)
        )
        return fine, coarse

    @property
    def fine_blocks(self) -> int:
        return math.prod(self.grids[0])

    @property
    def blocks(self) -> int:
        return sum(map(math.prod, self.grids))

    def analyse(self, planes: Float32Array) -> Float32Array:
        fine = lapped_dct(planes)
        down, across = map(_second_level, fine.shape[1:3])
        coarse = _as_blocks(down @ fine[..., 0] @ across.T)
        fine[..., 0] = 0
        return np.concatenate([level.reshape(-1, BLOCK**2) for level in (fine, coarse)])

    def first_level(self, coefficients: Float32Array) -> Float32Array:
        """Undo the second level, leaving (planes, rows, columns, 256)."""
        fine, coarse = self.split(coefficients)
        fine = fine.copy()
        down, across = map(_second_level, fine.shape[1:3])
        fine[..., 0] = down.T @ _as_planes(coarse) @ across
        return fine

    def unused(self) -> np.ndarray:
        """Which of the second level's (blocks, 256) coefficients are always zero."""
        down, across = (~np.any(_second_level(side), axis=1) for side in self.grids[0][1:])
        return np.tile(
            _as_blocks(np.logical_or.outer(down, across)[None]).reshape(-1, BLOCK**2),
            (self.planes, 1),
        )

    def split(self, per_block: np.ndarray) -> list[np.ndarray]:
        """(blocks, ...) as each level's (planes, rows, columns, ...)."""
        levels = np.split(per_block, [self.fine_blocks])
        return [
            level.reshape(*grid, *per_block.shape[1:])
            for level, grid in zip(levels, self.grids, strict=True)
        ]

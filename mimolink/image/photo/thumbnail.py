"""A linear analogue code of the image's lowest frequencies, which needs no side information.

It is what the receiver shows if the digital layer is lost.
"""

import math

import numpy as np
from PIL import Image
from scipy.fft import dctn, idctn

from mimolink.core.arrays import Float32Array
from mimolink.image.photo import allocation
from mimolink.image.photo.transform import GREY, dct_matrix
from mimolink.image.tiling import Pixels

SLOT_SHARE = 0.006
SHRINKAGE = 4
USUAL_SIZES = np.array([50, 20, 7])  # of the lowest coefficient of each colour axis
COLOUR_AXES = dct_matrix(3)
POWER = 2.0  # of a slot, for an image of the usual contrast


class Thumbnail:
    def __init__(self, height: int, width: int, slots: int) -> None:
        """slots: of the whole image, of which this takes a share."""
        self._size, self._grid = (width, height), (-(-height // SHRINKAGE), -(-width // SHRINKAGE))
        rows, columns = self._grid
        down, across = np.ogrid[:rows, :columns]
        # Photographs have amplitudes that fall as 1/f. Each step rounds exactly, on any machine.
        cycles = np.sqrt((down**2 * columns**2 + across**2 * rows**2) / (rows * columns) + 1)
        deviations = (USUAL_SIZES[:, None, None] / cycles).ravel()
        self._order = np.argsort(-deviations, kind="stable")[: math.ceil(SLOT_SHARE * slots) + 2]
        self._deviations = deviations[self._order].astype(np.float32)
        self._amplitudes = np.sqrt(POWER / self._deviations.mean() / self._deviations)
        self.slots = len(self._order)

    def encode(self, pixels: Pixels) -> Float32Array:
        small = np.asarray(Image.fromarray(pixels).reduce(SHRINKAGE), np.float32) - GREY
        planes = np.tensordot(COLOUR_AXES, small, (1, 2)) / math.sqrt(math.prod(self._grid))
        values = dctn(planes, axes=(1, 2), norm="ortho").ravel()[self._order] * self._amplitudes
        # Companded: the power grows as the contrast, and not as its square.
        return values * (np.square(values).mean() / POWER + 1e-6) ** -0.25

    def decode(self, values: Float32Array, noise: Float32Array) -> Pixels:
        planes = np.zeros((3, *self._grid), np.float32)
        contrast = float(np.clip((np.square(values) - noise).mean() / POWER, 0.2, 5))
        variances, amplitudes = (contrast * self._deviations) ** 2, self._amplitudes / contrast**0.5
        weights, _ = allocation.posterior(variances, amplitudes, noise)
        planes.ravel()[self._order] = weights * values * math.sqrt(math.prod(self._grid))
        small = np.tensordot(idctn(planes, axes=(1, 2), norm="ortho"), COLOUR_AXES, (0, 0)) + GREY
        image = Image.fromarray(np.rint(small).clip(0, 255).astype(np.uint8))
        return np.asarray(image.resize(self._size, Image.Resampling.BICUBIC))

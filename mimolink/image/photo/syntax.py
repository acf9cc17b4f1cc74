"""The digital layer's message: fixed fields, the map, the coarse values, and any drawing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.coding.bitstream import BitFields
from mimolink.image.photo import binary_coder, coarse, drawing_coder, map_coder
from mimolink.image.photo.drawing import Drawing
from mimolink.image.photo.ldpc import Bits
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import FLOOR, Codebook, Levels, VarianceMap

WATERS = 2 ** (np.arange(2**13) / 128 - 40)
UNITS = (2 ** (np.arange(64) / 4 - 2)).astype(np.float32)  # in grey levels
RESIDUAL_LEVELS = range(FLOOR + 8, FLOOR + 72)
# The water level, three colour angles, the unit, the residual level, and whether any is drawn
WIDTHS = (13, 6, 6, 6, 6, 6, 1)
FIELDS, FIELD_BITS = BitFields(WIDTHS), sum(WIDTHS)
PALETTE_SIZE = BitFields([PALETTE_BITS := 8])


@dataclass(frozen=True)
class Description:
    """What the digital layer tells of an image. Values are in units."""

    colour_angles: IntArray
    unit: float  # in grey levels
    levels: Levels  # (blocks, 256), from the map of variances
    residual_level: int  # of what quantising leaves of the strongest coefficients
    multiples: IntArray  # (blocks, 256), of the quantiser's step
    drawing: Drawing | None

    @property
    def coarse_values(self) -> Float32Array:
        return self.multiples.astype(np.float32) * np.float32(coarse.step_of(self.residual_level))

    @cached_property
    def analogue_levels(self) -> Levels:
        """Of the values for the analogue slots: the coefficients', then the drawing's errors."""
        strong = coarse.is_quantised(self.levels, self.residual_level)
        levels = np.where(strong, self.residual_level, self.levels).ravel()
        return np.append(levels, self.drawing.levels(self.unit)) if self.drawing else levels


def write_fields(description: Description, water_index: int) -> Bits:
    values = (
        water_index,
        *description.colour_angles,
        UNITS.searchsorted(description.unit),
        RESIDUAL_LEVELS.index(description.residual_level),
        bool(description.drawing),
    )
    return np.asarray(FIELDS.to_bits(np.array([values]))[0])


def write_drawing(drawing: Drawing) -> Bits:
    size = PALETTE_SIZE.to_bits(np.array([[len(drawing.colours) - 1]]))
    return np.append(size, binary_coder.write(drawing_coder.code, drawing.mask.size, drawing))


def write_map(variance_map: VarianceMap, pyramid: Pyramid, codebook: Codebook) -> Bits:
    return binary_coder.write(map_coder.code, pyramid.blocks, variance_map, pyramid, codebook)


def write_coarse(description: Description, pyramid: Pyramid) -> Bits:
    what = description.multiples, description.levels, description.residual_level, pyramid
    return binary_coder.write(coarse.code, description.levels.size, *what)


def read(bits: Bits, pyramid: Pyramid, codebook: Codebook) -> tuple[Description, float]:
    """The description and the water level. Any bits give some message."""
    (water, *angles, unit, level, is_drawn), bits = _take(FIELDS, FIELD_BITS, bits)
    variance_map, drawing = VarianceMap(*np.zeros((2, pyramid.blocks), np.int64)), None
    bits = binary_coder.read(map_coder.code, bits, variance_map, pyramid, codebook)
    levels = variance_map.levels(pyramid, codebook, UNITS[unit])
    multiples, level = np.zeros(levels.shape, np.int64), RESIDUAL_LEVELS[level]
    bits = binary_coder.read(coarse.code, bits, multiples, levels, level, pyramid)
    if is_drawn:
        (last_entry,), bits = _take(PALETTE_SIZE, PALETTE_BITS, bits)
        drawing = Drawing.blank((pyramid.height, pyramid.width), last_entry + 1)
        binary_coder.read(drawing_coder.code, bits, drawing)
    description = Description(np.array(angles), UNITS[unit], levels, level, multiples, drawing)
    return description, float(WATERS[water])


def _take(fields: BitFields, width: int, bits: Bits) -> tuple[list[int], Bits]:
    """The fields, and the bits that follow."""
    return fields.from_bits(np.pad(bits[:width], (0, width))[None])[0].tolist(), bits[width:]

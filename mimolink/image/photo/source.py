"""The sender's choices: what is told digitally, and what is left for the analogue slots."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo import coarse, map_coder, syntax
from mimolink.image.photo.allocation import SLOT_POWER, BlockLayout, Histogram, Planner, Stack
from mimolink.image.photo.drawing import Drawing, Palettes, find_drawn, paint_out
from mimolink.image.photo.ldpc import Bits
from mimolink.image.photo.syntax import RESIDUAL_LEVELS, UNITS, WATERS, Description
from mimolink.image.photo.transform import Pyramid, colour_angles, to_planes
from mimolink.image.photo.variances import FLOOR, LEVELS, VARIANCES, Codebook, VarianceMap
from mimolink.image.tiling import Pixels

UNIT_SCALE = 1.2  # chosen on held-out photographs
RETRY_UNITS = 2  # how much coarser each draft is than the last
RETRY_DB = 6  # how much coarser the next quantiser is, if the bits are more than was forecast
SAMPLED_SLOTS = 512
USUAL_LEVEL, STRIDES = FLOOR + 18, (24, 16, 8, 4, 2, 1)  # of the search for the residual level
PREDICTED_SHARE = 0.92  # of the coarse values' bits, that prediction leaves
TRELLIS_LOSS = 0.066  # bits a value, beyond an ideal quantiser's
FIRST_PALETTE, LARGER_PALETTES, SMALLER_PALETTES = 16, (64, 256), (8, 4, 2)
NEGLIGIBLE_ERROR = 0.02  # grey levels squared, or 65 dB
LEAST_SHARE = 0.25  # of the analogue values' energy, that they keep however small their error
DENOISED = 0.6  # about what the denoiser leaves of the error on text. A drawing gets none of that.


@dataclass(frozen=True)
class Source:
    """An image, split between the two layers."""

    description: Description
    coded: Bits  # the description's arithmetic-coded part
    values: Float32Array  # for the analogue slots, in units
    stack: Stack
    mean_error: float  # that a pixel value is expected to have, squared

    def allocate(self, planner: Planner) -> tuple[BlockLayout, int]:
        """The values' slots, and the index in WATERS of the highest level that they can have."""
        prices = self.stack.prices(len(planner.noise))
        layout = BlockLayout.of(self.description.analogue_levels, planner.noise, prices)
        values = self.values[layout.order]
        # Energy that would only take the error below rounding is better spent on the margin.
        share = min(max(self.mean_error / NEGLIGIBLE_ERROR, LEAST_SHARE), 1)
        water = layout.water_level(values, share * planner.analogue_energy(prices))
        return layout, max(int(WATERS.searchsorted(water)) - 1, 0)


class Sketch(NamedTuple):
    """A drawing, with its errors in grey levels and its bits."""

    drawing: Drawing
    errors: Float32Array
    coded: Bits


def split_image(
    pixels: Pixels, pyramid: Pyramid, codebook: Codebook, planner: Planner
) -> Source | None:
    """With a drawing, if that promises less error. None if the channel can carry no words."""
    angles = colour_angles(pixels)
    planes = to_planes(pixels, angles)
    plain = drafts(pyramid.analyse(planes), pyramid, codebook, planner)
    first = next(plain)
    if (mask := find_drawn(pixels)) is not None:
        rest = pyramid.analyse(paint_out(planes, mask))
        unit = UNITS[choose_unit(rest, planner.noise[::2])]  # it may expect half of the slots
        around, plain_error = Draft(rest, unit, pyramid, codebook, planner), first.plain_forecast[0]
        error, sketch = _best_sketch(Palettes(pixels, mask, angles), around, plain_error)
        if error < DENOISED * plain_error and (source := around.finish(angles, sketch)):
            return source
    return best_of(chain([first], plain), angles)


def drafts(
    coefficients: Float32Array, pyramid: Pyramid, codebook: Codebook, planner: Planner
) -> Iterator["Draft"]:
    """In the unit that suits the channel, and then in coarser ones, which take fewer bits."""
    for unit in (*UNITS[choose_unit(coefficients, planner.noise) :: RETRY_UNITS], UNITS[-1]):
        yield Draft(coefficients, unit, pyramid, codebook, planner)


def best_of(drafts: Iterable["Draft"], angles: IntArray) -> Source | None:
    """The first that fits, unless the next promises less error."""
    for draft, coarser in pairwise(drafts):
        is_beaten = coarser.plain_forecast[0] < draft.plain_forecast[0]
        if not is_beaten and (source := draft.finish(angles)):
            return source
    return None


def choose_unit(coefficients: Float32Array, noise: Float32Array) -> int:
    """An index of UNITS, near the error that an ideal code would leave on this channel."""
    squares = np.square(coefficients.ravel()[:: max(coefficients.size // 20_000, 1) | 1])
    slots, noise = len(noise), noise[:: max(len(noise) // SAMPLED_SLOTS, 1)].astype(float)
    water = ((SLOT_POWER * len(noise) + noise.cumsum()) / np.arange(1, len(noise) + 1)).min()
    capacity = np.log(np.maximum(water / noise, 1)).mean() * slots / coefficients.size

    def excess(index: float) -> float:
        return float(np.log1p(squares * 2 ** (4 - index / 2) * UNIT_SCALE**2).mean() - capacity)

    last = len(UNITS) - 1
    return 0 if excess(0) <= 0 else last if excess(last) >= 0 else round(brentq(excess, 0, last))


class Draft:
    """Coefficients and their map of variances, with the quantiser still to be chosen."""

    def __init__(
        self,
        coefficients: Float32Array,
        unit: float,
        pyramid: Pyramid,
        codebook: Codebook,
        planner: Planner,
    ) -> None:
        self._unit, self._pyramid, self._planner = unit, pyramid, planner
        cancellation.check()
        self._values = coefficients / np.float32(unit)
        variance_map = VarianceMap.choose(self._values, pyramid, codebook)
        map_coder.harmonise(variance_map, self._values, pyramid, codebook)
        self._levels = variance_map.levels(pyramid, codebook, unit)
        self._histogram = Histogram.of(self._levels, self._values)
        self._map_bits = syntax.write_map(variance_map, pyramid, codebook)

    @cached_property
    def plain_forecast(self) -> tuple[float, int]:
        return self.forecast(None)

    def forecast(self, sketch: Sketch | None) -> tuple[float, int]:
        """The least squared error, in grey levels, and the residual level that leads to it."""
        (counts, squares), other_bits = self._histogram, syntax.FIELD_BITS + len(self._map_bits)
        drawn = Histogram(np.zeros(LEVELS), np.zeros(LEVELS))
        if sketch:
            drawn = Histogram.of(sketch.drawing.levels(self._unit), sketch.errors / self._unit)
            other_bits += len(sketch.coded)
        # Twice the nats of a Gaussian code for each level's values, were its error 1
        nats = counts * (np.log(VARIANCES) - 1) + squares / VARIANCES

        @cache
        def error_at(level: int) -> float:
            cancellation.check()
            strong = coarse.is_quantised(np.arange(LEVELS, dtype=np.uint8), level)
            count = counts @ strong
            ideal = (nats @ strong - count * math.log(VARIANCES[level])) / math.log(4)
            bits = other_bits + max(PREDICTED_SHARE * ideal + TRELLIS_LOSS * count, 0)
            left = Histogram(counts * ~strong + drawn.counts, squares * ~strong + drawn.squares)
            left.counts[level] += count
            left.squares[level] += count * VARIANCES[level]
            return self._planner.plan(left, round(bits)).error * self._unit**2

        # A pattern search. Where the words do not fit, the coarser level is the nearer to fitting.
        level, coarsest = USUAL_LEVEL, RESIDUAL_LEVELS[-1]
        for stride in STRIDES if error_at(coarsest) < math.inf else ():
            near = min(level + stride, coarsest), level, max(level - stride, RESIDUAL_LEVELS[0])
            level = min(near, key=error_at)
        return error_at(level), level

    def finish(self, angles: IntArray, sketch: Sketch | None = None) -> Source | None:
        """Quantise and code. None if the words lack the slots or the energy."""
        error, best = self.forecast(sketch) if sketch else self.plain_forecast
        levels = range(best, RESIDUAL_LEVELS.stop, RETRY_DB) if error < math.inf else ()
        return next(filter(None, (self._at_level(each, angles, sketch) for each in levels)), None)

    def _at_level(self, level: int, angles: IntArray, sketch: Sketch | None) -> Source | None:
        multiples = coarse.quantise(self._values, self._levels, level, self._pyramid)
        drawing = sketch.drawing if sketch else None
        description = Description(angles, self._unit, self._levels, level, multiples, drawing)
        values = (self._values - description.coarse_values).ravel()
        coded = np.append(self._map_bits, syntax.write_coarse(description, self._pyramid))
        if sketch:
            values = np.append(values, sketch.errors / np.float32(self._unit))
            coded = np.append(coded, sketch.coded)
        histogram = Histogram.of(description.analogue_levels, values)
        error, stack = self._planner.plan(histogram, syntax.FIELD_BITS + len(coded))
        mean_error = error * self._unit**2 / self._values.size
        return Source(description, coded, values, stack, mean_error) if stack else None


def _best_sketch(palettes: Palettes, around: Draft, plain_error: float) -> tuple[float, Sketch]:
    """From a middling palette, go up or down in size while the error falls."""

    def trial(size: int) -> tuple[float, Sketch]:
        drawing, errors = palettes.quantise(size)
        sketch = Sketch(drawing, errors, syntax.write_drawing(drawing))
        return around.forecast(sketch)[0], sketch

    first = best = trial(FIRST_PALETTE)
    if plain_error < first[0] < math.inf:
        return first
    for size in LARGER_PALETTES if first[0] < math.inf else ():
        if not best[1].drawing.grades.any() or (larger := trial(size))[0] >= best[0]:
            break
        best = larger
    for size in SMALLER_PALETTES if best is first else ():
        if (smaller := trial(size))[0] > best[0]:
            break
        best = smaller
    return best

"""From the slots that were heard to a linear estimate of the image."""

from typing import NamedTuple

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.image.photo import digital, syntax
from mimolink.image.photo.allocation import BlockLayout
from mimolink.image.photo.drawing import Mask
from mimolink.image.photo.estimate import Estimate, Posterior
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import Codebook


class Heard(NamedTuple):
    preamble: Float32Array
    body: Float32Array  # the slots of both layers
    noise: Float32Array  # of each of those, as the pilots show it
    planned_noise: Float32Array
    reserved: int  # slots ahead of the body


class Reading(NamedTuple):
    estimate: Estimate
    colour_angles: IntArray
    drawn: Mask  # (height, width)
    drawn_planes: Float32Array  # (colour axes, drawn pixels), in grey levels


def read(heard: Heard, pyramid: Pyramid, codebook: Codebook) -> Reading | None:
    """None if the digital layer is lost."""
    if not (extracted := digital.extract(heard.preamble, heard.body, heard.reserved)):
        return None
    bits, stack = extracted
    told, water = syntax.read(bits, pyramid, codebook)
    cancellation.check()
    layout = BlockLayout.of(
        told.analogue_levels, heard.planned_noise, stack.prices(len(heard.body))
    )
    posterior = Posterior.lmmse(heard.body, heard.noise, layout, water, told.analogue_levels)
    cancellation.check()
    estimate = Estimate.of(posterior, told.coarse_values, told.levels, told.unit, pyramid)
    planes = posterior.means[told.levels.size :].reshape(3, -1) * np.float32(told.unit)
    drawn = np.zeros((pyramid.height, pyramid.width), bool)
    if told.drawing:
        drawn, planes = told.drawing.mask, planes + told.drawing.planes(told.colour_angles)
    return Reading(estimate, told.colour_angles, drawn, planes)

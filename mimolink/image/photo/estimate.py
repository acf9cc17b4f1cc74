"""The receiver's linear estimate of each value, which the denoiser starts from."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array
from mimolink.image.photo import allocation
from mimolink.image.photo.allocation import BlockLayout
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import VARIANCES, Levels

LEAST_ERROR = 0.2  # grey levels


class Posterior(NamedTuple):
    """Of each analogue value, in units."""

    means: Float32Array
    variances: Float32Array
    usual_variance: float  # of a value that was sent

    @classmethod
    def lmmse(
        cls,
        received: Float32Array,
        noise: Float32Array,
        layout: BlockLayout,
        water: float,
        levels: Levels,
    ) -> Self:
        """received, noise: of each slot, with the digital layer taken away."""
        amplitudes, variances = layout.amplitudes(water), VARIANCES[levels]
        cancellation.check()
        weights, errors = allocation.posterior(layout.variances, amplitudes, noise[layout.slots])
        cancellation.check()
        means = np.zeros_like(variances)
        means[layout.order], variances[layout.order] = weights * received[layout.slots], errors
        return cls(means, variances, float(np.average(errors, weights=np.sign(amplitudes) + 1e-6)))


@dataclass(frozen=True)
class Estimate:
    """The first level's blocks, each array as (planes, rows, columns, 256)."""

    scale: float  # in grey levels: about the error of a coefficient that was sent
    means: Float32Array  # over the scale
    heatmap: Float32Array  # the variance of each mean's error, over the scale squared
    shares: Float32Array  # of each coefficient's variance, that the channel has resolved

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        coarse: Float32Array,
        levels: Levels,
        unit: float,
        pyramid: Pyramid,
    ) -> Self:
        """coarse, levels: (blocks, 256), of the coefficients, which are the first values."""
        means, heatmap = (each[: levels.size].reshape(levels.shape) for each in posterior[:2])
        scale = max(posterior.usual_variance**0.5, LEAST_ERROR / unit)
        shares = pyramid.split(1 - heatmap / VARIANCES[levels])[0]
        heatmap = pyramid.split(heatmap)[0] / np.float32(scale**2)
        heatmap[..., 0] = shares[..., 0] = 1
        cancellation.check()
        means = pyramid.first_level((means + coarse) / np.float32(scale))
        return cls(scale * unit, means, heatmap, shares)

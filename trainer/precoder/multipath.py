"""Random multipath channels of every spread, so that a network does not learn one scenario."""

import numpy as np
from numpy.typing import NDArray

from mimolink.channels.rayleigh import complex_normal
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import steering
from mimolink.csi.signal.precoders import MOST_RANK

PATHS = 48
SUBCARRIERS = 4  # in a subband
# The range of each sample's draw, which is uniform in the logarithm.
STRONG_PATHS = (0.3, 30)  # the paths over which the power falls by e
AZIMUTH_SPREAD, ELEVATION_SPREAD = (0.01, 0.4), (0.003, 0.15)  # turns from element to element
DELAY_SPREAD = (0.005, 0.4)  # turns from subband to subband
CROSS_POLAR = (0.03, 1.0)  # amplitude
UE_IMBALANCE = (0.1, 1.0)  # the amplitude of a UE antenna, over the one before
CALIBRATION_ERROR = (0.002, 0.1)  # amplitude


def draw_multipath(panel: Panel, subbands: int, count: int, rng: np.random.Generator) -> Csi:
    """(count, UE antennas, subcarriers, ports)."""

    def each(bounds: tuple[float, float]) -> NDArray[np.float64]:
        least, most = np.log(bounds)
        return np.exp(rng.uniform(least, most, (count, 1, 1)))

    lateness = rng.exponential(size=(count, PATHS, 1))
    powers = np.exp(-np.arange(PATHS)[:, None] / each(STRONG_PATHS) - lateness / 2)
    spreads = np.concatenate([each(AZIMUTH_SPREAD), each(ELEVATION_SPREAD)], 2)
    directions = rng.random((count, 1, 2)) + spreads * rng.laplace(0, 0.7, (count, PATHS, 2))
    # Vertical and horizontal waves, as slanted pairs see them.
    slants = np.array([[1, 1], [1, -1]])[:, : panel.polarisations]
    waves = complex_normal(rng, count, MOST_RANK, PATHS, 2)
    waves[:, ::2, :, 1:] *= (leak := each(CROSS_POLAR)[..., None])
    waves[:, 1::2, :, :1] *= leak
    gains = waves @ slants * np.sqrt(powers)[:, None]
    gains *= (each(UE_IMBALANCE) ** np.arange(MOST_RANK)[:, None])[..., None]
    ports = gains[..., None].astype(np.complex64) * steering(panel, directions)[:, None, :, None]
    ports = ports.reshape(count, MOST_RANK, PATHS, -1)
    ports *= 1 + (each(CALIBRATION_ERROR) * complex_normal(rng, count, 1, ports.shape[-1]))[:, None]
    frequencies = np.arange(SUBCARRIERS * subbands)[:, None] / SUBCARRIERS
    ramps = np.exp(-2j * np.pi * frequencies * (each(DELAY_SPREAD) * lateness).mT)
    return ramps[:, None].astype(np.complex64) @ ports

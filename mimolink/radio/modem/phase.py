"""Follows the carrier's phase, which all antennas share, from pair to pair of pilots."""

import numpy as np

from mimolink.core.arrays import Complex128Array, Float64Array
from mimolink.radio.modem.timing import smooth


def track_phase(products: Complex128Array) -> Float64Array:
    """The unwrapped phase of (pairs,) products of what was heard and the pilots' conjugates.

    It is smoothed over the width that best predicts each pair from the others: all of the run for
    a steady oscillator, and a few pairs for one that wanders.
    """
    widths = [2**power + 1 for power in range(1, len(products).bit_length() + 3)]
    best = max(widths, key=lambda n: np.vdot(phases_from_neighbours(products, n), products).real)
    return np.asarray(np.unwrap(np.angle(smooth(products, best))))


def phases_from_neighbours(products: Complex128Array, width: int) -> Complex128Array:
    """Each pair's phase as a unit phasor, found without that pair."""
    return np.asarray(np.sign(smooth(products, width) - products / width))

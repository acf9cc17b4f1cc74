"""The Viterbi search of a trellis code whose state is a window of the last bits sent.

Each value is decoded as a level that the window picks from a random codebook, so neighbours share
most of their bits. That comes far nearer the rate-distortion bound than rounding does.
"""

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.bitstream import Bits

ANY = -1  # window


@compiled
def best_windows(
    targets: Float32Array,
    gains: Float32Array,
    shifts: IntArray,
    starts: IntArray,
    levels: Float32Array,
    width: int,
    first: int,
    last: int,
) -> IntArray:
    """Each value's window of `width` bits, whose newest bit is highest.

    They minimise the sum of |targets[i] - gains[i] * levels[:, starts[i] + windows[i]]|².
    targets, levels: (values, parts) and (parts, levels), with one part if real, or two if complex.
    shifts: the new bits of each value, from 0 to `width`.
    first, last: the windows that the path must start from and end at, or ANY.
    """
    states, values = 1 << width, len(targets)
    costs = np.empty((values + 1, states), np.float32)
    for window in range(states):
        costs[0, window] = 0 if first in (ANY, window) else np.inf
    for i in range(values):
        kept = costs[i]
        for _ in range(shifts[i]):
            kept = _drop_oldest(kept)
        _extend(kept, targets[i], gains[i], levels, starts[i], costs[i + 1])
    windows = np.empty(values, np.int64)
    window = _cheapest(costs[values], 0, states) if last == ANY else last
    for i in range(values - 1, -1, -1):
        windows[i] = window
        window = _cheapest(costs[i], (window << shifts[i]) % states, 1 << shifts[i])
    return windows


@compiled
def new_bits(windows: IntArray, shifts: IntArray, width: int) -> Bits:
    """The bits that make these windows, in the order that they are sent."""
    bits, sent = np.empty(shifts.sum(), np.uint8), 0
    for i in range(len(windows)):
        for place in range(width - shifts[i], width):
            bits[sent], sent = windows[i] >> place & 1, sent + 1
    return bits


@compiled
def _drop_oldest(costs: Float32Array) -> Float32Array:
    """Of two paths that differ only in the bit that leaves the window, the cheaper survives."""
    survivors = np.empty(len(costs) // 2, np.float32)  # a new array lets the loop be vectorised
    for path in range(len(survivors)):
        survivors[path] = min(costs[np.uint64(2 * path)], costs[np.uint64(2 * path + 1)])
    return survivors


@compiled_in_place
def _cheapest(costs: Float32Array, first: int, count: int) -> int:
    best = first
    for window in range(first, first + count):
        if costs[window] < costs[best]:
            best = window
    return best


@compiled_in_place
def _extend(
    kept: Float32Array,
    target: Float32Array,
    gain: float,
    levels: Float32Array,
    start: int,
    costs: Float32Array,
) -> None:
    """Continue each path with every choice of the new bits, and add this value's error.

    A real value's counts twice, which changes no choice.
    """
    real, imaginary = target[0], target[-1]
    for first in range(0, len(costs), len(kept)):
        reals, imaginaries = levels[0, start + first :], levels[-1, start + first :]
        own_costs = costs[first:]
        for path in range(len(kept)):
            across, down = real - gain * reals[path], imaginary - gain * imaginaries[path]
            own_costs[path] = kept[path] + across * across + down * down

"""The Viterbi search of a trellis code whose state is a window of the last bits sent.

Each value is decoded as a level that the window picks from a random codebook, so neighbours share
most of their bits. That comes far nearer the rate-distortion bound than rounding does.
"""

import numpy as np

from mimolink.core.arrays import Floats, Integers
from mimolink.core.compiled import compiled, compiled_in_place

ANY = -1  # window


@compiled
def best_windows(
    targets: Floats,
    gains: Floats,
    ends: Integers,
    starts: Integers,
    levels: Floats,
    width: int,
    first: int,
    last: int,
) -> Integers:
    """The window of `width` bits before any is sent, and after each. The newest bit is lowest.

    They minimise the sum of (targets[i] - gains[i] * levels[starts[i] + windows[ends[i]]])².
    ends: the bits sent by each value's turn, which never fall.
    first, last: the windows that the path must start and end at, or ANY.
    """
    states, bits = 1 << width, ends[-1]
    costs, moved = np.empty(states, np.float32), np.empty(states, np.float32)
    dropped = np.empty((bits, states // 2), np.bool_)  # the oldest bit of each surviving path
    for window in range(states):
        costs[window] = 0 if first in (ANY, window) else np.inf
    sent = 0
    for i in range(len(targets)):
        while sent < ends[i]:
            _shift_in(costs, moved, dropped[sent])
            costs, moved, sent = moved, costs, sent + 1
        _add_errors(costs, targets[i], gains[i], levels[starts[i] :])
    windows = np.empty(bits + 1, np.int64)
    windows[bits] = max(last, 0)
    for window in range(states if last == ANY else 0):
        if costs[window] < costs[windows[bits]]:
            windows[bits] = window
    for bit in range(bits - 1, -1, -1):
        kept = windows[bit + 1] >> 1
        windows[bit] = kept + dropped[bit, kept] * (states // 2)
    return windows


@compiled_in_place
def _shift_in(costs: Floats, moved: Floats, dropped: np.ndarray) -> None:
    """Of two paths that differ only in the bit that leaves the window, the cheaper survives."""
    with_one = costs[len(dropped) :]
    for kept in range(len(dropped)):
        zero, one = costs[kept], with_one[kept]
        dropped[kept] = one < zero
        moved[np.uint64(2 * kept)] = moved[np.uint64(2 * kept + 1)] = min(zero, one)


@compiled_in_place
def _add_errors(costs: Floats, target: float, gain: float, levels: Floats) -> None:
    for window in range(len(costs)):
        error = target - gain * levels[window]
        costs[window] += error * error

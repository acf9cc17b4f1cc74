"""The encoder's choice of a step and of points: rate-distortion optimised quantisation."""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import FloatArray, IntArray
from mimolink.core.compiled import compiled
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.compose.tracking.memory import STEPS, Memory
from mimolink.csi.compose.tracking.syntax import (
    MOST_RINGS,
    ONE,
    RING_POINTS,
    integer_cost,
    integers_cost,
    read_or_write_update,
    ring_cost,
)

PRICE = 0.1  # of a bit, in squared steps, where a coefficient chooses between two rings
LEAST_POINT_BITS, USUAL_POINT_BITS = 3, 10
NOISE_PENALTY = 4  # times the noise's variance: what a point must gain to be worth sending
PATIENCE = 2  # steps that bring no gain, before a search turns round


def best_update(
    errors: NDArray[np.complexfloating],
    noise: float,
    integers: IntArray,
    variances: IntArray,
    memory: Memory,
    room: int,
) -> tuple[Bits, IntArray] | None:
    """The bits and the points, or None if `integers` alone do not fit. Sets the first, the step's.

    errors: of the prediction, flat. noise: its variance in each of them.
    """
    sizes, spreads = abs(errors), memory.integer_spreads
    zeros = np.log2(1 + 4 / ONE * variances)
    worth = sizes**2 / (np.log2(1 + ONE / variances) + LEAST_POINT_BITS)
    listed = np.argsort(-worth)[: room // LEAST_POINT_BITS + 1]
    guess = sizes[listed[: room // USUAL_POINT_BITS + 1]].mean()
    first = min(int(np.searchsorted(STEPS, guess)), len(STEPS) - 1)
    turns = np.angle(errors[listed]) / (2 * np.pi)
    spare = room - zeros.sum() - integers_cost(integers[1:], spreads[1:])
    for slack in (-0.5, 0, 0.5, 1, 2, 4, 8):  # the coder's last bits are hard to foresee
        step, chosen = _search(
            sizes[listed], turns, variances[listed], NOISE_PENALTY * noise, spare - slack,
            STEPS, first, memory.step, spreads[0],
        )  # fmt: skip
        bits, points = np.zeros(room, np.uint8), np.zeros((len(errors), 2), np.int64)
        integers[0], points[listed], first = step - memory.step, chosen, step
        if read_or_write_update(bits, False, integers, spreads, points, variances) <= room:
            return bits, points
    return None


def passed_noise(errors: NDArray[np.complexfloating], points: IntArray, noise: float) -> float:
    """The share of the noise that an update passes: Stein's degrees of freedom for a threshold.

    Each point passes its own coefficient's noise. Those that only noise lifted past the threshold,
    of T variances, pass T more.
    """
    sent = abs(errors[points[:, 0] > 0]) ** 2
    if not noise or not len(sent):
        return 0
    threshold = sent.min() / noise
    false_alarms = min(len(errors) * np.exp(-threshold), len(sent))
    return float(len(sent) + false_alarms * threshold) / len(errors)


@compiled
def _search(
    sizes: FloatArray,
    turns: FloatArray,
    variances: IntArray,
    penalty: float,
    room: float,
    steps: FloatArray,
    first: int,
    last: int,
    spread: int,
) -> tuple[int, IntArray]:
    """Hill climbing from step `first`, each way. With no gain at all, the last step stays."""
    best, best_gain, best_points = last, 0.0, np.zeros((len(sizes), 2), np.int64)
    for direction in (-1, 1):
        step, misses = first + (direction > 0), 0
        while 0 <= step < len(steps) and misses < PATIENCE:
            spare, size = room - integer_cost(step - last, spread), steps[step]
            gain, points = _knapsack(sizes, turns, variances, penalty, spare, size)
            misses = 0 if gain > best_gain else misses + 1
            if not misses:
                best, best_gain, best_points = step, gain, points
            step += direction
    return best, best_points


@compiled
def _knapsack(
    sizes: FloatArray,
    turns: FloatArray,
    variances: IntArray,
    penalty: float,
    room: float,
    step: float,
) -> tuple[float, IntArray]:
    """Each coefficient's best point, kept in order of gain for each bit while there is room."""
    count = len(sizes)
    points, gains, costs = np.zeros((count, 2), np.int64), np.zeros(count), np.ones(count)
    for index in range(count):
        size, best = sizes[index] / step, -np.inf
        inner = min(max(int(size), 1), MOST_RINGS - 1)
        for ring in range(inner, inner + 1 + (size > 1) if size > 0.5 else inner):
            places = RING_POINTS * ring
            place = round(turns[index] * places)
            gain = ring * (2 * size * np.cos(2 * np.pi * (turns[index] - place / places)) - ring)
            cost = max(ring_cost(ring, variances[index]) - ring_cost(0, variances[index]), 0.01)
            if gain - PRICE * cost > best:
                best, gains[index], costs[index] = gain - PRICE * cost, gain * step**2, cost
                points[index, 0], points[index, 1] = ring, place % places
    total, kept = 0.0, np.zeros((count, 2), np.int64)
    while True:
        top, most = -1, 0.0
        for index in range(count):
            if costs[index] <= room and gains[index] - penalty > most * costs[index]:
                top, most = index, (gains[index] - penalty) / costs[index]
        if top < 0:
            return total, kept
        total, room, gains[top] = total + gains[top] - penalty, room - costs[top], 0
        kept[top, 0], kept[top, 1] = points[top, 0], points[top, 1]

"""The fields of a path codeword, their precision and their priors, all in integers.

One step size Δ sets every precision. A gain is a ring, its magnitude in steps, and a phase on that
ring. A path's delay and angles have cells in proportion to its size, so that each field adds
the same error.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.arithmetic import CIRCLE, Bits, code, code_uniform, edge, put_box
from mimolink.csi.coding.scale import CODE_OF_ONE, LARGEST_CODE, STEPS

MOST_PATHS = 160
RINGS = 2**14
FINENESS = 256  # of `Resolution.cells`
USUAL_OCTAVES = (-32, 16)  # half of a scale's prior lies between these powers of two

# The next larger path is about exponentially further out: boxes as (width in means / 2, weight).
GROWTH_BOXES = ((1, 16), (2, 64), (4, 104), (8, 56), (32, 12), (512, 3))
GROWTH_RATES = (3, 2, 1)  # of that growth: sparse channels have a few paths far above the rest
# Paths come in clusters. Boxes around earlier paths, by width in 64ths of a bin or a tap, start
# with these weights (the flat prior's last), and gain as they prove right.
ANGLE_WIDTHS, ANGLE_WEIGHTS = (48, 160, 512), (3, 3, 2, 10)
DELAY_WIDTHS, DELAY_WEIGHTS = (5, 40, 160, 640), (3, 3, 3, 5, 1)
WEIGHT_GAIN = 2
SAME_CLUSTER = 6  # how much more a path's delay says of another's that is near it in angle


class Resolution(NamedTuple):
    """How each of a path's parameters is quantised: its delay, and then its angles."""

    axes: int
    spans: tuple[int, int, int]  # in taps or bins
    cells: tuple[int, int, int]  # for a path of one step, times FINENESS
    first_version: bool  # paths-1, whose priors of the step and of the count differ


class Fields(NamedTuple):
    """With the paths in falling order of their largest ring."""

    head: IntArray  # the step's code, the number of paths, and the growth rate
    rings: IntArray  # (paths, groups)
    phases: IntArray  # (paths, groups)
    cells: IntArray  # (paths, axes)


@compiled
def new_fields(paths: int, groups: int, axes: int) -> Fields:
    rings, cells = np.zeros((paths, groups), np.int64), np.zeros((paths, axes), np.int64)
    return Fields(np.zeros(3, np.int64), rings, rings.copy(), cells)


@compiled
def phase_count(ring: int) -> int:
    return max((ring * 44 + 3) // 7, 1)  # 2π a step


@compiled_in_place
def cell_count(rings: IntArray, cells: int) -> int:
    """The cells along one axis, for a path with these rings."""
    squares = 0
    for ring in rings:
        squares += ring * ring
    size = int(np.sqrt(16 * squares))  # exact: a float64 root is correctly rounded
    return min(max(size * cells // (4 * FINENESS), 1), CIRCLE // 2)


@compiled
def code_scale(state: IntArray, bits: Bits, scale_code: int, stride: int) -> int:
    """Write the code of a scale, which is a multiple of `stride`, or read it."""
    usual, (lowest, highest), arc = (
        np.zeros((1, 3), np.int64),
        USUAL_OCTAVES,
        CIRCLE // (LARGEST_CODE + 1),
    )
    put_box(usual, 0, (CODE_OF_ONE + STEPS * lowest) * arc, STEPS * (highest - lowest) * arc, 1)
    return stride * code(state, bits, scale_code // stride, (LARGEST_CODE + 1) // stride, 1, usual)


@compiled
def read_or_write_fields(
    fields: Fields, resolution: Resolution, state: IntArray, bits: Bits
) -> None:
    """Write the fields with an arithmetic coder, or read them, as its `state` says."""
    head, rings, phases, _ = fields
    if resolution.first_version:
        head[0], budget = code_uniform(state, bits, head[0], LARGEST_CODE + 1), len(bits)
    else:  # budgets are mostly round, and the mode has taken a little of them
        head[0], budget = code_scale(state, bits, head[0], 1), len(bits) + 8
    if not head[0]:
        head[1] = 0
        return
    boxes = np.zeros((len(rings) * len(DELAY_WIDTHS) + len(GROWTH_BOXES), 3), np.int64)
    # In a full codeword, a path takes 16 to 32 bits, and seldom under 14.
    arc = CIRCLE // MOST_PATHS
    put_box(boxes, 0, 0, arc * (budget // 14 + 1), 8)
    put_box(boxes, 1, arc * (budget // 32 - 1), arc * (budget // 32 + 1), 24)
    head[1] = 1 + code(state, bits, head[1] - 1, MOST_PATHS, 1, boxes[:2])
    head[2] = code_uniform(state, bits, head[2], len(GROWTH_RATES))
    _read_or_write_rings(fields, state, bits, boxes)
    _read_or_write_parameters(fields, resolution, state, bits, boxes)
    for path in range(head[1]):
        for group in range(rings.shape[1]):
            count = phase_count(rings[path, group])
            phases[path, group] = code_uniform(state, bits, phases[path, group], count)


@compiled_in_place
def _read_or_write_rings(fields: Fields, state: IntArray, bits: Bits, boxes: IntArray) -> None:
    """From the weakest path up, so that their order is worth the bits that it saves."""
    head, rings, _, _ = fields
    groups, arc, largest = rings.shape[1], CIRCLE // RINGS, 1
    for path in range(head[1] - 1, -1, -1):
        half_mean = largest * arc * GROWTH_RATES[head[2]] // (4 * (path + 1))
        if path == head[1] - 1:
            half_mean = arc
        for row, (width, weight) in enumerate(GROWTH_BOXES):
            put_box(boxes, row, largest * arc + arc // 2, width * half_mean + arc // 2, weight)
        lead = 0
        for group in range(groups):
            if rings[path, group] > rings[path, lead]:
                lead = group
        largest = code(state, bits, rings[path, lead], RINGS, 1, boxes[: len(GROWTH_BOXES)])
        lead = code_uniform(state, bits, lead, groups)
        for group in range(groups):
            ring = rings[path, group]
            rings[path, group] = (
                largest if group == lead else code_uniform(state, bits, ring, largest + 1)
            )


@compiled
def _read_or_write_parameters(
    fields: Fields, resolution: Resolution, state: IntArray, bits: Bits, boxes: IntArray
) -> None:
    """Each path's angles and delay, under an adaptive prior that favours those of earlier paths."""
    head, rings, _, cells = fields
    axes = resolution.axes
    centres, affinity = np.zeros((axes, head[1]), np.int64), np.ones(head[1], np.int64)
    widths = np.zeros((axes, len(DELAY_WEIGHTS)), np.int64)
    weights = widths.copy()
    for axis in range(axes):
        for scale in range(len(ANGLE_WEIGHTS) if axis else len(DELAY_WEIGHTS)):
            weights[axis, scale] = ANGLE_WEIGHTS[scale] if axis else DELAY_WEIGHTS[scale]
        for scale in range(len(ANGLE_WIDTHS) if axis else len(DELAY_WIDTHS)):
            width = ANGLE_WIDTHS[scale] if axis else DELAY_WIDTHS[scale]
            widths[axis, scale] = width * CIRCLE // (64 * resolution.spans[axis])
    for path in range(head[1]):
        for earlier in range(path):
            affinity[earlier] = 1
        for turn in range(axes):
            axis = (turn + 1) % axes  # the angles, and then the delay
            scales = len(ANGLE_WIDTHS) if axis else len(DELAY_WIDTHS)
            count = cell_count(rings[path], resolution.cells[axis])
            total = _put_clusters(
                boxes, centres[axis, :path], widths[axis, :scales], weights[axis], affinity
            )
            flat = max(total, 1) * weights[axis, scales]
            cell = code(state, bits, cells[path, axis], count, flat, boxes[: path * scales])
            cells[path, axis], centres[axis, path] = cell, edge(2 * cell + 1, 2 * count)
            if path:
                _adapt_weights(
                    centres[axis, : path + 1],
                    edge(1, count),
                    widths[axis, :scales],
                    weights[axis],
                    affinity,
                )
                if axis == 1:
                    for earlier in range(path):
                        if _distance(centres[1, path], centres[1, earlier]) < widths[1, 1] // 2:
                            affinity[earlier] = SAME_CLUSTER


@compiled_in_place
def _put_clusters(
    boxes: IntArray, centres: IntArray, widths: IntArray, weights: IntArray, affinity: IntArray
) -> int:
    """Put a box of each width around each centre. Returns the centres' total affinity."""
    for scale in range(len(widths)):
        width = min(max(widths[scale], 1), CIRCLE)
        far, near = _heights(weights[scale], width)
        for earlier in range(len(centres)):
            row = scale * len(centres) + earlier
            boxes[row, 0], boxes[row, 1] = (centres[earlier] - widths[scale] // 2) % CIRCLE, width
            boxes[row, 2] = far if affinity[earlier] == 1 else near
    total = 0
    for earlier in range(len(centres)):
        total += affinity[earlier]
    return total


@compiled
def _heights(weight: int, width: int) -> tuple[int, int]:
    """Of a box around a path in another cluster, and around one in the same."""
    return weight * CIRCLE // width, SAME_CLUSTER * weight * CIRCLE // width


@compiled
def _distance(one: int, other: int) -> int:
    """The shorter way round the circle."""
    return min((one - other) & CIRCLE - 1, (other - one) & CIRCLE - 1)


@compiled_in_place
def _adapt_weights(
    centres: IntArray, cell: int, widths: IntArray, weights: IntArray, affinity: IntArray
) -> None:
    """Add weight to the width of box under which the last centre was most likely."""
    best, most, last = 0, 0, centres[-1]
    for scale in range(len(widths) + 1):
        width = min(max(widths[scale], cell), CIRCLE) if scale < len(widths) else CIRCLE
        (far, near), likelihood = _heights(weights[scale], width), 0
        for earlier in range(len(centres) - 1):
            height = far if affinity[earlier] == 1 else near
            likelihood += height if _distance(last, centres[earlier]) <= width // 2 else 0
        if likelihood > most:
            best, most = scale, likelihood
    weights[best] += WEIGHT_GAIN

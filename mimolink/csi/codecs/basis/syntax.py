"""The bits of a basis codeword: entropy-coded scalar quantisation, with one step for all fields.

The fields are the step, the spread, the pose's cells, and then the coefficients' levels. Every
prior is in integers, so that all machines read a codeword alike.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.coding.arithmetic import (
    CIRCLE,
    POSITION,
    Bits,
    code,
    edge,
    finish,
    put_box,
    start,
)

STEPS = 56  # four to an octave, from 1 down. A code of 0 is silence.
SPREADS = 8  # two to an octave, from a half up: how far a sample strays, over the usual
HEAD = 2
LEVELS = 2**16
UNIT = 2**20  # in which lengths are stored
LEAST_DEVIATION = UNIT // 5  # in steps: a coefficient that varies less is not sent
# A heavy-tailed bell as nested boxes: (width in quarter deviations, weight).
BELL = (
    (4, 220),
    (7, 520),
    (10, 800),
    (13, 800),
    (17, 800),
    (22, 560),
    (30, 280),
    (48, 84),
    (256, 8),
)
ROUNDINGS = (
    0.5,
    0.45,
    0.4,
    0.35,
    0.3,
    0.25,
)  # a wider dead zone saves bits, which may afford a finer step
USUAL_SPREAD, NEARBY_STEPS = 2, 2
BIT_PRICE = 0.12  # in squared steps: the slope of a uniform quantiser's error


class Priors(NamedTuple):
    pose_lengths: IntArray  # how far a unit sample moves as each pose field goes once round
    pose_boxes: IntArray  # (fields, boxes, 3), as the arithmetic coder takes them
    deviations: IntArray  # of the coefficients, the largest first


@compiled
def quarter_steps(step_code: int) -> int:
    """Four over the step: 4, 5, 6, 7, 8, 10, 12 and so on."""
    return (4 + (step_code - 1) % 4) << (step_code - 1) // 4


@compiled
def encode(priors: Priors, poses: IntArray, coefficients: Float64Array, bits: Bits) -> None:
    """Fill each row of `bits`, by a search of the spread, the step and the dead zone."""
    fields = np.zeros(HEAD + poses.shape[1] + coefficients.shape[1], np.int64)
    for sample in range(len(bits)):
        pose, values, row = poses[sample], coefficients[sample], bits[sample]
        fields[1] = USUAL_SPREAD
        step_code = _finest_step(priors, pose, values, fields, row)
        fields[1] = _best_spread(priors, pose, values, max(step_code, 1), fields, row)
        if fields[1] != USUAL_SPREAD:
            step_code = _finest_step(priors, pose, values, fields, row)
        # Coarser steps leave bits for a narrower dead zone.
        least, best, first = np.inf, (0, 0.0), 0
        for nearby in range(max(step_code - NEARBY_STEPS, 1), step_code + 1):
            for index in range(first, len(ROUNDINGS)):
                first = index
                error = _quantise(priors, pose, values, nearby, ROUNDINGS[index], fields)
                if error >= least:
                    break
                if _read_or_write_fields(priors, fields, row, False) <= len(row):
                    least, best = error, (nearby, ROUNDINGS[index])
                    break
        for index in range(len(row)):
            row[index] = 0
        if best[0]:
            _quantise(priors, pose, values, best[0], best[1], fields)
            _read_or_write_fields(priors, fields, row, False)


@compiled
def _finest_step(
    priors: Priors, pose: IntArray, values: Float64Array, fields: IntArray, bits: Bits
) -> int:
    """By bisection, with the widest dead zone. 0 if none fits."""
    fitting, too_fine = 0, STEPS
    while too_fine - fitting > 1:
        middle = (fitting + too_fine) // 2
        _quantise(priors, pose, values, middle, ROUNDINGS[-1], fields)
        if _read_or_write_fields(priors, fields, bits, False) <= len(bits):
            fitting = middle
        else:
            too_fine = middle
    return fitting


@compiled
def _best_spread(
    priors: Priors,
    pose: IntArray,
    values: Float64Array,
    step_code: int,
    fields: IntArray,
    bits: Bits,
) -> int:
    """Descend the Lagrangian cost of error and bits, from the usual spread."""
    best, least, price = USUAL_SPREAD, np.inf, BIT_PRICE * (4 / quarter_steps(step_code)) ** 2
    for direction in (1, -1):
        fields[1] = USUAL_SPREAD + min(direction, 0)
        while 0 <= fields[1] < SPREADS:
            cost = _quantise(priors, pose, values, step_code, ROUNDINGS[2], fields)
            cost += price * _read_or_write_fields(priors, fields, bits[:0], False)
            if cost >= least:
                break
            best, least, fields[1] = fields[1], cost, fields[1] + direction
    return best


@compiled
def decode(priors: Priors, bits: Bits, poses: IntArray, coefficients: Float64Array) -> None:
    """Fill `poses` and `coefficients`, which start at zero. A silent sample's pose stays so."""
    fields = np.zeros(HEAD + poses.shape[1] + coefficients.shape[1], np.int64)
    for sample in range(len(bits)):
        _read_or_write_fields(priors, fields, bits[sample], True)
        if not fields[0]:
            continue
        for index in range(poses.shape[1]):
            cells = _cell_count(priors.pose_lengths[index], fields[0])
            poses[sample, index] = edge(2 * fields[HEAD + index] + 1, 2 * cells)
        for index in range(coefficients.shape[1]):
            if _deviation(priors, index, fields) < LEAST_DEVIATION:
                break
            level = fields[HEAD + poses.shape[1] + index]
            coefficients[sample, index] = 4 * level / quarter_steps(fields[0])


@compiled
def _cell_count(length: int, step_code: int) -> int:
    return min(length * quarter_steps(step_code) // (4 * UNIT) + 1, CIRCLE // 4)


@compiled_in_place
def _deviation(priors: Priors, index: int, fields: IntArray) -> int:
    """Of one coefficient, in steps."""
    spread = (2 + fields[1] % 2) << fields[1] // 2
    return int(priors.deviations[index] * quarter_steps(fields[0]) * spread // 16)


@compiled_in_place
def _quantise(
    priors: Priors,
    pose: IntArray,
    values: Float64Array,
    step_code: int,
    rounding: float,
    fields: IntArray,
) -> float:
    """Fill `fields`, and return the squared error less the values' energy, which is fixed."""
    fields[0], step, error = step_code, 4 / quarter_steps(step_code), 0.0
    for index, length in enumerate(priors.pose_lengths):
        cells = _cell_count(length, step_code)
        fields[HEAD + index] = cell = pose[index] * cells // CIRCLE
        error += ((pose[index] / CIRCLE - (cell + 0.5) / cells) * length / UNIT) ** 2
    for index, value in enumerate(values):
        if _deviation(priors, index, fields) < LEAST_DEVIATION:
            break
        size = int(min(abs(value) / step + rounding, LEVELS // 2 - 1))
        fields[HEAD + len(pose) + index] = size if value > 0 else -size
        error += (abs(value) - size * step) ** 2 - value**2
    return error


@compiled
def _read_or_write_fields(priors: Priors, fields: IntArray, bits: Bits, reading: bool) -> int:
    """Write the fields to `bits` and return their length, or read the fields from `bits`.

    Writing stops once it overflows. With no bits at all, it only counts.
    """
    state, boxes = start(bits, reading), np.zeros((len(BELL), 3), np.int64)
    fields[0] = code(state, bits, fields[0], STEPS, 1, boxes[:0])
    if not fields[0]:
        return 0
    fields[1] = code(state, bits, fields[1], SPREADS, 1, boxes[:0])
    for index, length in enumerate(priors.pose_lengths):
        cells, at = _cell_count(length, fields[0]), HEAD + index
        fields[at] = code(state, bits, fields[at], cells, 1, priors.pose_boxes[index])
    levels, arc = fields[HEAD + len(priors.pose_lengths) :], CIRCLE // LEVELS
    for index in range(len(levels)):
        deviation = _deviation(priors, index, fields)
        if deviation < LEAST_DEVIATION or (not reading and 0 < len(bits) < state[POSITION]):
            break
        for row, (quarters, weight) in enumerate(BELL):
            width = min(quarters * deviation * (arc // 4) // UNIT, CIRCLE // 2)
            put_box(boxes, row, (CIRCLE + arc - width) // 2, width, weight)
        level = code(state, bits, levels[index] + LEVELS // 2, LEVELS, 1, boxes)
        levels[index] = level - LEVELS // 2
    return 0 if reading else finish(state, bits)

"""What the rows of coefficients so far say of the next one. Both ends learn it alike.

Rows share a few directions across the ports. So after each of the first rows, a Householder
reflection turns its direction into one column: an LQ decomposition, with no side information.
Each column's magnitude is followed too, in integers, since the parsing of bits depends on it.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.paths.transform.priors import HEAVY, LIGHT, MODERATE, STEP
from mimolink.csi.codecs.paths.transform.trellis import LEVEL, WEIGHT, Forecast, level_of

MOST_DIRECTIONS = 12
LARGEST_MAGNITUDE = 2**23
SETTLED_VALUES, SETTLED_ROWS = 3, 6  # until a level or a direction has so many, tails are heavy


class Context(NamedTuple):
    """Rows are real: each port's real and imaginary part in turn. Directions come last."""

    magnitudes: IntArray  # (ports,) in fixed point
    reflections: Float64Array  # (directions, 2 × ports) unit normals
    ages: IntArray  # (directions,) the rows since each was found, or 0


@compiled
def new_context(ports: int, magnitude: int) -> Context:
    reflections = np.zeros((MOST_DIRECTIONS, 2 * ports))
    return Context(np.full(ports, magnitude), reflections, np.zeros(MOST_DIRECTIONS, np.int64))


@compiled_in_place
def directions(context: Context) -> int:
    count = 0
    for age in context.ages:
        count += int(age > 0)
    return count


@compiled
def forecast_row(context: Context, row: int) -> Forecast:
    """Early rows fall steeply, and by an uncertain amount. Later ones are like the one before."""
    ports, found = len(context.magnitudes), directions(context)
    magnitudes, tails = np.empty(2 * ports, np.int64), np.empty(2 * ports, np.int64)
    weight = min(WEIGHT + row * row, 25 * WEIGHT)
    for position in range(2 * ports):
        direction = ports - 1 - position // 2
        settled = position + weight // WEIGHT >= SETTLED_VALUES and (
            direction >= found or context.ages[direction] >= SETTLED_ROWS
        )
        magnitudes[position] = context.magnitudes[position // 2]
        tails[position] = HEAVY if not settled else MODERATE if row else LIGHT
    level = LEVEL * (2 + row * row) // (6 + row * row) if row else LEVEL
    return Forecast(magnitudes, tails, level, weight)


@compiled_in_place
def learn_row(context: Context, values: IntArray, forecast: Forecast, row: int) -> None:
    """Move each column's magnitude towards this row's, and take any direction that it has."""
    magnitudes, ages, ports = context.magnitudes, context.ages, len(context.magnitudes)
    free, total = ports - directions(context), forecast.level * forecast.weight
    for position, value in enumerate(values):
        total += WEIGHT * min(level_of(value, forecast.magnitudes[position]), 8 * LEVEL)
    level, mean, squares = total // (forecast.weight + WEIGHT * len(values)), 0, 0
    for port in range(ports):
        real, imag = values[2 * port], values[2 * port + 1]
        seen, expected = (abs(real) + abs(imag)) * STEP // 2, magnitudes[port] * level // LEVEL
        gain = (
            448 // (8 + row) if port < free else max(32 // ages[ports - 1 - port], 14)
        )  # in 64ths
        magnitudes[port] = min(expected + (seen - expected) * gain // 64, LARGEST_MAGNITUDE)
        if port < free:
            mean, squares = mean + magnitudes[port], squares + real * real + imag * imag
    mean //= free
    for port in range(ports):
        if port < free:
            magnitudes[port] += (mean - magnitudes[port]) // 8
        else:
            ages[ports - 1 - port] += 1
        magnitudes[port] = max(magnitudes[port], mean // 2, 2)
    if ports - free < min(MOST_DIRECTIONS, ports - 1) and squares > free:
        # The reflection that takes the row's free columns to the last of them.
        normal, norm = context.reflections[ports - free], np.sqrt(squares)
        real, imag = values[2 * free - 2], values[2 * free - 1]
        pivot = np.sqrt(real * real + imag * imag)
        length = np.sqrt(2 * norm * (norm + pivot))
        for position in range(2 * free):
            normal[position] = values[position] / length
        normal[2 * free - 2] += norm / length * (real / pivot if pivot else 1.0)
        normal[2 * free - 1] += norm / length * (imag / pivot if pivot else 0.0)
        ages[ports - free] = 1
        # Exact: a float64 root is correctly rounded.
        magnitudes[free - 1] = min(mean + int(norm) * STEP * 11 // 16, LARGEST_MAGNITUDE)


@compiled_in_place
def reflect(row: Float64Array, context: Context, direction: int) -> None:
    """Apply one reflection in place. It is its own inverse."""
    vector, normal = row.view(np.complex128), context.reflections[direction].view(np.complex128)
    along = 0j
    for port in range(len(vector)):
        along += normal[port].conjugate() * vector[port]
    for port in range(len(vector)):
        vector[port] -= 2 * along * normal[port]

"""Paths to a codeword's fields, and back.

Near paths can make up for each other's rounding. So each value is rounded in turn, and those
still to come are moved to cancel its error: Babai's nearest-plane algorithm.
"""

import numpy as np

from mimolink.core.arrays import Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place, compiled_large
from mimolink.csi.codecs.paths.atoms import Geometry, Matrix, phasor
from mimolink.csi.codecs.paths.fitting import cholesky, dot, parameter_system
from mimolink.csi.codecs.paths.syntax import (
    GROWTH_RATES,
    MOST_PATHS,
    RINGS,
    Fields,
    Resolution,
    cell_count,
    new_fields,
    phase_count,
    read_or_write_fields,
)
from mimolink.csi.coding.arithmetic import Bits, start
from mimolink.csi.coding.scale import scale_of

DAMPING = 0.1  # keeps the corrections small enough to be linear
LEAST_POWER = 1.1  # squared steps: a weaker path is not worth its bits


@compiled
def quantise(
    parameters: Float64Array,
    gains: Matrix,
    system: Float32Array,
    step: float,
    geometry: Geometry,
    resolution: Resolution,
) -> Fields:
    """The fields of these paths, but for the step's code. Paths too weak to pay are dropped.

    system: the paths' normal equations, or an empty matrix to round each value alone, quickly.
    """
    (paths, axes), size = parameters.shape, len(system)
    fields = new_fields(paths, gains.shape[1], axes)
    rounded, errors = _round_gains(gains, system, step, fields)
    if size:
        system = system.copy()
        for part in range(len(errors)):
            for path in range(paths):
                for row in range(paths, size):
                    system[row, size + part] -= system[path, row] * errors[part, path]
        system = parameter_system(system, rounded, DAMPING, DAMPING * step**2)
    moves = np.zeros(axes * paths, np.float32)
    for axis in range(axes - 1, -1, -1):
        origin, span = geometry.origins[axis], geometry.spans[axis]
        for path in range(paths - 1, -1, -1):
            row, wanted = axis * paths + path, parameters[path, axis]
            if size:
                known = dot(system[row, row + 1 :], moves[row + 1 :])
                wanted += (system[row, len(system)] - known) / system[row, row]
            count = cell_count(fields.rings[path], resolution.cells[axis])
            cell = max(min(int((wanted - origin) / span * count), count - 1), 0)
            fields.cells[path, axis] = cell
            moves[row] = origin + (cell + 0.5) / count * span - parameters[path, axis]
    return _strongest_first(fields)


@compiled
def _round_gains(
    gains: Matrix, system: Float32Array, step: float, fields: Fields
) -> tuple[Matrix, Float32Array]:
    """Fill the rings and phases. Returns the new gains, and their errors (2 × groups, paths)."""
    paths, groups = gains.shape
    rounded, errors = gains.copy(), np.zeros((2 * groups, paths), np.float32)
    factor = np.zeros((paths, paths), np.float32)
    for path in range(paths):
        for other in range(path, paths if len(system) else 0):
            factor[path, other] = system[path, other]
        factor[path, path] += DAMPING
    if len(system):
        cholesky(factor, paths)
    for path in range(paths - 1, -1, -1):
        coupling, power = factor[path, path + 1 :], 0.0
        for group in range(groups):
            real = dot(coupling, errors[2 * group, path + 1 :]) / factor[path, path]
            imag = dot(coupling, errors[2 * group + 1, path + 1 :]) / factor[path, path]
            rounded[path, group] -= complex(real, imag)
            power += rounded[path, group].real ** 2 + rounded[path, group].imag ** 2
        for group in range(groups):
            gain = rounded[path, group]
            ring = phase = 0
            if power > LEAST_POWER * step**2:
                ring = int(min(np.sqrt(gain.real**2 + gain.imag**2) / step + 0.5, RINGS - 1))
                turns = np.arctan2(gain.imag, gain.real) / (2 * np.pi)
                phase = round(turns * phase_count(ring)) % phase_count(ring)
            fields.rings[path, group], fields.phases[path, group] = ring, phase
            rounded[path, group] = step * _gain(ring, phase)
            error = rounded[path, group] - gains[path, group]
            errors[2 * group, path], errors[2 * group + 1, path] = error.real, error.imag
    return rounded, errors


@compiled
def _strongest_first(fields: Fields) -> Fields:
    """The paths that have any gain, in the syntax's order, with their count and growth rate."""
    (paths, groups), axes = fields.rings.shape, fields.cells.shape[1]
    ordered, peaks = new_fields(paths, groups, axes), np.zeros(paths, np.int64)
    for path in range(paths):
        for group in range(groups):
            peaks[path] = max(peaks[path], fields.rings[path, group])
    count, growth, weakest = 0, 0.0, 1
    for _ in range(paths):
        path = _largest(peaks)
        if not peaks[path]:
            break
        for group in range(groups):
            ordered.rings[count, group] = fields.rings[path, group]
            ordered.phases[count, group] = fields.phases[path, group]
        for axis in range(axes):
            ordered.cells[count, axis] = fields.cells[path, axis]
        weakest, peaks[path] = peaks[path], 0
        count, growth = count + 1, growth + np.log(weakest)
    rate = 2 * (growth / max(count, 1) - np.log(weakest))  # the most likely, for a Pareto law
    ordered.head[1] = count
    ordered.head[2] = min(max(GROWTH_RATES[0] - round(rate), 0), len(GROWTH_RATES) - 1)
    return ordered


@compiled_in_place
def _largest(values: IntArray) -> int:
    best = 0
    for index in range(len(values)):
        if values[index] > values[best]:
            best = index
    return best


@compiled
def _gain(ring: int, phase: int) -> complex:
    return ring * phasor(2 * np.pi * phase / phase_count(ring))


@compiled
def dequantise(
    fields: Fields, step: float, geometry: Geometry, resolution: Resolution
) -> tuple[Float64Array, Matrix]:
    """The paths' parameters and gains. Silence is one path of no gain."""
    head, rings, phases, cells = fields
    parameters = np.zeros((max(head[1], 1), cells.shape[1]))
    gains = np.zeros((len(parameters), rings.shape[1]), np.complex64)
    for path in range(head[1]):
        for group in range(rings.shape[1]):
            gains[path, group] = step * _gain(rings[path, group], phases[path, group])
        for axis in range(cells.shape[1]):
            share = (cells[path, axis] + 0.5) / cell_count(rings[path], resolution.cells[axis])
            parameters[path, axis] = geometry.origins[axis] + share * geometry.spans[axis]
    return parameters, gains


@compiled_large
def read_paths(
    bits: Bits, geometry: Geometry, resolution: Resolution
) -> tuple[Float64Array, Matrix, float]:
    """A codeword's paths: their parameters, their gains in steps, and the step."""
    fields = new_fields(MOST_PATHS, len(geometry.live), resolution.axes)
    read_or_write_fields(fields, resolution, start(bits, True), bits)
    parameters, gains = dequantise(fields, 1.0, geometry, resolution)
    return parameters, gains, scale_of(fields.head[0])

"""Refits all paths together: a damped Gauss-Newton step, with the gains projected out.

Phases count from the middle of the band and of the array, so on a symmetric grid the atoms' Gram
matrix is real. On any other it is complex, and is held as a real one of twice the size. Each step
solves for changes, from the residual, so float32 is precise enough.
"""

import numpy as np

from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.paths.atoms import (
    Atoms,
    Geometry,
    Matrix,
    atoms_of,
    conjugate_residual,
    correlate_delays,
    energy,
    phasor,
)

LEAST_DAMPING = 1e-5  # keeps the Gram matrix of near paths positive definite in float32
DAMPING = 1e-3  # Marquardt's, in proportion to each path's energy
RIDGE_DAMPING = 2.5  # Levenberg's, in proportion to the ridge: it holds weak paths still
LONGEST_MOVE = 0.4  # taps or bins
REACHES = (0.0, 1.0, 0.3)  # along the step: where it starts, and the two tries


@compiled
def refit(
    sample: Matrix,
    residual: Matrix,
    parameters: Float64Array,
    gains: Matrix,
    ridge: float,
    geometry: Geometry,
    cancelled: Flag,
) -> Matrix:
    """Improve `parameters` and `gains` in place, by Kaufman's variable projection.

    Takes their conjugate residual, and returns the new one.
    The ridge keeps close paths from taking large gains that cancel, which would cost many bits.
    """
    paths, axes = parameters.shape
    first, trial, parts = parameters.copy(), parameters, gains.view(np.float32)
    best = atoms = atoms_of(parameters, geometry, True)
    moves, least = np.zeros((1, axes * paths), np.float32), np.inf
    fold = 1 if geometry.symmetric else 2  # the rows that each atom takes in the equations
    sides = parts.shape[1] // fold
    for reach in REACHES:
        if cancelled[0]:
            break
        if reach:
            trial = first.copy()
            for path in range(paths):
                for axis in range(axes):
                    move = min(max(moves[0, axis * paths + path], -LONGEST_MOVE), LONGEST_MOVE)
                    trial[path, axis] += reach * move
            atoms = atoms_of(trial, geometry, False)
            residual = conjugate_residual(sample, atoms, gains, geometry.live)
        system = normal_equations(atoms, residual, paths)
        if not geometry.symmetric:
            system = _with_imaginary_parts(system, atoms, len(geometry.subcarriers) > 0)
        size, cost = len(system), energy(residual) + ridge * energy(gains)
        for row in range(fold * paths):
            system[row, row] += max(ridge, LEAST_DAMPING)
            for side in range(sides):
                system[row, size + side] -= ridge * parts[row // fold, fold * side + row % fold]
        cholesky(system, fold * paths)
        for row in range(fold * paths):
            for side in range(sides):
                cost -= system[row, size + side] ** 2
        if cost < least:
            best, least, changes = atoms, cost, back_substitute(system, fold * paths)
            for path in range(paths):
                for axis in range(axes):
                    parameters[path, axis] = trial[path, axis]
                for part in range(parts.shape[1]):
                    parts[path, part] += changes[part // fold, fold * path + part % fold]
            if reach:
                break
            system = parameter_system(system, gains, DAMPING, RIDGE_DAMPING * ridge)
            moves = back_substitute(system, axes * paths)
    residual = conjugate_residual(sample, best, gains, geometry.live)
    _bring_into_range(parameters, gains, geometry)
    return residual


@compiled_in_place
def _bring_into_range(parameters: Float64Array, gains: Matrix, geometry: Geometry) -> None:
    """Wrap each parameter that is periodic, which turns its gains, and clip each that is not."""
    for path in range(len(parameters)):
        for axis in range(parameters.shape[1]):
            origin, span = geometry.origins[axis], geometry.spans[axis]
            laps = np.floor((parameters[path, axis] - origin) / span)
            if laps and span < geometry.sizes[axis]:
                parameters[path, axis] = origin + span * (laps > 0)
            elif laps:
                parameters[path, axis] -= laps * span
                turn = phasor(2 * np.pi * laps * geometry.centres[axis] * (-1 if axis else 1))
                for group in range(gains.shape[1]):
                    gains[path, group] *= turn


@compiled
def normal_equations(atoms: Atoms, residual: Matrix, paths: int) -> Float32Array:
    """The upper triangle of the atoms' real Gram matrix, with their correlations beside it.

    The rows are the paths, then any derivatives of them by each parameter in turn. Atoms are outer
    products, so each entry is a product of two small Gram matrices' entries. The correlations with
    the (conjugate) residual take two columns for each group: real, and imaginary.
    """
    profiles, vectors = atoms.profiles, atoms.vectors.view(np.float32)
    delay_gram, angle_gram = np.dot(profiles, profiles.T), np.dot(vectors, vectors.T)
    beams, antennas = correlate_delays(profiles, residual), atoms.vectors.shape[1]
    size, groups = len(profiles) + len(vectors) - paths, residual.shape[1] // antennas
    system = np.zeros((size, size + 2 * groups), np.float32)
    for block in range(size // paths):
        for path in range(paths):
            row = block * paths + path
            profile, vector = _factors_of(row, paths)
            for other in range(block, size // paths):
                target = system[row, other * paths :]
                angles = angle_gram[vector, max(other - 1, 0) * paths :]
                delays = delay_gram[profile, (other == 1) * paths :]
                for index in range(paths):
                    target[index] = angles[index] * delays[index]
            for group in range(groups):
                beam, match = beams[profile, group * antennas :], np.complex64(0)
                for antenna in range(antennas):
                    match += atoms.vectors[vector, antenna] * beam[antenna]
                system[row, size + 2 * group] = match.real
                system[row, size + 2 * group + 1] = -match.imag
    return system


@compiled
def _with_imaginary_parts(
    system: Float32Array, atoms: Atoms, complex_profiles: bool
) -> Float32Array:
    """The normal equations with the whole Gram matrix: rows for each atom, and for i times it."""
    profiles, vectors = atoms.profiles, atoms.vectors.view(np.float32)
    size, groups = len(system), (system.shape[1] - len(system)) // 2
    paths = len(profiles) + len(vectors) - size
    delay_real, angle_real = np.dot(profiles, profiles.T), np.dot(vectors, vectors.T)
    angle_imag, delay_imag = _imaginary_gram(vectors), np.zeros(delay_real.shape, np.float32)
    if complex_profiles:
        delay_imag = _imaginary_gram(profiles)
    whole = np.zeros((2 * size, 2 * size + groups), np.float32)
    for row in range(size):
        profile, vector = _factors_of(row, paths)
        for column in range(row, size):
            other_profile, other_vector = _factors_of(column, paths)
            delay = complex(delay_real[profile, other_profile], delay_imag[profile, other_profile])
            angle = complex(angle_real[vector, other_vector], angle_imag[vector, other_vector])
            entry = delay * angle
            whole[2 * row, 2 * column], whole[2 * row, 2 * column + 1] = entry.real, -entry.imag
            whole[2 * row + 1, 2 * column] = entry.imag
            whole[2 * row + 1, 2 * column + 1] = entry.real
        for part in range(2 * groups):
            whole[2 * row + part % 2, 2 * size + part // 2] = system[row, size + part]
    return whole


@compiled
def _factors_of(row: int, paths: int) -> tuple[int, int]:
    """The profile and the vector whose product is this row's atom."""
    if row < paths:
        return row, row
    return (row, row - paths) if row < 2 * paths else (row % paths, row - paths)


@compiled
def _imaginary_gram(parts: Float32Array) -> Float32Array:
    """Im(aᴴb) for each pair of rows, which hold real and imaginary parts in turn."""
    turned = np.empty(parts.shape, np.float32)
    for row in range(len(parts)):
        for real in range(0, parts.shape[1], 2):
            turned[row, real], turned[row, real + 1] = -parts[row, real + 1], parts[row, real]
    return np.dot(turned, parts.T)


@compiled
def parameter_system(
    system: Float32Array, gains: Matrix, damping: float, floor: float
) -> Float32Array:
    """The factored Gauss-Newton equations for the parameters, from the derivatives' rows."""
    paths, parts = len(gains), gains.view(np.float32)
    fold = parts.shape[1] // (system.shape[1] - len(system))
    size = len(system) // fold - paths
    real, result = np.dot(parts, parts.T), np.zeros((size, size + 1), np.float32)
    imag = _imaginary_gram(parts) if fold == 2 else real
    for row in range(size):
        path, top = row % paths, fold * (paths + row)
        for start in range(row - path, size, paths):
            source, target = system[top, fold * (paths + start) :], result[row, start:]
            if fold == 1:
                for other in range(paths):
                    target[other] = source[other] * real[path, other]
            else:
                for other in range(paths):
                    target[other] = source[2 * other] * real[path, other]
                    target[other] += source[2 * other + 1] * imag[path, other]
        for part in range(parts.shape[1]):
            match = system[top + part % fold, len(system) + part // fold]
            result[row, size] += parts[path, part] * match
        result[row, row] += damping * real[path, path] + floor
    cholesky(result, size)
    return result


@compiled_in_place
def cholesky(system: Float32Array, pivots: int) -> None:
    """Factor the first rows of an upper triangle, and any columns beside it, in place.

    The other rows become the Schur complement. Four rows at a time, it is as quick as LAPACK.
    """
    for row in range(len(system)):
        target, done = system[row, row:], min(row, pivots)
        least = 1e-6 * abs(target[0]) + 1e-30
        for first in range(0, done - 3, 4):
            a, b = system[first, row:], system[first + 1, row:]
            c, d = system[first + 2, row:], system[first + 3, row:]
            of_a, of_b, of_c, of_d = a[0], b[0], c[0], d[0]
            for index in range(len(target)):
                target[index] -= (
                    of_a * a[index] + of_b * b[index] + of_c * c[index] + of_d * d[index]
                )
        for first in range(done - done % 4, done):
            a = system[first, row:]
            of_a = a[0]
            for index in range(len(target)):
                target[index] -= of_a * a[index]
        if row < pivots:
            target[0] = max(abs(target[0]), least)
            inverse = np.float32(1) / np.sqrt(target[0])
            for index in range(len(target)):
                target[index] *= inverse


@compiled
def back_substitute(system: Float32Array, unknowns: int) -> Float32Array:
    """(right-hand sides, unknowns), from a system that `cholesky` has factored."""
    solution = np.empty((system.shape[1] - len(system), unknowns), np.float32)
    for side in range(len(solution)):
        for row in range(unknowns - 1, -1, -1):
            known = dot(system[row, row + 1 :], solution[side, row + 1 :])
            solution[side, row] = (system[row, len(system) + side] - known) / system[row, row]
    return solution


@compiled_in_place
def dot(longer: Float32Array, shorter: Float32Array) -> np.float32:
    total = np.float32(0)
    for index in range(len(shorter)):
        total += longer[index] * shorter[index]
    return total

"""A path's atom: its delay profile times its steering vector.

A path's parameters are (delay, column angle[, row angle]), in taps and in DFT bins. A sample is a
complex64 matrix. Its rows are subcarriers or taps. Its columns count through the antennas of each
port group, which is one UE antenna and one polarisation. A path has a gain for each group.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place

Matrix = NDArray[np.complex64]
Triple = tuple[float, float, float]


class Geometry(NamedTuple):
    """Where a sample's entries lie in frequency and on the array."""

    subcarriers: IntArray  # each row's, rising from 0; empty if the rows are taps
    taps: Float64Array  # from `tap_table`; empty if the rows are subcarriers
    live: Float32Array  # (groups, antennas): 0 for a dead port, or else 1
    weights: Float64Array  # (antennas,) of unit norm: 0 where no group is live
    symmetric: bool  # whether the live rows and antennas are, about their centres
    # For the delay, the columns and the rows of the panel:
    sizes: tuple[int, int, int]  # the length of the DFT
    centres: Triple  # where phases count from, so that moving a path leaves its gain alone
    origins: Triple  # a parameter's range starts here,
    spans: Triple  # and is this long


class Atoms(NamedTuple):
    """The factors of some paths' atoms, and below each, any derivatives by its parameters."""

    profiles: Float32Array  # (paths or 2 × paths, taps, or subcarriers × real and imaginary)
    vectors: Matrix  # (paths or axes × paths, antennas)


@compiled
def atoms_of(parameters: Float64Array, geometry: Geometry, derivatives: bool) -> Atoms:
    return Atoms(
        delay_profiles(parameters, geometry, derivatives),
        steering_vectors(parameters, geometry, derivatives),
    )


@compiled
def steering_vectors(parameters: Float64Array, geometry: Geometry, derivatives: bool) -> Matrix:
    """(paths, antennas) unit vectors, and below them any derivatives by each angle."""
    paths, axes = parameters.shape
    _, columns, rows = geometry.sizes
    _, middle_column, middle_row = geometry.centres
    across, down = 2 * np.pi / columns, 2 * np.pi / rows
    vectors = np.empty(((axes if derivatives else 1) * paths, columns * rows), np.complex64)
    for path in range(paths):
        column_phase = across * parameters[path, 1]
        row_phase = down * parameters[path, 2] if axes > 2 else 0.0
        first = phasor(-column_phase * middle_column - row_phase * middle_row)
        next_column, next_row = phasor(column_phase), phasor(row_phase)
        for row in range(rows):
            value = first
            for column in range(columns):
                antenna = column * rows + row
                weight = geometry.weights[antenna]
                real, imag = weight * value.real, weight * value.imag
                vectors[path, antenna] = complex(real, imag)
                if derivatives:
                    rate = across * (column - middle_column)
                    vectors[paths + path, antenna] = complex(-rate * imag, rate * real)
                    if axes > 2:
                        rate = down * (row - middle_row)
                        vectors[2 * paths + path, antenna] = complex(-rate * imag, rate * real)
                value *= next_column
            first *= next_row
    return vectors


@compiled
def delay_profiles(parameters: Float64Array, geometry: Geometry, derivatives: bool) -> Float32Array:
    """Each path's response along the rows, and below them any derivatives by the delay."""
    if len(geometry.subcarriers):
        return _phase_ramps(parameters, geometry, derivatives).view(np.float32)
    return _dirichlet_kernels(parameters, geometry.taps, geometry.sizes[0], derivatives)


@compiled
def _phase_ramps(parameters: Float64Array, geometry: Geometry, derivatives: bool) -> Matrix:
    paths, subcarriers = len(parameters), geometry.subcarriers
    ramps = np.empty(((2 if derivatives else 1) * paths, len(subcarriers)), np.complex64)
    spacing, middle = -2 * np.pi / geometry.sizes[0], geometry.centres[0]
    for path in range(paths):
        phase = spacing * parameters[path, 0]
        value = phasor(-phase * middle) * (1 / np.sqrt(len(subcarriers)))
        next_subcarrier, reached = phasor(phase), 0
        for row in range(len(subcarriers)):
            while reached < subcarriers[row]:
                value, reached = value * next_subcarrier, reached + 1
            ramps[path, row] = value
            if derivatives:
                rate = spacing * (reached - middle)
                ramps[paths + path, row] = complex(-rate * value.imag, rate * value.real)
    return ramps


def tap_table(taps: int, subcarriers: int) -> Float64Array:
    """(3, taps): what `_dirichlet_kernels` needs of each tap, so that it takes few sines."""
    tap = np.arange(taps)
    angle = np.pi * tap / subcarriers
    return np.stack([1.0 - 2 * (tap % 2), np.sin(angle), np.cos(angle)])


@compiled
def _dirichlet_kernels(
    parameters: Float64Array, taps: Float64Array, size: int, derivatives: bool
) -> Float32Array:
    """sin(πx) / (N sin(πx / N)) at x = delay - tap, for a DFT of size N."""
    paths = len(parameters)
    kernels = np.empty(((2 if derivatives else 1) * paths, taps.shape[1]), np.float32)
    for path in range(paths):
        delay = parameters[path, 0]
        if abs(delay - np.rint(delay)) < 1e-5:  # zero over zero on a tap
            delay = np.rint(delay) + 1e-5
        fast, slow = phasor(np.pi * delay), phasor(np.pi * delay / size)
        for tap in range(taps.shape[1]):
            inverse = 1 / (size * (slow.imag * taps[2, tap] - slow.real * taps[1, tap]))
            value = taps[0, tap] * fast.imag * inverse
            kernels[path, tap] = value
            if derivatives:
                slope = slow.real * taps[2, tap] + slow.imag * taps[1, tap]
                kernels[paths + path, tap] = (
                    np.pi * inverse * (taps[0, tap] * fast.real - value * slope)
                )
    return kernels


@compiled
def phasor(phase: float) -> complex:
    return complex(np.cos(phase), np.sin(phase))


@compiled
def synthesise(atoms: Atoms, gains: Matrix, live: Float32Array, rows: int) -> Matrix:
    """The sample that these paths add up to. gains: (paths, groups), of one path or more."""
    paths, (groups, antennas) = len(gains), live.shape
    beams = np.empty((paths, groups * antennas), np.complex64)
    for path in range(paths):
        for group in range(groups):
            gain, first = gains[path, group], np.uint64(group * antennas)
            for antenna in range(antennas):
                value, mask = gain * atoms.vectors[path, antenna], live[group, antenna]
                beams[path, first + np.uint64(antenna)] = complex(
                    mask * value.real, mask * value.imag
                )
    profiles = atoms.profiles[:paths]
    if profiles.shape[1] == rows:  # taps, where profiles are real
        return np.dot(profiles.T, beams.view(np.float32)).view(np.complex64)
    return np.dot(profiles.view(np.complex64).T, beams)


@compiled
def correlate_delays(profiles: Float32Array, residual: Matrix) -> Matrix:
    """(profiles, ports): each profile's product with each column of the residual."""
    if profiles.shape[1] == len(residual):
        return np.dot(profiles, residual.view(np.float32)).view(np.complex64)
    return np.dot(profiles.view(np.complex64), residual)


@compiled
def conjugate_residual(sample: Matrix, atoms: Atoms, gains: Matrix, live: Float32Array) -> Matrix:
    """What the paths leave of the sample, conjugated: a product with it is then a correlation."""
    residual = synthesise(atoms, gains, live, len(sample))
    for row in range(len(sample)):
        for column in range(sample.shape[1]):
            residual[row, column] = (sample[row, column] - residual[row, column]).conjugate()
    return residual


@compiled_in_place
def energy(values: Matrix) -> float:
    parts, total = values.reshape(-1).view(np.float32), np.float32(0)
    for index in range(len(parts)):
        total += parts[index] * parts[index]
    return float(total)


@compiled
def row_energies(values: Matrix) -> Float32Array:
    parts, energies = values.view(np.float32), np.empty(len(values), np.float32)
    for row in range(len(parts)):
        total = np.float32(0)
        for index in range(parts.shape[1]):
            total += parts[row, index] * parts[row, index]
        energies[row] = total
    return energies

"""Arithmetic that gives the same bits on every CPU, for the state that both ends build.

Values are floats on a grid of 2⁻²². The product of two is exact in float64, and so is any sum of
such products below 512, in whatever order BLAS adds them. Beyond that, the state may use only
what IEEE 754 rounds one way: elementwise +, -, *, / and sqrt, with one factor real.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Fixed = NDArray[Any]  # float64 or complex128, on the grid

UNITS = 2.0**22


def fixed(values: Any) -> Fixed:
    return np.asarray(np.rint(values * UNITS) * (1 / UNITS))


def powers(values: Fixed) -> NDArray[np.float64]:
    return np.asarray(values.real * values.real + values.imag * values.imag)


def energy(values: Fixed) -> float:
    return float(np.vdot(values, values).real)


def shares(values: NDArray[Any]) -> Fixed:
    """Values of zero or more, scaled to a sum of about one."""
    return fixed(values / max(fixed(values).sum(), 1 / UNITS))


def bounded(values: Fixed) -> Fixed:
    """With a norm of at most 2, which only damaged bits would pass."""
    total = energy(values)
    return values if total <= 4 else fixed(values * (2 / math.sqrt(total)))


def orthonormal(matrix: Fixed) -> Fixed:
    """Modified Gram-Schmidt on independent columns."""
    rows = np.array(matrix.T, order="C")
    for index, row in enumerate(rows):
        row[:] = fixed(row * (1 / math.sqrt(max(energy(row), 1 / UNITS**2))))
        later = rows[index + 1 :]
        later -= fixed(fixed(later @ row.conj())[:, None] * row)
    return unitary(rows.T)


def unitary(matrix: Fixed) -> Fixed:
    """One Newton-Schulz step, which takes a nearly unitary matrix back to the grid's precision."""
    return fixed(1.5 * matrix - 0.5 * fixed(matrix @ fixed(matrix.T.conj() @ matrix)))

"""What lets one kernel source serve the CPU and CUDA.

A team works on one sample at a time, and its lanes share each loop. On CUDA a team is a block and
a lane is a thread: `cuda.py` replaces `lanes`, `barrier` and a few more of these by name.
On the CPU there is one team of one lane, and the compiler vectorises the same loops.

Kernels allocate nothing. A lane may read what another wrote, or overwrite what another read, only
after a `barrier`, and every function that writes ends with one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mimolink.core.compiled import compiled_in_place

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]

LARGEST = float(np.finfo(np.float32).max)
LINE_BYTES = 64
PADDING = 16  # values: the most that a cache line holds

lanes = range  # this lane's share of a loop
own_samples = range  # this team's share of a batch


def compiled_kernel(function: Function) -> Function:
    """A function of a whole batch, which a stream runs. Its first argument is scratch memory."""
    return compiled_in_place(function)


def compiled_step(function: Function) -> Function:
    """A function that only kernels call. It may return a part of an array that it was given."""
    return compiled_in_place(function, no_cpython_wrapper=True)


@compiled_step
def barrier() -> None:
    """Wait for the team's other lanes."""


@compiled_step
def own_scratch(scratch: Array) -> tuple[int, Any]:
    """Where this team's part of (teams, values) starts: here, at the first whole cache line."""
    return 0, (LINE_BYTES - np.int64(scratch.ctypes.data) % LINE_BYTES) // scratch.itemsize


@compiled_step
def carve(memory: Array, rows: int, columns: int) -> tuple[Array, Array]:
    """A matrix from the start of flat memory, and the rest from the next cache line on."""
    size = rows * columns
    return memory[:size].reshape(rows, columns), memory[size + -size % PADDING :]


def room_for(*sizes: int) -> int:
    """The scratch memory that a team needs to carve matrices of these sizes."""
    return PADDING + sum(size + -size % PADDING for size in sizes)


@compiled_step
def dot(first: Array, second: Array) -> float:
    """Of the length of `first`. Each lane that asks works it out alone."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@compiled_step
def inner(first: Array, second: Array) -> complex:
    """As `dot`, with the conjugate of `second`."""
    total = 0j
    for index in range(len(first)):
        total += first[index] * second[index].conjugate()
    return total


@compiled_step
def dot_rows(out: Array, a: Array, b: Array) -> None:
    """out = a @ b.T."""
    for group in lanes((len(b) + 3) // 4):
        _dot_four_rows(out, a, b, 4 * group)
    barrier()


@compiled_step
def gram(out: Array, a: Array) -> None:
    """out = a @ a.T, of which only one triangle is worked out."""
    for group in lanes((len(a) + 3) // 4):
        _dot_four_rows(out, a[: 4 * group + 4], a, 4 * group)
    barrier()
    for row in lanes(len(a)):
        for column in range(row):
            out[row, column] = out[column, row]
    barrier()


@compiled_step
def _dot_four_rows(out: Array, a: Array, b: Array, i: int) -> None:
    """Columns i to i + 3 of a @ b.T, which share the loads of a's rows."""
    last = len(b) - 1
    j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
    for row in range(len(a)):
        w = x = y = z = 0.0
        for index in range(a.shape[1]):
            value = a[row, index]
            w, x = w + value * b[i, index], x + value * b[j, index]
            y, z = y + value * b[k, index], z + value * b[m, index]
        out[row, i], out[row, j], out[row, k], out[row, m] = w, x, y, z


@compiled_step
def multiply(out: Array, a: Array, b: Array) -> None:
    """out = a @ b. Each column belongs to one lane throughout, and four of b's rows go at once."""
    whole = len(b) - len(b) % 4
    for row in range(len(out)):
        for j in lanes(out.shape[1]):
            out[row, j] = 0
    for i in range(0, whole, 4):
        for row in range(len(out)):
            w, x, y, z = a[row, i], a[row, i + 1], a[row, i + 2], a[row, i + 3]
            for j in lanes(out.shape[1]):
                out[row, j] += w * b[i, j] + x * b[i + 1, j] + y * b[i + 2, j] + z * b[i + 3, j]
    for i in range(whole, len(b)):
        for row in range(len(out)):
            w = a[row, i]
            for j in lanes(out.shape[1]):
                out[row, j] += w * b[i, j]
    barrier()


@compiled_step
def turned(real: float, imaginary: float, cosine: float, sine: float) -> tuple[float, float]:
    """A complex product, in parts."""
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@compiled_step
def parts_of(index: int) -> tuple[np.uint64, np.uint64]:
    """An interleaved value's two columns. Unsigned, or a check of signs would stop vectorising."""
    return np.uint64(2 * index), np.uint64(2 * index + 1)


@compiled_step
def finite(value: float) -> float:
    """Within float32's range."""
    return min(max(value, -LARGEST), LARGEST)

"""Where kernels run. This is the CPU, and `cuda.py` has the same methods for a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mimolink.core.compiled import read_only
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.teams import LINE_BYTES, Array

Scratch = tuple[int, DTypeLike]  # the values that one team needs, and their type
NO_SCRATCH: Scratch = (1, np.float32)


class Stream:
    """Runs kernels in order. Its arrays last until it is given back."""

    def upload(self, array: Array) -> Array:
        return array

    def upload_csi(self, csi: Csi) -> Array:
        """Read-only, with real and imaginary parts interleaved along the last axis."""
        return self.upload(read_only(np.asarray(csi, np.complex64)).view(np.float32))

    def read_only(self, array: Array) -> Array:
        """An array of this stream, as uploaded CSI is: a kernel is compiled once for each kind."""
        return read_only(array)

    def download(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def run(self, kernel: Callable[..., None], scratch: Scratch, batch: Array, *rest: Any) -> None:
        """kernel(scratch memory, batch, *rest), where `batch` has a row for each sample."""
        kernel(np.empty((1, scratch[0]), scratch[1]), batch, *rest)

    def through(self, network: Callable[..., Array], *inputs: Array) -> Array:
        return self.upload(network(*map(self.download, inputs)))


class Device:
    def constant(self, array: Array) -> Array:
        """A table that kernels can read, for as long as it is kept. It starts a cache line."""
        memory = np.empty(array.nbytes + LINE_BYTES, np.uint8)
        start = -memory.ctypes.data % LINE_BYTES
        table: Array = np.ndarray(array.shape, array.dtype, memory, start)
        table[...] = array
        return table

    def stream(self) -> AbstractContextManager[Stream]:
        """A stream for this thread alone."""
        return nullcontext(Stream())


CPU = Device()

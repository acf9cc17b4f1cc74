"""Where kernels run. This is the CPU, and `cuda.py` has the same methods for a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mimolink.csi.codecs.transnet.teams import Array

Scratch = tuple[int, DTypeLike]  # the values that one team needs, and their type
NO_SCRATCH: Scratch = (1, np.float32)


class Stream:
    """Runs kernels in order. Its arrays last until it is given back."""

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def run(self, kernel: Callable[..., None], scratch: Scratch, batch: Array, *rest: Any) -> None:
        """kernel(scratch memory, batch, *rest), where `batch` has a row for each sample."""
        kernel(np.empty((1, scratch[0]), scratch[1]), batch, *rest)

    def through(self, network: Callable[[Array], Array], inputs: Array) -> Array:
        return self.upload(network(self.download(inputs)))


class Device:
    def constant(self, array: Array) -> Array:
        """A table that kernels can read, for as long as it is kept."""
        return array

    def stream(self) -> AbstractContextManager[Stream]:
        """A stream for this thread alone."""
        return nullcontext(Stream())


CPU = Device()

"""The kernels on a GPU, through Numba-CUDA: a block for each sample, and a thread for each lane."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from inspect import isroutine
from itertools import count
from queue import LifoQueue
from types import FunctionType
from typing import Any

import numpy as np
from numba import config, cuda
from numpy.typing import DTypeLike

from mimolink.csi.signal.devices import Device, Scratch, Stream
from mimolink.csi.signal.teams import Array
from mimolink.runtime.sessions import ignore_captures

STREAMS = 4  # while one computes, the others copy
LANES = 64
KERNEL_OPTIONS = {"max_registers": 64}  # for a lane, so that a multiprocessor holds sixteen teams
MOST_TEAMS = 1024
MOST_SCRATCH_BYTES = 2**27
CACHED_VIEWS = 1024

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # one sample is one block


def _lanes(total: int) -> range:
    return range(np.int64(cuda.threadIdx.x), total, np.int64(cuda.blockDim.x))


def _own_samples(total: int) -> range:
    return range(np.int64(cuda.blockIdx.x), total, np.int64(cuda.gridDim.x))


def _own_scratch(scratch: Array) -> tuple[int, int]:
    return cuda.blockIdx.x, 0


def _barrier() -> None:
    cuda.syncthreads()


REPLACEMENTS = {
    "lanes": _lanes,
    "own_samples": _own_samples,
    "own_scratch": _own_scratch,
    "barrier": _barrier,
}


def for_cuda(function: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled function's Python source, with its callees' names bound to device functions."""
    source: Any = getattr(function, "py_func", function)
    names = dict(source.__globals__)
    for name in source.__code__.co_names:
        callee = REPLACEMENTS.get(name, names.get(name))
        if getattr(callee, "__module__", "").startswith("mimolink.") and isroutine(callee):
            names[name] = _device_function(callee)
    return FunctionType(source.__code__, names)


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    return cuda.jit(for_cuda(function), device=True)


@cache
def _kernel(function: Callable[..., None]) -> Any:
    return cuda.jit(for_cuda(function), **KERNEL_OPTIONS)


class _Buffers:
    """Memory that is kept from batch to batch, since allocating it stalls the whole GPU."""

    def __init__(self, allocate: Callable[[int, DTypeLike], Array]) -> None:
        self._allocate = allocate
        self._flat: dict[tuple[int, np.dtype], Array] = {}
        self.array = lru_cache(CACHED_VIEWS)(self._array)

    def _array(self, slot: int, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """Arrays of one slot and type share their memory."""
        size, flat = math.prod(shape), self._flat.get((slot, dtype))
        if flat is None or flat.size < size:
            self.array.cache_clear()
            flat = self._flat[slot, dtype] = self._allocate(1 << (size - 1).bit_length(), dtype)
        return flat[:size].reshape(shape)


class CudaStream(Stream):
    """Copies go through pinned memory, so that they overlap other work."""

    def __init__(self) -> None:
        self._stream = cuda.stream()
        self._pinned, self._memory = _Buffers(cuda.pinned_array), _Buffers(cuda.device_array)
        self._slots = count(1)  # slot 0 is scratch

    def upload(self, array: Array) -> Array:
        staged = self._pinned.array(next(self._slots), array.shape, array.dtype)
        staged[:] = array
        uploaded: Any = self.empty(array.shape, array.dtype)
        uploaded.copy_to_device(staged, self._stream)
        return uploaded

    def read_only(self, array: Array) -> Array:
        return array

    def download(self, array: Any) -> Array:
        staged = self._pinned.array(next(self._slots), array.shape, array.dtype)
        array.copy_to_host(staged, self._stream)
        self._stream.synchronize()
        return np.array(staged)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self._memory.array(next(self._slots), shape, np.dtype(dtype))

    def run(self, kernel: Callable[..., None], scratch: Scratch, batch: Array, *rest: Any) -> None:
        size, dtype = scratch[0], np.dtype(scratch[1])
        teams = max(min(len(batch), MOST_TEAMS, MOST_SCRATCH_BYTES // (size * dtype.itemsize)), 1)
        memory = self._memory.array(0, (teams, size), dtype)
        _kernel(kernel)[teams, LANES, self._stream](memory, batch, *rest)

    def through(self, network: Any, *inputs: Array) -> Array:
        """network: a BoundNetwork, which runs on a stream of its own."""
        outputs = self.empty((len(inputs[0]), *network.output_shape), np.float32)
        self._stream.synchronize()
        network.run_on_gpu(inputs, outputs)
        return outputs

    def reset(self) -> None:
        """Finish, so that the next user may have the same memory."""
        self._slots = count(1)
        self._stream.synchronize()


class Gpu(Device):
    def __init__(self) -> None:
        self._idle: LifoQueue[CudaStream] = LifoQueue()
        for _ in range(STREAMS):
            self._idle.put(CudaStream())

    def constant(self, array: Array) -> Array:
        ignore_captures()
        return cuda.to_device(np.ascontiguousarray(array))

    @contextmanager
    def stream(self) -> Iterator[Stream]:
        ignore_captures()
        stream = self._idle.get()
        try:
            yield stream
        finally:
            try:
                stream.reset()
            finally:
                self._idle.put(stream)


@cache
def gpu(kind: str) -> Gpu:
    """Each kind of codec has streams of its own, so that a slow one holds up no other."""
    return Gpu()

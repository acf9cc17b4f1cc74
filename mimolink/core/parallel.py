"""Large batches, cut into cache-sized chunks and spread over the cores.

ONNX Runtime and the compiled loops release the GIL, so threads are enough. Each kind of work has a
pool of its own, so that CSI never queues behind a photograph's tiles.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from functools import cache
from itertools import chain, starmap
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mimolink.core import cancellation
from mimolink.core.blas import ONE_BLAS_THREAD
from mimolink.errors import SetupError

# An array, or several that share their first axis.
Rows = TypeVar("Rows", bound=NDArray[Any] | tuple[NDArray[Any], ...])

THREADS_VARIABLE = "MIMOLINK_THREADS"
IMAGE_POOL = "image"
NICENESS, IMAGE_NICENESS = 4, 8

_thread = threading.local()


@cache
def cores() -> int:
    """The cores that this process may use: as it was told, or all of its container's quota."""
    if told := os.environ.get(THREADS_VARIABLE):
        if not told.isdecimal():
            raise SetupError(f"{THREADS_VARIABLE} must be a whole number, not {told!r}.")
        return max(int(told), 1)
    from joblib import cpu_count  # noqa: PLC0415 (slow to import, and small jobs never ask)

    return int(cpu_count())


@cache
def pool(kind: str) -> ThreadPoolExecutor:
    niceness = IMAGE_NICENESS if kind.startswith(IMAGE_POOL) else NICENESS
    return ThreadPoolExecutor(cores(), kind, _start_worker, (niceness,))


def _start_worker(niceness: int) -> None:
    """Workers give way to a service's event loop, and a photograph's give way to all."""
    _thread.is_worker = True
    lower_thread_priority(niceness)


def lower_thread_priority(niceness: int = NICENESS) -> None:
    if sys.platform == "linux":  # elsewhere, this would lower the whole process
        usual = os.getpriority(os.PRIO_PROCESS, os.getpid())  # of the main thread
        os.nice(max(usual + niceness - os.nice(0), 0))  # a thread inherits its starter's


def cut(size: int, *batches: NDArray[Any]) -> list[list[NDArray[Any]]]:
    """Arrays that share their first axis, `size` rows at a time."""
    starts = range(0, len(batches[0]), size)
    return [[batch[start : start + size] for batch in batches] for start in starts]


def in_chunks(kind: str, size: int, function: Callable[..., Rows], *batches: NDArray[Any]) -> Rows:
    """function(*batches), for a function that treats each row alone.

    Jobs take turns in the pool of their kind, a chunk at a time. One chunk alone runs in the
    caller's thread, unless it belongs to a request, which must wait its turn.
    """
    in_job = cancellation.current.get()  # of a service or a pool, where BLAS has one thread already
    if not in_job and len(batches[0]) <= size:
        return function(*batches)
    chunks = cut(size, *batches)
    nested = getattr(_thread, "is_worker", False)  # waiting on a pool from inside could deadlock
    with nullcontext() if in_job else ONE_BLAS_THREAD:
        results = starmap(function, chunks) if nested else _in_turns(pool(kind), function, chunks)
        return _joined(results, len(batches[0]), size)


def _joined(results: Iterator[Rows], count: int, size: int) -> Rows:
    """Chunks of `size` rows, as one of `count`."""
    first = next(results)
    if count <= size:
        return first
    # Filled as the chunks come: `concatenate` would hold them all twice.
    wholes = [np.empty((count, *part.shape[1:]), part.dtype) for part in _arrays(first)]
    for targets, result in zip(cut(size, *wholes), chain([first], results), strict=True):
        for target, part in zip(targets, _arrays(result), strict=True):
            target[:] = part
    return cast(Rows, tuple(wholes) if isinstance(first, tuple) else wholes[0])


def _arrays(rows: Rows) -> tuple[NDArray[Any], ...]:
    return rows if isinstance(rows, tuple) else (rows,)


def _in_turns(
    workers: ThreadPoolExecutor, function: Callable[..., Rows], chunks: list[list[NDArray[Any]]]
) -> Iterator[Rows]:
    """Each chunk's result, in order. Only enough are queued to keep the cores busy."""
    job = cancellation.current.get() or cancellation.Cancellation()

    def run(chunk: list[NDArray[Any]]) -> Rows:
        cancellation.current.set(job)
        started = time.perf_counter()
        try:
            cancellation.check()
            return function(*chunk)
        except BaseException as error:
            job.cancel(error)
            raise
        finally:
            job.seconds_in_pools += time.perf_counter() - started

    queued: deque[Future[Rows]] = deque()
    try:
        for chunk in chunks:
            queued.append(workers.submit(copy_context().run, run, chunk))
            if len(queued) > cores():
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    except KeyboardInterrupt as interrupt:
        job.cancel(interrupt)
        raise

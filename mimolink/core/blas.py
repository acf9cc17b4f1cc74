"""Keeps BLAS to one thread while our own threads fill the cores.

Its threads spin between small products, which made a caller's batches three times as slow.
"""

from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


class _OneThread:
    """The limit is the whole process's, so the last job to end restores the caller's own."""

    def __init__(self) -> None:
        self._lock, self._jobs = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limits = _libraries().limit(limits=1, user_api="blas")
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limits.restore_original_limits()


ONE_BLAS_THREAD = _OneThread()

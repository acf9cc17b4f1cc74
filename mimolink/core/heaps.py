"""Two settings of glibc's allocator, for processes that handle large messages. See mallopt(3)."""

import ctypes
import platform

import numpy as np

from mimolink.core import limits
from mimolink.core.parallel import cores

M_ARENA_MAX = -8
KEPT_BYTES = 31 * limits.MIB  # just under the most that M_MMAP_THRESHOLD rises to


def keep_message_buffers() -> None:
    """Free one large, untouched block, after which glibc keeps smaller ones for reuse.

    Until then it gives each message's buffers back to the kernel, whose page faults cost as much as
    the rest of a call.
    """
    np.empty(KEPT_BYTES, np.uint8)


def limit_heaps() -> None:
    """glibc gives each thread a heap that keeps its own peak, which costs tens of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, max(cores() // 2, 1))

"""Python's garbage collector, whose full collections scan all that was imported."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For a command: full collections, and the one at exit, would take a quarter of a short run."""
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)


@contextmanager
def collection_paused() -> Iterator[None]:
    """While many lasting objects are made, as by imports or the compiler."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()

"""Keeps some work off the GPU. It needs no ONNX Runtime, since a client imports the tracker."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_cpu_only = ContextVar("is_cpu_only", default=False)


@contextmanager
def on_cpu() -> Iterator[None]:
    """Within it, every model runs as it would with `--device cpu`, and takes no GPU memory."""
    token = is_cpu_only.set(True)
    try:
        yield
    finally:
        is_cpu_only.reset(token)

"""The one way that hot loops are compiled: on first use, cached on disk, and free of the GIL.

A compiled function stands at the top level of its module. It takes its loops and constants by
`from module import name`, from the module that defines them. Those imports decide when its cache
is out of date.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from mimolink.core.compiled.loop import Loop

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=np.ndarray)


def compiled(function: Function, large: bool = False, **options: bool) -> Function:
    """options: more of Numba's own."""
    return function if numba.config.DISABLE_JIT else cast(Function, Loop(function, large, options))


def compiled_in_place(function: Function, **options: bool) -> Function:
    """With no reference counts: it makes no array, and returns one only to others of its kind."""
    return compiled(function, _nrt=False, **options)


def compiled_large(function: Function) -> Function:
    """For a search with many callees, where unrolling its loops would only add to the wait."""
    return compiled(function, large=True)


def compiled_exactly(function: Function) -> Function:
    """With IEEE arithmetic as written, so that +, -, *, / and √ give the same on any machine."""
    return compiled(function, fastmath=False)


def read_only(array: Array) -> Array:
    """A contiguous, read-only view, as a request's arrays are: Numba compiles once a kind."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return cast(Array, view)

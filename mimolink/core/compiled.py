"""The one way that hot loops are compiled: cached on disk, and free of the GIL.

A compiled function takes its loops and constants by `from module import name`, from the module
that defines them. Those imports decide when its cache is out of date.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from inspect import getfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=np.ndarray)

PACKAGE = Path(__file__).parents[1]
IMPORTED = re.compile(rf"^from {PACKAGE.name}\.([\w.]+) import".encode(), re.MULTILINE)
# Reordered sums let loops use vector instructions. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
MOST_WAIT_SECONDS = 60  # for another process, which may have been suspended


def compiled(function: Function, **options: bool) -> Function:
    """options: more of numba's own."""
    if numba.config.DISABLE_JIT:
        return function
    users_folder, folder = numba.config.CACHE_DIR, _cache_folder(Path(getfile(function)))
    jit = numba.njit(
        cache=bool(folder),
        nogil=True,
        fastmath=FAST_MATH,
        error_model="numpy",
        no_cfunc_wrapper=True,
        **options,
    )
    numba.config.CACHE_DIR = folder
    try:
        dispatcher = jit(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    # numba would compile a callee again for each constant that it is passed, doubling the wait.
    specialise = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, named: specialise(
        tuple(map(numba.types.unliteral, args)), named
    )
    if folder:
        lock = Path(folder, f"{function.__module__}.{function.__name__}.lock")
        dispatcher.compile = partial(_compile_once, dispatcher.compile, FileLock(lock))
    return cast(Function, dispatcher)


def compiled_in_place(function: Function, **options: bool) -> Function:
    """With no reference counts: it makes no array, and returns one only to others of its kind."""
    return compiled(function, _nrt=False, **options)


def _compile_once(load_or_compile: Callable[[Any], Any], lock: FileLock, signature: Any) -> Any:
    """Of processes that start together, one compiles a loop and the others load it."""
    with global_compiler_lock, ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # too long a wait, or a disk with no locks
            held.enter_context(lock.acquire(MOST_WAIT_SECONDS))
        with suppress(OSError):
            return load_or_compile(signature)
        return load_or_compile(signature)  # the disk is full, but the loop is now in memory


@cache
def _digest(module: Path) -> str:
    """Of a module's source and, if it has loops, of the modules that it imports from."""
    source = module.read_bytes()
    names = IMPORTED.findall(source) if b"\n@compiled" in source else []
    imported = [PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in names]
    digests = "".join(_digest(other) for other in imported if other.is_file())
    return hashlib.sha256(source + digests.encode()).hexdigest()


@cache
def _cache_folder(module: Path) -> str:
    """Named after all that its loops may use, since numba misses a change to another file.

    Empty where nothing can be written: each process then compiles for itself.
    """
    for root in (numba.config.CACHE_DIR or PACKAGE / "__pycache__", user_cache_path("mimolink")):
        folder = Path(root) / f"numba-{_digest(module)[:12]}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return str(folder)
    return ""


def read_only(array: Array) -> Array:
    """A contiguous, read-only view, as a request's arrays are: numba compiles once a kind."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return cast(Array, view)

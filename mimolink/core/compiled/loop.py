"""What stands in for a compiled function: it loads its machine code, or compiles it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from inspect import getfile
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from mimolink.core.compiled import program
from mimolink.core.compiled.cache import CacheFile, lock, source_digest, writable_folder

COMPILING = "Compiling the codecs' loops for this machine. Later runs will reuse them."

log = logging.getLogger(__name__)
_helpers: list[Callable[[], None]] = []


class Loop(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], large: bool, options: dict[str, bool]) -> None:
        super().__init__(function, targetoptions=program.OPTIONS | options)
        self._large = large
        self._source = source_digest(Path(getfile(function)))  # now, before any edit to the files

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, signature: tuple[Any, ...]) -> Any:
        """For a call from Python."""
        if signature not in self.overloads:
            name = f"{self.__module__}.{self.__name__}"
            file = CacheFile(name, self._source, signature, program.target())
            self.add_overload(self._load(file) or self._build(file, signature))
        return self.overloads[signature].entry_point

    def _load(self, file: CacheFile) -> Any:
        content = file.read()
        return content and program.load(content)

    def _build(self, file: CacheFile, signature: tuple[Any, ...]) -> Any:
        """Of processes that start together, one compiles a loop and the others load it."""
        announce_compiling()
        if _helpers and threading.current_thread() is threading.main_thread():
            with lock("helper"):
                if not file.read():
                    _helpers.pop()()
        with lock(file.name):
            if not (result := self._load(file)):
                result = program.build(self._callee, signature, self._large)
                file.write(program.dump(result))
        return result

    @cached_property
    def _callee(self) -> CPUDispatcher:
        """The function as other loops call it."""
        return CPUDispatcher(self.py_func, targetoptions=self.targetoptions)

    def get_call_template(self, arguments: Any, named: Any) -> Any:
        """Numba would compile a callee again for each constant that it is passed."""
        return self._callee.get_call_template(tuple(map(numba.types.unliteral, arguments)), named)

    def get_overload(self, signature: Any) -> Any:
        return self._callee.get_overload(signature)


@contextmanager
def compiling_with(helper: Callable[[], None]) -> Iterator[None]:
    """When the main thread first misses a loop, `helper` fills the cache from another process.

    A process that compiles keeps hundreds of megabytes for good.
    """
    _helpers[:] = [helper] if writable_folder() else []
    try:
        yield
    finally:
        _helpers.clear()


@cache
def announce_compiling() -> None:
    """Once in a process. With no logging set up, this goes to stderr."""
    log.warning(COMPILING)

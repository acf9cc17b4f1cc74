"""Compiled loops on disk. Each file is named after all that its machine code depends on.

Numba's own cache misses a change to a callee's file, fails on a damaged file, and ignores a
folder that it cannot write to, such as a container's.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import numba
from filelock import FileLock
from platformdirs import user_cache_path

PACKAGE = Path(__file__).parents[2]
IMPORTED = re.compile(rf"^from {PACKAGE.name}\.([\w.]+) import".encode(), re.MULTILINE)
MOST_WAIT_SECONDS = 60  # for another process, which may have been suspended


class CacheFile:
    def __init__(self, name: str, *dependencies: object) -> None:
        key = repr((source_digest(Path(__file__).with_name("program.py")), dependencies))
        self.name = f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def read(self) -> bytes | None:
        """None if it is missing or damaged: zlib's format ends with a checksum."""
        for folder in _folders():
            with suppress(OSError, zlib.error):
                return zlib.decompress((folder / f"{self.name}.loop").read_bytes())
        return None

    def write(self, content: bytes) -> None:
        """If there is room. Otherwise each process compiles for itself."""
        if folder := writable_folder():
            with suppress(OSError):
                (folder / f"{self.name}.loop").write_bytes(zlib.compress(content, 1))


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Among the processes that share the cache."""
    with ExitStack() as held:
        if folder := writable_folder():
            with suppress(OSError, NotImplementedError):  # too long a wait, or a disk with no locks
                held.enter_context(FileLock(folder / f"{name}.lock").acquire(MOST_WAIT_SECONDS))
        yield


@cache
def source_digest(module: Path) -> str:
    """Of a module's source and, if it has loops, of the modules that it imports from."""
    source = module.read_bytes()
    names = IMPORTED.findall(source) if b"\n@compiled" in source else []
    imported = [PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in names]
    digests = "".join(source_digest(other) for other in imported if other.is_file())
    return hashlib.sha256(source + digests.encode()).hexdigest()


def _folders() -> list[Path]:
    roots = numba.config.CACHE_DIR or PACKAGE / "__pycache__", user_cache_path("mimolink")
    return [Path(root, "loops") for root in roots]


@cache
def writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder
    return None

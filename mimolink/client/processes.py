"""The services as child processes on this machine."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from mimolink.core.compiled.loop import COMPILING, announce_compiling
from mimolink.errors import SetupError

LOOPBACK = "127.0.0.1"
WATCH_SECONDS = 0.2
# A private pair takes these from the environment, but no ports, TLS files or collection folder.
INHERITED = ("MIMOLINK_CODECS", "MIMOLINK_THREADS", "MIMOLINK_MAX_NMSE_DB")


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    log: IO[bytes] | None
    ports: dict[str, int] = field(default_factory=dict)  # those known so far

    @property
    def port(self) -> int:
        return self._told("port")

    @property
    def metrics_port(self) -> int:
        """Of a service that was given --metrics-port=any."""
        return self._told("metrics_port")

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def _told(self, name: str) -> int:
        """A service prints each port that it was left to choose, well before it is ready."""
        while name not in self.ports:
            if not (line := cast(IO[bytes], self.process.stdout).readline()):
                self.process.wait()
                raise SetupError(self.last_words())
            if told := re.fullmatch(r"(\w*port) (\d+)\n", line.decode(errors="replace")):
                self.ports[told[1]] = int(told[2])
        return self.ports[name]

    def wait_until_serving(self) -> None:
        """A service opens its port only when it is ready."""
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex((LOOPBACK, self.port)):
                    return
            time.sleep(0.02)
        raise SetupError(self.last_words())

    def logged(self) -> str:
        if not self.log:
            return ""
        size = os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), size, 0).decode(errors="replace")

    def last_words(self) -> str:
        if lines := self.logged().splitlines():
            return lines[-1].removeprefix("error: ")
        return f"a service ended, with exit code {self.process.returncode}."


def free_ports(count: int) -> list[int]:
    """For programs that cannot choose their own. Another may take one before it is used."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [held.getsockname()[1] for held in sockets]


@contextmanager
def running(
    module: str,
    port: int,
    flags: Sequence[str],
    environment: Mapping[str, str] | None = None,
    log: IO[bytes] | None = None,
) -> Iterator[Service]:
    """Start a service, and stop it on leaving. It also stops if this process is killed.

    port: 0 for any that is free.
    """
    # -P keeps a user's own trainer.py or ue_service/ in the working folder from being imported.
    command = [
        sys.executable,
        "-P",
        "-m",
        module,
        f"--port={port}",
        f"--parent={os.getpid()}",
        *flags,
    ]
    chooses = not port or "--metrics-port=any" in flags
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if chooses else None,
        stderr=log,
    ) as process:
        try:
            yield Service(process, log, {"port": port} if port else {})
        finally:
            process.terminate()


@contextmanager
def private_pair(
    models: Path | None = None, device: str = "auto", workers: int = 1, warm: bool = True
) -> Iterator[str]:
    """A quiet UE and BS on free ports. Yields the UE's address.

    warm: load every codec first. Otherwise each is loaded, or compiled, when it is first used.
    """
    environment = {
        k: v for k, v in os.environ.items() if k in INHERITED or not k.startswith("MIMOLINK_")
    }
    flags = ["--metrics-port=0", f"--device={device}", f"--workers={workers}"]
    flags += [f"--models={models}"] if models else []
    flags += [] if warm else ["--no-warm"]
    with (
        TemporaryFile() as bs_log,
        TemporaryFile() as ue_log,
        running("bs_service", 0, flags, environment, bs_log) as bs,
        running("ue_service", 0, [*flags, f"--bs={bs.address}"], environment, ue_log) as ue,
        _announcing_compilation(ue, bs),
    ):
        ue.wait_until_serving()
        bs.wait_until_serving()
        try:
            yield ue.address
        finally:
            bs.process.terminate()  # both at once, since each takes a moment


@contextmanager
def _announcing_compilation(*services: Service) -> Iterator[None]:
    """Say it here, once one of them has logged that it is compiling."""

    def watch() -> None:
        while not ended.wait(WATCH_SECONDS):
            if any(COMPILING in service.logged() for service in services):
                return announce_compiling()
        return None

    ended, watcher = threading.Event(), threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()

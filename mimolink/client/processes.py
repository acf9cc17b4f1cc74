"""The services as child processes on this machine."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from mimolink.core.progress import stderr
from mimolink.errors import SetupError

LOOPBACK = "127.0.0.1"
PATIENT_SECONDS = 8
# A private pair takes these from the environment, but no ports, TLS files or collection folder.
INHERITED = ("MIMOLINK_CODECS", "MIMOLINK_THREADS", "MIMOLINK_MAX_NMSE_DB")


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    port: int
    log: IO[bytes] | None

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def wait_until_serving(self) -> None:
        """A service opens its port only when its models are warm."""
        patient_until: float | None = time.monotonic() + PATIENT_SECONDS
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex((LOOPBACK, self.port)):
                    return
            if stderr.is_terminal and patient_until and time.monotonic() > patient_until:
                stderr.print(
                    "Still starting. A first start takes longest, as it compiles the codecs."
                )
                patient_until = None
            time.sleep(0.02)
        raise SetupError(self.last_words())

    def last_words(self) -> str:
        if self.log:
            self.log.seek(0)
            if lines := self.log.read().decode(errors="replace").splitlines():
                return lines[-1].removeprefix("error: ")
        return f"a service ended, with exit code {self.process.returncode}."


def free_ports(count: int) -> list[int]:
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
    """Start a service, and stop it on leaving. It also stops if this process is killed."""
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
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stderr=log
    ) as process:
        try:
            yield Service(process, port, log)
        finally:
            process.terminate()


@contextmanager
def private_pair(
    models: Path | None = None, device: str = "auto", workers: int = 1
) -> Iterator[str]:
    """A quiet UE and BS on free ports. Yields the UE's address."""
    environment = {
        k: v for k, v in os.environ.items() if k in INHERITED or not k.startswith("MIMOLINK_")
    }
    flags = ["--metrics-port=0", f"--device={device}", f"--workers={workers}"]
    flags += [f"--models={models}"] if models else []
    bs_port, ue_port = free_ports(2)
    with (
        TemporaryFile() as bs_log,
        TemporaryFile() as ue_log,
        running("bs_service", bs_port, flags, environment, bs_log) as bs,
        running("ue_service", ue_port, [*flags, f"--bs={bs.address}"], environment, ue_log) as ue,
    ):
        ue.wait_until_serving()
        bs.wait_until_serving()
        try:
            yield ue.address
        finally:
            bs.process.terminate()  # both at once, since each takes a moment

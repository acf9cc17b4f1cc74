"""Warms a service's codecs. Run as a module, it fills the cache of compiled loops."""

import os
import signal
import subprocess
import sys

import numpy as np

from mimolink.core.compiled.loop import compiling_with
from mimolink.radio.polar import PolarCode
from mimolink.registry.catalogue import Catalogue


def warm(catalogue: Catalogue) -> None:
    """So that no request waits for a model to load, or for the compiler."""
    with compiling_with(_compile_in_a_child):
        _use_every_loop(catalogue)


def _use_every_loop(catalogue: Catalogue) -> None:
    catalogue.warm()
    PolarCode(payload_bits=32, coded_bits=64).decode(np.ones((1, 64), np.float32))


def _compile_in_a_child() -> None:
    """If the child fails, this process compiles for itself, and so meets the cause."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:

        def stop_both(*_: object) -> None:
            child.kill()
            os._exit(0)

        usual = signal.signal(signal.SIGTERM, stop_both)
        child.wait()
        signal.signal(signal.SIGTERM, usual)


if __name__ == "__main__":
    _use_every_loop(Catalogue(device="cpu"))

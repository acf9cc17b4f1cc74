"""Says, before pip fails, where the dependencies have no wheels. Any Python 3 can run it."""

import platform
import sys

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
ANOTHER_PYTHON = "Name another, as in: make demo PYTHON=python3.13"
COMPOSE = "Use `docker compose up` instead."


def numbers(version):
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def problem():
    system, machine = platform.system(), platform.machine()
    if sys.version_info < OLDEST_PYTHON:
        return "mimolink needs Python 3.11 or newer. " + ANOTHER_PYTHON
    if system == "Darwin":
        if machine != "arm64" or numbers(platform.mac_ver()[0]) < (14,):
            return "on a Mac, mimolink needs macOS 14 or newer, and an arm64 Python. " + COMPOSE
    elif system != "Linux":
        return "the services run on Linux and macOS. On Windows, use WSL or `docker compose up`."
    elif machine not in ("x86_64", "aarch64"):
        return "mimolink needs an x86-64 or 64-bit Arm processor, and this is " + machine + "."
    elif platform.libc_ver()[0] != "glibc" or numbers(platform.libc_ver()[1]) < (2, 28):
        return "mimolink needs glibc 2.28 or newer, which Alpine and CentOS 7 lack. " + COMPOSE
    return None


if problem():
    sys.exit("error: " + problem())
if sys.version_info[:2] > NEWEST_PYTHON:
    print(
        "warning: some dependencies may have no wheels for a Python newer than 3.14. If pip fails, "
        "delete .venv. " + ANOTHER_PYTHON,
        file=sys.stderr,
    )

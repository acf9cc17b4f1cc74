"""The time and peak memory of each command, on a usual input and on ten times as much."""

import os
import subprocess
import sys
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

from mimolink.cli.results import show_table

# In a process of its own, since a child's peak memory starts at its parent's.
MAKE_PHOTOGRAPHS = """
from PIL import Image
from mimolink.image.files import PHOTOGRAPH
for size in ((1200, 1000), (4000, 3000)):
    Image.open(PHOTOGRAPH).resize(size).save(f"{size[0] * size[1]}.jpg")
"""
# A command, and the usual value of its {n}.
COMMANDS = (
    ("mimolink --help", 0),
    ("mimolink models", 0),
    ("mimolink generate indoor --count {n} --out indoor{n}.npy", 2000),
    ("mimolink generate outdoor --count {n} --out outdoor{n}.npy", 1000),
    ("mimolink encode indoor{n}.npy --out transnet{n}.cw", 2000),
    ("mimolink decode transnet{n}.cw --out out.npy", 2000),
    ("mimolink encode indoor{n}.npy --codec paths --bits 256 --out paths{n}.cw", 2000),
    ("mimolink decode paths{n}.cw --out out.npy", 2000),
    ("mimolink encode indoor{n}.npy --codec etype2 --out etype2.cw", 2000),
    ("mimolink feedback indoor{n}.npy --out out.npy", 2000),
    ("mimolink send-image {n}.jpg --out out.png", 1_200_000),
    ("mimolink report --data indoor2000.npy --samples {n} --out report", 50),
    ("mimolink generate indoor --count {n} --out indoor{n}.npy", 20_000),
    ("trainer csi --data indoor{n}.npy --minutes 0.05 --out model{n}", 20_000),
)


def timed(command: str) -> tuple[float, int]:
    """Seconds, and the megabytes of the largest process, the services that it starts among them."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, round(usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    rows = []
    with TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([sys.executable, "-c", MAKE_PHOTOGRAPHS], check=True)
        for command, usual in COMMANDS:
            seconds, memory = timed(command.format(n=usual))
            larger = timed(command.format(n=10 * usual)) if usual else (None, None)
            rows.append(
                {
                    "command": command.split(" --out")[0],
                    "n": usual,
                    "seconds": seconds,
                    "mb": memory,
                    "tenfold_seconds": larger[0],
                    "tenfold_mb": larger[1],
                }
            )
    show_table(rows)


if __name__ == "__main__":
    main()

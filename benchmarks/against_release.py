"""This checkout beside the last release, each with its own client and services, in turns."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import mimolink
from benchmarks.environments import PEERS, ROOT, environment_with
from benchmarks.timing import ROUNDS, Table, ratio
from mimolink.channels.impairments import Impairments, Radio
from mimolink.csi.signal.transforms import to_frequency

RELEASE = "689f830"
MODEL = "transnet-indoor-16"
TAPS = {"axes": "sample,angle,delay"}
LINE = {"axes": "sample,subcarrier,antenna", "panel": "1x32x1"}
PANEL = {"axes": "sample,ue,subcarrier,antenna", "panel": "2x8x2"}
# The way to send, a file of `write_channels`, the samples in one call, the codec, and its options.
JOBS: dict[str, tuple[str, str, int, str | None, dict[str, Any]]] = {
    f"Link.feedback, {MODEL}, batches of 64": ("feedback", "indoor", 64, MODEL, {}),
    f"Link.feedback, {MODEL}, batches of 2,048": ("feedback", "indoor", 2048, MODEL, {}),
    "Link.feedback, no codec named, batches of 2,048": ("feedback", "indoor", 2048, None, {}),
    "paths, uncalibrated, 256 bits": ("encode", "site", 16, "paths", LINE | {"bits": 256}),
    "paths, indoor, 1,024 bits": ("encode", "few", 16, "paths", TAPS | {"bits": 1024}),
    "paths, rank 2, 256 bits": ("encode", "uma", 16, "paths", PANEL | {"bits": 256, "rank": 2}),
    "A tracked report, rank 1, 48 bits": (
        "track", "walk", 1, "paths", PANEL | {"bits": 48, "rank": 1},
    ),
}  # fmt: skip


def write_channels(folder: Path) -> None:
    indoor = mimolink.generate("indoor", 2048, seed=79)
    radio = Radio(Impairments.parse("all"), 64, 32, 1, 79)
    for name, csi in {
        "indoor": indoor,
        "few": indoor[:256],
        "site": radio.observe(to_frequency(indoor[:128], 64))[0],
        "uma": mimolink.generate("uma", 128, seed=79, ue_antennas=2),
        "walk": mimolink.generate("uma", 1, seed=79, ue_antennas=2, steps=200)[0],
    }.items():
        np.save(folder / f"{name}.npy", csi)


def against_release() -> Iterator[Table]:
    release = environment_with("release", [f"mimolink[cpu] @ git+{ROOT.as_uri()}@{RELEASE}"])
    with ExitStack() as stack:
        write_channels(folder := Path(stack.enter_context(TemporaryDirectory())))
        sides = [
            stack.enter_context(
                subprocess.Popen(
                    [python, "-P", PEERS / "timed_link.py"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=os.environ | {"PYTHONPATH": path},
                )
            )
            for python, path in ((sys.executable, str(ROOT)), (release, ""))
        ]
        rows = []
        for title, (way, name, batch, codec, options) in JOBS.items():
            file = str(folder / f"{name}.npy")
            job = json.dumps({"way": way, "file": file, "batch": batch, "codec": codec} | options)
            _, *rounds = ([_ask(side, job) for side in sides] for _ in range(1 + ROUNDS))
            (ours, our_errors), (theirs, their_errors) = (
                zip(*side, strict=True) for side in zip(*rounds, strict=True)
            )
            rows.append(
                {
                    "job": title,
                    "samples_per_s": round(1 / median(ours)),
                    "release_samples_per_s": round(1 / median(theirs)),
                    "speed_up": ratio(theirs, ours),
                    "error_db": our_errors[0],
                    "release_error_db": their_errors[0],
                }
            )
        yield "Beside the release, on the CPU", rows


def _ask(side: subprocess.Popen[str], job: str) -> list[float]:
    print(job, file=side.stdin, flush=True)
    return [float(word) for word in side.stdout.readline().split()]

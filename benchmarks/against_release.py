"""This checkout beside the first release, each with its own client and services, in turns."""

import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from benchmarks.environments import PEERS, ROOT, environment_with
from benchmarks.timing import ROUNDS, Table, ratio

RELEASE = "f975baa"
# What to time, the samples in one call, and the bits. Four samples of paths take one thread.
JOBS = {
    "Link.feedback, default settings, batches of 64": "default 64 0",
    "Link.feedback, default settings, batches of 2,048": "default 2048 0",
    "Link.feedback, transnet-indoor-16, batches of 64": "transnet-indoor-16 64 0",
    "Link.feedback, transnet-indoor-16, batches of 2,048": "transnet-indoor-16 2048 0",
    "paths in process, 256 bits": "paths 4 256",
    "paths in process, 1,024 bits": "paths 4 1024",
}


def against_release() -> Iterator[Table]:
    release = environment_with("release", [f"mimolink[cpu] @ git+{ROOT.as_uri()}@{RELEASE}"])
    with ExitStack() as stack:
        sides = [
            stack.enter_context(
                subprocess.Popen(
                    [python, "-P", PEERS / "timed_link.py"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=environment,
                )
            )
            for python, environment in ((sys.executable, None), (release, {}))
        ]
        rows = []
        for title, job in JOBS.items():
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
                    "nmse_db": 10 * math.log10(our_errors[0]),
                    "release_nmse_db": 10 * math.log10(their_errors[0]),
                }
            )
        yield "Beside the release, on the CPU", rows


def _ask(side: subprocess.Popen[str], job: str) -> list[float]:
    print(job, file=side.stdin, flush=True)
    return [float(word) for word in side.stdout.readline().split()]

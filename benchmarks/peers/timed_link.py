"""Times whichever mimolink is installed, the release's too. Each input line is a job, in JSON."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the services; before NumPy loads

import json
import sys
import time
from typing import Any

import numpy as np

import mimolink
from mimolink.client.processes import private_pair


def run(
    link: mimolink.Link, way: str, file: str, batch: int, codec: str | None, **options: Any
) -> tuple[float, float]:
    """The mean seconds of a sample, and the error in dB: the NMSE, or 1 - SGCS."""
    csi, local = np.load(file), mimolink.codec("paths")
    parts = np.split(csi, len(csi) // batch)
    with link.track(codec, **options) as track:
        started = time.perf_counter()
        if way == "encode":
            sent = [local.encode(part, **options) for part in parts]
        elif way == "track":
            results = [track.feedback(part).csi for part in parts]
        else:
            results = [link.feedback(part, codec, **options).csi for part in parts]
        seconds = (time.perf_counter() - started) / len(csi)
    recovered = np.concatenate([*map(local.decode, sent)] if way == "encode" else results)
    if "rank" not in options:
        return seconds, mimolink.nmse_db(csi, recovered)
    ideal = mimolink.eigenvectors(csi, options["rank"], axes=options["axes"])
    return seconds, 10 * np.log10(1 - mimolink.sgcs(ideal, recovered))


if __name__ == "__main__":
    with private_pair(device="cpu") as address, mimolink.Link(address) as link:
        for line in sys.stdin:
            print(*run(link, **json.loads(line)), flush=True)

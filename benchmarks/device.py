"""`python -m benchmarks.device`: the codec, the services and a photograph on a GPU."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the services; before NumPy loads

import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Literal

import numpy as np
import typer

import mimolink
from benchmarks.timing import Row, median_seconds
from mimolink.cli.results import show_table
from mimolink.client.processes import private_pair
from mimolink.image.files import PHOTOGRAPH, read_image

CODEC = "transnet-indoor-16"
BATCH, GPU_BATCHES = 2048, 32  # the latter in one call, in process
CLIENT_START_SECONDS = 3


def main(
    device: Literal["cuda", "cpu-graphs", "cpu"] = "cuda",
    photo: Path = PHOTOGRAPH,
    workers: int = 4,
    clients: int = 6,
    seconds: float = 2,
) -> None:
    """Each figure is taken over `seconds`. Workers and clients are processes."""
    csi = mimolink.generate("indoor", BATCH, seed=78)
    started, idle_mb = time.perf_counter(), _gpu_megabytes(device)
    with private_pair(device=device, workers=workers) as address:
        rows = [
            _row("Both services ready", "s", time.perf_counter() - started, 15),
            *_batches(address, csi, clients, seconds),
            _row(
                "A worker's GPU memory",
                "MB",
                (_gpu_megabytes(device) - idle_mb) / workers / 2,
                2000,
            ),
            *_delays(address, csi[0], read_image(photo)[0], seconds),
        ]
    rows += _in_process(csi.repeat(GPU_BATCHES if device == "cuda" else 1, axis=0), device, seconds)
    show_table(rows)


def _row(measure: str, unit: str, result: float, target: int | None) -> Row:
    return {"measure": measure, "unit": unit, "result": result, "h100_target": target}


def _gpu_megabytes(device: str) -> float:
    """In use on the first GPU, by every process."""
    if device != "cuda":
        return 0
    query = ["--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(["nvidia-smi", *query])) * 2**20 / 1e6


def _in_process(csi: np.ndarray, device: str, seconds: float) -> Iterator[Row]:
    codec = mimolink.codec(CODEC, device=device)
    codewords = codec.encode(csi)
    plan = codec.catalogue.decoding(codewords.header)
    for measure, work, target in (
        ("CSI to bits", partial(plan.encode, csi), 10**6),
        ("Bits to CSI", partial(plan.decode, codewords.packed), None),
        ("Codec.encode, with its checks", partial(codec.encode, csi), None),
    ):
        rate = round(len(csi) / median_seconds(work, seconds))
        yield _row(f"{measure}, in process", "samples/s", rate, target)


def _batches(address: str, csi: np.ndarray, clients: int, seconds: float) -> Iterator[Row]:
    with ProcessPoolExecutor(clients, get_context("spawn")) as pool:
        for method, target in (("encode", 10**5), ("feedback", None)):
            start = time.time() + CLIENT_START_SECONDS
            send = partial(_client, address, method, csi, start, start + seconds)
            rate = sum(job.result() for job in [pool.submit(send) for _ in range(clients)])
            yield _row(f"Link.{method}, {clients} clients", "samples/s", round(rate), target)


def _client(address: str, method: str, csi: np.ndarray, start: float, end: float) -> float:
    """The samples a second, from its first answer after `start` to a later one after `end`."""
    with mimolink.Link(address) as link:
        send = partial(getattr(link, method), csi, CODEC)
        send()
        while (first := time.time()) < start:
            send()
        answered = 0
        while not answered or time.time() < end:
            send()
            answered += len(csi)
        return answered / (time.time() - first)


def _delays(
    address: str, sample: np.ndarray, photograph: np.ndarray, seconds: float
) -> Iterator[Row]:
    with mimolink.Link(address) as link, link.stream() as stream:
        cases: list[tuple[str, Callable[[], Any], int | None]] = [
            ("Encode one sample", partial(stream.encode, sample, CODEC, scored=False), 1),
            ("One sample through both services", partial(stream.feedback, sample, CODEC), None),
            ("A photograph through both services", partial(link.send_image, photograph), 30),
            ("The same, as tiles", partial(link.send_image, photograph, model="vit-mimo-12"), 30),
        ]
        for measure, work, target in cases:
            yield _row(measure, "ms", 1000 * median_seconds(work, seconds), target)


if __name__ == "__main__":
    typer.run(main)

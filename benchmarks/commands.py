"""CPU time and peak memory of each command, on a usual input and on ten times as much.

`features` times the newer features by command, in Python and over gRPC. `basics` times the rest.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import psutil
import typer

from mimolink.cli.results import show_table

Cost = tuple[float, int]  # CPU seconds, and the megabytes of the largest process

# In a process of its own, since a child's peak memory starts at its parent's.
MAKE_PHOTOGRAPHS = """
from PIL import Image
from mimolink.image.files import PHOTOGRAPH
for size in ((800, 500), (2500, 1600), (1200, 1000), (4000, 3000)):
    Image.open(PHOTOGRAPH).resize(size).save(f"{size[0] * size[1]}.jpg")
"""
# A command, and the usual value of its {n}.
BASICS = (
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
REPORTS, PIXELS = 100, 400_000
OUTDOOR = "mimolink generate outdoor --ue-antennas 2 --fft-size 52"
UPLINK = {"uplink_symbols": 64, "uplink_snr_db": 10}
FEATURES = (
    (OUTDOOR + " --count {n} --out drops{n}.npy", REPORTS),
    (OUTDOOR + " --count 1 --steps {n} --out walk{n}.npy", REPORTS),
    ("mimolink generate indoor --count {n} --impairments all --out site{n}.npy", REPORTS),
    ("mimolink calibrate site{n}.npy --out models/roof{n}", REPORTS),
    ("mimolink encode-image {n}.jpg --out {n}.sc16", PIXELS),
    ("mimolink decode-image {n}.sc16 --out out.png", PIXELS),
    ("mimolink encode-image {n}.jpg --samples-per-symbol 4 --out burst{n}.sc16", PIXELS),
    ("mimolink decode-image burst{n}.sc16 --out out.png", PIXELS),
    ("mimolink feedback drops{n}.npy --rank 2 --out precoders{n}.npy", REPORTS),
)
# A file of those, and the keywords with which each interface codes it.
CODINGS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("drops", {"codec": "paths", "bits": 160, "rank": 2}),
    ("drops", {"codec": "paths", "bits": 160, "rank": "auto", "snr_db": 10}),
    ("drops", {"codec": "transnet-uma", "bits": 160, "rank": 2}),
    ("drops", {"codec": "etype2", "bits": 324, "rank": 2}),
    ("drops", {"codec": "type1", "bits": 47, "rank": 2}),
    ("precoders", {"codec": "paths", "bits": 160}),
    ("drops", {"check_bits": 11}),
    ("drops", {"codec": "paths", "rank": 1} | UPLINK),
    ("drops", {"codec": "paths", "rank": 1, "uplink_scheme": "joint"} | UPLINK),
    ("walk", {"codec": "etype2-doppler", "rank": 1, "track": True}),
    ("walk", {"codec": "paths", "bits": 48, "rank": 1, "track": True}),
    ("walk", {"codec": "paths", "bits": 128, "track": True, "predict": 1}),
    ("site", {"codec": "paths", "bits": 256}),
    ("site", {"codec": f"roof{REPORTS}", "bits": 256}),
)


def command_cost(command: str) -> Cost:
    """With the services that it starts."""
    process = subprocess.Popen(
        [sys.executable, "-m", *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, round(usage.ru_maxrss * 1024 / 1e6)


def call_cost(call: Callable[[], object], processes: list[psutil.Process]) -> Cost:
    folders = [Path(f"/proc/{process.pid}") for process in processes]
    for folder in folders:
        (folder / "clear_refs").write_text("5")  # resets the peak
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    call()
    after = sum(sum(process.cpu_times()[:2]) for process in processes)
    peaks = ((folder / "status").read_text().partition("VmHWM:")[2] for folder in folders)
    return after - before, round(max(int(peak.split()[0]) for peak in peaks) * 1024 / 1e6)


def row(interface: str, what: str, usual: int, cost: Callable[[int], Cost]) -> dict[str, Any]:
    seconds, memory = cost(usual)
    larger = cost(10 * usual) if usual else (None, None)
    return {
        "interface": interface,
        "what": re.sub(r" --(out|models) \S+", "", what),
        "n": usual,
        "cpu_seconds": seconds,
        "mb": memory,
        "tenfold_seconds": larger[0],
        "tenfold_mb": larger[1],
    }


def command_row(command: str, usual: int) -> dict[str, Any]:
    return row("command", command, usual, lambda n: command_cost(command.format(n=n)))


def flags(keywords: dict[str, Any]) -> str:
    pairs = (f"--{key.replace('_', '-')} {value}" for key, value in keywords.items())
    return " ".join(pairs).replace(" True", "")


def call_rows() -> Iterator[dict[str, Any]]:
    """Each call reads its file, encodes and decodes, once its codec is loaded."""
    import numpy as np  # noqa: PLC0415 (after the commands, whose peaks they would raise)
    from PIL import Image  # noqa: PLC0415

    import mimolink  # noqa: PLC0415
    from mimolink.client.processes import private_pair  # noqa: PLC0415

    def rows(interface: str, feedback: Callable[..., Any], send: Any) -> Iterator[dict[str, Any]]:
        def measured(what: str, usual: int, call: Callable[[int], object]) -> dict[str, Any]:
            family = [psutil.Process(), *psutil.Process().children()]
            call(usual)
            return row(interface, what, usual, lambda n: call_cost(partial(call, n), family))

        def code(file: str, keywords: dict[str, Any], n: int) -> None:
            feedback(mimolink.CsiSource.open(f"{file}{n}.npy"), **keywords)

        for file, keywords in CODINGS:
            yield measured(f"{file} {flags(keywords)}", REPORTS, partial(code, file, keywords))
        yield measured("photograph", PIXELS, lambda n: send(np.asarray(Image.open(f"{n}.jpg"))))

    with private_pair(Path("models")) as address, mimolink.Link(address) as link:
        yield from rows("gRPC", link.feedback, partial(link.send_image, snr_db=10, fading="awgn"))

    load = cache(partial(mimolink.codec, models="models"))
    photo, channel = mimolink.image_model("vit-mimo-photo"), np.eye(2, dtype=np.complex64)[None]

    def in_process(csi: Any, codec: str | None = None, **keywords: Any) -> None:
        if "uplink_symbols" in keywords:
            sent = load(codec).transmit(csi, **keywords)
            load(codec).receive(sent, sent.symbols, 0.1)
        else:
            load(codec).decode(load(codec).encode(csi, **keywords))

    noise = np.random.default_rng(0)
    yield from rows("Python", in_process, lambda image: photo.simulate(image, channel, 10, noise))


def main(which: Annotated[Literal["features", "basics"], typer.Argument()] = "features") -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([sys.executable, "-c", MAKE_PHOTOGRAPHS], check=True)
        if which == "basics":
            return show_table([command_row(*each) for each in BASICS])
        rows = [command_row(*each) for each in FEATURES]
        for file, keywords in CODINGS:
            verb = "feedback" if "uplink_symbols" in keywords else "encode --out a.cw"
            command = f"mimolink {verb} {file}{{n}}.npy {flags(keywords)} --models models"
            rows.append(command_row(command, REPORTS))
        return show_table([*rows, *call_rows()])


if __name__ == "__main__":
    typer.run(main)

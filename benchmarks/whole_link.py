"""The whole link through `Link`, with the client and both services sharing every core."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from typing import Any

import grpc
import numpy as np
import torch

import mimolink
from benchmarks import contenders
from benchmarks.against_peers import paper_encoder
from benchmarks.timing import Row, Table, in_turns, ratio
from mimolink.channels.rayleigh import complex_normal
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError
from mimolink.image.files import read_image
from mimolink.image.tiling import Pixels, to_tiles
from mimolink.link.sweep import plans_by_budget
from mimolink.registry.catalogue import Catalogue
from trainer.image.network import Decoder
from trainer.image.recipe import ImageRecipe
from trainer.image.settings import VitMimoSettings

IDLE_SECONDS = 10
TORCH_BATCH = 16  # the quickest for the paper-size decoder
CODEC = "transnet-indoor-16"
SEND_PHOTOGRAPHS = """
import sys, mimolink, PIL.Image
link, photograph = mimolink.Link(sys.argv[1]), PIL.Image.open(sys.argv[2])
while link.send_image(photograph):
    print(flush=True)
"""


def whole_link(device: str, photo: Path) -> Iterator[Table]:
    cores, flag = os.sched_getaffinity(0), f"--device={device}"
    csi, photograph = mimolink.generate("indoor", 2048, seed=78), read_image(photo)[0]
    with (
        contenders.start_echo(cores) as echo,
        contenders.start_ours("bs", cores, flag) as bs,
        contenders.start_ours("ue", cores, flag, f"--bs={bs.address}") as ue,
        grpc.insecure_channel(echo.address) as channel,
        mimolink.Link(ue.address) as link,
        mimolink.Link(bs.address) as bs_link,
    ):
        yield (
            "Round trips with Link.feedback",
            _round_trips(link, channel.unary_unary("/Echo/Echo"), csi),
        )
        yield "The default codec on noisy estimates, in batches of 64", _with_noise(link, csi[:512])
        yield (
            "One sample on a stream",
            _on_a_stream(link, channel.stream_stream("/Echo/Stream"), csi[0]),
        )
        yield (
            "Image decoding over gRPC, against the paper-size decoder in torch",
            _image_decoding(link, bs_link, photograph, device),
        )
        yield "One sample's round trip, at 200 a second", _beside_photographs(link, csi, photo)
        for name in [info.name for info in link.models() if info.kind == "csi"]:
            with suppress(InvalidInputError):  # a model for another array
                link.feedback(csi[: 2048 if "transnet" in name else 64], name)
        for service in (ue, bs):
            service.process.cpu_percent()
        time.sleep(IDLE_SECONDS)
        yield (
            "Resources, with every model loaded and used",
            [
                {
                    "service": role,
                    "peak_memory_mb": _peak_mb(service.process.pid),
                    "idle_cpu_percent": service.process.cpu_percent(),
                }
                for role, service in (("UE", ue), ("BS", bs))
            ],
        )
    yield "Codecs in process, on one thread", _codecs(csi)


def _round_trips(link: mimolink.Link, echo: Any, csi: Csi) -> list[Row]:
    payload, batches = csi[0].tobytes(), (1, 64, 2048)
    bare, *ours = in_turns(
        [
            lambda: (echo(payload), echo(payload)),
            *(partial(link.feedback, csi[:n], CODEC) for n in batches),
        ]
    )
    return [
        {
            "batch": n,
            "median_ms": 1000 * median(times),
            "samples_per_s": n / median(times),
            "over_two_bare_calls": ratio(times, bare) if n == 1 else None,
        }
        for n, times in zip(batches, ours, strict=True)
    ]


def _with_noise(link: mimolink.Link, csi: Csi) -> list[Row]:
    def send(estimates: Csi) -> None:
        for batch in np.split(estimates, len(estimates) // 64):
            link.feedback(batch)

    power = (abs(csi) ** 2).mean((1, 2), keepdims=True)
    noise = np.sqrt(power) * complex_normal(np.random.default_rng(0), *csi.shape)
    noisy = {snr: (csi + noise / 10 ** (snr / 20)).astype(np.complex64) for snr in (20, 10, 0)}
    clean, *times = in_turns([partial(send, each) for each in (csi, *noisy.values())], 0)
    return [
        {"snr_db": snr, "over_clean_capacity": ratio(clean, each)}
        for snr, each in zip(noisy, times, strict=True)
    ]


def _on_a_stream(link: mimolink.Link, echo: Any, sample: Csi) -> list[Row]:
    """The floor is two exchanges with a bare server, and the codec in process."""
    codec, payloads = mimolink.codec(CODEC), SimpleQueue[bytes | None]()
    replies = echo(iter(payloads.get, None))
    model, header = codec.catalogue.decoding(codec.encode(sample).header)

    def floor() -> None:
        for _ in range(2):
            payloads.put(sample.tobytes())
            next(replies)
        model.unpack(model.pack(sample[None], header), header)

    with link.stream() as stream:
        least, ours = in_turns([floor, partial(stream.feedback, sample, CODEC)])
    payloads.put(None)
    times = {"median_ms": 1000 * median(ours), "floor_ms": 1000 * median(least)}
    return [times | {"over_floor": ratio(ours, least)}]


@torch.inference_mode()
def _image_decoding(
    link: mimolink.Link, bs_link: mimolink.Link, photograph: Pixels, device: str
) -> list[Row]:
    device = "cuda" if device == "cuda" else "cpu"
    paper = (
        Decoder(ImageRecipe(out=Path("paper"), preset="paper").part(VitMimoSettings))
        .eval()
        .to(device)
    )
    channel, rows = complex_normal(np.random.default_rng(0), 2, 2), []

    def in_torch(symbols: torch.Tensor) -> None:
        for part in symbols.split(TORCH_BATCH):
            paper(part.to(device), torch.ones(len(part), 2, device=device)).cpu()

    for image in (photograph[:32, :32], photograph):
        encoded = link.encode_image(image, channel, 10, model="vit-mimo-12")
        received = channel @ encoded.symbols
        theirs, ours = in_turns(
            [
                partial(in_torch, torch.view_as_real(torch.tensor(received))),
                partial(bs_link.decode_image, encoded, received),
            ],
            0.2,
        )
        rows.append(
            {
                "tiles": len(to_tiles(image)),
                "ours_ms": 1000 * median(ours),
                "torch_ms": 1000 * median(theirs),
                "speed_up": ratio(theirs, ours),
            }
        )
    return rows


def _beside_photographs(link: mimolink.Link, csi: Csi, photo: Path) -> list[Row]:
    def latencies(load: str) -> Row:
        times = []
        for sample in csi[:800]:
            started = time.perf_counter()
            link.feedback(sample, CODEC)
            times.append(time.perf_counter() - started)
            time.sleep(max(0.005 - times[-1], 0))
        return {
            "beside": load,
            "median_ms": 1000 * median(times),
            "p99_ms": 1000 * np.percentile(times, 99),
        }

    rows = [latencies("nothing")]
    command = [sys.executable, "-c", SEND_PHOTOGRAPHS, link.address, str(photo)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sender:
        sender.stdout.readline()
        rows.append(latencies("photographs, back to back"))
        sender.kill()
    return rows


@torch.inference_mode()
def _codecs(csi: Csi) -> list[Row]:
    """Ours, and those in MIMOLINK_MODELS that take this CSI, at their full budgets."""
    models = os.environ.get("MIMOLINK_MODELS")
    catalogue = Catalogue(Path(models) if models else None, "cpu")
    own = [model.loaded for model in catalogue.store.live("csi") if not model.shipped]
    layout = Layout(csi.shape[1:])
    torch.set_num_threads(1)
    paper, rows = paper_encoder(), []
    tokens = torch.tensor(csi[:64].view(np.float32))
    for name, bits in (
        (CODEC, 1024),
        ("transnet-indoor-4", 4096),
        ("paths", 256),
        ("paths", 1024),
        ("etype2", 282),
        *((codec.name, None) for codec in own if plans_by_budget(codec, layout)),
    ):
        codec, header = catalogue.plan(layout, Coding(name, bits))
        packed = codec.pack(csi[:64], header)
        work = [
            lambda: [paper(row) for row in tokens.split(1)],
            lambda: [codec.pack(row[None], header) for row in csi[:64]],  # noqa: B023
            lambda: [codec.unpack(row[None], header) for row in packed],  # noqa: B023
            partial(codec.pack, csi[:64], header),
            partial(codec.unpack, packed, header),
        ]
        theirs, *ours = in_turns(work, 0.03)
        keys = ("encode_one_us", "decode_one_us", "encode_in_64_us", "decode_in_64_us")
        times = {key: round(1e6 * median(each) / 64) for key, each in zip(keys, ours, strict=True)}
        rows.append(
            {"codec": name, "bits": bits or header.bits}
            | times
            | {"encode_one_over_paper_in_torch": ratio(ours[0], theirs)}
        )
    return rows


def _peak_mb(pid: int) -> int:
    line = next(
        line
        for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        if line.startswith("VmHWM")
    )
    return round(int(line.split()[1]) * 1024 / 1e6)

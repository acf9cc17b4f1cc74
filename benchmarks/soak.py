"""Mixed requests while faults are injected, with every reply checked against the offline result."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the services; before NumPy loads

import asyncio
import random
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, TypeVar

import grpc
import numpy as np
import psutil
import typer
import uvloop

import mimolink
from mimolink.channels.rayleigh import complex_normal
from mimolink.cli.results import show
from mimolink.client.processes import LOOPBACK, Service, free_ports, running
from mimolink.csi.codecs.request import Coding
from mimolink.csi.coding.bitstream import unpack_bits
from mimolink.csi.compose.tracking.codec import PREFIX_BITS
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.transforms import to_frequency
from mimolink.image.files import PHOTOGRAPH, read_image
from mimolink.image.tiling import Pixels, to_tiles
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import Catalogue
from mimolink.rpc.messages import DOMAINS, get_codewords, put_coding, put_report, put_tensor
from mimolink.rpc.transport import MESSAGE_OPTIONS
from mimolink.runtime.manifests.base import DECODER
from mimolink.v1 import ue_pb2, ue_pb2_grpc, ue_tracking_pb2, ue_tracking_pb2_grpc

Item = TypeVar("Item")

CLIENTS = 32
LIFETIMES = (25, 100, 400, 10**9)  # the reports that each tracked UE sends on one stream
REQUESTS_A_PERIOD = 100  # for each report of a tracked UE
COUNTS = ("requests", "streamed", "images", "tracked", "restarts", "faults", "wrong", "failed")
ROUNDING = 10**-3.5  # of energy: another batch size may move a value by one quantiser cell
OK = grpc.StatusCode.OK


@dataclass(frozen=True)
class Case:
    weight: float
    method: str
    request: Any
    is_right: Callable[[Any], bool] | None = None
    status: grpc.StatusCode = OK
    abandoned: bool = False


def cases() -> list[Case]:
    csi, found = mimolink.generate("indoor", 256, seed=99), []
    for name, batch, count, weight in (
        ("transnet-indoor-16", 1, 200, 70),
        ("transnet-indoor-64", 1, 50, 20),
        ("transnet-outdoor-16", 4, 20, 2),
        ("transnet-indoor-16", 70, 3, 0.1),
        ("paths", 1, 20, 1),
        ("etype2", 1, 10, 0.3),
        (None, 1, 20, 1),
    ):
        codec = mimolink.codec(name)
        for sent in np.split(csi[: batch * count], count):
            expected = codec.decode(codec.encode(sent, 256))
            found.append(
                Case(weight / count, "FeedbackCsi", _feedback(sent, name), _near(expected))
            )
    found += _option_cases(csi[:16])
    photograph = read_image(PHOTOGRAPH)[0]
    found += [_image_case(0.03, tile, None) for tile in to_tiles(photograph)[::25, None]]
    found += [
        _image_case(0.03, photograph[top : top + 100, 200:350], "vit-mimo-photo")
        for top in range(0, 400, 100)
    ]
    return [
        *found,
        Case(
            2,
            "FeedbackCsi",
            _feedback(csi[:1] * np.nan, "paths"),
            status=grpc.StatusCode.INVALID_ARGUMENT,
        ),
        Case(2, "FeedbackCsi", _feedback(csi[:1], "unknown"), status=grpc.StatusCode.NOT_FOUND),
        Case(0.5, "FeedbackCsi", _feedback(csi[:1], "transnet-indoor-16"), abandoned=True),
    ]


def _option_cases(csi: Csi) -> Iterator[Case]:
    """Precoders, check bits, a capture whose nulls must be found, and a noiseless uplink."""
    capture = to_frequency(csi, 64)
    capture[:, :3] = 10 * abs(capture).max()
    uplinks = [
        {"uplink_symbols": 64, "uplink_snr_db": snr_db, "uplink_scheme": scheme, "rank": 1}
        for snr_db in (0, 10)
        for scheme in ("separate", "joint")
    ]
    paths = mimolink.codec("paths")
    for sent, weight, options in (
        (csi[:1], 0.3, {"bits": 64, "rank": 1}),
        (csi[:1], 0.3, {"bits": 128, "check_bits": 11}),
        (capture, 0.02, {"bits": 128, "domain": "frequency"}),
        *((csi[:1], 0.15, uplink | {"uplink_true_snr_db": 100}) for uplink in uplinks),
    ):
        bits, request = options.pop("bits", None), ue_pb2.FeedbackCsiRequest()
        coding, reading = Coding.split("paths", bits, options)
        put_tensor(request.report.csi, sent)
        put_coding(request.report, coding)
        request.report.domain = DOMAINS[Domain(reading.get("domain", "angle-delay"))]
        if coding.uplink:
            symbols = paths.transmit(sent, **options)
            expected = paths.receive(symbols, symbols.symbols, 1e-10).csi
        else:
            expected = paths.decode(paths.encode(sent, bits, **options))
        yield Case(weight, "FeedbackCsi", request, _near(expected))


def _image_case(weight: float, image: Pixels, model: str | None) -> Case:
    channel = complex_normal(np.random.default_rng(0), 1, 2, 2)
    request = ue_pb2.SendImageRequest(snr_db=10, seed=1)
    put_tensor(request.image, image)
    put_tensor(request.matrices, channel)
    noise = np.random.default_rng(np.random.SeedSequence(1, spawn_key=[0]))
    pixels = mimolink.image_model(name=model).simulate(image, channel, 10, noise).tobytes()
    return Case(weight, "SendImage", request, lambda reply: reply.image.data == pixels)


def _feedback(csi: Csi, codec: str | None) -> ue_pb2.FeedbackCsiRequest:
    request = ue_pb2.FeedbackCsiRequest(report={"codec": codec, "bits": 256})
    put_report(request.report, csi, Layout(csi.shape[1:]))
    return request


def _near(expected: Csi) -> Callable[[Any], bool]:
    values, allowed = expected.ravel(), ROUNDING * np.vdot(expected, expected).real

    def is_right(reply: Any) -> bool:
        error = np.frombuffer(reply.csi.data, np.complex64) - values
        return bool(np.vdot(error, error).real <= allowed)

    return is_right


async def spread(items: Sequence[Item], seconds: float) -> AsyncIterator[Item]:
    """Evenly over this time, or as soon as each is asked for once it is late."""
    started, phase = time.monotonic(), random.random()
    for number, item in enumerate(items):
        await asyncio.sleep(started + seconds * (number + phase) / len(items) - time.monotonic())
        yield item


async def client(
    address: str, plan: AsyncIterator[Case], streaming: bool, tally: Counter[str]
) -> None:
    async with grpc.aio.insecure_channel(address, MESSAGE_OPTIONS) as channel:
        stub = ue_pb2_grpc.UeServiceStub(channel)
        stream = stub.StreamFeedbackCsi()
        async for case in plan:
            tally["requests"] += 1
            tally["images"] += case.method == "SendImage"
            if streaming and case.method == "FeedbackCsi" and not case.abandoned:
                tally["streamed"] += 1
                await stream.write(ue_pb2.StreamFeedbackCsiRequest(request=case.request))
                reply = await stream.read()
                code, response = reply.failure.code, reply.response
            else:
                call = getattr(stub, case.method)(case.request, timeout=60)
                if case.abandoned:
                    await asyncio.sleep(0.002)
                    call.cancel()
                    continue
                code = (await call.code()).value[0]
                response = None if code else await call
            if code != case.status.value[0]:
                tally["failed"] += 1
            elif case.is_right and not case.is_right(response):
                tally["wrong"] += 1


async def tracked_ue(
    address: str, periods: AsyncIterator[int], lifetime: int, tally: Counter[str]
) -> None:
    """It walks to and fro, and its codewords are decoded here too, as the BS should have."""
    walk = mimolink.generate("outdoor", 1, seed=lifetime, steps=64, speed_kmh=3)[0]
    walk, decoding, state = np.concatenate([walk, walk[::-1]]), Catalogue().decoding, None
    async with grpc.aio.insecure_channel(address, MESSAGE_OPTIONS) as channel:
        open_stream = ue_tracking_pb2_grpc.UeTrackingServiceStub(channel).StreamTrackCsi
        stream = open_stream()
        async for period in periods:
            if period and not period % lifetime:
                await stream.done_writing()
                stream = open_stream()
            report = _feedback(walk[None, period % len(walk)], "paths").report
            request = {"report": report, "track": True, "ue": f"ue-{lifetime}"}
            await stream.write(ue_tracking_pb2.StreamTrackCsiRequest(request=request))
            reply = await stream.read()
            tally["tracked"] += 1
            if reply.failure.code:
                tally["failed"] += 1
                continue
            codewords = get_codewords(reply.response.codewords)
            header, packed = codewords.header, codewords.packed
            _, expected, state = decoding(header).codec.unpack_next(packed, header, state)
            tally["wrong"] += not _near(expected)(reply.response)
            starts_afresh = not unpack_bits(packed, PREFIX_BITS).any()
            tally["restarts"] += bool(starts_afresh and period % lifetime)


async def inject_faults(
    start_bs: Callable[[], Service], models: Path, pause: float, tally: Counter[str]
) -> None:
    """One replica is killed or stopped, and model folders come, break and go."""
    while True:
        bs = start_bs()
        shutil.copytree(SHIPPED / "transnet-indoor-64", models / "visitor")
        await asyncio.sleep(pause)
        bs.process.kill() if tally["faults"] % 2 else bs.process.terminate()
        (models / "visitor" / DECODER).write_bytes(b"")
        tally["faults"] += 1
        await asyncio.to_thread(bs.process.wait)
        await asyncio.sleep(pause / 10)
        shutil.rmtree(models / "visitor")


async def soak(requests: int, seconds: float, pause: float) -> dict[str, Any]:
    known, tally, sizes = cases(), Counter(dict.fromkeys(COUNTS, 0)), []
    periods = range(requests // REQUESTS_A_PERIOD)
    plan = random.Random(0).choices(known, [case.weight for case in known], k=requests)
    with ExitStack() as stack:
        models, log = (
            Path(stack.enter_context(TemporaryDirectory())),
            stack.enter_context(TemporaryFile()),
        )
        (faulty_port,) = free_ports(1)  # the UE must know it across restarts

        def start(module: str, port: int, *flags: str) -> Service:
            return stack.enter_context(
                running(module, port, ["--metrics-port=0", f"--models={models}", *flags], log=log)
            )

        bs = start("bs_service", 0)
        ue = start("ue_service", 0, f"--bs={bs.address},{LOOPBACK}:{faulty_port}")
        for service in (bs, ue):
            service.wait_until_serving()
        faults = asyncio.create_task(
            inject_faults(lambda: start("bs_service", faulty_port), models, pause, tally)
        )
        started = time.monotonic()
        clients = asyncio.gather(
            *(
                client(ue.address, spread(plan[n::CLIENTS], seconds), n % 4 > 0, tally)
                for n in range(CLIENTS)
            ),
            *(tracked_ue(ue.address, spread(periods, seconds), life, tally) for life in LIFETIMES),
        )
        while not (await asyncio.wait([clients], timeout=0.5))[0]:
            sizes.append(
                sum(psutil.Process(s.process.pid).memory_info().rss for s in (ue, bs)) / 1e6
            )
        clients.result()
        if not faults.cancel():
            faults.result()
    _, early, _, late = (float(np.median(part)) for part in np.array_split(sizes, 4))
    return dict(tally) | {
        "seconds": time.monotonic() - started,
        "memory_mb": late,
        "growth_mb": late - early,
    }


def main(
    requests: int = 1_000_000,
    minutes: float = 0,
    fault_seconds: float = 30,
    most_growth_mb: float = 30,
    json: bool = False,
) -> None:
    """Send the requests as fast as they are answered, or spread them over --minutes."""
    results = uvloop.run(soak(requests, 60 * minutes, fault_seconds))
    show(results, json)
    raise typer.Exit(
        bool(results["wrong"] or results["failed"] or results["growth_mb"] > most_growth_mb)
    )


if __name__ == "__main__":
    typer.run(main)

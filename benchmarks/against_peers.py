"""Encoding, beside MLServer and PyTriton. Servers get the first core, and the load the last."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import numpy as np
import torch
import uvloop

import mimolink
from benchmarks import contenders
from benchmarks.load import Run, Way, measure
from benchmarks.timing import ROUNDS, Row, Table, median_seconds, ratio
from mimolink.core.parallel import cut
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import DEFAULT_MODEL
from mimolink.runtime.manifests.base import ENCODER
from mimolink.runtime.manifests.transnet import CsiSpec
from mimolink.runtime.sessions import CpuNetwork
from trainer.csi.network import Encoder
from trainer.csi.recipe import CsiRecipe
from trainer.csi.settings import TransNetSettings
from trainer.engine.export import export, round_weights

SECONDS = 1.0
TRIALS, TRIAL_SECONDS = 2, 0.3
SUB_BATCH = 32
MOST_TRITON_STREAMS = 8  # with 64, its server crashes


class Entry(NamedTuple):
    """One way's results in a race, round by round."""

    way: Way
    runs: Sequence[Run]
    scores: Sequence[float]


def paper_encoder() -> Encoder:
    """At η = 1/16. Its weights are random, which takes the same time."""
    settings = CsiRecipe(out=Path("paper"), preset="paper").part(TransNetSettings)
    round_weights(encoder := Encoder(CsiSpec(antennas=32, taps=32, values=128, beams=0), settings))
    return encoder


def best_ways(ways: list[Way], clients: int, rate: float | None = None) -> list[Way]:
    """Each server's best calls and best streams for this load. Ours come first."""

    def cost(way: Way) -> float:
        run = uvloop.run(measure(way, clients, TRIAL_SECONDS * (2 if rate else 1), rate))
        return run.p99_ms if rate else -run.samples_per_s

    if clients > MOST_TRITON_STREAMS:
        ways = [way for way in ways if not (way.server == "pytriton" and way.streaming)]
    trials = [(cost(way), way) for way in ways * TRIALS]  # one slow moment must not decide it
    ranked = [way for _, way in sorted(trials, key=lambda trial: trial[0])]
    kinds = dict.fromkeys((way.server, way.streaming) for way in ways)
    return [next(way for way in ranked if (way.server, way.streaming) == kind) for kind in kinds]


def with_our_policy(way: Way) -> Way:
    """No setting of a peer's own, but what `chrt --batch` would do for it. Ours does it unasked."""
    return replace(way, settings=f"{way.settings}, SCHED_BATCH", policy=os.SCHED_BATCH)


def race(load: str, ways: list[Way], clients: int, rate: float | None = None) -> list[Row]:
    """In turns, and each server at its best. The ratio is of samples a second or else of p99."""
    rounds = [
        [uvloop.run(measure(way, clients, SECONDS * (2 if rate else 1), rate)) for way in ways]
        for _ in range(ROUNDS)
    ]
    runs = list(zip(*rounds, strict=True))
    scores = [[run.p99_ms if rate else run.samples_per_s for run in each] for each in runs]
    entries = defaultdict(list)
    for way, each, score in zip(ways, runs, scores, strict=True):
        entries[way.server, way.policy].append(Entry(way, each, score))
    best = min if rate else max
    winners = [best(own, key=lambda entry: median(entry.scores)) for own in entries.values()]
    ours = winners[0]
    return [
        {"load": load, "server": way.server, "settings": way.settings}
        | {field: median(vars(run)[field] for run in each) for field in vars(each[0])}
        | {"ours_over_this": None if way is ours.way else ratio(ours.scores, score)}
        for way, each, score in winners
    ]


def against_peers(device: str) -> Iterator[Table]:
    cores = sorted(os.sched_getaffinity(0))
    codec = mimolink.codec(DEFAULT_MODEL, device=device)
    model = cast(TransNetCodec, codec.catalogue.codecs_named(DEFAULT_MODEL)[0])
    csi = mimolink.generate("indoor", 2048, seed=77)
    tokens, paper_tokens = model.aligner.align(csi)[0], csi.view(np.float32)
    pairs = csi[..., None].view(np.float32)
    paper = export(paper_encoder(), lambda count: {"tokens": torch.randn(count, 32, 64)}, "values")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        mimolink.export(model.name, folder)
        files = {
            "shipped": SHIPPED / model.name / ENCODER,
            "paper": folder / "paper.onnx",
            "exported": folder / ENCODER,
        }
        files["paper"].write_bytes(paper)
        inputs = {"shipped": tokens, "paper": paper_tokens, "exported": pairs}
        ue = stack.enter_context(contenders.start_ours("ue", {cores[0]}, f"--device={device}"))
        echo = stack.enter_context(contenders.start_echo({cores[0]}))
        peers = [
            stack.enter_context(contenders.start_peer(name, {cores[0]}, device, files))
            for name in contenders.VARIANTS
        ]
        time.sleep(5)  # the peers open their ports before their models are loaded
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, {cores[-1]})

        def ways(batch: int, model: str) -> list[Way]:
            rows = inputs[model][:batch]
            expected = _in_sub_batches(CpuNetwork(files[model].read_bytes()), rows)
            theirs = [
                way for peer in peers for way in contenders.peer_ways(peer, model, rows, expected)
            ]
            return contenders.our_ways(ue, csi[:batch], codec.encode(csi[:batch])) + theirs

        payload = csi[0].tobytes()
        bare = Way(
            server="bare echo",
            settings="calls",
            process=echo.process,
            address=echo.address,
            method="/Echo/Echo",
            streaming=False,
            request=payload,
            samples=1,
            is_right=payload.__eq__,
        )
        singles, rows = ways(1, "shipped"), []
        for n in (1, 8, 64):
            plain = [*best_ways(singles, n), bare]
            helped = [with_our_policy(way) for way in plain if way.server != plain[0].server]
            rows += race(f"{n} clients", plain + helped, n)
        yield "Single samples, the same ONNX file", rows

        whole_job = []
        for batch, n in ((1, 1), (1, 8), (1, 64), (64, 2)):
            best = best_ways(ways(batch, "exported"), n)
            whole_job += race(f"batch {batch}, {n} clients", best, n)
        yield "The whole job: the peers run our exported encoder, from CSI to bytes", whole_job

        rate = max(row["samples_per_s"] for row in rows if _is_plain_peer(row)) / 2
        yield (
            "At half the better peer's peak rate, from 64 clients: the ratio is of p99",
            race(f"{rate:.0f} a second", [*best_ways(singles, 64, rate), bare], 64, rate),
        )

        rows = []
        for batch, n in ((1, 8), (64, 2), (2048, 2)):
            rows += race(f"batch {batch}, {n} clients", best_ways(ways(batch, "paper"), n), n)
        yield "Our shipped model, against the paper-size TransNet+ behind the peers", rows

        floors = {
            "bare ONNX Runtime, on aligned tokens": partial(
                _in_sub_batches, model.encoder, tokens[:256]
            ),
            "the whole codec in process": partial(codec.encode, csi[:256]),
        }
        yield (
            "Batches of 256, against floors on one core",
            _against_floors(ways(256, "shipped")[1], floors),
        )


def _is_plain_peer(row: Row) -> bool:
    return row["server"] in contenders.VARIANTS and "SCHED_BATCH" not in row["settings"]


def _in_sub_batches(network: Callable[..., np.ndarray], inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([network(*rows) for rows in cut(SUB_BATCH, inputs)])


def _against_floors(ours: Way, floors: dict[str, Callable[[], Any]]) -> list[Row]:
    served, rates = [], {name: list[float]() for name in floors}
    for _ in range(ROUNDS):
        served.append(uvloop.run(measure(ours, 2, SECONDS)).samples_per_s)
        for name, function in floors.items():
            rates[name].append(ours.samples / median_seconds(function, TRIAL_SECONDS))
    return [
        {
            "floor": name,
            "samples_per_s": median(floor),
            "served_per_s": median(served),
            "served_over_floor": ratio(served, floor),
        }
        for name, floor in rates.items()
    ]

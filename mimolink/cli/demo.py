"""The demo: the whole link, through two real service processes."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Annotated, Any

from typer import Option

from mimolink.cli import options
from mimolink.cli.results import show_table

SAMPLES = 256
SEED = 2027  # not one that any model was trained on
SINGLES = 40
WALK_STEPS, WALK_KMH, WALK_BITS = 64, 3, 128
# Each TransNet+ model beside the path codec, at the same bits.
RUNS = (
    ("indoor", "transnet-indoor-16", 1024),
    ("indoor", "paths", 1024),
    ("indoor", "transnet-indoor-64", 256),
    ("indoor", "paths", 256),
    ("outdoor", "transnet-outdoor-16", 1024),
    ("outdoor", "paths", 1024),
)
UPLINK: dict[str, Any] = {
    "rank": 1,
    "uplink": "fading",
    "uplink_symbols": 64,
    "uplink_snr_db": 10,
    "uplink_true_snr_db": 4,
    "seed": SEED,
}
ADVICE = "Choose TransNet+ for speed on channels like its own, and paths for accuracy on any."


def demo(
    out: Annotated[Path | None, Option(help="Keep the received photograph.")] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Start both services, send CSI and a photograph, print the results, and stop."""
    from mimolink.channels.generate import generate
    from mimolink.cli.connecting import open_link
    from mimolink.core.progress import stderr
    from mimolink.image.files import PHOTOGRAPH, read_image, write_image

    channels = {name: generate(name, SAMPLES, SEED) for name in ("indoor", "outdoor")}
    photograph, rows = read_image(PHOTOGRAPH)[0], []
    stderr.print("Starting a UE and a BS.")
    with open_link(None, None, device, warm=True) as link:
        for scenario, codec, bits in RUNS:
            csi = channels[scenario]
            result, seconds = _timed(link.feedback, csi, codec, bits)
            singles = [_timed(link.feedback, sample, codec, bits)[1] for sample in csi[:SINGLES]]
            rows.append(
                {
                    "channels": scenario,
                    "codec": result.codec,
                    "samples": result.samples,
                    "bits_per_sample": result.bits_per_sample,
                    "nmse_db": result.nmse_db,
                    "latency_ms": 1000 * median(singles),
                    "samples_per_s": round(result.samples / seconds),
                }
            )
        walk = generate("outdoor", 1, SEED, steps=WALK_STEPS, speed_kmh=WALK_KMH)
        alone, tracked = (
            link.feedback(walk, "paths", WALK_BITS, track=track, axes="sample,time,angle,delay")
            for track in (False, True)
        )
        over_uplink = {
            scheme: link.feedback(channels["outdoor"], "paths", uplink_scheme=scheme, **UPLINK).sgcs
            for scheme in ("separate", "joint")
        }
        received, seconds = _timed(link.send_image, photograph, 10, "1/12", SEED)
    if out:
        write_image(out, received.image)
    image = {
        "photograph": "{1}x{0}".format(*photograph.shape),
        "model": received.model,
        "ratio": received.ratio,
        "snr_db": 10,
        "psnr_db": received.psnr_db,
        "latency_ms": 1000 * seconds,
    }
    exported = {"codec": rows[0]["codec"], "nmse_db": _through_whole_graphs(channels["indoor"])}
    moving = {"bits": WALK_BITS, "alone_db": alone.nmse_db, "tracked_db": tracked.nmse_db}
    if as_json:
        print(
            json.dumps(
                rows[0]
                | {"psnr_db": received.psnr_db, "csi": rows, "image": image, "moving": moving}
                | {"exported": exported, "uplink": over_uplink}
            )
        )
        return
    show_table(rows)
    print(f"\n{ADVICE}\n")
    print(
        f"{exported['codec']} as the two ONNX graphs that a GPU runs, and `mimolink export` "
        f"writes: an NMSE of {exported['nmse_db']:.2f} dB.\n"
    )
    print(
        f"An outdoor UE at {WALK_KMH} km/h, in {WALK_BITS} bits every 5 ms: an NMSE of "
        f"{alone.nmse_db:.1f} dB, or {tracked.nmse_db:.1f} dB with --track.\n"
        f"Precoders in 64 symbols, on a fading uplink 6 dB weaker than the UE is told: an SGCS of "
        f"{over_uplink['separate']:.2f} by 5G's chain, or {over_uplink['joint']:.2f} by joint.\n"
    )
    show_table([image])


def _through_whole_graphs(csi: Any) -> float | None:
    """The NMSE of the first run's model and bits, on ONNX Runtime's CPU provider."""
    from mimolink.csi.signal.nmse import nmse_db
    from mimolink.link.exporting import whole_graphs
    from mimolink.registry.catalogue import Catalogue
    from mimolink.runtime.sessions import CpuNetwork

    _, graphs = whole_graphs(Catalogue(device="cpu"), *RUNS[0][1:])
    encoder, decoder = map(CpuNetwork, graphs.values())
    return nmse_db(csi, decoder(encoder(csi[..., None].view("f4"))).view("c8")[..., 0])


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started

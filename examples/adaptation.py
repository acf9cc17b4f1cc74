"""Indoor traffic turns outdoor, and falls back to paths. A model is fine-tuned on what the BS
collected, and takes back the samples that it serves well enough. No service restarts, and no
request fails.

    python examples/adaptation.py [FOLDER]      (needs mimolink[train])
"""

import subprocess
import sys
import time
from itertools import count, groupby
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from matplotlib.figure import Figure
from prometheus_client.parser import text_string_to_metric_families

import mimolink
from mimolink.client.processes import running

BATCH = 128
BITS = 512
REQUESTS = 12  # in each phase
GOOD_ENOUGH_DB = -11  # paths is more accurate still, but takes far more CPU time

Request = tuple[str, float, float, float]  # its phase, NMSE, fallback in percent, and CPU time


def cpu_seconds(metrics_ports: list[int]) -> float:
    pages = (urlopen(f"http://127.0.0.1:{port}/metrics").read().decode() for port in metrics_ports)
    families = (family for page in pages for family in text_string_to_metric_families(page))
    return sum(
        family.samples[0].value for family in families if family.name == "process_cpu_seconds"
    )


def tell_the_story(models: Path, collected: Path) -> list[Request]:
    flags = [f"--models={models}", "--metrics-port=any"]
    ue_flags = [*flags, f"--max-nmse-db={GOOD_ENOUGH_DB}"]
    history, seeds = [], count(100)
    with (
        running("bs_service", 0, [*flags, f"--collect={collected}"]) as bs,
        running("ue_service", 0, [*ue_flags, f"--bs={bs.address}"]) as ue,
        mimolink.Link(ue.address) as link,
    ):
        bs.wait_until_serving()
        ue.wait_until_serving()
        metrics_ports = [ue.metrics_port, bs.metrics_port]

        def send(scenario: str) -> bool:
            """Whether the adapted model took part."""
            csi = mimolink.generate(scenario, BATCH, next(seeds))
            before = cpu_seconds(metrics_ports)
            result = link.feedback(csi, bits=BITS)  # no codec is named, so the UE may choose
            cpu_ms = 1000 * (cpu_seconds(metrics_ports) - before) / BATCH
            adapted = "adapted" in result.codec.split("+")
            phase = f"{scenario} channels, {'adapted' if adapted else 'shipped'} model"
            history.append((phase, result.nmse_db, 100 * result.fallback_samples / BATCH, cpu_ms))
            return adapted

        for scenario in ["indoor"] * REQUESTS + ["outdoor"] * REQUESTS:
            send(scenario)
        flags = [
            "--data",
            collected,
            "--start-from",
            "transnet-indoor-16",
            "--epochs",
            "3",
            "--default",
        ]
        command = [sys.executable, "-m", "trainer", "csi", *flags, "--out", models / "adapted"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as trainer:
            while not send("outdoor"):
                if trainer.poll() or len(history) > 20 * REQUESTS:
                    sys.exit("the new model never took the traffic")
                time.sleep(2)
        for _ in range(REQUESTS):
            send("outdoor")
    return history


def plot(history: list[Request], path: Path) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    panels = error, fallback, cost = figure.subplots(3, sharex=True)
    for phase, group in groupby(enumerate(history), lambda entry: entry[1][0]):
        requests, entries = zip(*group, strict=True)
        _, *columns = zip(*entries, strict=True)
        for axes, values in zip(panels, columns, strict=True):
            axes.plot(requests, values, "o-", label=phase)
        nmse_db, percent, cpu_ms = map(fmean, columns)
        print(f"{phase}: NMSE {nmse_db:.1f} dB, {percent:.0f}% fall back, {cpu_ms:.2f} ms a sample")
    error.set(ylabel="NMSE (dB)", title=f"Requests of {BATCH} samples at {BITS} bits")
    fallback.set(ylabel="Through paths (%)")
    cost.set(xlabel="Request", ylabel="CPU time a sample (ms)")
    error.legend()
    figure.savefig(path, bbox_inches="tight")


if __name__ == "__main__":
    with TemporaryDirectory() as models, TemporaryDirectory() as collected:
        story = tell_the_story(Path(models), Path(collected))
    plot(story, Path(*sys.argv[1:2], "adaptation.png"))

"""What a radio's faults cost a photograph that the modem sends, through GNU Radio.

    python -m benchmarks.sdr --python GNURADIO/bin/python PHOTO...

Each loss is in dB of PSNR, against one sample a symbol with no fault.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer

from mimolink.channels.rayleigh import complex_normal, noise_variance
from mimolink.cli.results import show_table
from mimolink.image.encoded import EncodedImage
from mimolink.image.files import read_image
from mimolink.image.metrics import psnr_db
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Pixels
from mimolink.link import sdr
from mimolink.link.images import KnownChannel
from mimolink.registry.catalogue import Catalogue

STATED_SNR_DB, TRUE_SNR_DB, SAMPLES_PER_SYMBOL = 15, 18, 4
MIXING = np.array([[1, 0.3j], [-0.4, 0.8]], np.complex64)  # which neither end is told
CLOCK = {"delay": 3001.37, "ppm": 50}
CARRIER = {"offset": 0.05, "phase_noise_deg": 2}
MIXER = {"dc": 1, "imbalance": (1, 5), "swapped": True}
ONE_ECHO = {"echoes": [(8, 0.5, 90)]}
FAULTS: dict[str, dict[str, Any]] = {
    "none": {},
    "clock": CLOCK,
    "carrier": CARRIER,
    "mixer": MIXER,
    "three echoes": {"echoes": [(1.25, 0.2, 60), (3.5, 0.2, 180), (7.75, 0.1, 270)]},
    "one echo": ONE_ECHO,
    "all, with one echo": CLOCK | CARRIER | MIXER | ONE_ECHO,
}
LOSSES = {"overflow": 0.4, "start cut": 0, "end cut": 0.99}  # where 1% of the samples is lost


def recordings(encoded: EncodedImage, python: Path) -> Iterator[tuple[str, Matrices]]:
    """Under each fault or, at one sample a symbol, with noise alone."""
    antennas, rate = encoded.symbols.shape[1], encoded.samples_per_symbol
    sent = encoded.samples @ MIXING[:antennas, :antennas].T
    noise_rms = float(np.sqrt(rate * noise_variance(TRUE_SNR_DB, antennas)))
    if rate == 1:
        yield "reference", sent + noise_rms * complex_normal(np.random.default_rng(0), *sent.shape)
        return
    with TemporaryDirectory() as folder:
        files = [Path(__file__).with_name("gnuradio_air.py"), f"{folder}/a.npy", f"{folder}/b.npy"]
        np.save(files[1], sent)
        for name, faults in FAULTS.items():
            settings = faults | {"samples_per_symbol": rate, "noise_rms": noise_rms}
            subprocess.run([python, *files, json.dumps(settings)], check=True)
            yield name, (heard := np.load(files[2]))
            for loss, at in LOSSES.items() if not faults else ():
                lost = slice(int(at * len(heard)), int((at + 0.01) * len(heard)))
                yield loss, np.delete(heard, lost, axis=0)


def losses_db(catalogue: Catalogue, image: Pixels, antennas: int, python: Path) -> dict[str, float]:
    codec = catalogue.images.models(shape=image.shape)[0]
    known, scores = KnownChannel(np.eye(antennas, dtype=np.complex64)[None], STATED_SNR_DB), {}
    for rate in (1, SAMPLES_PER_SYMBOL):
        encoded = sdr.transmit(codec, image, known, rate)
        for name, recording in recordings(encoded, python):
            arrived = sdr.decode_recording(codec, encoded, recording).image
            scores[name] = float(psnr_db(image[None], arrived[None])[0])
    reference = scores.pop("reference")
    return {name: reference - score for name, score in scores.items()}


def main(
    photos: list[Path], python: Annotated[Path, typer.Option(help="One that has GNU Radio.")]
) -> None:
    catalogue, images = Catalogue(), [read_image(photo)[0] for photo in photos]
    rows = []
    for antennas in (1, 2):
        each = [losses_db(catalogue, image, antennas, python) for image in images]
        for name in each[0]:
            losses = [one[name] for one in each]
            row = {"mean_db": float(np.mean(losses)), "worst_db": max(losses)}
            rows.append({"antennas": antennas, "fault": name} | row)
    show_table(rows)


if __name__ == "__main__":
    typer.run(main)

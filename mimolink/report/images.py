"""The report's section on small images, as in the paper."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from mimolink.channels.radio import RadioFaults
from mimolink.core.arrays import Float64Array, evenly_spaced
from mimolink.core.progress import with_progress
from mimolink.image.codec import ImageCodec
from mimolink.image.metrics import psnr_db
from mimolink.image.model import REPORTED_SNRS_DB, ImageModel, reporting_channels
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Pixels
from mimolink.link.images import USUAL_ANTENNAS, Air, KnownChannel, send
from mimolink.report import separate
from mimolink.report.figures import Drawing
from mimolink.report.intervals import POSITIVE, mean
from mimolink.report.linear import LEAST_FITTING_TILES, LinearScheme
from mimolink.report.page import Section
from mimolink.report.pictures import image_strip
from mimolink.report.plots import PSNR, SNR, Axis, Plot, baseline_curves, curves, ratio_axis
from mimolink.report.rows import Row

BASELINES = {
    "hevc_payload_psnr_db": "HEVC at capacity, payload only",
    "hevc_file_psnr_db": "HEVC at capacity, whole file",
    "linear_psnr_db": "linear scheme",
    "hevc_ldpc_psnr_db": "HEVC with LDPC",
    "jpeg_ldpc_psnr_db": "JPEG with LDPC",
}
SWEEP_SNR_DB = 5
EXAMPLES, EXAMPLE_SNRS_DB = 3, (1, 10)
BASELINE_TEXT = (
    " HEVC stands in for BPG, at the water-filling capacity of the same draws, which no real code "
    "of this length reaches. It needs mimolink[hevc]. A lead is over its payload alone."
)

Point = tuple[ImageModel, int]
Scores = dict[str, Float64Array]  # by column, the PSNR of each image


def tiles_section(
    tiles: Pixels, origin: str, fitting: Pixels | None, models: Sequence[ImageModel]
) -> Section:
    text = f"Mean PSNR of {len(tiles):,} images of 32 by 32 from {origin}, each on a Rayleigh draw "
    text += f"of its own.{BASELINE_TEXT}"
    linear = None
    if fitting is not None and len(fitting) >= LEAST_FITTING_TILES:
        linear = LinearScheme(fitting)
        text += f" The linear scheme was fitted on {len(fitting):,} other images."
    elif fitting is not None:
        text += f" The linear scheme needs {LEAST_FITTING_TILES:,} images to be fitted on."
    points, rows = [(model, snr_db) for model in models for snr_db in REPORTED_SNRS_DB], []
    for hevc, (model, snr_db) in zip(
        _hevc(points, tiles), with_progress(points, len(points), "tiles", lambda _: 1), strict=True
    ):
        scores, antennas = {"psnr_db": model.psnrs_db(tiles, snr_db)} | hevc, model.spec.antennas
        if linear:
            channels = reporting_channels(len(tiles), antennas)
            scores["linear_psnr_db"] = linear.psnrs_db(tiles, channels, model.uses, snr_db)
        rows.append(psnr_row(model, snr_db, scores, antennas))
    section = Section("images", "Images", text, {"psnr": rows}, {**snr_plots(rows)})
    swept = [row for row in rows if row["snr_db"] == SWEEP_SNR_DB]
    for array, alike in _by_array(swept).items():
        if len({row["ratio"] for row in alike}) > 1:
            x, title = ratio_axis("Bandwidth ratio R"), f"At an SNR of {SWEEP_SNR_DB} dB{array}"
            section.figures[f"PSNR by ratio{array}"] = psnr_plot(alike, x, title)
    section.figures["Examples"] = _examples(tiles, models)
    return section


def _hevc(points: list[Point], tiles: Pixels) -> list[Scores]:
    if not find_spec("av"):
        return [{} for _ in points]
    capacities = [
        separate.capacity(reporting_channels(len(tiles), model.spec.antennas), snr_db) * model.uses
        for model, snr_db in points
    ]
    payloads = np.array(capacities) / 8
    figures = separate.best_psnr_db(
        tiles, np.stack([payloads, payloads - separate.HEADER_BYTES], 1)
    )
    return [
        {"hevc_payload_psnr_db": payload, "hevc_file_psnr_db": file} for payload, file in figures
    ]


def send_over(
    codec: ImageCodec, image: Pixels, channel: Matrices, snr_db: float, **faults: Any
) -> Pixels:
    """As the services send it. faults: those of `RadioFaults`."""
    radio, rng = RadioFaults(**faults), np.random.default_rng(1)
    known = KnownChannel(radio.estimate(channel, rng), snr_db)
    return send(codec, image, Air(channel, known, rng, radio)).image


def psnr_row(model: ImageCodec, snr_db: int, scores: Scores, antennas: int = USUAL_ANTENNAS) -> Row:
    row: Row = {
        "model": model.name,
        "ratio": str(model.ratio),
        "antennas": antennas,
        "snr_db": snr_db,
    }
    row |= {key: mean(figures, bounds=POSITIVE) for key, figures in scores.items()}
    if "hevc_payload_psnr_db" in scores:
        row["lead_db"] = mean(scores["psnr_db"] - scores["hevc_payload_psnr_db"])
    return row


def psnr_plot(rows: list[Row], x: Axis, title: str) -> Plot:
    lines = curves(rows, "model", x.key, PSNR.key) | baseline_curves(rows, x.key, BASELINES)
    return Plot(lines, x, PSNR, title)


def snr_plots(rows: list[Row]) -> dict[str, Plot]:
    """One for each ratio and array, since those set the baselines."""
    plots = {}
    for array, alike in _by_array(rows).items():
        for ratio in dict.fromkeys(row["ratio"] for row in alike):
            title, shown = f"R = {ratio}{array}", [row for row in alike if row["ratio"] == ratio]
            plots[f"PSNR by SNR, {title}"] = psnr_plot(shown, SNR, title)
    return plots


def _by_array(rows: list[Row]) -> dict[str, list[Row]]:
    """By the end of a title, which is empty for the usual array."""
    groups = defaultdict(list)
    for row in rows:
        groups[f", {row['antennas']} antennas" * (row["antennas"] != USUAL_ANTENNAS)].append(row)
    return groups


def _examples(tiles: Pixels, models: Sequence[ImageModel]) -> Drawing:
    """Of the busier half of the images, since a flat one shows little."""
    busier = np.argsort(tiles.std((1, 2)).sum(1))[len(tiles) // 2 :]
    sent = tiles[busier[evenly_spaced(len(busier), EXAMPLES)]]
    columns, rows = {"Sent": sent}, []
    for model in models:
        for snr_db in EXAMPLE_SNRS_DB:
            channels = reporting_channels(len(sent), model.spec.antennas)
            columns[f"{model.name}\nSNR {snr_db} dB"] = arrived = send_over(
                model, sent, channels, snr_db
            )
            rows += [
                {"model": model.name, "snr_db": snr_db, "row": row, "psnr_db": figure}
                for row, figure in enumerate(psnr_db(sent, arrived).tolist(), 1)
            ]
    return Drawing(image_strip(list(zip(*columns.values(), strict=True)), list(columns)), rows)

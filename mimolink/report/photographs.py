"""The report's section on whole photographs, beside HEVC at capacity and with a real code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import numpy as np

from mimolink.core.progress import with_progress
from mimolink.image.codec import ImageCodec
from mimolink.image.metrics import psnr_db
from mimolink.image.model import REPORTED_SNRS_DB, reporting_channels
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Pixels, tile_count
from mimolink.link.images import USUAL_ANTENNAS
from mimolink.registry.images import DEFAULT_RATIO, ImageCatalogue
from mimolink.report import separate
from mimolink.report.coded_link import CodedLink, best_link
from mimolink.report.images import BASELINE_TEXT, psnr_plot, psnr_row, send_over, snr_plots
from mimolink.report.page import Section
from mimolink.report.plots import Axis
from mimolink.report.rows import Row
from mimolink.report.separate import Ladder

RATIOS = ("1/24", DEFAULT_RATIO, "1/6")
STATED_SNR_DB, TRUE_SNRS_DB = 10, (1, 4, 7, 9, 10, 13)
CODED_TEXT = (
    f" At R = {DEFAULT_RATIO}, HEVC and JPEG also cross Sionna's 5G LDPC code and QAM, at the best "
    "modulation, rate and power for each stream of each draw, with every word really decoded. That "
    "needs mimolink[sionna]. A file that is lost scores as the mean colour."
)


class Photograph:
    """One photograph on one channel draw, under each scheme."""

    def __init__(self, pixels: Pixels, channel: Matrices) -> None:
        """channel: (1, receive, transmit antennas)."""
        self._pixels, self._channel, self._rng = pixels, channel, np.random.default_rng(1)
        self._ladders = {"jpeg": Ladder.jpeg(pixels)}
        if find_spec("av"):
            self._ladders["hevc"] = Ladder.hevc(pixels)
        self._links: dict[tuple[int, float], CodedLink] = {}

    def ours(self, codec: ImageCodec, snr_db: float, true_snr_db: float | None = None) -> Row:
        arrived = send_over(codec, self._pixels, self._channel, snr_db, true_snr_db=true_snr_db)
        return {"psnr_db": psnr_db(self._pixels[None], arrived[None])[0]}

    def at_capacity(self, codec: ImageCodec, snr_db: float) -> Row:
        if "hevc" not in self._ladders:
            return {}
        bits = separate.capacity(self._channel, snr_db)[0] * self._uses(codec)
        return {"hevc_payload_psnr_db": self._best("hevc", bits / 8)}

    def with_ldpc(self, codec: ImageCodec, snr_db: float, true_snr_db: float | None = None) -> Row:
        if not find_spec("sionna"):
            return {}
        if (point := (self._uses(codec), snr_db)) not in self._links:
            self._links[point] = best_link(self._channel[0], snr_db, point[0], self._rng)
        link = self._links[point]
        arrives = true_snr_db in (None, snr_db) or link.delivers(self._rng, true_snr_db - snr_db)
        budget = link.payload_bytes * arrives
        return {f"{name}_ldpc_psnr_db": self._best(name, budget) for name in self._ladders}

    def _uses(self, codec: ImageCodec) -> int:
        return tile_count(self._pixels.shape) * codec.uses

    def _best(self, name: str, budget_bytes: float) -> float:
        return max(ladder.best_psnr_db(budget_bytes) for ladder in self._ladders[name])


def photograph_models(catalogue: ImageCatalogue) -> list[ImageCodec]:
    """The photograph models at each ratio, and the tile models that suit the same channel."""
    whole = [catalogue.find(r, model.name) for r in RATIOS for model in catalogue.photo_models()]
    return [*whole, *(m for m in catalogue.tile_models() if m.spec.antennas == USUAL_ANTENNAS)]


def photographs_section(
    photographs: Sequence[Pixels], origin: str, models: Sequence[ImageCodec]
) -> Section:
    channels = reporting_channels(len(photographs), USUAL_ANTENNAS)[:, None]
    figures: dict[tuple[str, ImageCodec, int], list[Row]] = defaultdict(list)
    for pixels, channel in with_progress(
        zip(photographs, channels, strict=True), len(photographs), "photographs", lambda _: 1
    ):
        for table, model, snr_db, row in _scores(Photograph(pixels, channel), models):
            figures[table, model, snr_db].append(row)
    tables: dict[str, list[Row]] = {"psnr": [], "wrong_snr": []}
    for (table, model, snr_db), rows in figures.items():
        scores = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        tables[table].append(psnr_row(model, snr_db, scores))
    title = f"R = {DEFAULT_RATIO}, with both ends told {STATED_SNR_DB} dB"
    cliff = psnr_plot(tables["wrong_snr"], Axis("snr_db", "True SNR (dB)"), title)
    text = f"Mean PSNR of {len(photographs)} photographs from {origin}, each on one Rayleigh draw."
    text += BASELINE_TEXT + CODED_TEXT
    plots = snr_plots(tables["psnr"])
    return Section("photographs", "Photographs", text, tables, {**plots, "Wrong SNR": cliff})


def _scores(
    photograph: Photograph, models: Sequence[ImageCodec]
) -> Iterator[tuple[str, ImageCodec, int, Row]]:
    """The table, the model, the true SNR and the figures of each row."""
    usual = [model for model in models if str(model.ratio) == DEFAULT_RATIO]
    for model in models:
        for snr_db in REPORTED_SNRS_DB:
            row = photograph.ours(model, snr_db) | photograph.at_capacity(model, snr_db)
            coded = photograph.with_ldpc(model, snr_db) if model in usual else {}
            yield "psnr", model, snr_db, row | coded
    for true_db in TRUE_SNRS_DB if usual else ():
        coded = photograph.with_ldpc(usual[0], STATED_SNR_DB, true_db)
        for model in usual:
            row = photograph.ours(model, STATED_SNR_DB, true_db)
            yield "wrong_snr", model, true_db, row | coded

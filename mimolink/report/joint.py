"""The report's section on images over a channel that the BS knows only from CSI feedback."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mimolink.channels.cost2100 import ANTENNAS, TAPS, generate
from mimolink.core.arrays import Float64Array
from mimolink.core.progress import with_progress
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.nmse import nmse_db, nmse_ratios
from mimolink.csi.signal.precoders import orthonormal_layers
from mimolink.image.codec import ImageCodec
from mimolink.image.fed_back import NMSE_BITS, at_unit_power, reported_nmse_db
from mimolink.image.metrics import psnr_db
from mimolink.image.tiling import Pixels
from mimolink.link.images import Air, KnownChannel, Route, send, usual_antennas
from mimolink.link.sweep import plans_by_budget, round_trip
from mimolink.report.intervals import mean, mean_db
from mimolink.report.page import Section
from mimolink.report.plots import Axis, Plot, bits_axis
from mimolink.report.rows import Row
from mimolink.report.styles import PERFECT

CHANNELS = 24
LEAST_TILES, MOST_TILES = 8, 16  # on each channel. With fewer, chance outweighs a small loss.
SUBCARRIER_STRIDE = 11
SNR_DB = 10
SEED = 4
DIRECTIONS = ("uplink", "downlink")


def joint_layout(model: ImageCodec) -> Layout:
    return Layout((usual_antennas(model), ANTENNAS, TAPS))


def joint_section(tiles: Pixels, model: ImageCodec, codecs: Sequence[Codec]) -> Section:
    layout = joint_layout(model)
    drawn = generate("indoor", CHANNELS, SEED, layout.ue_antennas).reshape(-1, *layout.shape)
    true = np.concatenate([at_unit_power(csi[None], layout) for csi in drawn])
    each = min(max(math.ceil(len(tiles) / CHANNELS), LEAST_TILES), MOST_TILES)
    images = tiles[np.linspace(0, len(tiles) - 1, CHANNELS * each, dtype=int).reshape(-1, each)]
    perfect = {way: _psnrs_db(images, model, true, true, way) for way in DIRECTIONS}

    plans = [
        plan
        for codec in codecs
        for plan in plans_by_budget(codec, layout)[:: -1 if codec.variable_length else -3]
    ]
    rows: list[Row] = []
    for plan in with_progress(plans, len(plans), "feedback and images", lambda _: 1):
        recovered = round_trip(plan, true)
        figures = {way: _psnrs_db(images, model, true, recovered, way) for way in DIRECTIONS}
        rows.append(
            {"codec": plan.codec.name, "bits_per_sample": plan.header.bits + NMSE_BITS}
            | {"nmse_db": mean_db(nmse_ratios(true, recovered))}
            | {f"{way}_psnr_db": mean(figures[way]) for way in DIRECTIONS}
            | {f"{way}_change_db": mean(figures[way] - perfect[way]) for way in DIRECTIONS}
        )
    rows.append(
        {"codec": PERFECT, "bits_per_sample": None}
        | {f"{way}_psnr_db": mean(perfect[way]) for way in DIRECTIONS}
        | {f"{way}_change_db": 0.0 for way in DIRECTIONS}
    )
    text = (
        f"{model.name} at {SNR_DB} dB, on {CHANNELS} indoor channels of {layout.ue_antennas} by "
        f"{ANTENNAS} antennas at unit mean power an entry, with a subcarrier for each tile. The "
        "array's gain makes these figures incomparable with those above. The uplink assumes the "
        "same channel in both directions. The plots give the change from perfect CSI, on the same "
        "tiles, channels and noise."
    )
    section = Section("joint", "Images on fed-back CSI", text, {"psnr": rows})
    for way in DIRECTIONS:
        change = Axis(f"{way}_change_db", "PSNR against perfect CSI (dB)")
        title = f"{way.capitalize()}, where perfect CSI gives {perfect[way].mean():.2f} dB"
        plot = Plot.of(rows, "codec", bits_axis("Feedback bits"), change, title)
        section.figures[f"PSNR by bits, {way}"] = plot
    return section


def _psnrs_db(
    images: Pixels, model: ImageCodec, true: Csi, recovered: Csi, way: str
) -> Float64Array:
    """The mean on each channel.

    The receive antennas are turned to the streams' own directions. White noise is no different
    for that, but each stream then meets the same draw of it, whatever was fed back.
    """
    layout, rng, downlink = Layout(true.shape[1:]), np.random.default_rng(1), way == "downlink"
    figures = []
    for index, tiles in enumerate(images):
        pair = true[index : index + 1], recovered[index : index + 1]
        route = Route(downlink, index * SUBCARRIER_STRIDE)
        channel, reported = (route.channels(csi, layout, len(tiles)) for csi in pair)
        known = KnownChannel.fed_back(reported, reported_nmse_db(nmse_db(*pair) or 0), SNR_DB)
        precoded = (channel if downlink else reported) @ known.plan(model, len(tiles)).precoder
        turn = orthonormal_layers(precoded).mT.conj()
        air = Air(turn @ channel, replace(known, matrices=turn @ reported), rng, measured=downlink)
        figures.append(psnr_db(tiles, send(model, tiles, air).image).mean())
    return np.array(figures)

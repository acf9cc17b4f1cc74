"""The report's section on moving UEs: SGCS against bits, and against speed."""

import math
from collections.abc import Sequence

import numpy as np

from mimolink.channels import cost2100, tr38901
from mimolink.channels.generate import generate, model_of
from mimolink.channels.rayleigh import complex_normal
from mimolink.core.progress import with_progress
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.codecs.standard import CodebookCodec
from mimolink.csi.compose.tracking.ends import Reporter
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.prediction import Predictor
from mimolink.csi.signal.throughput import zero_forcing_sum_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.link.sweep import plans_by_budget, round_trip
from mimolink.report.intervals import FRACTION, POSITIVE, mean
from mimolink.report.page import Section
from mimolink.report.periods import LONGEST_PERIOD, SCHEDULES, reports_within
from mimolink.report.plots import REPORT_BITS, SGCS, Axis, Plot
from mimolink.report.rows import Row

UES, UE_ANTENNAS, STEPS, SETTLING = 16, 2, 32, 12
PERIOD_MS, SNR_DB, SEED = 5, 20, 2
SPEEDS_KMH = (3, 15, 30, 60)
BUDGETS = (32, 48, 64, 128, 300)
SPEED_BITS = 128
RATE_SPEEDS_KMH, RATE_BITS = (3, 30), (48, 128)  # for each period
USERS, DOWNLINK_SNR_DB = 4, 10
QUANTITY = Precoders(1)


def moving_layout(scenario: str) -> Layout:
    if model_of(scenario) is tr38901:
        shape = UE_ANTENNAS, tr38901.RESOURCE_BLOCKS, math.prod(tr38901.PANEL)
        return Layout(shape, Domain.FREQUENCY, tr38901.PANEL)
    return Layout((UE_ANTENNAS, cost2100.ANTENNAS, cost2100.TAPS))


def tracking_section(scenario: str, ues: int | None, codecs: Sequence[Codec]) -> Section:
    ues, layout = min(ues or UES, UES), moving_layout(scenario)
    by_bits: list[Row] = []
    by_speed: list[Row] = []
    by_rate: list[Row] = []
    for speed in with_progress(SPEEDS_KMH, len(SPEEDS_KMH), "moving UEs", lambda _: 1):
        true = generate(
            scenario, ues, SEED, UE_ANTENNAS, steps=STEPS, period_ms=PERIOD_MS, speed_kmh=speed
        )
        estimates = _estimates(true)
        predicted = _predictions(estimates, layout, 1)
        rows = _equal_rate_rows(codecs, layout, estimates, true) if speed in RATE_SPEEDS_KMH else []
        by_rate += [{"speed_kmh": speed} | row for row in rows]
        if speed == SPEEDS_KMH[0]:
            by_bits = _rows(codecs, layout, estimates, true, BUDGETS)
        for suffix, targets in (("", estimates), (", predicted", predicted)):
            rows = _rows(codecs, layout, targets[:, :-1], true[:, 1:], [SPEED_BITS])
            by_speed += [{"speed_kmh": speed} | r | {"method": r["method"] + suffix} for r in rows]
    late = f"At most {SPEED_BITS} bits, used {PERIOD_MS} ms later"
    return Section(
        "tracking",
        "Moving UEs",
        f"{ues} UEs of {scenario} with two antennas, seed {SEED}. Each sends {STEPS} reports of "
        f"rank 1, every {PERIOD_MS} ms, from estimates at {SNR_DB} dB SNR. Reports from the "
        f"{SETTLING + 1}th on are scored against the clean channel. The sum rate is that of "
        f"{USERS} UEs at {DOWNLINK_SNR_DB} dB, by zero-forcing, in bits/s/Hz. At equal bit rates, "
        f"every method predicts, and is first used {PERIOD_MS} ms later. A codebook is then given "
        "its best period and combination, and is charged the bits that it uses.",
        {"by_bits": by_bits, "by_speed": by_speed, "at_equal_bit_rates": by_rate},
        {
            "SGCS by bits": Plot.of(
                by_bits, "method", REPORT_BITS, SGCS, f"At {SPEEDS_KMH[0]} km/h"
            ),
            "SGCS by speed": Plot.of(
                by_speed, "method", Axis("speed_kmh", "Speed (km/h)"), SGCS, late
            ),
        },
    )


def _estimates(true: Csi) -> Csi:
    power = (abs(true) ** 2).mean((1, 2, 3, 4), keepdims=True)
    noise = complex_normal(np.random.default_rng(SEED), *true.shape)
    return true + np.sqrt(power / 10 ** (SNR_DB / 10)) * noise


def _predictions(estimates: Csi, layout: Layout, periods: int) -> Csi:
    """(UEs, time, ...): the channel so many periods after each estimate."""
    ues = ((ue, Predictor(layout, periods)) for ue in estimates)
    return np.array([[predictor.predict(one[None])[0] for one in ue] for ue, predictor in ues])


def _equal_rate_rows(
    codecs: Sequence[Codec], layout: Layout, estimates: Csi, true: Csi
) -> list[Row]:
    """Tracked reports in every period, against each codebook at its best period."""
    periods, rows = range(1, LONGEST_PERIOD + 1), []
    ahead = np.stack([_predictions(estimates[:, :-1], layout, n) for n in periods], 2)
    others = [codec for codec in codecs if not isinstance(codec, CodebookCodec)]
    for bits in RATE_BITS:
        rows += _rows(others, layout, ahead[:, :, 0], true[:, 1:], [bits], untracked=False)
        for name in SCHEDULES:
            tried: list[Row] = [
                {"method": name, "bits_per_sample": way.bits}
                | _scores(true[:, SETTLING + 1 :], way.precoders, layout)
                | {"period_ms": way.period * PERIOD_MS, "combination": way.combination}
                for way in reports_within(bits, name, layout, ahead[:, SETTLING:])
            ]
            rows += sorted(tried, key=lambda row: row["sgcs"].value)[-1:]
    return rows


def _rows(
    codecs: Sequence[Codec],
    layout: Layout,
    targets: Csi,
    true: Csi,
    budgets: Sequence[int],
    untracked: bool = True,
) -> list[Row]:
    """targets and true: (UEs, time, ...), of what is reported and of the channel that it meets."""
    return [
        {"method": codec.name + ", tracked" * track, "bits_per_sample": plan.header.bits}
        | _scores(true[:, SETTLING:], _reported(plan, targets, track), layout)
        for codec in codecs
        for track in ((False,) if isinstance(codec, CodebookCodec) else (False, True))
        if track or untracked
        for plan in plans_by_budget(codec, layout, budgets, Coding(precoders=QUANTITY, track=track))
    ]


def _reported(plan: Plan, targets: Csi, track: bool) -> Csi:
    """The BS's precoders, once a tracker has settled."""
    if track:
        return np.stack([Reporter(plan).encode(ue)[1][SETTLING:] for ue in targets])
    return np.stack([round_trip(plan, ue[SETTLING:]) for ue in targets])


def _scores(true: Csi, precoders: Csi, layout: Layout) -> Row:
    """Each UE's reports are averaged first, since they are not independent."""
    sgcs, rates = [], []
    for csi, sent in zip(true.swapaxes(0, 1), precoders.swapaxes(0, 1), strict=True):
        sgcs.append(QUANTITY.sgcs(csi, sent, layout))
        if len(csi) >= USERS:
            response = unit_response(csi, layout)
            rates.append(zero_forcing_sum_rates(response, sent, USERS, DOWNLINK_SNR_DB))
    return {
        "sgcs": mean(np.mean(sgcs, 0), bounds=FRACTION),
        "sum_rate": mean(np.mean(rates, 0), bounds=POSITIVE) if rates else None,
    }

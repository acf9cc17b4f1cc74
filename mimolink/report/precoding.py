"""The report's section on precoders: their SGCS against bits, and what that buys in throughput."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mimolink.core.progress import with_progress
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.codecs.standard import CodebookCodec
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.precoders import layer_sgcs, mean_sgcs
from mimolink.csi.signal.throughput import single_user_rates, zero_forcing_sum_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.link.sweep import plans_by_budget, round_trip
from mimolink.registry.nesting import form_of
from mimolink.report.csi_sets import CsiSet
from mimolink.report.intervals import FRACTION, POSITIVE, derived, mean
from mimolink.report.page import Section
from mimolink.report.pairs import pair_rows
from mimolink.report.plots import REPORT_BITS, SGCS, SNR, Axis, Plot, curves
from mimolink.report.rows import Row
from mimolink.report.styles import PERFECT

BASELINE = "etype2"
RANKS = (1, 2, 4)
THROUGHPUT_BITS = 176  # eType II has a report just under this at every rank, on 32 ports
SNRS_DB = (-10, 0, 10, 20)
USERS = (4, 8)


def precoding_section(
    data: CsiSet, codecs: Sequence[Codec], subbands: int | None = None
) -> Section:
    ideal = Precoders("auto", subbands).ideal(data.csi, data.layout)
    _, bands, ports, layers = ideal.shape
    panel = data.layout.panel
    array = (
        f"The panel is {panel}, as polarisations, columns and rows."
        if panel
        else f"No panel was given, so a linear array of {ports} antennas is assumed, and 3GPP's "
        "codebooks take its halves for two polarisations. If yours is a panel, give --panel, which "
        "changes these figures."
    )
    section = Section(
        "precoding",
        "Precoders against 3GPP's codebooks",
        f"{len(data.csi):,} samples of {data.origin}, on {bands} subbands. {array} A saving is in "
        f"the bits that reach the mean SGCS of one of {BASELINE}'s combinations, interpolated. "
        f"{BASELINE} is charged the mean size of its reports over the air, not the longest. "
        f"Throughput is Shannon's, with linear MMSE receivers and at most {THROUGHPUT_BITS} bits a "
        "report. The SNR is that of one antenna pair. One UE chooses its rank; several get a layer "
        "each, by zero-forcing on their reports, with no scheduler.",
        settings={"panel": panel and str(panel), "subbands": bands},
    )
    by_bits, savings = [], []
    for rank in (rank for rank in RANKS if rank <= layers):
        rows = _sgcs_rows(data, ideal[..., :rank], codecs, subbands)
        by_bits += rows
        savings += [{"rank": rank} | row for row in _savings(rows)]
        title = f"Rank {rank}" + ", mean of the layers" * (rank > 1)
        section.figures[f"SGCS, rank {rank}"] = Plot.of(rows, "codec", REPORT_BITS, SGCS, title)
    # Precoders alone do not tell what they are worth.
    throughput = [] if data.layout.of_precoders else _throughput_rows(data, ideal, codecs, subbands)
    for key, title in {"one_ue": "one UE", **{f"{n}_ues": f"{n} UEs" for n in USERS}}.items():
        rate = Axis(key, f"Throughput of {title} (bits/s/Hz)")
        section.figures[f"Throughput, {title}"] = Plot.of(throughput, "codec", SNR, rate)
    for rank in RANKS[1:]:
        rows = [row for row in by_bits if row["rank"] == rank]
        for layer in range(1, rank + 1):
            name, sgcs = f"{rank}, layer {layer}", Axis(f"layer_{layer}", "SGCS")
            plot = Plot.of(rows, "codec", REPORT_BITS, sgcs, f"Rank {name}")
            section.figures[f"SGCS, rank {name}"] = plot
    pairs = pair_rows(data, ideal, codecs)
    tables = {
        "savings": savings,
        "encoders_and_decoders": pairs,
        "throughput": throughput,
        "by_bits": by_bits,
    }
    section.tables = {name: rows for name, rows in tables.items() if rows}
    return section


def _sgcs_rows(
    data: CsiSet, ideal: Csi, codecs: Sequence[Codec], subbands: int | None
) -> list[Row]:
    rank, rows = ideal.shape[-1], []
    forms = [form_of(codec, Precoders(rank, subbands)) for codec in codecs]
    plans = [plan for form in forms for plan in plans_by_budget(form, data.layout)]
    for plan in with_progress(plans, len(plans), f"rank {rank}", lambda _: 1):
        packed, (codec, header) = plan.encode(data.csi), plan
        precoders, bits = plan.decode(packed), float(header.bits)
        if isinstance(codec, CodebookCodec):
            bits = round(float(codec.bits_used(packed, header).mean()), 1)
        layers = enumerate(layer_sgcs(ideal, precoders).T, 1)
        scores = {"sgcs": mean_sgcs(ideal, precoders)} | {f"layer_{n}": sgcs for n, sgcs in layers}
        rows.append(
            {"rank": rank, "codec": codec.name, "bits_per_sample": bits}
            | {key: mean(sgcs, data.ues, FRACTION) for key, sgcs in scores.items()}
        )
    return rows


def _throughput_rows(
    data: CsiSet, ideal: Csi, codecs: Sequence[Codec], subbands: int | None = None
) -> list[Row]:
    response, ranks = unit_response(data.csi, data.layout), range(1, ideal.shape[-1] + 1)
    firsts = np.unique(data.ues, return_index=True)[1]  # no UE is served beside its later self
    groups = [users for users in USERS if users <= min(len(firsts), data.layout.antennas)]
    room = THROUGHPUT_BITS - width_for(len(ranks))  # beside the rank indicator

    def rows_of(name: str, first_layers: Csi, by_rank: list[Csi]) -> Iterator[Row]:
        """One UE takes the rank of most throughput, as with --rank auto."""
        together = partial(zero_forcing_sum_rates, response[firsts], first_layers[firsts])
        for snr_db in SNRS_DB:
            alone = np.max([single_user_rates(response, each, snr_db) for each in by_rank], 0)
            yield {"codec": name, "snr_db": snr_db, "one_ue": mean(alone, data.ues, POSITIVE)} | {
                f"{users}_ues": mean(together(users, snr_db), bounds=POSITIVE) for users in groups
            }

    def reported(codec: Codec, rank: int, bits: int) -> list[Csi]:
        """Empty if it needs more bits."""
        coding = Coding(precoders=Precoders(rank, subbands))
        plans = plans_by_budget(codec, data.layout, [bits], coding)
        return [round_trip(plan, data.csi) for plan in plans]

    rows = list(rows_of(PERFECT, ideal, [ideal[..., :rank] for rank in ranks]))
    for codec in with_progress(codecs, len(codecs), "throughput", lambda _: 1):
        if by_rank := [each for rank in ranks for each in reported(codec, rank, room)]:
            first_layers = reported(codec, 1, THROUGHPUT_BITS) if len(ranks) > 1 else by_rank
            rows += rows_of(codec.name, first_layers[0], by_rank)
    return rows


def _savings(rows: list[Row]) -> list[Row]:
    """Against the baseline's best combinations alone: those that no smaller one beats."""
    lines = curves(rows, "codec", "bits_per_sample", "sgcs")
    savings, best = [], 0.0
    for bits, sgcs in lines.pop(BASELINE, {}).items():
        if lines and sgcs.value > best:
            best = sgcs.value
            row: Row = {f"{BASELINE}_bits": bits, "sgcs": sgcs}
            for name, points in lines.items():
                saving = partial(_saving_percent, np.array(list(points)) / bits)
                row[f"{name}_saving_percent"] = derived(saving, sgcs, *points.values())
            savings.append(row)
    return savings


def _saving_percent(relative_bits: Ratios, target: float, *scores: float) -> float:
    """NaN if no budget reaches the target."""
    needed = np.interp(target, np.maximum.accumulate(scores), relative_bits, right=np.nan)
    return 100 * (1 - float(needed))

"""The report's section on the uplink: each codec's score against SNR and symbols."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy import fft

from mimolink.core.progress import with_progress
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.quantity import CHANNEL, Precoders
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.codecs.standard import CodebookCodec
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.precoders import mean_sgcs
from mimolink.csi.signal.throughput import zero_forcing_sum_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.errors import InvalidInputError
from mimolink.radio.qam import Symbols
from mimolink.registry.nesting import plan_named
from mimolink.report.csi_sets import CsiSet
from mimolink.report.intervals import FRACTION, POSITIVE, derived, mean, mean_db
from mimolink.report.page import Section
from mimolink.report.plots import NMSE, SGCS, Axis, Plot, curves
from mimolink.report.rows import Row
from mimolink.uplink.adaptation import choose_scheme
from mimolink.uplink.channel import cross
from mimolink.uplink.schemes import Scheme
from mimolink.uplink.transmission import WORST_ERROR

SNRS_DB = np.arange(-5, 15.1, 2.5).tolist()
USUAL_SNR_DB, SAVING_SNRS_DB = 10, (0, 5, 10, 15)
SEED, RANKS = 2, (1, 2)
USERS, DOWNLINK_SNR_DB = 4, 10
OVERSAMPLING, PAPR_PERCENTILE = 4, 99

STATED_SNR = Axis("snr_db", "Uplink SNR (dB)")
TRUE_SNR = Axis("true_snr_db", "True uplink SNR (dB)")
SYMBOLS = Axis("symbols", "Symbols per report", "{:.0f}".format)
SUM_RATE = Axis("sum_rate", f"Throughput of {USERS} UEs (bits/s/Hz)")


def uplink_section(
    data: CsiSet, symbols: int, precoders: Precoders | None, codecs: Sequence[Codec]
) -> Section:
    """With `precoders`, it has their ranks 1 and 2. Otherwise the channels themselves are sent."""
    section = Section(
        "uplink_precoding" if precoders else f"uplink_{data.scenario or 'data'}",
        f"Over the uplink: {'precoders' if precoders else data.scenario or data.origin}",
        f"{len(data.csi):,} samples of {data.origin}, each in {symbols} symbols unless an axis "
        "says otherwise. A report that fails is scored as zeros. Fading is one Rayleigh draw on "
        "each of two receive antennas. The scheme is separate, unless it is named. PAPR is the "
        f"{PAPR_PERCENTILE}th percentile over the reports, with DFT-spread OFDM and with OFDM.",
    )
    usual = Uplink(symbols, USUAL_SNR_DB, "fading", seed=SEED)
    sweeps = {
        "AWGN": (STATED_SNR, [replace(usual, snr_db=snr, channel="awgn") for snr in SNRS_DB]),
        "fading": (STATED_SNR, [replace(usual, snr_db=snr) for snr in SNRS_DB]),
        f"fading, told {USUAL_SNR_DB} dB": (
            TRUE_SNR,
            [replace(usual, true_snr_db=snr) for snr in range(-2, 17, 3)],
        ),
        f"fading at {USUAL_SNR_DB} dB": (
            SYMBOLS,
            [replace(usual, symbols=count) for count in (-(-symbols // 2), symbols, 2 * symbols)],
        ),
    }
    quantities: list[Precoders | None] = [None]
    if precoders:
        most = Precoders("auto").layers(data.layout)
        quantities = [replace(precoders, rank=rank) for rank in RANKS if rank <= most]
        section.text += (
            f" The sum rate is that of {USERS} UEs at {DOWNLINK_SNR_DB} dB, by zero-forcing. The "
            "SNR saved is in reaching the SGCS of the better of 3GPP's codebooks, interpolated."
        )
    codebooks = [codec.name for codec in codecs if isinstance(codec, CodebookCodec)]
    scores, savings = [], []
    for quantity in quantities:
        runs, rank = _Runs(data, quantity), {"rank": quantity.rank} if quantity else {}
        for name, (axis, uplinks) in with_progress(
            sweeps.items(), len(sweeps), section.key, lambda _: 1
        ):
            rows = list(runs.rows(codecs, uplinks))
            scores += [rank | {"sweep": name} | row for row in rows]
            title = f"Rank {quantity.rank}, {name}" if quantity else name[0].upper() + name[1:]
            score = SGCS if quantity else NMSE
            section.figures[title] = Plot.of(rows, "method", axis, score, title)
            if quantity and axis == STATED_SNR:
                savings += [rank | {"sweep": name} | row for row in _savings(rows, codebooks)]
                section.figures[f"{title}, sum rate"] = Plot.of(
                    rows, "method", axis, SUM_RATE, title
                )
    tables = {"snr_saved": savings, "scores": scores}
    section.tables = {name: rows for name, rows in tables.items() if rows}
    return section


class _Runs:
    """Of one quantity. Many uplinks lead to one format, whose symbols are then made once."""

    def __init__(self, data: CsiSet, precoders: Precoders | None) -> None:
        self._data, self._coding = data, Coding(precoders=precoders)
        self._ideal = precoders.ideal(data.csi, data.layout) if precoders else None
        self._firsts = np.unique(data.ues, return_index=True)[1]
        self._response = unit_response(data.csi[self._firsts], data.layout) if precoders else None
        self._sent: dict[Scheme, Symbols] = {}

    def rows(self, codecs: Sequence[Codec], uplinks: Sequence[Uplink]) -> Iterator[Row]:
        for codec, scheme, uplink in product(codecs, ("separate", "joint"), uplinks):
            gives = self._coding.precoders or codec.quantity == CHANNEL
            if gives and (scheme == "separate" or not isinstance(codec, CodebookCodec)):
                with suppress(InvalidInputError):  # too few symbols for it
                    yield self._row(codec, replace(uplink, scheme=scheme))

    def _row(self, codec: Codec, uplink: Uplink) -> Row:
        scheme = choose_scheme(partial(plan_named, codec, self._data.layout), self._coding, uplink)
        if scheme not in self._sent:
            self._sent[scheme] = scheme.transmit(self._data.csi)
        symbols = self._sent[scheme]
        recovered, failed = scheme.receive(*cross(symbols, uplink))
        return {
            "method": codec.name + ", joint" * (uplink.scheme == "joint"),
            "symbols": uplink.symbols,
            "snr_db": uplink.snr_db,
            "true_snr_db": uplink.true_snr_db,
            "bits": scheme.format.digital_bits,
            "modulation": scheme.format.modulation,
            "failed_share": float(failed.mean()),
            **self._scores(recovered),
            "papr_db": _papr_db(fft.fftshift(fft.fft(symbols), 1)),
            "ofdm_papr_db": _papr_db(symbols),
        }

    def _scores(self, recovered: Csi) -> Row:
        data, firsts = self._data, self._firsts
        if self._ideal is None or self._response is None:
            errors = CHANNEL.errors(data.csi, recovered, data.layout)
            return {"nmse_db": mean_db(np.minimum(errors, WORST_ERROR), data.ues)}
        row = {"sgcs": mean(mean_sgcs(self._ideal, recovered), data.ues, FRACTION)}
        if recovered.shape[-1] == 1 and min(len(firsts), data.layout.antennas) >= USERS:
            rates = zero_forcing_sum_rates(
                self._response, recovered[firsts], USERS, DOWNLINK_SNR_DB
            )
            row["sum_rate"] = mean(rates, bounds=POSITIVE)
        return row


def _papr_db(subcarriers: Symbols) -> float:
    """Of each report as one OFDM symbol."""
    powers = abs(fft.ifft(subcarriers, OVERSAMPLING * subcarriers.shape[1])) ** 2
    return float(10 * np.log10(np.percentile(powers.max(1) / powers.mean(1), PAPR_PERCENTILE)))


def _savings(rows: list[Row], codebooks: Sequence[str]) -> Iterator[Row]:
    lines = curves(rows, "method", "snr_db", "sgcs")
    baselines = [lines.pop(name) for name in codebooks if name in lines]
    for method, points in lines.items() if baselines else ():
        saved = {}
        for snr_db in SAVING_SNRS_DB:
            target = max((line[snr_db] for line in baselines), key=lambda sgcs: sgcs.value)
            saved[f"at_{snr_db}_db"] = derived(partial(_saved_db, snr_db), target, *points.values())
        known = [each for each in saved.values() if each]
        overall = derived(lambda *db: np.mean(db), *known) if len(known) == len(saved) else None
        yield {"method": method, **saved, "mean_db": overall}


def _saved_db(snr_db: float, target: float, *scores: float) -> float:
    """NaN if no SNR reaches the target. Below the lowest, it is the least that is saved."""
    return snr_db - float(np.interp(target, np.maximum.accumulate(scores), SNRS_DB, right=np.nan))

"""Link adaptation: the bits, modulation and power with the best expected score.

The UE knows only what it is told of the uplink, and a rule for its codec's error at each budget.
A report that arrives scores 1 - its error. One that fails scores 0, or what a stream then holds.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, product, takewhile
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array
from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.compose.tracking.codec import PREFIX_BITS
from mimolink.csi.compose.tracking.ends import REFRESH_REPORTS
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.radio import polar
from mimolink.radio.block_errors import block_error_rate
from mimolink.radio.qam import MODULATIONS
from mimolink.uplink.channel import RECEIVE_ANTENNAS
from mimolink.uplink.latent import LatentScheme
from mimolink.uplink.refinement import cell_count, sent_share
from mimolink.uplink.schemes import MOST_ANALOGUE_EXCESS, Joint, Scheme, Separate
from mimolink.uplink.transmission import SymbolFormat

SCHEMES: dict[str, type[Scheme]] = {scheme.id: scheme for scheme in (Separate, Joint, LatentScheme)}

# The payloads tried: two with the short CRC, and then steps of 5%.
PAYLOADS = (12, 16, 19, *accumulate(range(86), lambda bits, _: bits + 1 + bits // 20, initial=20))
FADES_DB = np.arange(-30, 9, 0.5)
DOUBT, DOUBT_DB = 0.25, 6  # joint allows so much chance that the SNR is lower by so much
ANALOGUE_POWERS = np.geomspace(2**-12, 1, 25)
ANALOGUE_DIVISORS = np.array([1, 4])  # at a low SNR, fewer values each get more power
HALF_REFINED_SNR = 0.75  # of a value, at which the analogue layer gives half of what it could
REFRESHES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, REFRESH_REPORTS])


class Law(NamedTuple):
    """A codec's error in b bits a layer: floor + (1 - floor) · half / (half + b)."""

    half: float
    floor: float = 0
    overhead: int = 0  # bits that b leaves out


# Fitted to UMa's precoders, and to COST 2100's outdoor channels.
PRECODER_LAW, CHANNEL_LAW = Law(8), Law(16, overhead=20)
CODEBOOK_LAWS = {"etype2": Law(16), "type1": Law(1, floor=0.27)}


def scheme_of(plan: Plan, format: SymbolFormat) -> Scheme:
    """The one that made these symbols."""
    if format.scheme not in SCHEMES:
        raise UnknownModelError(
            f"there is no uplink scheme {format.scheme!r:.32}. Upgrade mimolink."
        )
    if (scheme := SCHEMES[format.scheme](plan, format)).format != format:
        raise InvalidInputError("the symbols' format and header do not belong together.")
    return scheme


def choose_scheme(plan_of: Callable[[Coding], Plan], coding: Coding, uplink: Uplink) -> Scheme:
    """plan_of: how a coding would be served, in bits."""
    bare = replace(coding, track=False, check_bits=0)
    usual = plan_of(bare)  # refuses a layout that the codec cannot take
    has_latents = isinstance(usual.codec, ImportedCodec) and not usual.codec.spec.indices
    if uplink.scheme == Joint.name and has_latents:
        if coding != bare or coding.predict:
            raise InvalidInputError("latent values take no --track, --predict or --check-bits.")
        return LatentScheme(usual, SymbolFormat(LatentScheme.id, uplink.symbols, 0))
    overhead = PREFIX_BITS * coding.track + coding.check_bits
    least = polar.LONG_CRC_FROM if coding.track else 0  # the short CRC passes too much damage
    options = [
        _best_format(plan, plan.header.bits + overhead, symbol_bits, coding, uplink)
        for plan, symbol_bits in product(_plans(plan_of, bare, overhead, uplink), MODULATIONS)
        if plan.header.layout == usual.header.layout  # a tiny budget may do without a found panel
        and least <= plan.header.bits + overhead
        and polar.fits(plan.header.bits + overhead, uplink.symbols * symbol_bits)
    ]
    if not options:
        raise InvalidInputError(
            f"no report of {usual.codec.name} fits 5G's code in {uplink.symbols} symbols. "
            "Give more --uplink-symbols, or another codec."
        )
    _, format = max(options, key=lambda option: round(option[0], 6))  # or else the shortest
    return scheme_of(plan_of(replace(coding, bits=format.digital_bits)), format)


def _plans(
    plan_of: Callable[[Coding], Plan], coding: Coding, overhead: int, uplink: Uplink
) -> Iterator[Plan]:
    """One for each size that the codec has, among the payloads."""
    most, sizes = min(uplink.symbols * max(MODULATIONS), polar.MOST_PAYLOAD_BITS), set()
    for payload in (*takewhile(most.__gt__, PAYLOADS), most):
        with suppress(InvalidInputError):  # too few bits
            plan = plan_of(replace(coding, bits=max(payload - overhead, 1)))
            if plan.header.bits not in sizes:
                sizes.add(plan.header.bits)
                yield plan


def _best_format(
    plan: Plan, bits: int, symbol_bits: int, coding: Coding, uplink: Uplink
) -> tuple[float, SymbolFormat]:
    """With its expected score. Arrays are (refreshes, analogue values, analogue powers, SNRs)."""
    is_joint, error, symbols = uplink.scheme == Joint.name, _expected_error(plan), uplink.symbols
    snrs, chances = _snrs(uplink)
    refreshes = (REFRESHES if coding.track else np.ones(1, int))[:, None, None]
    most = min(symbols, cell_count(plan.header))
    counts = (-(-most // ANALOGUE_DIVISORS[: None if is_joint else 1]))[:, None, None]
    powers = (ANALOGUE_POWERS if is_joint else np.zeros(1))[:, None]

    def arrives(powers: Float64Array, snrs: Float64Array | float) -> Float64Array:
        sinrs_db = -10 * np.log10(powers + (1 + powers) / snrs)
        return 1 - block_error_rate(bits, symbols, symbol_bits, sinrs_db)

    arrivals = chances * arrives(powers, snrs)
    if is_joint:  # at the stated SNR, even CSI that the codec finds hard must not drown itself
        stated = 10 ** (uplink.snr_db / 10)
        arrivals *= arrives(MOST_ANALOGUE_EXCESS * powers, stated)
    value_snrs = snrs * powers / (1 + powers) * symbols / counts
    mended = sent_share(plan.header, counts) * value_snrs / (value_snrs + HALF_REFINED_SNR)
    arrival = arrivals.sum(-1).clip(1e-9, 1 - 1e-9)
    errors = error * (1 - (arrivals * mended).sum(-1) / arrival)  # of the reports that arrive
    scores = (arrival * (1 - errors))[None]
    if coding.in_sequence:
        scores = _stream_scores(arrival, errors, refreshes)

    refresh, count, power = np.unravel_index(scores.argmax(), scores.shape)
    period = refreshes[refresh].item() * coding.in_sequence
    refinement = (counts[count].item(), powers[power].item(), error) if is_joint else ()
    scheme = Joint if is_joint else Separate
    return scores.max(), SymbolFormat(scheme.id, symbols, bits, symbol_bits, period, *refinement)


def _snrs(uplink: Uplink) -> tuple[Float64Array, Float64Array]:
    """Those that a report may meet, and their chances. Joint always expects fading."""
    mean, gains = 10 ** (uplink.snr_db / 10), 10 ** (FADES_DB / 10)
    if uplink.scheme == Separate.name and uplink.channel == "awgn":
        return np.array([mean]), np.ones(1)

    def chances(gains: Float64Array) -> Float64Array:
        density = (gains * np.exp(-gains)) ** RECEIVE_ANTENNAS  # of a gamma law, in dB
        return density / density.sum()

    doubt = DOUBT * (uplink.scheme == Joint.name)
    lower = chances(gains * 10 ** (DOUBT_DB / 10))
    return mean * gains, (1 - doubt) * chances(gains) + doubt * lower


def _expected_error(plan: Plan) -> float:
    """As a ratio: by a law or, for a trained model of channels, on its validation data."""
    codec, header = plan
    quantity, law, rows = header.quantity, CHANNEL_LAW, 1
    if isinstance(quantity, Precoders):
        law = CODEBOOK_LAWS.get(codec.name, PRECODER_LAW)
        rows = quantity.layers(header.layout) if quantity.rank != "auto" else 1
    elif validated := codec.validated(header):
        return min(10 ** (validated.error_db / 10), 0.99)
    bits = max(header.bits / rows - law.overhead, 0.1)
    return law.floor + (1 - law.floor) * law.half / (law.half + bits)


def _stream_scores(
    arrival: Float64Array, error: Float64Array, refreshes: Float64Array
) -> Float64Array:
    """For a walking UE. A longer sequence codes better, but a loss spoils the rest of it."""
    in_step = arrival * (1 - arrival**refreshes) / (1 - arrival) / refreshes
    tracked_error = error / (1 + 1.7 * (refreshes - 1) / (refreshes + 14))
    age = (refreshes + 1) / 2 + refreshes * (1 - arrival) / arrival  # of what is held, in reports
    held = (1 - error) / (1 + age / 20)
    return in_step * (1 - tracked_error) + (1 - in_step) * held

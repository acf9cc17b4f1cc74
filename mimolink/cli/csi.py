"""The commands for CSI: feedback, encode and decode."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show
from mimolink.errors import InvalidInputError

if TYPE_CHECKING:
    from mimolink.csi.codecs.quantity import Quantity
    from mimolink.csi.codecs.request import Coding
    from mimolink.csi.io.arrangement import Arrangement
    from mimolink.csi.io.output import CsiWriter
    from mimolink.csi.io.source import CsiSource
    from mimolink.csi.signal.layout import Layout
    from mimolink.link.outcome import Outcome

SGCS_SAMPLES = 2000  # it costs more than the link does


@options.codes_csi
def feedback(
    file: options.CsiFile,
    codec: options.CodecName = None,
    bits: options.Bits = None,
    out: Annotated[Path | None, Option(help="For the recovered CSI: .npy or .mat.")] = None,
    reference: Annotated[
        Path | None, Option(help="Clean channels to score against, saved as FILE is.")
    ] = None,
    reference_variable: Annotated[str | None, Option(help="Its array, if not --variable.")] = None,
    *,
    uplink_symbols: options.UplinkSymbols = None,
    uplink_snr_db: options.UplinkSnrDb = None,
    uplink: options.UplinkChannel = None,
    uplink_scheme: options.UplinkScheme = None,
    uplink_true_snr_db: options.UplinkTrueSnrDb = None,
    seed: options.UplinkSeed = None,
    ue: options.Ue = None,
    models: options.Models = None,
    device: options.Device = "auto",
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    as_json: options.Json = False,
    **flags: Any,
) -> None:
    """Send CSI over the link, and measure what comes back."""
    from mimolink.cli.connecting import open_link
    from mimolink.core.progress import with_progress
    from mimolink.csi.codecs.request import Coding, Options
    from mimolink.csi.io.output import writing_csi
    from mimolink.csi.io.source import CsiSource
    from mimolink.csi.signal.metrics import Mean
    from mimolink.link.outcome import Outcome

    flags |= {"uplink_symbols": uplink_symbols, "uplink_snr_db": uplink_snr_db, "uplink": uplink}
    flags |= {
        "uplink_scheme": uplink_scheme,
        "uplink_true_snr_db": uplink_true_snr_db,
        "seed": seed,
    }
    coding, reading = Coding.split(codec, bits, cast(Options, flags))
    source = CsiSource.open(file, **reading)
    if reference and reference.resolve() == file.resolve() and not reference_variable:
        raise InvalidInputError("--reference is the input itself. Give --reference-variable too.")
    clean = CsiSource.open(reference, reference_variable, **reading) if reference else None
    outcome, sgcs, ranks, stride = Outcome(), Mean(), Mean(), -(-len(source) // SGCS_SAMPLES)
    with ExitStack() as stack:
        writer = stack.enter_context(writing_csi(out, len(source))) if out else None
        link = stack.enter_context(open_link(ue, models, device, (tls_ca, tls_cert, tls_key)))
        started = time.perf_counter()
        parts = link.feedback_parts(source, coding, clean)
        for truth, recovered, part in with_progress(
            parts, len(source), "sending", lambda part: len(part.truth)
        ):
            scored = slice(-outcome.samples % stride, None, stride)
            if part.sgcs is None and len(truth[scored]):
                sgcs.add(part.quantity.sgcs(truth[scored], recovered[scored], source.layout))
            if flags.get("rank") == "auto":
                ranks.add(recovered.any(axis=(1, 2)).sum(1))
            outcome.add(part)
            if writer:
                writer.write(recovered)
        if writer:
            _arrange(writer, outcome.quantity, source.arrangement, source.layout)
        seconds = time.perf_counter() - started
    results = _results(source, coding, outcome, against_input=not clean) | {
        "sgcs": sgcs.value if outcome.sgcs is None else outcome.sgcs,
        "mean_rank": ranks.value,
        "scored_against": clean and clean.origin,
        "seconds": seconds,
    }
    show(results, as_json)


@options.codes_csi
def encode(
    file: options.CsiFile,
    out: Annotated[Path, Option(help="The codeword file.")],
    codec: options.CodecName = None,
    bits: options.Bits = None,
    *,
    models: options.Models = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
    **flags: Any,
) -> None:
    """Encode CSI to a file of codewords, with no server."""
    from mimolink.core.files import check_output
    from mimolink.core.progress import with_progress
    from mimolink.csi.codecs.codeword_file import write_codewords
    from mimolink.csi.codecs.codewords import Codewords
    from mimolink.csi.codecs.request import Coding, Options
    from mimolink.csi.io.source import CsiSource
    from mimolink.link import tracking
    from mimolink.link.outcome import Outcome
    from mimolink.registry.catalogue import Catalogue

    coding, reading = Coding.split(codec, bits, cast(Options, flags))
    source = CsiSource.open(file, **reading)
    check_output(out)
    plan = Catalogue(models, device).plan(source.layout, coding.for_source(source))
    blocks, outcome = [], Outcome()
    if coding.in_sequence:
        parts = ((p.sent.packed, p.errors) for p in tracking.encode(plan, source, coding.predict))
    else:
        parts = (plan.encode_scored(csi)[:2] for csi in source.blocks())
    for packed, errors in with_progress(parts, len(source), "encoding", lambda part: len(part[0])):
        blocks.append(Codewords(plan.header, packed, source.arrangement))
        outcome.add(Outcome.of(blocks[-1], errors))
    write_codewords(out, blocks)
    show(_results(source, coding, outcome) | {"bytes": out.stat().st_size}, as_json)


def decode(
    file: Annotated[Path, Argument(metavar="FILE", help="From `mimolink encode`.")],
    out: options.CsiOut,
    models: options.Models = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Recover CSI from a file of codewords, with no server."""
    from mimolink.core.progress import with_progress
    from mimolink.csi.codecs.codeword_file import CodewordFile
    from mimolink.csi.compose.tracking.ends import decoding
    from mimolink.csi.io.output import writing_csi
    from mimolink.link.outcome import Outcome
    from mimolink.registry.catalogue import Catalogue

    stored, outcome, failed = CodewordFile.open(file), Outcome(), 0
    plan = Catalogue(models, device).decoding(stored.header)
    recover = decoding(plan)
    with writing_csi(out, stored.samples) as writer:
        for block in with_progress(stored.blocks(), stored.samples, "decoding"):
            writer.write(recover(block.packed))
            outcome.add(Outcome.of(block))
            failed += int(block.failed.sum())
        _arrange(writer, plan.codec.quantity, stored.arrangement, stored.header.layout)
    results = {"codec": outcome.codec, "bits_per_sample": outcome.bits_per_sample}
    show(
        stored.arrangement.counts | results | ({"failed_samples": failed} if failed else {}),
        as_json,
    )


def _arrange(
    writer: "CsiWriter", quantity: "Quantity", axes: "Arrangement", layout: "Layout"
) -> None:
    """A file of precoders says so, and is then read with no flag."""
    from mimolink.csi.codecs.quantity import Precoders

    writer.arrange = partial(quantity.restore, arrangement=axes)
    if isinstance(quantity, Precoders):
        panel = str(layout.panel) if layout.panel else None
        writer.stated = {"axes": axes.precoder_axes(bool(quantity.rank)), "panel": panel}


def _results(
    source: "CsiSource", coding: "Coding", outcome: "Outcome", against_input: bool = True
) -> dict[str, Any]:
    from mimolink.csi.codecs.quantity import Precoders
    from mimolink.link.notes import notes_on

    scored = outcome.quantity if isinstance(outcome.quantity, Precoders) else Precoders()
    names = (
        "codec",
        "bits_per_sample",
        "unused_bits_per_sample",
        "fallback_samples",
        "nmse_db",
        "sgcs",
    )
    return {
        **source.summary,
        "found_snr_db": source.findings.snr_db,
        **{name: getattr(outcome, name) for name in names},
        **({"fallback_samples": None} if coding.track or coding.uplink else {}),  # not counted
        "subbands": scored.bands(source.layout),
        **_uplink_results(outcome),
        "note": "\n".join(notes_on(source.findings, coding, outcome, against_input)) or None,
    }


def _uplink_results(outcome: "Outcome") -> dict[str, Any]:
    if not (format := outcome.uplink):
        return {}
    return {
        "uplink_symbols": format.symbols,
        "modulation": format.modulation,
        "failed_samples": len(outcome.failures),
        "refresh_reports": format.refresh or None,
    }

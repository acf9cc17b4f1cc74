"""The report's section on one set of CSI."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from mimolink.core.arrays import Float64Array, evenly_spaced
from mimolink.core.parallel import in_chunks
from mimolink.core.progress import with_progress
from mimolink.csi.codecs.interface import USUAL_BUDGETS, Codec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal import metrics
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.link.sweep import plans_by_budget, round_trip
from mimolink.registry.nesting import plan_named
from mimolink.report import pca, published, transform_coders
from mimolink.report.csi_sets import CsiSet, Fold
from mimolink.report.figures import Drawing
from mimolink.report.intervals import FRACTION, Estimate, mean, mean_db
from mimolink.report.page import Section
from mimolink.report.pictures import magnitude_maps
from mimolink.report.plots import (
    NMSE,
    Axis,
    Plot,
    Points,
    baseline_curves,
    bits_axis,
    curves,
    ratio_axis,
)
from mimolink.report.rows import Row

PERCENTILES = np.linspace(0, 100, 101)
MOST_EXAMPLES = 4
EXACT = Coding(snr_db=math.inf)  # scores are against the input, so its noise is worth sending too
CHUNK = 16  # samples, whose frequency responses stay in a core's cache


def csi_section(data: CsiSet, codecs: Sequence[Codec]) -> Section:
    section = Section(
        f"csi_{data.scenario or 'data'}",
        f"CSI: {data.scenario or data.origin}",
        f"{len(data.csi):,} samples of {data.layout}, from {data.origin}. Scores are against "
        "these samples, noise and all, so codecs are told to send it, as by --snr-db inf.",
    )
    runs = [plan for codec in codecs for plan in _plans(codec, data)]
    fullest = dict(runs)
    by_bits, summary, errors = [], [], {}
    for plan in with_progress(runs, len(runs), section.key, lambda _: 1):
        (codec, header), recovered = plan, round_trip(plan, data.csi)
        row: Row = {"codec": codec.name, "bits_per_sample": header.bits, "nmse_db": None}
        if codec.quantity == CHANNEL:
            ratios = CHANNEL.errors(data.csi, recovered, data.layout)
            by_bits.append(row := row | {"nmse_db": mean_db(ratios, data.ues)})
            if header == fullest[codec]:
                errors[plan] = ratios
        if header == fullest[codec]:
            summary.append(row | _similarities(data, codec, recovered))
    by_ratio = _by_ratio(data, codecs, summary)
    if errors:
        by_bits += _add_baselines(section, data, by_ratio)
    if len(errors) < len(summary):
        section.text += " A codec of precoders has no NMSE: --precoding gives its curves."
    section.tables = {"full_budget": summary, "by_ratio": by_ratio, "by_bits": by_bits}
    if len(by_ratio) > 1:
        section.figures["NMSE by ratio"] = _ratio_plot(data, by_ratio)
    if errors:
        section.figures |= {
            "NMSE by bits": Plot.of(by_bits, "codec", bits_axis("Bits per sample"), NMSE),
            "Error distribution": Plot(
                {_label(plan): _distribution(ratios, data) for plan, ratios in errors.items()},
                Axis("error_db", "A sample's squared error over its energy (dB)"),
                Axis("percent", "Samples at or below it (%)"),
                bands=True,
            ),
            "True and recovered": _example(data, errors),
        }
    return section


def _plans(codec: Codec, data: CsiSet) -> list[Plan]:
    """A codec of precoders has no curve here, so only its largest budget is tried."""
    plans = plans_by_budget(codec, data.layout, coding=EXACT) or [
        plan_named(codec, data.layout, EXACT)
    ]
    return plans if codec.quantity == CHANNEL else plans[-1:]


def _label(plan: Plan) -> str:
    return f"{plan.codec.name}, {plan.header.bits} bits"


def _similarities(data: CsiSet, codec: Codec, recovered: Csi) -> Row:
    def scored(metric: Callable[[Csi, Csi, Layout], Ratios]) -> Estimate | None:
        def part(true: Csi, recovered: Csi) -> Ratios:
            return metric(true, recovered, data.layout)

        return mean(in_chunks("scoring", CHUNK, part, data.csi, recovered), data.ues, FRACTION)

    cosine = scored(metrics.cosine_similarity) if codec.quantity == CHANNEL else None
    return {"cosine_similarity": cosine, "sgcs": scored(codec.quantity.sgcs)}


def _by_ratio(data: CsiSet, codecs: Sequence[Codec], summary: list[Row]) -> list[Row]:
    """The autoencoders. η is the real values that each counts as sent, over a sample's."""
    nmse = {row["codec"]: row["nmse_db"] for row in summary}
    paper = published.TRANSNET_PLUS.get(data.scenario or "", {})
    return [
        {
            "codec": codec.name,
            "ratio": str(ratio := Fraction(values, 2 * data.layout.size)),
            "values": values,
            "nmse_db": nmse[codec.name],
            "pca_nmse_db": None,
            "published_nmse_db": paper.get(ratio.denominator) if ratio.numerator == 1 else None,
        }
        for codec in codecs
        if (validated := codec.validated(codec.header(data.layout)))
        and (values := validated.values)
    ]


def _add_baselines(section: Section, data: CsiSet, by_ratio: list[Row]) -> list[Row]:
    """Fills in PCA, says how each was fitted, and returns the transform coders' rows."""
    layout, errors = data.layout, {}
    linear = [row for row in by_ratio if row["values"] < 2 * layout.size <= 2 * pca.MOST_ENTRIES]
    transformed = not data.scenario and transform_coders.takes(layout)
    folds = data.folds() if linear or transformed else []
    fitting = min((len(fold.fitting) for fold in folds), default=0)
    if linear and fitting >= layout.size:
        counts = [row["values"] for row in linear]
        scores = _cross_fitted(partial(pca.pca_errors, real_values=counts), folds)
        for row, ratios in zip(linear, scores, strict=True):
            row["pca_nmse_db"] = mean_db(ratios, data.ues)
        section.text += f" PCA was fitted on {fitting:,} other samples."
    elif linear:
        section.text += f" PCA needs a file of {2 * layout.size:,} samples, to fit on half of it."
    if transformed:
        errors["plain"] = transform_coders.plain_errors(data.csi, layout, USUAL_BUDGETS)
        section.text += " The plain transform coder needs no training."
    if transformed and fitting >= transform_coders.LEAST_FITTING:
        coder = partial(transform_coders.fitted_errors, layout=layout, budgets=USUAL_BUDGETS)
        errors["fitted"] = _cross_fitted(coder, folds)
        section.text += " The fitted one has the principal components of the file's other half."
    if any(row["published_nmse_db"] for row in by_ratio):
        section.text += f" {published.COMPARABILITY[data.scenario or '']}"
    return [
        {"codec": f"{name} transform coder", "bits_per_sample": bits}
        | {"nmse_db": mean_db(ratios, data.ues)}
        for name, scores in errors.items()
        for bits, ratios in zip(USUAL_BUDGETS, scores, strict=True)
    ]


def _cross_fitted(errors: Callable[[Csi, Csi], Float64Array], folds: list[Fold]) -> Float64Array:
    return np.hstack([errors(*fold) for fold in folds])


def _ratio_plot(data: CsiSet, rows: list[Row]) -> Plot:
    paper = "TransNet+ as published" + ", not comparable" * (data.scenario == "outdoor")
    baselines = {"pca_nmse_db": "PCA in floats", "published_nmse_db": paper}
    lines = curves(rows, "codec", "ratio", "nmse_db") | baseline_curves(rows, "ratio", baselines)
    return Plot(lines, ratio_axis("Compression ratio η"), NMSE)


def _distribution(ratios: Ratios, data: CsiSet) -> Points:
    levels = np.unique(np.percentile(ratios, PERCENTILES, method="inverted_cdf"))
    return {
        metrics.to_db(level): mean(100.0 * (ratios <= level), data.ues, (0.0, 100.0))
        for level in levels
    }


def _example(data: CsiSet, errors: dict[Plan, Ratios]) -> Drawing:
    """A sample of middling difficulty, under a few of the codecs."""
    plans = list(errors)
    sample = np.argsort(errors[plans[0]])[len(data.csi) // 2]
    true = data.csi[sample][None]
    shown = {f"True, sample {data.places[sample]}": true} | {
        _label(plans[at]): round_trip(plans[at], true)
        for at in evenly_spaced(len(plans), MOST_EXAMPLES)
    }
    maps = {label: csi.reshape(-1, *csi.shape[-2:])[0] for label, csi in shown.items()}
    return magnitude_maps(maps, data.layout.axes[-2:])

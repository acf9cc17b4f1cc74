"""The command that fits a site's codec."""

from typing import Any

from mimolink.cli import options
from mimolink.cli.results import show_with_table

PLOT = "calibration.png"
SCORED_SAMPLES, SCORED_VALUES = 64, 2**17


@options.reads_csi
def calibrate(
    file: options.CsiFile,
    out: options.ModelOut,
    default: options.Default = False,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Fit a codec to one site's radio, from a few hundred of its reports."""
    from mimolink.csi.codecs.request import Coding
    from mimolink.csi.compose.site.autofocus import spread_of
    from mimolink.csi.compose.site.fitting import fit_site
    from mimolink.csi.io.holdout import some_reports
    from mimolink.csi.io.source import CsiSource
    from mimolink.link.baseline import Comparison
    from mimolink.link.new_model import model_name, start_record
    from mimolink.link.sweep import plans_by_budget
    from mimolink.report.calibration import RadioErrors
    from mimolink.runtime.folder import ModelFolder
    from mimolink.runtime.manifests.site import SiteManifest

    record, name = start_record(), model_name(out)
    source = CsiSource.open(file, **reading)
    reports = some_reports(source)
    codec, held_out = fit_site(name, reports, source.layout_with_line)
    scored = spread_of(held_out, SCORED_SAMPLES, SCORED_VALUES)
    plans = plans_by_budget(codec, source.layout, coding=Coding().for_source(source))
    comparisons = Comparison.measure(plans, scored)
    findings = RadioErrors.of(codec.calibration, reports, source.layout)
    manifest = SiteManifest(
        id=codec.id,
        name=name,
        default=default,
        spec=codec.spec,
        network={},
        training=record(source.origin, len(reports) - len(held_out)),
        validation={each.bits: round(each.own_db, 3) for each in comparisons},
        baseline={each.bits: round(each.baseline_db, 3) for each in comparisons},
    )
    out.mkdir(parents=True, exist_ok=True)
    findings.draw(name).write(out / PLOT)
    ModelFolder(out, manifest).write(codec.files)
    results = source.summary | {
        "codec": name,
        "id": codec.id,
        "method": manifest.summary,
        "dead_antennas": findings.dead,
        "drifting_antennas": findings.drifting,
        "held_out_samples": len(scored),
        "plot": str(out / PLOT),
        "seconds": manifest.training.seconds,
        "found_snr_db": source.findings.snr_db,
    }
    table = [
        {"bits": c.bits, "before_db": c.baseline_db, "nmse_db": c.own_db, "gain_db": -c.lag_db}
        for c in comparisons
    ]
    show_with_table(results, "held_out", table, as_json)

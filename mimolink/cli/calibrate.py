"""The command that fits a site's codec."""

import re
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from mimolink.cli import options
from mimolink.cli.results import show, show_table

PLOT = "calibration.png"
SCORED_SAMPLES, SCORED_VALUES = 64, 2**17


def calibrate(
    file: options.CsiFile,
    out: Annotated[Path, Option(help="The model folder to write. Its name is the codec's.")],
    default: Annotated[
        bool, Option("--default", help="Serve it when a request names no codec.")
    ] = False,
    variable: options.Variable = None,
    domain: options.Domain = None,
    axes: options.Axes = None,
    panel: options.Panel = None,
    subcarriers: options.Subcarriers = None,
    shape: options.Shape = None,
    dtype: options.Dtype = None,
    as_json: options.Json = False,
) -> None:
    """Learn a site's radio and channels from a few hundred of its reports, and write its codec."""
    from mimolink.csi.codecs.site.autofocus import spread_of
    from mimolink.csi.codecs.site.fitting import fit_site, some_reports
    from mimolink.csi.io.options import ReadOptions
    from mimolink.csi.io.source import CsiSource
    from mimolink.link.baseline import Comparison
    from mimolink.link.sweep import plans_by_budget
    from mimolink.report.calibration import Findings
    from mimolink.runtime.folder import ModelFolder
    from mimolink.runtime.manifests.base import Training
    from mimolink.runtime.manifests.site import SiteManifest

    started, started_cpu, name = time.perf_counter(), time.process_time(), _model_name(out)
    reading = ReadOptions(
        domain=domain, axes=axes, panel=panel, subcarriers=subcarriers, shape=shape, dtype=dtype
    )
    source = CsiSource.open(file, variable, **reading)
    reports = some_reports(source)
    codec, held_out = fit_site(name, reports, source.layout)
    scored = spread_of(held_out, SCORED_SAMPLES, SCORED_VALUES)
    comparisons = Comparison.measure(plans_by_budget(codec, source.layout), scored, out)
    findings = Findings.of(codec.calibration, reports, source.layout)
    manifest = SiteManifest(
        id=codec.id,
        name=name,
        default=default,
        spec=codec.spec,
        network={},
        training=Training(
            data=source.origin,
            samples=len(reports) - len(held_out),
            schedule={},
            started_from=None,
            steps=0,
            seconds=round(time.perf_counter() - started, 1),
            cpu_seconds=round(time.process_time() - started_cpu, 1),
            device="cpu",
            finished=datetime.now(UTC),
        ),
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
    }
    table = [
        {"bits": c.bits, "before_db": c.baseline_db, "nmse_db": c.own_db, "gain_db": -c.lag_db}
        for c in comparisons
    ]
    show(results | {"held_out": table} if as_json else results, as_json)
    if not as_json:
        print()
        show_table(table)


def _model_name(out: Path) -> str:
    """Also refuses a folder whose model would be lost, with the codewords that need it."""
    from mimolink.errors import InvalidInputError
    from mimolink.registry.untrained import registered_codecs
    from mimolink.runtime.folder import MANIFEST_FILE
    from mimolink.runtime.manifests.base import NAME_PATTERN

    name = out.resolve().name
    if not re.fullmatch(NAME_PATTERN, name) or name in registered_codecs():
        raise InvalidInputError(
            f"{name!r} cannot name a model. End --out in up to 48 letters, digits, dots, dashes "
            "and underscores, and not in a built-in codec's name."
        )
    if out.is_file() or (out / MANIFEST_FILE).exists():
        raise InvalidInputError(f"{out} already holds a model, or is a file. Give another --out.")
    return name

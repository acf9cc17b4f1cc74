"""Makes a model folder of a pair of ONNX files: a user's own, or the trainer's."""

from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.imported.exact import Payload
from mimolink.csi.codecs.imported.fitting import Fit, fit_network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.imported.two_sided_fitting import fit_two_sided
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.io.holdout import hold_out, some_reports
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.csi.signal.precoders import each_layer
from mimolink.errors import InvalidInputError
from mimolink.link.baseline import curve_of, curves_of
from mimolink.link.new_model import model_name, start_record
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.manifests.base import Curve
from mimolink.runtime.manifests.imported import ImportedManifest
from mimolink.runtime.manifests.two_sided import TwoSidedManifest

LEAST_SAMPLES, MOST_SAMPLES = 100, 6000


def import_model(
    encoder: str | PathLike[str],
    decoder: str | PathLike[str],
    csi: ArrayLike | CsiSource,
    out: str | PathLike[str],
    *,
    name: str | None = None,
    default: bool = False,
    payload: str | None = None,
    **options: Unpack[ReadOptions],
) -> ImportedManifest | TwoSidedManifest:
    """Write the model folder `out`, from two ONNX files and CSI like the network's training data.

    The manifest has the convention that was found, in `spec.convention`, and the error on held-out
    samples, in `validation`: the NMSE by bits or, for precoders, 1 - SGCS by rank and bits.
    """
    record, out = start_record(), Path(out)
    name, payloads = model_name(out, name), Payload.parse_list(payload) if payload else ()
    halves = OnnxFile(Path(encoder)), OnnxFile(Path(decoder))
    source = CsiSource.of(csi, **options)
    layout, samples = source.layout, some_reports(source, most=MOST_SAMPLES)
    known, held_out = hold_out(samples, LEAST_SAMPLES, "importing a network")
    fields: dict[str, Any] = {"name": name, "default": default}
    fields["network"] = {"changes": sorted(halves[0].changes | halves[1].changes)}
    manifest: ImportedManifest | TwoSidedManifest
    if layout.of_precoders:
        quantity, panel = (
            Precoders(layout.ue_antennas),
            layout.panel or Panel(1, layout.antennas, 1),
        )
        layers = each_layer(quantity.ideal(known, layout))
        spec, files = fit_two_sided(halves, layers[layers.any((1, 2))], panel, payloads)
        codec = TwoSidedCodec(name, spec, files, {})
        fields["validation"] = curves_by_rank(codec, quantity.ideal(held_out, layout))
        training = record(source.origin, len(known))
        manifest = TwoSidedManifest(id=codec.id, spec=spec, training=training, **fields)
    elif payloads:
        raise InvalidInputError("--payload is for a network of precoders. Give --precoders too.")
    else:
        fit = fit_network(*halves, known, held_out, layout)
        fields |= scored_fields(fit, held_out, layout)
        files, manifest = (
            fit.files,
            ImportedManifest(training=record(source.origin, len(known)), **fields),
        )
    ModelFolder(out, manifest).write(files)
    return manifest


def scored_fields(fit: Fit, held_out: Csi, layout: Layout) -> dict[str, Any]:
    """What the manifest of a network of channels says of its files."""
    codec = ImportedCodec("the network", fit.spec, fit.files, {})
    validation, baseline, _ = curves_of(codec, layout, held_out)
    return {
        "id": codec.id,
        "spec": fit.spec,
        "validation": validation,
        "baseline": baseline,
        "float_nmse_db": round(fit.float_nmse_db, 3),
        "held_out_samples": len(held_out),
    }


def curves_by_rank(codec: TwoSidedCodec, ideal: Csi) -> dict[int, Curve]:
    """1 - SGCS in dB, on (samples, subbands, ports, rank) of the codec's own panel."""
    layers = ideal.transpose(0, 3, 1, 2)
    layout = Layout(layers.shape[1:], Domain.PRECODERS)
    ranks = range(1, ideal.shape[3] + 1)
    return {rank: curve_of(codec.at(Precoders(rank)), layout, [layers]) for rank in ranks}

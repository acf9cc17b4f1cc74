"""Makes a model folder of a user's own autoencoder."""

from os import PathLike
from pathlib import Path
from typing import Unpack

from numpy.typing import ArrayLike

from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.imported.fitting import fit_network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.io.holdout import hold_out, some_reports
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.link.baseline import curves_of
from mimolink.link.new_model import model_name, start_record
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.manifests.imported import ImportedManifest

LEAST_SAMPLES, MOST_SAMPLES = 100, 6000


def import_model(
    encoder: str | PathLike[str],
    decoder: str | PathLike[str],
    csi: ArrayLike | CsiSource,
    out: str | PathLike[str],
    *,
    name: str | None = None,
    default: bool = False,
    **options: Unpack[ReadOptions],
) -> ImportedManifest:
    """Write the model folder `out`, from two ONNX files and CSI like the network's training data.

    The manifest has the convention that was found, in `spec.convention`, and the NMSE on held-out
    samples: `float_nmse_db`, and `validation` by bits.
    """
    record, out = start_record(), Path(out)
    name = model_name(out, name)
    files = OnnxFile(Path(encoder)), OnnxFile(Path(decoder))
    source = CsiSource.of(csi, **options)
    samples = some_reports(source, most=MOST_SAMPLES)
    known, held_out = hold_out(samples, LEAST_SAMPLES, "fitting a quantiser")
    fit = fit_network(*files, known, held_out, source.layout)
    codec = ImportedCodec(name, fit.spec, fit.files, {})
    validation, baseline, _ = curves_of(codec, source.layout, held_out)
    manifest = ImportedManifest(
        id=codec.id,
        name=name,
        default=default,
        spec=fit.spec,
        network={"changes": sorted(files[0].changes | files[1].changes)},
        training=record(source.origin, len(known)),
        validation=validation,
        baseline=baseline,
        float_nmse_db=round(fit.float_nmse_db, 3),
        held_out_samples=len(held_out),
    )
    ModelFolder(out, manifest).write(fit.files)
    return manifest

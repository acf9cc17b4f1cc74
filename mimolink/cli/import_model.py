"""The command that makes a codec of a user's own autoencoder."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show_with_table

SCALINGS = {
    "peak": "each sample's peak magnitude is {:.4g}",
    "norm": "each sample's norm is {:.4g}",
    "none": "the data's own, times {:.4g}, and not sent",
}
PHASES = {0: "the first", -1: "the last", None: "none: it needs the phases of these precoders"}


@options.reads_csi
def import_model(
    encoder: Annotated[Path, Argument(help="An ONNX file, from CSI to latent values.")],
    decoder: Annotated[Path, Argument(help="An ONNX file, from those values to CSI.")],
    file: options.CsiFile,
    out: options.ModelOut,
    name: Annotated[str | None, Option(help="The codec's name, if not the folder's.")] = None,
    default: options.Default = False,
    payload: Annotated[
        str | None, Option(help="For --precoders: quantise its values, as in 64x2, a list, or all.")
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Make a codec of your own autoencoder, given FILE of CSI like its training data."""
    from mimolink.core.progress import stderr
    from mimolink.csi.io.source import CsiSource
    from mimolink.link import importing
    from mimolink.link.baseline import Comparison
    from mimolink.runtime.manifests.two_sided import TwoSidedManifest

    source = CsiSource.open(file, **reading)
    manifest = importing.import_model(
        encoder, decoder, source, out, name=name, default=default, payload=payload
    )
    spec, convention = manifest.spec, manifest.spec.convention
    angles = ("centred" if convention.centred else "from broadside") + (
        ", mirrored" * convention.mirrored
    )
    takes_batches = spec.encoder_input[0] == spec.decoder_input[0] == -1
    results = source.summary | {
        "codec": manifest.name,
        "id": manifest.id,
        "takes": convention.takes,
        "network_axes": ",".join(convention.axes),
        "angles": None if convention.in_frequency else angles,
        "scale": SCALINGS[convention.scaling].format(convention.gain),
        "offset": convention.offset,
        "values": spec.values,
        "runs": "in batches" if takes_batches else "one sample at a time",
        "changes": ", ".join(manifest.network["changes"]) or None,
        "seconds": manifest.training.seconds,
    }
    if isinstance(manifest, TwoSidedManifest):
        results |= {
            "takes": f"{manifest.spec.subbands} subbands by {manifest.spec.ports} ports",
            "scale": f"each subband's norm is {convention.gain:.4g}",
            "real_port": PHASES[manifest.spec.real_port],
        }
        scores = [
            {"rank": rank, "bits": bits, "sgcs": 1 - 10 ** (error_db / 10)}
            for rank, curve in manifest.validation.items()
            for bits, error_db in curve.items()
        ]
        show_with_table(results, "held_out", scores, as_json)
        return
    results["held_out_samples"] = manifest.held_out_samples
    table = [
        {
            "bits": bits,
            "nmse_db": nmse_db,
            "float_nmse_db": manifest.float_nmse_db,
            "default_db": manifest.baseline.get(bits),
        }
        for bits, nmse_db in manifest.validation.items()
    ]
    show_with_table(results, "held_out", table, as_json)
    if default:
        full = max(manifest.validation)
        stderr.print(str(Comparison(full, manifest.validation[full], manifest.baseline[full])))

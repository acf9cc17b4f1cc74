"""The command that writes a model as two whole ONNX graphs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show


def export(
    name: Annotated[str, Argument(help="A TransNet+ model of channels: see `mimolink models`.")],
    out: Annotated[Path, Option(help="The folder for encoder.onnx and decoder.onnx.")],
    bits: options.Bits = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Write a model's encoder, from CSI to bytes, and its decoder, for any ONNX runtime."""
    from mimolink.link import exporting

    header = exporting.export(name, out, bits, models)
    results = {
        "codec": header.codec,
        "id": header.model_id,
        "bits": header.bits,
        "csi": "float32 (batch, {}, {}, 2)".format(*header.layout.shape),
        "packed": f"uint8 (batch, {header.row_bytes})",
        "out": str(out),
    }
    show(results, as_json)

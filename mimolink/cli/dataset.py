"""The command that writes a dataset for another vendor."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mimolink.cli import options
from mimolink.cli.results import show_with_table


@options.reads_csi
def dataset(
    file: options.CsiFile,
    codec: Annotated[str, Option(help="A two-sided model, among --models.")],
    out: Annotated[Path, Option(help="An .h5 file.")],
    rank: Annotated[int | None, Option(help="1, or all the layers of --precoders.")] = None,
    subbands: options.Subbands = None,
    models: options.Models = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Write target CSI with a model's latent values, for another vendor to train an encoder."""
    from mimolink.csi.io.source import CsiSource
    from mimolink.link.dataset import write_dataset

    source = CsiSource.open(file, **reading)
    results = write_dataset(source, codec, out, rank=rank, subbands=subbands, models=models)
    show_with_table(results, "targets", results.pop("targets"), as_json)

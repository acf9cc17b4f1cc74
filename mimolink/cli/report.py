"""The command that writes the report."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mimolink.cli import options
from mimolink.cli.results import show

section = options.panel("What to report on")


@options.reads_csi
def report(
    out: Annotated[Path, Option(help="The folder for report.html, report.json and the plots.")],
    data: Annotated[
        Path | None, section(help="Your own CSI, for every codec that fits it.")
    ] = None,
    indoor: Annotated[Path | None, section(help="COST 2100 indoor test channels.")] = None,
    outdoor: Annotated[Path | None, section(help="COST 2100 outdoor test channels.")] = None,
    precoding: Annotated[
        Path | None, section(help="Channels on which to compare precoders with etype2.")
    ] = None,
    subbands: Annotated[
        int | None, section(help="Of --precoding's precoders; as in TS 38.214 by default.")
    ] = None,
    uplink_symbols: Annotated[
        int | None,
        section(help="Send each set of CSI over a noisy uplink too, in so many symbols."),
    ] = None,
    moving: Annotated[
        str | None, section(help="A scenario, such as uma, in which to track and predict UEs.")
    ] = None,
    images: Annotated[
        Path | None, section(help="Test tiles: a folder, a .npy or CIFAR-10's archive.")
    ] = None,
    linear_fit: Annotated[
        Path | None, section(help="Training tiles, for the linear image baseline.")
    ] = None,
    photos: Annotated[Path | None, section(help="A folder of photographs.")] = None,
    codec: Annotated[
        list[str] | None,
        Option(help="A codec or image model to show: repeat it for more. By default, all."),
    ] = None,
    samples: Annotated[int | None, Option(min=2, help="The most to score of each set.")] = None,
    *,
    models: options.Models = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Compare the codecs with baselines, in tables and plots.

    Each plot is a PNG, a PDF and a CSV. With no data, it draws channels and uses our photograph.
    """
    from mimolink.report.contents import write_report
    from mimolink.report.page import PAGE, TABLES

    write_report(
        out,
        data=data,
        indoor=indoor,
        outdoor=outdoor,
        precoding=precoding,
        subbands=subbands,
        uplink_symbols=uplink_symbols,
        moving=moving,
        images=images,
        linear_fit=linear_fit,
        photos=photos,
        codec=codec or (),
        samples=samples,
        models=models,
        device=device,
        **reading,
    )
    show({"page": str(out / PAGE), "figures": str(out / TABLES)}, as_json)

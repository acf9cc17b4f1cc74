"""The `mimolink` command, also as python -m mimolink."""

import os
import signal
import sys
from collections.abc import Callable

import typer

from mimolink.cli import (
    calibrate,
    csi,
    dataset,
    demo,
    export,
    generate,
    images,
    import_model,
    report,
    services,
)
from mimolink.core.exits import reporting_errors
from mimolink.core.garbage import collect_seldom

app = typer.Typer(
    help="A learned MIMO radio link: CSI feedback, and images over the channel.",
    epilog="To train a model: python -m trainer --help",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
)


def add_panel(title: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=title)(command)


add_panel(
    "Start here",
    demo.demo,
    csi.feedback,
    images.send_image,
    generate.generate,
    services.models,
    report.report,
)
add_panel(
    "Each half, with no server", csi.encode, csi.decode, images.encode_image, images.decode_image
)
add_panel(
    "Your own models",
    calibrate.calibrate,
    import_model.import_model,
    export.export,
    dataset.dataset,
)
add_panel("The services", services.up, services.health, services.traffic)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads already fill the cores
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts and children go too
    collect_seldom()
    with reporting_errors():
        app(prog_name="mimolink")


if __name__ == "__main__":
    main()

"""The commands that run, query and exercise the services."""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count, cycle
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show_table
from mimolink.errors import MimolinkError, SetupError, UnavailableError

if TYPE_CHECKING:
    from mimolink.v1.models_pb2 import ModelInfo

OWN = "Your own"
MODEL_GROUPS = {  # the first that matches a name has it
    "Start with these": "paths|transnet-indoor-16|vit-mimo-photo",
    "More of TransNet+": r"transnet-((in|out)door-\d+|indoor-linear|uma)",
    "5G's codebooks, to compare with": "etype2|etype2-doppler|type1",
    "ViT-MIMO, for images of 32 by 32": r"vit-mimo-\d+",
}


def up(
    port: Annotated[int, Option(envvar="MIMOLINK_PORT", help="The UE's.")] = 50051,
    bs_port: Annotated[int, Option(help="The BS's.")] = 50052,
    metrics_port: Annotated[int, Option(envvar="MIMOLINK_METRICS_PORT", help="The UE's.")] = 9464,
    bs_metrics_port: Annotated[int, Option(help="The BS's.")] = 9465,
    models: options.Models = None,
    device: options.Device = "auto",
) -> None:
    """Run both services until interrupted.

    MIMOLINK_* variables set their other flags.
    """
    from mimolink.client.processes import LOOPBACK, running
    from mimolink.core.progress import stderr

    if models:
        from mimolink.runtime.folder import find_model_folders

        find_model_folders(models)  # or each service would complain of it
    _end_quietly_on_signals()
    host = os.environ.get("MIMOLINK_HOST", "")
    bs_host = LOOPBACK if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    flags = [f"--device={device}", *([f"--models={models}"] if models else [])]
    ue_flags = [*flags, f"--metrics-port={metrics_port}"]
    stderr.print("Starting a UE and a BS.")
    with (
        running("bs_service", bs_port, [*flags, f"--metrics-port={bs_metrics_port}"]) as bs,
        running("ue_service", port, [*ue_flags, f"--bs={bs_host}:{bs.port}"]) as ue,
    ):
        print(f"The UE is on port {ue.port}, and the BS on port {bs.port}.", flush=True)
        while bs.process.poll() is None and ue.process.poll() is None:
            time.sleep(0.2)
        raise SetupError("one service has ended, so the other is stopped.")


def models(
    models: options.Models = None,
    ue: Annotated[
        str | None, options.running(envvar="MIMOLINK_UE", help="Ask the service at HOST:PORT.")
    ] = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    as_json: options.Json = False,
) -> None:
    """List the codecs and models, with their accuracy and training data."""
    from google.protobuf.json_format import MessageToDict

    if ue:
        from mimolink.client.connection import Connection
        from mimolink.rpc.transport import Tls

        with Connection(ue, tls=Tls(tls_ca, tls_cert, tls_key)) as connection:
            listed = connection.models()
    else:
        from mimolink.registry import SHIPPED
        from mimolink.registry.untrained import registered_codecs
        from mimolink.rpc.listing import describe
        from mimolink.runtime.folder import ModelFolder, find_model_folders

        paths = (
            path for root in filter(None, (SHIPPED, models)) for path in find_model_folders(root)
        )
        listed = describe(
            (ModelFolder.open(path).manifest for path in paths), registered_codecs().values()
        )
    if as_json:
        print(
            json.dumps(
                {
                    "models": [
                        MessageToDict(info, preserving_proto_field_name=True) for info in listed
                    ]
                }
            )
        )
        return
    _show_by_group(listed)


def _show_by_group(listed: Sequence["ModelInfo"]) -> None:
    groups: dict[str, list[dict[str, str | None]]] = {title: [] for title in (OWN, *MODEL_GROUPS)}
    for info in listed:
        fitting = (title for title, names in MODEL_GROUPS.items() if re.fullmatch(names, info.name))
        groups[next(fitting, OWN)].append(_model_row(info))
    for number, title in enumerate(filter(groups.get, groups)):
        print("\n" * bool(number) + f"{title}:")
        show_table(groups[title])


def _model_row(info: "ModelInfo") -> dict[str, str | None]:
    accuracy = None
    if info.nmse_db:
        accuracy = f"NMSE {info.nmse_db[max(info.nmse_db)]:.2f} dB ({info.measured_on})"
    elif info.psnr_db:
        accuracy = f"PSNR {info.psnr_db[10]:.2f} dB at 10 dB ({info.measured_on})"
    return {
        "name": info.name,
        "takes": info.summary,
        "accuracy": accuracy,
        "trained on": info.trained_on or None,
    }


def traffic(
    ue: Annotated[str, Option(envvar="MIMOLINK_UE", help="HOST:PORT.")] = "127.0.0.1:50051",
    scenario: Annotated[str, Option(help="indoor or outdoor.")] = "indoor",
    rate: Annotated[float, Option(min=0.01, help="Requests a second.")] = 10,
    batch: Annotated[int, Option(min=1, max=128, help="Samples in a request.")] = 16,
    codec: options.CodecName = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
) -> None:
    """Send every kind of request until interrupted, to fill the dashboard."""
    from mimolink.channels.cost2100 import BLOCK
    from mimolink.channels.generate import generate
    from mimolink.client.link import Link
    from mimolink.core.progress import stderr
    from mimolink.image.files import PHOTOGRAPH, read_image
    from mimolink.rpc.transport import Tls

    _end_quietly_on_signals()
    thumbnail, complaint = read_image(PHOTOGRAPH)[0][::4, ::4], None
    with Link(ue, tls=Tls(tls_ca, tls_cert, tls_key), timeout=10) as link, ExitStack() as stack:
        moving = {
            stack.enter_context(link.track("paths", 128, ue=f"at-{speed}-kmh")): cycle(
                generate("outdoor", 1, speed, steps=BLOCK, speed_kmh=speed)[0]
            )
            for speed in (3, 30)
        }
        for seed in count(time.time_ns()):
            channels = generate(scenario, BLOCK - BLOCK % batch, seed)
            try:
                for start in range(0, len(channels), batch):
                    due = time.monotonic() + 1 / rate
                    link.feedback(channels[start : start + batch], codec)
                    for track, estimates in moving.items():
                        track.feedback(next(estimates), time=time.time())
                    time.sleep(max(due - time.monotonic(), 0))
                link.feedback(channels[:batch], "paths", rank=1)
                for scheme in ("separate", "joint"):
                    link.feedback(
                        channels[:batch],
                        "paths",
                        rank=1,
                        uplink="fading",
                        uplink_symbols=64,
                        uplink_snr_db=5,
                        uplink_scheme=scheme,
                    )
                link.send_image(thumbnail)
                complaint = None
            except MimolinkError as error:
                if str(error) != complaint:
                    stderr.print(complaint := str(error))
                time.sleep(1)


def health(
    address: Annotated[str, Argument(help="HOST:PORT of a UE or a BS.")],
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
) -> None:
    """Succeed if a service is serving, for health checks."""
    from mimolink.client.connection import Connection
    from mimolink.rpc.transport import Tls

    with Connection(address, tls=Tls(tls_ca, tls_cert, tls_key), timeout=3) as connection:
        if not connection.is_serving():
            raise UnavailableError(f"nothing is serving at {address}.")


def _end_quietly_on_signals() -> None:
    """A signal is how these commands are meant to end."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))

"""The BS's own flags."""

from pathlib import Path

from pydantic import Field

from mimolink.rpc.server.settings import MetricsPort, Port, ServiceSettings


class BsSettings(ServiceSettings, cli_prog_name="python -m bs_service"):
    """The BS service. Each flag is also a variable: --max-queue is MIMOLINK_MAX_QUEUE."""

    port: Port = 50052
    metrics_port: MetricsPort = 9465
    collect: Path | None = Field(default=None, description="Keep the true CSI in this folder.")
    collect_mib: float = Field(
        default=1024, ge=1, description="The oldest of it goes past this size."
    )

"""The UE's own flags."""

from pydantic import Field

from mimolink.rpc.server.settings import MetricsPort, Port, ServiceSettings


class UeSettings(ServiceSettings, cli_prog_name="python -m ue_service"):
    """The UE service. Each flag is also a variable: --max-queue is MIMOLINK_MAX_QUEUE."""

    port: Port = 50051
    metrics_port: MetricsPort = 9464
    bs: str = Field(
        default="127.0.0.1:50052", description="HOST:PORT of the BS, or of all replicas."
    )
    monitor_share: float = Field(
        default=1, ge=0, le=1, description="The share of reports that carry the true CSI to the BS."
    )
    max_nmse_db: float | None = Field(
        default=None,
        le=100,
        description="The default model keeps each sample that it codes to this, unless a request "
        "gives its own limit: -25.",
    )

"""The flags of a service. Each is also a variable: --metrics-port is MIMOLINK_METRICS_PORT."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic_settings import BaseSettings

Port = Annotated[int, Field(ge=0, le=65535, description="For gRPC; 0 for any free one.")]
MetricsPort = Annotated[
    Port | Literal["any"], Field(description="For Prometheus; 0 for none, or any for a free one.")
]


class ServiceSettings(
    BaseSettings,
    env_prefix="MIMOLINK_",
    env_ignore_empty=True,
    cli_parse_args=True,
    cli_kebab_case=True,
    cli_implicit_flags=True,
    cli_hide_none_type=True,
    allow_inf_nan=False,
):
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: Port
    metrics_port: MetricsPort
    models: Path | None = Field(default=None, description="A folder of your own models, watched.")
    device: Literal["auto", "cpu", "cuda", "cpu-graphs"] = Field(
        default="auto", description="For the networks."
    )
    workers: int = Field(default=1, ge=1, le=256, description="Processes that share the port.")
    warm: bool = Field(default=True, description="Load every codec at the start, not when used.")
    max_queue: int = Field(default=128, ge=1, description="Large requests held before refusing.")
    tls_cert: Path | None = Field(default=None, description="Serve TLS with this certificate.")
    tls_key: Path | None = Field(default=None, description="Its key.")
    tls_ca: Path | None = Field(default=None, description="The authority that signs peers.")
    tls_mutual: bool = Field(default=False, description="Require clients' certificates too.")
    parent: int | None = Field(default=None, description="Stop when this parent process ends.")

    def take_port(self, name: Literal["port", "metrics_port"], number: int) -> None:
        """Note a port that the system chose, and tell whoever started the service."""
        setattr(self, name, number)
        print(name, number, flush=True)

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.tls_mutual and not (self.tls_cert and self.tls_ca):
            raise ValueError("--tls-mutual needs --tls-cert, --tls-key and --tls-ca")
        return self

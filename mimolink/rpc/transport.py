"""gRPC connections: their options, TLS, and errors as status codes and back."""

import json
import math
import ssl
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import grpc

from mimolink import errors
from mimolink.core import limits
from mimolink.v1 import common_pb2

STATUS_OF = {
    errors.InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.TooFewBitsError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.OutOfStepError: grpc.StatusCode.ABORTED,
    errors.UnknownModelError: grpc.StatusCode.NOT_FOUND,
    errors.LimitExceededError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.OverloadedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.CodecError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceededError: grpc.StatusCode.DEADLINE_EXCEEDED,
}
MESSAGE_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
]
# Every call can safely be repeated, since the services keep no state. The retries outlast the
# reconnection backoff, so the first call after a restart gets through. A stopping server cancels
# the calls that it has not yet begun.
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.05s",
                "maxBackoff": "0.5s",
                "backoffMultiplier": 3,
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
# Trailers that mark a failure as the service's own, and not the connection's: it is not retried.
VERDICT, NO_RETRY = ("mimolink-verdict", "1"), ("grpc-retry-pushback-ms", "-1")
CHANNEL_OPTIONS = [
    *MESSAGE_OPTIONS,
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    ("grpc.per_rpc_retry_buffer_size", 2 * limits.MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # a connection for each channel
]
# Pings find a frozen or vanished peer. Where other replicas can take its calls, they are impatient.
PINGS = [("grpc.keepalive_time_ms", 10_000)]
PINGS_AMONG_REPLICAS = [
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", 1500),
    ("grpc.http2.ping_timeout_ms", 1500),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
CONNECTIONS = 8
PATIENT_SECONDS = 600  # on a link that has proved too slow for impatient pings


@dataclass(frozen=True)
class Tls:
    """PEM files: the authority that signed the peer, and our own certificate and key."""

    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise errors.SetupError("a TLS certificate and its key must be given together.")
        try:  # gRPC itself would only say that it cannot connect
            if self.ca:
                ssl.create_default_context(cafile=self.ca)
            if self.cert:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.cert, self.key, "")
        except OSError as error:
            raise errors.SetupError(
                f"a TLS file is missing, not PEM, or not of its pair: {error}"
            ) from error

    def __bool__(self) -> bool:
        return bool(self.ca or self.cert)

    def client_credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(_read(self.ca), _read(self.key), _read(self.cert))

    def server_credentials(self, mutual: bool) -> grpc.ServerCredentials:
        pair: Any = (_read(self.key), _read(self.cert))
        return grpc.ssl_server_credentials([pair], _read(self.ca) if mutual else None, mutual)


def _read(path: Path | None) -> bytes | None:
    return Path(path).read_bytes() if path else None


def connect(
    address: str,
    tls: Tls | None = None,
    api: Any = grpc,
    retries: bool = True,
    patient: bool = False,
) -> Any:
    """A channel to HOST:PORT, to several IPv4 ones joined by commas, or to any gRPC target."""
    target = f"ipv4:{address}" if "," in address and not address.startswith("ipv") else address
    pings = PINGS_AMONG_REPLICAS if _has_replicas(address) and not patient else PINGS
    options: list[tuple[str, Any]] = [
        *CHANNEL_OPTIONS,
        *pings,
        ("grpc.enable_retries", int(retries)),
    ]
    if not tls:
        return api.insecure_channel(target, options)
    if target.startswith("ipv"):  # or the certificate would have to name the whole list
        options.append(("grpc.default_authority", target.partition(":")[2].split(",")[0]))
    return api.secure_channel(target, tls.client_credentials(), options)


def _has_replicas(address: str) -> bool:
    return "," in address or address.startswith("dns:")


class Channels:
    """Several connections as one channel, for stubs: a service's workers share out connections.

    Among replicas there is a second set, with patient pings. Each connects when it is first used.
    """

    def __init__(self, address: str, tls: Tls | None = None, api: Any = grpc) -> None:
        sets = (False, True) if _has_replicas(address) else (False,)
        self.all = [
            connect(address, tls, api, patient=patient)
            for patient in sets
            for _ in range(CONNECTIONS)
        ]
        self._patient_until = -math.inf

    def unary_unary(self, *arguments: Any, **options: Any) -> "_InTurn":
        return _InTurn(self, [each.unary_unary(*arguments, **options) for each in self.all])

    def stream_stream(self, *arguments: Any, **options: Any) -> "_InTurn":
        return _InTurn(self, [each.stream_stream(*arguments, **options) for each in self.all])

    def turns_patient_after(self, error: grpc.RpcError) -> bool:
        """Whether to send a failed call again, since the link is slow and no replica is frozen.

        A ping waits behind a large message. If gRPC's last retry still ends in a ping's timeout,
        then a replica answered its new connection, which a frozen one does not.
        """
        if slow := len(self.all) > CONNECTIONS and "ping timeout" in (error.details() or ""):
            self._patient_until = time.monotonic() + PATIENT_SECONDS
        return slow

    @property
    def first_in_use(self) -> int:
        return CONNECTIONS if time.monotonic() < self._patient_until else 0


class _InTurn:
    """One method, called on each connection in turn."""

    def __init__(self, channels: Channels, methods: list[Any]) -> None:
        self.channels, self._methods, self._turns = channels, methods, cycle(range(CONNECTIONS))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._next()(*arguments, **options)

    def future(self, *arguments: Any, **options: Any) -> Any:
        return self._next().future(*arguments, **options)

    def _next(self) -> Any:
        return self._methods[self.channels.first_in_use + next(self._turns)]


def from_failure(failure: common_pb2.Failure, peer: str) -> errors.MimolinkError:
    """The error that a stream's message was answered with."""
    code = next((code for code in grpc.StatusCode if code.value[0] == failure.code), None)
    return _error(code, failure.message, peer)


def from_status(error: grpc.RpcError, peer: str) -> errors.MimolinkError:
    """The error that a call's status stands for. peer: who was called, such as "the BS"."""
    code, details = error.code(), error.details() or ""
    lost = code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
    trailers: Any = error.trailing_metadata() or ()
    if lost and VERDICT not in list(trailers):
        return errors.UnavailableError(
            f"{peer} cannot be reached. Check that it is running, its address, and any TLS files."
        )
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return errors.UnavailableError(
            f"{peer} does not offer this call. Are the UE's and the BS's addresses swapped?"
        )
    return _error(code, details, peer)


def _error(code: grpc.StatusCode | None, details: str, peer: str) -> errors.MimolinkError:
    if code == grpc.StatusCode.DEADLINE_EXCEEDED:
        return errors.DeadlineExceededError(f"{peer} did not answer in time.")
    if details.startswith(errors.OverloadedError.PREFIX):
        return errors.OverloadedError(details.removeprefix(errors.OverloadedError.PREFIX))
    kinds = (kind for kind, status in STATUS_OF.items() if status == code)
    return next(kinds, errors.MimolinkError)(details)

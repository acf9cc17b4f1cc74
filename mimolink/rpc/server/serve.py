"""One serving process, from binding its port to a clean stop."""

import asyncio
import gc
import logging
import os
import secrets
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from mimolink.errors import SetupError
from mimolink.registry.catalogue import Catalogue
from mimolink.rpc.images.handlers import ImageHalves
from mimolink.rpc.listing import describe
from mimolink.rpc.server import metrics
from mimolink.rpc.server.admission import Queue
from mimolink.rpc.server.methods import Methods
from mimolink.rpc.server.settings import ServiceSettings
from mimolink.rpc.server.warming import warm
from mimolink.rpc.transport import MESSAGE_OPTIONS, Tls
from mimolink.v1 import image_pb2, models_pb2

DRAIN_SECONDS = 25
WATCH_SECONDS = 0.5
LAST_SECONDS = 1  # for replies on their way, and for streams that are not ours, such as Watch
MOST_PENDING = 2**20  # past its own limit gRPC drops calls uncounted, so ours must come first
SERVER_OPTIONS = [
    *MESSAGE_OPTIONS,
    # Clients look up DNS again only when a connection closes, and so find new replicas.
    ("grpc.max_connection_age_ms", 30_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.server.max_pending_requests", MOST_PENDING),
    ("grpc.server.max_pending_requests_hard_limit", MOST_PENDING),
    # What a request may send before we ask to read it: 32 samples, so that they need no second
    # round trip. Each waiting call may hold that much, so it does not grow with the traffic.
    ("grpc.http2.lookahead_bytes", 2**18 + 2**12),
    ("grpc.http2.bdp_probe", 0),
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Host:
    """What a service's own handlers are built on."""

    catalogue: Catalogue
    methods: Methods
    queue: Queue
    images: ImageHalves
    tls: Tls


Service = Callable[[Any, Host], AbstractAsyncContextManager[None]]


async def serve(settings: ServiceSettings, service: Service, shares_port: bool) -> None:
    tls = Tls(settings.tls_ca, settings.tls_cert, settings.tls_key)
    server = grpc.aio.server(options=[*SERVER_OPTIONS, ("grpc.so_reuseport", int(shares_port))])
    catalogue = Catalogue(settings.models, settings.device)
    if settings.warm:
        warm(catalogue)
    _publish(catalogue, settings)
    queue = Queue(settings.max_queue)
    methods, images = Methods(server, queue), ImageHalves(catalogue, queue)
    replica = secrets.token_hex(8)

    async def list_models(_: Any, response: models_pb2.ListModelsResponse) -> None:
        live = (model.manifest for model in catalogue.store.models if not model.retired)
        response.models.extend(describe(live, catalogue.registered.values()))
        response.device, response.replica = catalogue.runtime.device, replica
        response.decoder_ids.extend(model.manifest.id for model in catalogue.store.models)

    methods.add(models_pb2, ListModels=list_models)
    methods.add(image_pb2, **images.methods)
    async with service(settings, Host(catalogue, methods, queue, images, tls)):
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for name in methods.services:
            await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        names = [*methods.services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        gc.freeze()  # so that collections, which stall every request, skip all that start-up made

        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        address = _bind(server, settings, tls)  # only now, when the models are warm
        await server.start()
        log.info(
            "%s is serving on %s, with the networks on %s and metrics on port %s",
            methods.services[-1],
            address,
            catalogue.runtime.device,
            settings.metrics_port or "none",
        )
        await _watch(catalogue, settings, stop)
        await checks.enter_graceful_shutdown()
        stopping = asyncio.create_task(server.stop(DRAIN_SECONDS))
        await asyncio.wait(
            [stopping, asyncio.create_task(methods.drain())], return_when=asyncio.FIRST_COMPLETED
        )
        await server.stop(LAST_SECONDS)
    log.info("stopped")


def _bind(server: grpc.aio.Server, settings: ServiceSettings, tls: Tls) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"{host}:{settings.port}"
    try:
        if tls.cert:
            server.add_secure_port(address, tls.server_credentials(settings.tls_mutual))
        else:
            server.add_insecure_port(address)
    except RuntimeError as error:
        raise SetupError(
            f"cannot listen on {address}: it is in use. Give another --port."
        ) from error
    return address


async def _watch(catalogue: Catalogue, settings: ServiceSettings, stop: asyncio.Event) -> None:
    """Load models as they arrive, until it is time to stop."""
    while not stop.is_set() and settings.parent in (None, os.getppid()):
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), WATCH_SECONDS)
        before = catalogue.store.models
        for failure in await asyncio.to_thread(catalogue.refresh) if settings.models else ():
            log.warning("%s The models in use stay.", failure)
            metrics.RELOAD_FAILURES.inc()
        if catalogue.store.models is not before:
            for model in before:
                metrics.MODELS.labels(model.manifest.name, model.manifest.id).set(0)
            _publish(catalogue, settings)
            gc.collect()  # a dropped model refers to itself, and a full collection is rare


def _publish(catalogue: Catalogue, settings: ServiceSettings) -> None:
    runtime = catalogue.runtime
    wanted = "cuda" if settings.device in ("auto", "cuda") and runtime.cuda_installed else "cpu"
    metrics.DEVICE.labels(runtime.device, wanted).set(1)
    for model in reversed(catalogue.store.models):  # the live ones last
        metrics.MODELS.labels(model.manifest.name, model.manifest.id).set(not model.retired)

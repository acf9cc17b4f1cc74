"""A service's entry point: its flags, its metrics port, and one serving process or several."""

import multiprocessing
import os
import platform
import signal
import socket
import sys
from multiprocessing.connection import wait
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from mimolink.core.exits import reporting_errors
from mimolink.core.garbage import collection_paused
from mimolink.errors import SetupError
from mimolink.rpc.server.logs import start_logging
from mimolink.rpc.server.settings import ServiceSettings

# The heavy imports wait for the flags: --help stays quick, and these variables take effect.
# ruff: noqa: PLC0415
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "GRPC_VERBOSITY": "ERROR"}


def launch(settings_type: type[ServiceSettings], service: str) -> None:
    """service: module:name of the async context manager that adds the service's own methods."""
    with reporting_errors():
        settings = settings_type()  # type: ignore[call-arg]
        if platform.system() == "Windows":
            raise SetupError("the services do not run on Windows. Use `docker compose up`, or WSL.")
        # Start-up has nothing to undo, and a library's callback could swallow a SystemExit.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        os.environ.update(ENVIRONMENT | dict(os.environ))
        shares_port = settings.workers > 1 or not settings.port
        with _reserve_port(settings) as reserved:
            if settings.port:
                reserved.close()
            else:
                settings.take_port("port", reserved.getsockname()[1])
            if settings.workers > 1:
                _supervise(settings, service)
            else:
                with collection_paused():
                    from mimolink.rpc.server.metrics import serve_metrics

                serve_metrics(settings)
                _work(settings, service, shares_port)


def _reserve_port(settings: ServiceSettings) -> socket.socket:
    """Bind it at once, for gRPC to share later. To listen would pass for being ready."""
    reserved = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    try:
        if settings.port:  # a service that has just stopped must not be in the way
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind((settings.host, settings.port))
    except OSError as error:
        raise SetupError(
            f"cannot listen on {settings.host}:{settings.port} ({os.strerror(error.errno or 0)}). "
            "Give another --host or --port."
        ) from error
    # Only now, or workers would quietly share a port with another service's.
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return reserved


def _work(settings: ServiceSettings, service: str, shares_port: bool) -> None:
    with reporting_errors():
        with collection_paused():
            import uvloop

            from mimolink.core.heaps import keep_message_buffers, limit_heaps
            from mimolink.rpc.server.serve import serve

            add_methods = resolve_name(service)
        start_logging()
        limit_heaps()
        keep_message_buffers()
        uvloop.run(serve(settings, add_methods, shares_port))


def _supervise(settings: ServiceSettings, service: str) -> None:
    """Run the workers until told to stop, or until one of them ends."""
    from mimolink.core.parallel import THREADS_VARIABLE, cores
    from mimolink.rpc.server.metrics import serve_metrics

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="mimolink-metrics-") as folder:
        serve_metrics(settings, folder)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ.setdefault(THREADS_VARIABLE, str(max(cores() // settings.workers, 1)))
        arguments = (settings.model_copy(update={"parent": os.getpid()}), service, True)
        context = multiprocessing.get_context("spawn")
        workers = [context.Process(target=_work, args=arguments) for _ in range(settings.workers)]
        for worker in workers:
            worker.start()
        try:
            while not wait([worker.sentinel for worker in workers], timeout=1):
                if settings.parent not in (None, os.getppid()):
                    return
            raise SetupError("a worker has ended, so the service stops.")
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join()

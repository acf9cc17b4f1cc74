"""Services at the far end of a slow link, which a proxy on loopback stands in for."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import mimolink
from mimolink.rpc import transport


@contextmanager
def slow_link(port, bytes_a_second):
    """Yields the address of a proxy that paces what comes back from the port."""

    def pump(source, target, rate):
        with suppress(OSError), target:
            while data := source.recv(2**14):
                time.sleep(len(data) / rate)
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far, float("inf")), (far, near, bytes_a_second)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_a_message_that_outlasts_the_pings_among_replicas_gets_through(pair, indoor, monkeypatch):
    hasty = dict(transport.PINGS_AMONG_REPLICAS) | {"grpc.http2.ping_timeout_ms": 100}
    monkeypatch.setattr(transport, "PINGS_AMONG_REPLICAS", [*hasty.items()])
    with (
        slow_link(pair[0].service.port, 2e5) as address,
        mimolink.Link(f"{address},{address}") as link,
    ):
        assert link.feedback(indoor[:40], "transnet-indoor-16").nmse_db < -25
        assert link._channel.first_in_use

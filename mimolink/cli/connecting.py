"""The link that a command works over."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mimolink.client.link import Link
from mimolink.client.processes import private_pair
from mimolink.rpc.transport import Tls

TlsFiles = tuple[Path | None, Path | None, Path | None]


@contextmanager
def open_link(
    ue: str | None,
    models: Path | None,
    device: str,
    tls: TlsFiles = (None, None, None),
    warm: bool = False,
) -> Iterator[Link]:
    """Without `ue`, to a private pair. A user's models are warmed, which checks them."""
    with ExitStack() as stack:
        link = (
            Link(ue, tls=Tls(*tls))
            if ue
            else Link(stack.enter_context(private_pair(models, device, warm=warm or bool(models))))
        )
        yield stack.enter_context(link)

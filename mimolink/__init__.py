"""A learned MIMO radio link: CSI feedback and image transmission, as services or in process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mimolink.errors import MimolinkError, OutOfStepError

if TYPE_CHECKING:
    from mimolink.channels.generate import generate
    from mimolink.client.images import FedBack
    from mimolink.client.link import Link
    from mimolink.client.local import codec, image_model
    from mimolink.csi.codecs.codewords import Codewords
    from mimolink.csi.codecs.ideal import eigenvectors, sgcs
    from mimolink.csi.codecs.interface import Codec
    from mimolink.csi.io.source import CsiSource
    from mimolink.csi.signal.nmse import nmse_db
    from mimolink.link.dataset import write_dataset
    from mimolink.link.exporting import export
    from mimolink.link.importing import import_model
    from mimolink.report.contents import write_report
    from mimolink.rpc.transport import Tls

__all__ = [
    "Codec",
    "Codewords",
    "CsiSource",
    "FedBack",
    "Link",
    "MimolinkError",
    "OutOfStepError",
    "Tls",
    "codec",
    "eigenvectors",
    "export",
    "generate",
    "image_model",
    "import_model",
    "nmse_db",
    "sgcs",
    "write_dataset",
    "write_report",
]

# Imported on first use, so that a client needs no ONNX Runtime and commands start quickly.
_HOMES = {
    "Codec": "csi.codecs.interface",
    "Codewords": "csi.codecs.codewords",
    "CsiSource": "csi.io.source",
    "FedBack": "client.images",
    "Link": "client.link",
    "Tls": "rpc.transport",
    "codec": "client.local",
    "eigenvectors": "csi.codecs.ideal",
    "export": "link.exporting",
    "generate": "channels.generate",
    "image_model": "client.local",
    "import_model": "link.importing",
    "nmse_db": "csi.signal.nmse",
    "sgcs": "csi.codecs.ideal",
    "write_dataset": "link.dataset",
    "write_report": "report.contents",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mimolink' has no attribute {name!r}")
    return getattr(import_module(f"mimolink.{_HOMES[name]}"), name)

"""Writes a TransNet+ model as two ONNX files that need nothing of ours to run."""

from pathlib import Path

import onnx

from mimolink.core.files import replacing
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.codecs.transnet.graphs import decoder_graph, encoder_graph
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests.base import DECODER, ENCODER

PRODUCER = "mimolink export"  # an ONNX file names its producer within its first bytes


def export(
    name: str, out: str | Path, bits: int | None = None, models: str | Path | None = None
) -> Header:
    """Write encoder.onnx and decoder.onnx in `out`, and return the header of their codewords.

    The encoder takes float32 (batch, angles, taps, 2) to uint8 (batch, bytes), which is
    `Codewords.packed`, and the decoder takes that back. models: a folder of your own.
    """
    out, models = Path(out), Path(models) if models else None
    _check_folder(out, models)
    header, graphs = whole_graphs(Catalogue(models, "cpu"), name, bits)
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / ENCODER) as encoder, replacing(out / DECODER) as decoder:
        encoder.write_bytes(graphs[ENCODER])
        decoder.write_bytes(graphs[DECODER])
    return header


def whole_graphs(catalogue: Catalogue, name: str, bits: int | None = None) -> tuple[Header, Files]:
    """Each graph's metadata names the model, its id and the bits, which a BS must be told."""
    codec = catalogue.codecs_named(name)[0]
    if not isinstance(codec, TransNetCodec):
        raise InvalidInputError(
            f"{name} cannot be exported. Only a TransNet+ model of channels with no calibration "
            "can, such as transnet-indoor-16."
        )
    header = codec.header(Layout((codec.spec.antennas, codec.spec.taps)), bits)
    files, graphs = catalogue.store.versions(name, "csi")[0].folder.read(), {}
    metadata = {"codec": header.codec, "model_id": header.model_id, "bits": str(header.bits)}
    for file, build in ((ENCODER, encoder_graph), (DECODER, decoder_graph)):
        model = onnx.load_from_string(build(codec.aligner, files, codec.format(header.bits)))
        model.producer_name = PRODUCER
        onnx.helper.set_model_props(model, metadata)
        graphs[file] = model.SerializeToString()
    return header, graphs


def _check_folder(out: Path, models: Path | None) -> None:
    """A model's own networks have the same two names, and must be neither replaced nor mimicked."""
    if out.is_file():
        raise InvalidInputError(f"{out} is a file. Give the folder for {ENCODER} and {DECODER}.")
    if models and models.resolve() in (out.resolve(), out.resolve().parent):
        raise InvalidInputError(
            f"{out} would be taken for a damaged model in {models}. Choose a folder outside it."
        )
    for path in (out / ENCODER, out / DECODER):
        if path.is_file() and PRODUCER.encode() not in path.read_bytes()[:64]:
            raise InvalidInputError(
                f"{path} exists, and is not an earlier export. Choose another folder."
            )

"""From two ONNX files and sample CSI to the contents of a model folder."""

from typing import NamedTuple

import numpy as np

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.imported.convention import from_channels, from_rows, to_channels, to_rows
from mimolink.csi.codecs.imported.latent_fitting import fit_latent, index_count
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.codecs.imported.pairing import batched, pair_up
from mimolink.csi.codecs.imported.search import Search
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.nmse import nmse_db
from mimolink.csi.signal.transforms import norms
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.imported import LATENT, Convention, ImportedSpec
from mimolink.runtime.manifests.transnet import QUANTISER

CHECKED_ROWS, CHUNK = 16, 64
POOL = "import"


class Fit(NamedTuple):
    spec: ImportedSpec
    files: Files
    float_nmse_db: float  # on the held-out samples, with no quantiser


def fit_network(
    encoder_file: OnnxFile,
    decoder_file: OnnxFile,
    known: Csi,
    held_out: Csi,
    layout: Layout,
    convention: Convention | None = None,
) -> Fit:
    """convention: the network's, if it is known."""
    pair = pair_up(encoder_file, decoder_file, layout)
    convention = convention or Search(pair, known, layout).best()

    channels = to_channels(known, layout, convention)
    rows, _ = to_rows(channels[norms(channels) > 0], convention)
    encoder = batched(encoder_file, pair.encoder, rows[:CHECKED_ROWS])
    latents = in_chunks(POOL, CHUNK, encoder, rows)
    if not np.isfinite(latents).all() or not np.ptp(latents, 0).any():
        raise InvalidInputError(
            f"{encoder_file.name} gives NaN or infinity for some of this CSI, or the same values "
            "for all of it. Give varied CSI, like its training data."
        )
    decoder = batched(decoder_file, pair.decoder, latents[:CHECKED_ROWS])
    levels = np.linalg.norm(rows - np.float64(convention.offset), axis=1)
    indices = index_count(latents, decoder)
    quantiser = (
        {QUANTISER: b"", LATENT: b""}
        if indices
        else fit_latent(latents, levels, decoder).to_files()
    )

    def in_floats(csi: Csi) -> Csi:
        rows, codes = to_rows(to_channels(csi, layout, convention), convention)
        channels = from_rows(decoder(encoder(rows)), codes, convention)
        return from_channels(channels, layout, convention)

    spec = ImportedSpec(
        convention=convention,
        values=latents.shape[1],
        indices=indices,
        encoder_input=encoder.shape,
        decoder_input=decoder.shape,
    )
    files = {ENCODER: encoder.graph, DECODER: decoder.graph} | quantiser
    return Fit(spec, files, nmse_db(held_out, in_chunks(POOL, CHUNK, in_floats, held_out)) or 0)

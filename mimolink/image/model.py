"""ViT-MIMO for tiles of 32 by 32, at run time."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.channels.rayleigh import complex_normal
from mimolink.core.arrays import Float32Array
from mimolink.core.parallel import IMAGE_POOL, cut, in_chunks
from mimolink.image.blind import cancel_leaks, despread_coherently
from mimolink.image.codec import Decoded, ImageCodec
from mimolink.image.metrics import psnr_db
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import Part, Pixels, Shape, cut_into_parts, from_tiles, to_tiles
from mimolink.radio.spreading import spread
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.manifests.image import ImageSpec
from mimolink.runtime.sessions import Runtime

CHUNK_TILES, GPU_CHUNK_TILES = 16, 64
REPORTED_SNRS_DB = (1, 5, 10, 15, 19)
LOUDEST = 1e4  # symbols have unit power, so that one beyond this is all noise


class ImageModel(ImageCodec):
    """Each tile is coded alone, into one block of symbols."""

    def __init__(
        self, name: str, spec: ImageSpec, files: Files, runtime: Runtime, network: dict[str, Any]
    ) -> None:
        """network: the trainer's settings, as the manifest has them."""
        self._carriers = spec.carriers(network)
        self.name, self.id, self.spec = name, content_id(spec, files), spec
        self.uses, self.svd = spec.uses, spec.svd
        self.stream_counts = range(spec.antennas, spec.antennas + 1)
        self._encoder, self._decoder = runtime.load(files[ENCODER]), runtime.load(files[DECODER])
        self.on_gpu = runtime.is_bound
        self._chunk = GPU_CHUNK_TILES if self.on_gpu else CHUNK_TILES
        self.encoding_seconds = self.decoding_seconds = self._time_a_tile()

    def parts(self, shape: Shape, most_blocks: int) -> list[Part]:
        return cut_into_parts(shape, most_blocks)

    def encode(self, image: Pixels, streams: Streams) -> Matrices:
        def encode_chunk(pixels: Pixels, precoder: Matrices, heatmap: Float32Array) -> Matrices:
            values = self._encoder(pixels / np.float32(255), np.ascontiguousarray(heatmap))
            return precoder @ spread(values.reshape(*heatmap.shape, -1)).view(np.complex64)

        tiles = to_tiles(image)
        per_tile = _for_each(len(tiles), streams.precoder, streams.heatmap)
        return in_chunks(IMAGE_POOL, self._chunk, encode_chunk, tiles, *per_tile)

    def decode(self, received: Matrices, streams: Streams, shape: Shape) -> Decoded:
        def decode_chunk(symbols: Matrices, equaliser: Matrices, heatmap: Float32Array) -> Pixels:
            with np.errstate(all="ignore"):
                reals = _within((equaliser @ symbols).view(np.float32), -LOUDEST, LOUDEST)
            symbols = cancel_leaks(reals.view(np.complex64))
            values = despread_coherently(symbols, heatmap[:, 0], self._carriers)
            tiles = self._decoder(
                values.reshape(*heatmap.shape, -1, 2), np.ascontiguousarray(heatmap)
            )
            return np.rint(_within(tiles, 0, 1) * 255).astype(np.uint8)

        per_tile = _for_each(len(received), streams.equaliser, streams.heatmap)
        tiles = in_chunks(IMAGE_POOL, self._chunk, decode_chunk, received, *per_tile)
        return Decoded(from_tiles(tiles, shape))

    def mean_psnr_db(self, tiles: Pixels, snr_db: float) -> float:
        return float(self.psnrs_db(tiles, snr_db).mean())

    def psnrs_db(self, tiles: Pixels, snr_db: float) -> NDArray[np.float64]:
        """The paper's measure: each tile is an image, with a Rayleigh draw of its own."""
        channels = reporting_channels(len(tiles), self.spec.antennas)
        rng = np.random.default_rng(1)
        figures = [
            psnr_db(part, self.simulate(part, draws, snr_db, rng))
            for part, draws in cut(1024, tiles, channels)
        ]
        return np.concatenate(figures)

    def _time_a_tile(self) -> float:
        """The decoder's CPU seconds for one tile."""
        symbols = np.ones((1, self.spec.antennas, self.spec.uses, 2), np.float32)
        started = time.thread_time()
        self._decoder(symbols, np.ones((1, self.spec.antennas), np.float32))
        return time.thread_time() - started


def reporting_channels(count: int, antennas: int) -> Matrices:
    """The draws behind every reported figure, for models and baselines alike."""
    return complex_normal(np.random.default_rng(0), count, antennas, antennas)


def _for_each(tiles: int, *arrays: np.ndarray) -> list[np.ndarray]:
    return [a if len(a) == tiles else np.broadcast_to(a, (tiles, *a.shape[1:])) for a in arrays]


def _within(values: Float32Array, least: float, most: float) -> Float32Array:
    """Clip, and turn NaN to `least`."""
    return np.fmin(np.fmax(values, least), most)

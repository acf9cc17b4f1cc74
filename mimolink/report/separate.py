"""The separate-coding baselines: HEVC, standing in for BPG, and JPEG, in a budget of bytes."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from PIL import Image

from mimolink.channels.rayleigh import noise_variance
from mimolink.core.arrays import Float64Array
from mimolink.core.parallel import in_chunks
from mimolink.core.progress import with_progress
from mimolink.image.metrics import psnr_db
from mimolink.image.streams import Matrices
from mimolink.image.tiling import Pixels

HEADER_BYTES = 24  # about what a BPG file of this size spends beside its payload
QUALITIES = range(51, -1, -1)
JPEG_STEPS = sorted({round(255 * 0.92**rung) for rung in range(66)}, reverse=True)
CHUNK = 256  # small images that one encoder takes
RUNGS_PER_NAT = 9  # of a file's size, roughly
TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
CENTRE = np.array([0, 128, 128], np.float32)
# Slower presets gain nothing on single frames.
X265 = "keyint=1:ipratio=1:ctu=32:info=0:log-level=none:pools=none:frame-threads=1:wpp=0"


def capacity(channels: Matrices, snr_db: float) -> Float64Array:
    """Bits for each channel use, with the antennas' total power shared by water-filling."""
    antennas = channels.shape[2]
    floors = noise_variance(snr_db, antennas) / np.linalg.svdvals(channels).astype(float) ** 2
    level = ((antennas + floors.cumsum(1)) / np.arange(1, antennas + 1)).min(1, keepdims=True)
    return np.log2(np.maximum(level / floors, 1)).sum(1)


def best_psnr_db(images: Pixels, budget_bytes: Float64Array) -> Float64Array:
    """The best quality whose slice fits, or else the mean colour.

    images: (images, height, width, 3). budget_bytes and the result: (..., images).
    """
    best = np.broadcast_to(mean_colour_psnr_db(images), budget_bytes.shape).copy()
    largest = budget_bytes.reshape(-1, len(images)).max(0)
    pending = np.arange(len(images))
    for quality in with_progress(QUALITIES, len(QUALITIES), "HEVC", lambda _: 1):
        if not len(pending):
            break
        sizes, figures = in_chunks("HEVC", CHUNK, partial(_hevc, quality=quality), images[pending])
        best[..., pending] = np.maximum(
            best[..., pending], np.where(sizes <= budget_bytes[..., pending], figures, 0)
        )
        pending = pending[sizes <= largest[pending]]
    return best


def mean_colour_psnr_db(images: Pixels) -> Float64Array:
    """What is scored when no file arrives."""
    flat = np.rint(images.mean((1, 2), keepdims=True)).astype(np.uint8)
    return psnr_db(images, np.broadcast_to(flat, images.shape))


class Ladder:
    """One large image under one codec. Only the qualities that a search visits are coded."""

    def __init__(
        self,
        image: Pixels,
        code: Callable[[Pixels, int], tuple[Float64Array, Float64Array]],
        rungs: Sequence[int],
    ) -> None:
        """rungs: the codec's settings, from the smallest file up, about evenly in log size."""
        self._image, self._code, self._rungs = image[None], code, rungs
        self._coded: dict[int, tuple[float, float]] = {}  # bytes and PSNR

    @classmethod
    def hevc(cls, image: Pixels) -> "list[Ladder]":
        return [cls(image, _hevc, QUALITIES)]

    @classmethod
    def jpeg(cls, image: Pixels) -> "list[Ladder]":
        return [cls(image, partial(_jpeg, chroma), JPEG_STEPS) for chroma in ("4:4:4", "4:2:0")]

    def best_psnr_db(self, budget_bytes: float) -> float:
        """Of the best quality that fits, or else the mean colour. By interpolation search."""
        while True:
            sizes = {rung: size for rung, (size, _) in self._coded.items()}
            fits = max((rung for rung in sizes if sizes[rung] <= budget_bytes), default=-1)
            over = min((rung for rung in sizes if rung > fits), default=len(self._rungs))
            if over == fits + 1:
                flat = mean_colour_psnr_db(self._image)[0]
                return float(max(flat, self._coded.get(fits, (0, 0))[1]))
            distances = {rung: math.log(max(budget_bytes, 1) / sizes[rung]) for rung in sizes}
            near = min(distances, key=lambda rung: abs(distances[rung]), default=over // 2)
            guess = near + round(RUNGS_PER_NAT * distances.get(near, 0))
            rung = min(max(guess, fits + 1), over - 1)
            (size,), (figure,) = self._code(self._image, self._rungs[rung])
            self._coded[rung] = size, figure


def _jpeg(subsampling: str, images: Pixels, step: int) -> tuple[Float64Array, Float64Array]:
    """With flat quantisation tables, which suit PSNR, and optimal Huffman codes."""
    (image,), file = images, io.BytesIO()
    tables = [[step] * 64, [step if subsampling == "4:4:4" else (step + 1) // 2] * 64]
    Image.fromarray(image).save(
        file, "JPEG", qtables=tables, subsampling=subsampling, optimize=True
    )
    return np.array([file.tell()]), psnr_db(images, np.asarray(Image.open(file))[None])


def _hevc(images: Pixels, quality: int) -> tuple[Float64Array, Float64Array]:
    """The bytes and the PSNR of each."""
    planes = np.rint(images @ TO_YCBCR.T + CENTRE).clip(0, 255).astype(np.uint8)
    coded = _x265(planes.transpose(0, 3, 1, 2), quality)
    sizes, decoded = map(np.array, zip(*coded, strict=True))
    restored = (decoded.transpose(0, 2, 3, 1) - CENTRE) @ np.linalg.inv(TO_YCBCR).T
    return sizes, psnr_db(images, np.rint(restored).clip(0, 255).astype(np.uint8))


def _x265(planes: Pixels, quality: int) -> Iterator[tuple[int, Pixels]]:
    """For each image, the bytes of its slice and its decoded planes. Each is coded alone."""
    import av  # noqa: PLC0415 (an optional extra)

    encoder, decoder = av.CodecContext.create("libx265", "w"), av.CodecContext.create("hevc", "r")
    encoder.height, encoder.width = planes.shape[2:]
    encoder.pix_fmt, encoder.time_base = "yuv444p", Fraction(1, 25)
    encoder.options = {"preset": "slow", "tune": "psnr", "x265-params": f"qp={quality}:{X265}"}
    frames = [
        av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "yuv444p") for image in planes
    ]
    for number, frame in enumerate(frames):
        frame.pts = number
    packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
    pictures = (picture for packet in (*packets, None) for picture in decoder.decode(packet))
    for packet, picture in zip(packets, pictures, strict=True):
        yield len(bytes(packet).rsplit(b"\0\0\1", 1)[1]), picture.to_ndarray()

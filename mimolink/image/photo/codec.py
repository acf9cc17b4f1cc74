"""ViT-MIMO for whole photographs, at any ratio and on one to four streams.

The slots are, in order: the digital layer's preamble, the thumbnail, and the coefficients, on some
of which the digital layer lies.
"""

import copy

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array
from mimolink.image.codec import Burst, Decoded, ImageCodec
from mimolink.image.encoded import FIRST_WAVEFORM
from mimolink.image.photo import allocation, digital, first_waveform, receiver, syntax, transform
from mimolink.image.photo.allocation import SLOT_POWER, Planner
from mimolink.image.photo.denoiser import denoise
from mimolink.image.photo.digital import PREAMBLE_SLOTS
from mimolink.image.photo.pilots import Pilots
from mimolink.image.photo.receiver import Heard
from mimolink.image.photo.slots import Slots
from mimolink.image.photo.source import split_image
from mimolink.image.photo.synchronisation import find_burst
from mimolink.image.photo.syntax import WATERS
from mimolink.image.photo.thumbnail import Thumbnail
from mimolink.image.photo.transform import BLOCK, Pyramid
from mimolink.image.photo.variances import Codebook
from mimolink.image.streams import Matrices, Streams
from mimolink.image.tiling import Part, Pixels, Shape, cut_into_parts, tile_count
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER
from mimolink.runtime.manifests.image import CODEBOOK, PHOTO_STREAMS, PhotoSpec
from mimolink.runtime.sessions import Runtime

USUAL_USES = 256
MOST_PREAMBLE_SHARE = 0.25  # of the energy
_READERS = {FIRST_WAVEFORM: first_waveform.read, 2: receiver.read}


class PhotoCodec(ImageCodec):
    stream_counts = PHOTO_STREAMS
    encoding_seconds, decoding_seconds = 0.0014, 0.004
    waveform = 2

    def __init__(self, name: str, spec: PhotoSpec, files: Files, runtime: Runtime) -> None:
        self.name, self.id, self.spec, self.uses = name, content_id(spec, files), spec, USUAL_USES
        self._codebook = Codebook.from_bytes(files[CODEBOOK])
        self._denoiser = runtime.load(files[DECODER], cuda_batches=[1])
        # Compiles the loops, so that no request waits for that.
        line = np.eye(48, dtype=np.uint8)[..., None] * np.full(3, 255, np.uint8)
        self.simulate(line, np.eye(2, dtype=np.complex64)[None], 20, np.random.default_rng(0))

    def for_waveform(self, version: int) -> ImageCodec:
        if version != FIRST_WAVEFORM:
            return super().for_waveform(version)
        decoder = copy.copy(self)
        decoder.waveform = version
        return decoder

    def parts(self, shape: Shape, most_blocks: int) -> list[Part]:
        """Upright bands, so that each has its share of sky and of ground to trade between."""
        return cut_into_parts(shape, most_blocks, upright=True)

    def encode(self, image: Pixels, streams: Streams) -> Matrices:
        slots = Slots(streams, tile_count(image.shape), self.uses)
        values = np.zeros_like(slots.noise)
        height, width, _ = image.shape
        thumbnail, pyramid = Thumbnail(height, width, len(values)), Pyramid(3, height, width)
        preamble, small, body = _sections(values, thumbnail)
        small[:] = thumbnail.encode(image)
        whole, worst = SLOT_POWER * len(values), allocation.worst_noise(slots.noise, streams.snr_db)
        preamble_energy = digital.preamble_energy(worst, MOST_PREAMBLE_SHARE * whole)
        energy = whole - preamble_energy - float(small @ small)

        reserved = len(values) - len(body)
        planner = Planner(slots.noise[reserved:], worst[reserved:], reserved, energy)
        if source := split_image(image, pyramid, self._codebook, planner):
            cancellation.check()
            layout, water = source.allocate(planner)
            body[layout.slots] = source.values[layout.order] * layout.amplitudes(WATERS[water])
            message = np.append(syntax.write_fields(source.description, water), source.coded)
            digital.superpose(body, message, source.stack, planner.worst_noise, energy)
            preamble[:] = digital.preamble(source.stack, preamble_energy)
        else:  # the channel can carry no digital layer, and the receiver will show the thumbnail
            body[:] = np.sqrt((energy + preamble_energy) / len(body))
        return slots.modulate(values)

    def decode(self, received: Matrices, streams: Streams, shape: Shape) -> Decoded:
        slots = Slots(streams, tile_count(shape), self.uses)
        height, width, _ = shape
        thumbnail, pyramid = Thumbnail(height, width, len(slots.noise)), Pyramid(3, height, width)
        values, measured_noise = slots.demodulate(received)
        preamble, small, body = _sections(values, thumbnail)
        _, small_noise, noise = _sections(measured_noise, thumbnail)
        heard = Heard(preamble, body, noise, slots.noise[-len(body) :], len(values) - len(body))
        if not (reading := _READERS[self.waveform](heard, pyramid, self._codebook)):
            return Decoded(thumbnail.decode(small, small_noise), thumbnail_only=True)

        estimate, angles, drawn, drawn_planes = reading
        cancellation.check()
        window = self.spec.window // BLOCK
        blocks = denoise(self._denoiser, window, estimate, drawn[::BLOCK, ::BLOCK])
        cancellation.check()
        planes = transform.inverse_lapped_dct(blocks)[:, :height, :width]
        planes[:, drawn] = drawn_planes
        return Decoded(transform.to_pixels(planes, angles))

    def synchronise(self, recording: Matrices, blocks: int, first: int, streams: int) -> Burst:
        pilots = Pilots.place(first, self.uses, streams)
        places = pilots.blocks * self.uses + pilots.uses
        return find_burst(recording, blocks * self.uses, places, pilots.symbols)


def _sections(slots: Float32Array, thumbnail: Thumbnail) -> list[Float32Array]:
    """Views of the preamble's slots, the thumbnail's, and the body's."""
    return np.split(slots, [PREAMBLE_SLOTS, PREAMBLE_SLOTS + thumbnail.slots])

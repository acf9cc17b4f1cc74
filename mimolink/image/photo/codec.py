"""ViT-MIMO for whole photographs, at any ratio and on one to four streams.

The slots are, in order: the digital layer's preamble, the thumbnail, and the coefficients, on some
of which the digital layer lies.
"""

import copy
from typing import Self

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Floats, Integers
from mimolink.image.codec import Burst, Decoded, ImageCodec
from mimolink.image.photo import allocation, digital, syntax, transform
from mimolink.image.photo.allocation import SLOT_POWER, SLOTS_PER_BIT, Run
from mimolink.image.photo.denoiser import denoise
from mimolink.image.photo.digital import CRC_BITS, PREAMBLE_SLOTS
from mimolink.image.photo.estimate import Estimate, Layout
from mimolink.image.photo.ldpc import least_sinr
from mimolink.image.photo.pilots import Pilots
from mimolink.image.photo.slots import Slots
from mimolink.image.photo.source import UNITS, Source, choose_unit
from mimolink.image.photo.synchronisation import find_burst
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
RETRY_UNITS = 3  # how much coarser the next try is, if the digital layer does not fit


class PhotoCodec(ImageCodec):
    stream_counts = PHOTO_STREAMS
    block_seconds = 0.0015

    def __init__(self, name: str, spec: PhotoSpec, files: Files, runtime: Runtime) -> None:
        self.name, self.id, self.spec, self.uses = name, content_id(spec, files), spec, USUAL_USES
        self._codebook = Codebook.from_bytes(files[CODEBOOK])
        self._denoiser = runtime.load(files[DECODER], cuda_batches=[1])
        # Compiles the loops, so that no request waits for that.
        ramp = np.arange(48 * 48 * 3).astype(np.uint8).reshape(48, 48, 3)
        self.simulate(ramp, np.eye(2, dtype=np.complex64)[None], 20, np.random.default_rng(0))

    def with_uses(self, uses: int) -> Self:
        other = copy.copy(self)
        other.uses = uses
        return other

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
        whole, margin = SLOT_POWER * len(values), allocation.noise_margin(streams.snr_db)
        preamble_energy = digital.preamble_energy(slots.noise, margin, MOST_PREAMBLE_SHARE * whole)
        energy = whole - preamble_energy - float(small @ small)

        angles = transform.colour_angles(image)
        cancellation.check()
        coefficients = pyramid.analyse(transform.to_planes(image, angles))
        for unit in UNITS[choose_unit(coefficients, slots.noise) :: RETRY_UNITS]:
            cancellation.check()
            source = Source.split(coefficients, pyramid, self._codebook, slots.noise, margin, unit)
            if run := self._fill(body, source, angles, pyramid, slots.noise, margin, energy):
                preamble[:] = digital.preamble(run, preamble_energy)
                break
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
        run = digital.find_run(preamble, len(body), len(values) - len(body))
        if (bits := digital.extract(body, run) if run else None) is None:
            return Decoded(thumbnail.decode(small, small_noise), thumbnail_only=True)

        message = syntax.read(bits, pyramid, self._codebook)
        cancellation.check()
        layout = Layout.of(message.levels, message.description.step_level, len(body))
        planned_noise = _sections(slots.noise, thumbnail)[2]
        amplitudes = layout.amplitudes(planned_noise, syntax.WATERS[message.water_index])
        estimate = Estimate.lmmse(body, noise, amplitudes, layout, message.description, pyramid)
        blocks = denoise(self._denoiser, self.spec.window // BLOCK, estimate)
        cancellation.check()
        planes = transform.inverse_lapped_dct(blocks)[:, :height, :width]
        return Decoded(transform.to_pixels(planes, message.colour_angles))

    def synchronise(self, recording: Matrices, blocks: int, first: int, streams: int) -> Burst:
        pilots = Pilots.place(first, self.uses, streams)
        places = pilots.blocks * self.uses + pilots.uses
        return find_burst(recording, blocks * self.uses, places, pilots.symbols)

    def _fill(
        self,
        body: Floats,
        source: Source,
        angles: Integers,
        pyramid: Pyramid,
        noise: Floats,
        margin: float,
        energy: float,
    ) -> Run | None:
        """Put both layers in `body`. None if the digital one lacks the slots or the energy."""
        cancellation.check()
        description, fixed_bits = source.description, sum(syntax.FIELD_BITS)
        reserved, noise = len(noise) - len(body), noise[-len(body) :]
        room = len(body) // SLOTS_PER_BIT - fixed_bits - CRC_BITS
        coded = syntax.write_description(description, source.levels, pyramid, self._codebook, room)
        if coded is None:
            return None
        run = digital.run_for(fixed_bits + len(coded), source.run.eighths, reserved)
        layout = Layout.of(source.levels, description.step_level, len(body))
        values, variances = source.residuals.ravel()[layout.order], layout.variances[layout.order]
        water = allocation.water_level(
            variances,
            values**2,
            noise,
            run.within(len(body)),
            least_sinr(run.length),
            margin,
            energy,
        )
        if run.length > len(body) or not water:
            return None
        cancellation.check()
        index = max(int(syntax.WATERS.searchsorted(water)) - 1, 0)
        body[: len(values)] = values * layout.amplitudes(noise, syntax.WATERS[index])
        fields = syntax.write_fields(syntax.Message(index, angles, description, source.levels))
        digital.superpose(body, np.concatenate([fields, coded]), run, energy)
        return run


def _sections(slots: Floats, thumbnail: Thumbnail) -> list[Floats]:
    """Views of the preamble's slots, the thumbnail's, and the body's."""
    return np.split(slots, [PREAMBLE_SLOTS, PREAMBLE_SLOTS + thumbnail.slots])

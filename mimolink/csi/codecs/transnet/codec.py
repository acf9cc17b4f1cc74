"""TransNet+ as a codec: CSI to aligned tokens, to latent values, to bits, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mimolink.core import limits
from mimolink.core.arrays import Floats, Integers
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Cost, Scored, Validated
from mimolink.csi.codecs.kernel_codec import KernelCodec
from mimolink.csi.codecs.transnet.alignment import Aligned, Aligner
from mimolink.csi.coding.bitstream import BitFields, Packed
from mimolink.csi.coding.fields import RowFields
from mimolink.csi.coding.quantiser import Compander, Quantiser
from mimolink.csi.signal.devices import CPU, Device, Stream
from mimolink.csi.signal.grid import Grid, parse_subcarriers
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.window import Window, has_nulls, offset_bits, window_of
from mimolink.errors import InvalidInputError, SetupError, TooFewBitsError
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.transnet import BITS_PER_VALUE, QUANTISER, CsiSpec
from mimolink.runtime.sessions import Runtime

QUICK_VALUES = 2**15
LINEAR_QUICK_VALUES = 2**16  # with no attention, a sample takes far less time
LINEAR_CHUNK_VALUES = 2**18
CUDA_BATCHES = (1, 16, 256, 1024)  # that the networks are captured at
CUDA_CHUNK_VALUES = 2**20  # the largest of those, of 32 by 32
CACHED = 16


def fits(spec: CsiSpec, layout: Layout) -> bool:
    """A frequency response fits if it has subcarriers enough to cut the model's taps from."""
    enough = layout.length >= spec.taps if layout.in_frequency else layout.length == spec.taps
    return enough and layout.antennas == spec.antennas


@dataclass(frozen=True)
class _Format:
    """The fields of a codeword. After the timing offset, each UE antenna has a row of its own."""

    offset: BitFields
    rows: RowFields
    beams: int
    compander: Compander


class TransNetCodec(KernelCodec):
    def __init__(
        self,
        name: str,
        spec: CsiSpec,
        files: Files,
        runtime: Runtime,
        validation: Curve,
        linear: bool = False,
    ) -> None:
        """validation: as the manifest has it. linear: whether it has no layers."""
        self._linear = linear
        self.name, self.id, self.spec = name, content_id(spec, files), spec
        self._validation = validation
        self._quantiser = Quantiser.from_bytes(files[QUANTISER])
        self.encoder = runtime.load(files[ENCODER], CUDA_BATCHES)
        self.decoder = runtime.load(files[DECODER], CUDA_BATCHES)
        self._on_gpu = runtime.device == "cuda"
        self._check_sizes()
        self._place_kernels(runtime)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        spec = self.spec
        if not fits(spec, layout):
            raise InvalidInputError(
                f"{self.name} takes {spec.antennas} angles by {spec.taps} taps, or at least "
                f"{spec.taps} subcarriers by {spec.antennas} antennas, not a sample of {layout}. "
                "Use the paths codec, or train a model of this shape."
            )
        least, full = self.least_bits(layout), min(spec.bits * layout.ue_antennas, limits.BITS)
        if most_bits is not None and most_bits < least:
            raise TooFewBitsError(f"{self.name} needs at least {least} bits, not {most_bits}.")
        return max(min(most_bits or full, full), least)

    def least_bits(self, layout: Layout) -> int:
        return offset_bits(layout, self.spec.taps) + self.aligner.least_bits * layout.ue_antennas

    def pack(self, csi: Csi, header: Header) -> Packed:
        layout, form = header.layout, self._format(header)
        with self.device.stream() as stream:
            if not layout.in_frequency:
                aligned = self._encode(stream, self._upload(stream, csi), form)
                return form.rows.pack_on(stream, aligned.fields)
            offsets, windows = self._window(layout).cut_on(stream, csi)
            aligned = self._encode(stream, stream.read_only(windows), form)
            packed, offsets = form.rows.pack_on(stream, aligned.fields), stream.download(offsets)
        first_bytes = form.offset.pack(offsets[:, None])
        packed[:, : first_bytes.shape[1]] |= first_bytes
        return packed

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout, form = header.layout, self._format(header)
        with self.device.stream() as stream:
            fields = form.rows.unpack_on(stream, packed)
            tokens = self._decode(stream, fields, form)
            windows = self.aligner.restore_on(stream, tokens, fields, form.beams)
            if not layout.in_frequency:
                return stream.download(windows).view(np.complex64).reshape(-1, *layout.shape)
            offsets = form.offset.unpack(packed)[:, 0]
            return self._window(layout).spread_on(stream, offsets, windows)

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        """Errors are found among the tokens, so the channel is neither restored nor copied back."""
        if header.layout.in_frequency:
            return super().pack_scored(csi, header)
        form = self._format(header)
        with self.device.stream() as stream:
            aligned = self._encode(stream, self._upload(stream, csi), form)
            decoded = self._decode(stream, aligned.fields, form)
            scores = self.aligner.errors_on(stream, aligned, decoded, form.beams)
            packed = form.rows.pack_on(stream, aligned.fields)
        errors, energies = scores.reshape(len(csi), -1, 2).sum(1).T
        values = self.spec.values * header.layout.ue_antennas
        return Scored.of(packed, errors / np.where(energies, energies, np.nan), header, values)

    def cost(self, header: Header) -> Cost:
        """Nothing is inline on a GPU, which an event loop must not wait for."""
        cost, size, nulls = super().cost(header), header.layout.size, has_nulls(header.layout)
        small, on_cpu = (LINEAR_QUICK_VALUES if self._linear else QUICK_VALUES), self.device is CPU
        if not nulls and (self._linear or not on_cpu):  # the CPU fills nulls
            values = LINEAR_CHUNK_VALUES if on_cpu else CUDA_CHUNK_VALUES
            cost = cost._replace(chunk=max(values // size, 1))
        inline = 0 if self._on_gpu or nulls else small // size
        return cost._replace(batchable=small // size, inline=inline)

    def budgets(self, layout: Layout) -> Sequence[int]:
        """One to eight bits a value."""
        step, least = self.spec.values * layout.ue_antennas, self.least_bits(layout)
        return [max(step * depth, least) for depth in range(1, BITS_PER_VALUE + 1)]

    def validated(self, header: Header) -> Validated:
        values = self.spec.values * header.layout.ue_antennas
        return Validated.at(self._channel_bits(header), self._validation, values)

    def _window(self, layout: Layout) -> Window:
        return window_of(layout, self.spec.taps, self.device, None)

    def _upload(self, stream: Stream, csi: Csi) -> Floats:
        return stream.upload_csi(csi.reshape(-1, *csi.shape[-2:]))

    def _encode(self, stream: Stream, channels: Floats, form: _Format) -> Aligned:
        """Align, and fill the rest of each row of fields with the latent values' codes."""
        aligned = self.aligner.align_on(stream, channels, form.rows.row_fields)
        values = stream.through(self.encoder, aligned.tokens)
        form.compander.quantise_on(stream, values, aligned.fields)
        return aligned

    def _decode(self, stream: Stream, fields: Integers, form: _Format) -> Floats:
        return stream.through(self.decoder, form.compander.restore_on(stream, fields))

    def _run_kernels_on(self, device: Device) -> None:
        self.device, self.aligner = device, Aligner(self.spec, device)
        self._format = lru_cache(CACHED)(self._make_format)

    def _example_headers(self) -> Iterator[Header]:
        """In angles and taps, and in FFT order."""
        antennas, taps = self.spec.antennas, self.spec.taps
        grid = Grid(parse_subcarriers("fft", taps + 1))
        yield self.header(Layout((antennas, taps)))
        yield self.header(Layout((taps + 1, antennas), Domain.FREQUENCY, grid=grid))

    def _check_sizes(self) -> None:
        """The compiled loops check no bounds, so a model's parts must agree before they run."""
        spec, quantiser = self.spec, self._quantiser
        tokens = np.zeros((1, spec.tokens, 2 * spec.taps), np.float32)
        values = self.encoder(tokens)
        sizes = (values.shape[1:], quantiser.centres.shape, quantiser.scales.shape[:1])
        if set(sizes) != {(spec.latent_values,)} or self.decoder(values).shape != tokens.shape:
            raise SetupError(f"the files of {self.name} do not fit its manifest.")

    def _make_format(self, header: Header) -> _Format:
        layout, bits = header.layout, self._channel_bits(header)
        beams = int(self._quantiser.beams_for_bits[bits])
        side = self.aligner.side_widths(beams)
        depths = self._quantiser.depths(beams, bits - sum(side))
        start = offset_bits(layout, self.spec.taps)
        return _Format(
            BitFields([start]),
            RowFields([*side, *depths], layout.ue_antennas, start, header.bits, self.device),
            beams,
            self._quantiser.compander(depths, self.device),
        )

    def _channel_bits(self, header: Header) -> int:
        """The bits for one UE antenna's angle-delay channel."""
        layout = header.layout
        return (header.bits - offset_bits(layout, self.spec.taps)) // layout.ue_antennas

"""TransNet+ as a codec: CSI to aligned tokens, to latent values, to bits, and back."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from mimolink.core import limits
from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Scored, Validated
from mimolink.csi.codecs.transnet.alignment import Aligner, Tokens
from mimolink.csi.codecs.transnet.format import Format
from mimolink.csi.coding.bitstream import BitFields, Packed, first_field, pack_bits, unpack_bits
from mimolink.csi.coding.quantiser import Quantiser
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.window import cut_windows, has_nulls, offset_bits, spread_windows
from mimolink.errors import InvalidInputError, SetupError, TooFewBitsError
from mimolink.runtime.cpu_only import on_cpu
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.transnet import BITS_PER_VALUE, QUANTISER, CsiSpec
from mimolink.runtime.sessions import Runtime

QUICK_VALUES = 2**15
LINEAR_QUICK_VALUES = 2**16  # with no attention, a sample takes far less time
LINEAR_CHUNK_VALUES = 2**18
GPU_CHUNK_VALUES = 2**20  # the graphs' largest batch, of 32 by 32
CACHED = 16

_one_field = lru_cache(CACHED)(lambda width: BitFields([width]))


def fits(spec: CsiSpec, layout: Layout) -> bool:
    """A frequency response fits if it has subcarriers enough to cut the model's taps from."""
    enough = layout.length >= spec.taps if layout.in_frequency else layout.length == spec.taps
    return enough and layout.antennas == spec.antennas


class TransNetCodec(Codec):
    """A codeword is a response's timing offset, and then the channel of each UE antenna in turn.

    On a GPU, each channel goes through the whole graphs, and on the CPU through compiled loops.
    """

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
        self._runtime, self.aligner = runtime, Aligner(spec)
        self._quantiser = Quantiser.from_bytes(files[QUANTISER])
        self.format = lru_cache(CACHED)(partial(Format.of, self.aligner, self._quantiser))
        self.encoder, self.decoder = runtime.load(files[ENCODER]), runtime.load(files[DECODER])
        self._check_sizes()
        if runtime.is_bound:
            from mimolink.csi.codecs.transnet.graphs import GraphCoder  # noqa: PLC0415 (slow)

            self._graphs = GraphCoder(self.aligner, files, self.format(spec.bits), runtime)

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
        spec, form = self.spec, self.format(self._channel_bits(header))
        offsets, windows = cut_windows(csi, header.layout, spec.taps)
        channels = windows.reshape(-1, spec.antennas, spec.taps)
        if self._runtime.is_bound_here:
            rows = self._graphs.encode(channels, form)
        else:
            rows = form.fields.pack(self._quantised(*self.aligner.align(channels), form))
        return self._joined(offsets, rows, form, header)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        layout, form = header.layout, self.format(self._channel_bits(header))
        offsets, rows = self._split(packed, form, header)
        if self._runtime.is_bound_here:
            channels = self._graphs.decode(rows, form)
        else:
            fields = form.fields.unpack(rows)
            channels = self.aligner.restore(self._tokens(fields, form), fields, form.beams)
        windows = channels.reshape(len(packed), *layout.shape[:-2], *channels.shape[1:])
        return spread_windows(offsets, windows, layout)

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        """With no nulls, every step is a projection, so the loops need not restore the channel."""
        spec, layout, aligner = self.spec, header.layout, self.aligner
        if has_nulls(layout) or self._runtime.is_bound_here:
            return super().pack_scored(csi, header)
        form = self.format(self._channel_bits(header))
        offsets, windows = cut_windows(csi, layout, spec.taps)
        tokens, side = aligner.align(windows.reshape(-1, spec.antennas, spec.taps))
        fields = self._quantised(tokens, side, form)
        errors = aligner.errors(csi, tokens, side, self._tokens(fields, form), form.beams)
        packed = self._joined(offsets, form.fields.pack(fields), form, header)
        return Scored.of(packed, errors, header, spec.values * layout.ue_antennas)

    def warm(self) -> None:
        antennas, taps = self.spec.antennas, self.spec.taps
        for layout in (Layout((antennas, taps)), Layout((taps + 1, antennas), Domain.FREQUENCY)):
            csi, header = np.ones((1, *layout.shape), np.complex64), self.header(layout)
            with on_cpu():
                self.unpack(self.pack_scored(csi, header).packed, header)

    def cost(self, header: Header) -> Cost:
        """Nothing is inline on a GPU, which an event loop must not wait for."""
        cost, size, nulls = super().cost(header), header.layout.size, has_nulls(header.layout)
        small = LINEAR_QUICK_VALUES if self._linear else QUICK_VALUES
        on_gpu = self._runtime.is_bound
        if not nulls and (self._linear or on_gpu):  # filling nulls is slow
            values = GPU_CHUNK_VALUES if on_gpu else LINEAR_CHUNK_VALUES
            cost = cost._replace(chunk=max(values // size, 1))
        inline = 0 if on_gpu or nulls else small // size
        return cost._replace(batchable=small // size, inline=inline)

    def budgets(self, layout: Layout) -> Sequence[int]:
        """One to eight bits a value."""
        step, least = self.spec.values * layout.ue_antennas, self.least_bits(layout)
        return [max(step * depth, least) for depth in range(1, BITS_PER_VALUE + 1)]

    def validated(self, header: Header) -> Validated:
        values = self.spec.values * header.layout.ue_antennas
        return Validated.at(self._channel_bits(header), self._validation, values)

    def _quantised(self, tokens: Tokens, side: IntArray, form: Format) -> IntArray:
        """Each channel's fields."""
        return np.concatenate([side, form.compander.quantise(self.encoder(tokens))], axis=1)

    def _tokens(self, fields: IntArray, form: Format) -> Tokens:
        return self.decoder(form.compander.restore(fields[:, self.aligner.side_fields :]))

    def _joined(self, offsets: IntArray, rows: Packed, form: Format, header: Header) -> Packed:
        """Codewords, from each sample's offset and each channel's row of bytes."""
        if header.bits == form.fields.bits:  # there is one channel, and no offset
            return rows
        offset = _one_field(offset_bits(header.layout, self.spec.taps)).to_bits(offsets[:, None])
        channels = unpack_bits(rows, form.fields.used).reshape(len(offsets), -1)
        return pack_bits(np.concatenate([offset, channels], axis=1), header.bits)

    def _split(self, packed: Packed, form: Format, header: Header) -> tuple[IntArray, Packed]:
        """Undo `_joined`."""
        if header.bits == form.fields.bits:
            return np.zeros(len(packed), np.int64), packed
        start, used = offset_bits(header.layout, self.spec.taps), form.fields.used
        channels = unpack_bits(packed, start + used * header.layout.ue_antennas)[:, start:]
        return first_field(packed, start), np.packbits(channels.reshape(-1, used), axis=1)

    def _check_sizes(self) -> None:
        """The compiled loops check no bounds, so a model's parts must agree before they run."""
        spec, quantiser = self.spec, self._quantiser
        tokens = np.zeros((1, spec.tokens, 2 * spec.taps), np.float32)
        values = self.encoder(tokens)
        sizes = (values.shape[1:], quantiser.centres.shape, quantiser.scales.shape[:1])
        if set(sizes) != {(spec.latent_values,)} or self.decoder(values).shape != tokens.shape:
            raise SetupError(f"the files of {self.name} do not fit its manifest.")

    def _channel_bits(self, header: Header) -> int:
        """The bits for one UE antenna's angle-delay channel."""
        layout = header.layout
        return (header.bits - offset_bits(layout, self.spec.taps)) // layout.ue_antennas

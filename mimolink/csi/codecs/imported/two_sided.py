"""An autoencoder of one layer's precoders as a codec. A codeword is each layer's values in turn."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.imported.convention import from_rows, to_rows
from mimolink.csi.codecs.imported.exact import LevelCoder, Payload
from mimolink.csi.codecs.imported.network import Network
from mimolink.csi.codecs.interface import Codec, Cost, Scored, Validated
from mimolink.csi.codecs.precoding import PrecoderCodec
from mimolink.csi.coding.bitstream import BitFields, Packed
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.precoders import each_layer, nearest_orthonormal
from mimolink.csi.signal.transforms import unit_norm, unit_vectors
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.imported import Convention
from mimolink.runtime.manifests.two_sided import TwoSidedSpec
from mimolink.runtime.sessions import Runtime

SECONDS_PER_LAYER = 2e-4


class TwoSidedCodec(PrecoderCodec):
    """Its id is its decoder's, which is 3GPP's pairing id. It may lack that decoder."""

    def __init__(
        self,
        name: str,
        spec: TwoSidedSpec,
        files: Files,
        validation: dict[int, Curve],
        runtime: Runtime | None = None,
    ) -> None:
        self.name, self.id, self.spec = name, spec.pairing_id or content_id(spec, files), spec
        self._validation, self.coders = validation, _coders(spec)
        self._encoder = Network(f"{name}'s encoder", files[ENCODER], spec.encoder_input, runtime)
        self._decoder, self._decoder_spec = None, spec
        if DECODER in files:
            self._decoder = Network(
                f"{name}'s decoder", files[DECODER], spec.decoder_input, runtime
            )
        self._check_sizes()

    @property
    def has_decoder(self) -> bool:
        return self._decoder is not None

    def with_decoder_of(self, other: "TwoSidedCodec") -> Self:
        """This encoder, and another model's decoder."""
        if self.id != other.id:
            raise InvalidInputError(f"the pairing ids differ: {self.id} and {other.id}.")
        pair = copy.copy(self)
        pair._decoder, pair._decoder_spec = other._decoder, other._decoder_spec
        return pair

    def panel_of(self, layout: Layout) -> Panel:
        return _panel(self.spec, layout)

    def budgets(self, layout: Layout) -> Sequence[int]:
        return [bits * self.quantity.layers(layout) for bits in self.coders]

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        self._check_fits(layout)
        budgets = self.budgets(layout)
        if most_bits is not None and most_bits < budgets[0]:
            raise self.too_few_bits(layout, budgets[0], most_bits)
        return max(bits for bits in budgets if bits <= (most_bits or bits))

    def latents(self, layers: Csi, layout: Layout) -> Float32Array:
        """(layers, subbands, ports) to (layers, values), before any quantiser of ours."""
        spec = self.spec
        padded = np.zeros((len(layers), spec.subbands, spec.ports), np.complex64)
        padded[:, : layers.shape[1], _ports(spec, layout)] = layers
        return self._encoder(layer_rows(padded, spec.convention, spec.real_port))

    def recover(self, levels: Float32Array, layout: Layout) -> Csi:
        """What the decoder makes of (layers, values): (layers, subbands, ports), of unit norm."""
        if not self._decoder:
            raise InvalidInputError(
                f"{self.name} is an encoder alone, so it cannot track, or choose a rank."
            )
        spec = self._decoder_spec
        layers = layers_of(self._decoder(levels), spec.convention)
        return unit_vectors(layers[:, : self.quantity.bands(layout), _ports(spec, layout)])

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        coder, fields = self._format(header)
        codes = coder.quantise(self.latents(each_layer(ideal), header.layout))
        return fields.pack(codes.reshape(len(ideal), -1))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        coder, fields = self._format(header)
        levels = coder.restore(fields.unpack(packed).reshape(-1, coder.values))
        layers = self.recover(levels, header.layout)
        precoders = np.moveaxis(layers.reshape(len(packed), -1, *layers.shape[1:]), 1, -1)
        return self.quantity.delivered(nearest_orthonormal(precoders), header.layout)

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        if self.has_decoder:
            return super().pack_scored(csi, header)
        return Scored.of(self.pack(csi, header), np.full(len(csi), np.nan), header)

    def validated(self, header: Header) -> Validated | None:
        curve = self._validation.get(self.quantity.layers(header.layout))
        return Validated.at(header.bits, curve) if curve else None

    def cost(self, header: Header) -> Cost:
        cost, layers = Codec.cost(self, header), self.quantity.layers(header.layout)
        seconds = cost.seconds + SECONDS_PER_LAYER * layers
        return cost._replace(seconds=seconds, batchable=cost.chunk // 2)

    def _check_sizes(self) -> None:
        rows = np.zeros((1, math.prod(self.spec.convention.shape)), np.float32)
        coder = self.coders[max(self.coders)]
        values = self._encoder.on_cpu(rows)
        if values.shape[1] != coder.values or (
            self._decoder
            and self._decoder.on_cpu(coder.restore(coder.quantise(values))).size != rows.size
        ):
            raise ValueError("its files do not fit its manifest")

    def _format(self, header: Header) -> tuple[LevelCoder, BitFields]:
        layers = self.quantity.layers(header.layout)
        coder = self.coders[header.bits // layers]
        return coder, BitFields(np.tile(coder.depths, layers))

    def _check_fits(self, layout: Layout) -> None:
        spec, own, subbands = self.spec, Panel(*self.spec.panel), self.quantity.bands(layout)
        panel = self.panel_of(layout)
        if spec.pads:
            fits = (
                panel[0] == own[0]
                and np.less_equal([*panel, subbands], [*own, spec.subbands]).all()
            )
        else:
            fits = panel == own and subbands == spec.subbands
        if not fits:
            raise InvalidInputError(
                f"{self.name} takes {'up to ' * spec.pads}{spec.subbands} subbands of a {own} "
                f"panel, not {subbands} of {panel}. Give --subbands and --panel, or use paths."
            )


def layer_rows(layers: Csi, convention: Convention, real_port: int | None) -> Float32Array:
    """(layers, subbands, ports) as a network takes them."""
    if real_port is not None:
        layers = layers * np.exp(-1j * np.angle(layers[..., [real_port]]))
    return to_rows(layers, convention)[0]


def layers_of(rows: Float32Array, convention: Convention) -> Csi:
    """A decoder's output as (layers, subbands, ports), at a scale that float32 can square."""
    return unit_norm(from_rows(rows, np.zeros(len(rows), np.int64), convention))


def _panel(spec: TwoSidedSpec, layout: Layout) -> Panel:
    """As many ports as the network's are taken for its own, unless both have a panel."""
    own, line = Panel(*spec.panel), Panel(1, layout.antennas, 1)
    return (
        own
        if own == line or (layout.antennas, layout.panel) == (spec.ports, None)
        else layout.panel or line
    )


def _ports(spec: TwoSidedSpec, layout: Layout) -> IntArray:
    """Where the input's ports lie among the network's."""
    _, columns, rows = _panel(spec, layout)
    return np.arange(spec.ports).reshape(spec.panel)[:, :columns, :rows].ravel()


def _coders(spec: TwoSidedSpec) -> dict[int, LevelCoder]:
    """By a layer's bits, ascending."""
    coders = [Payload(*payload).coder(spec.values) for payload in spec.payloads]
    if spec.levels:
        coders = [LevelCoder(np.array(spec.levels, np.float32), spec.values, spec.values)]
    elif spec.indices:
        coders = [LevelCoder.of_indices(spec.indices, spec.values)]
    return {coder.bits: coder for coder in sorted(coders, key=lambda coder: coder.bits)}

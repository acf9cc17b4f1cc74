"""A user's own autoencoder as a codec: each channel's scale, and then its latent values."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mimolink.core import limits
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.imported.convention import (
    from_channels,
    from_rows,
    takes,
    to_channels,
    to_rows,
)
from mimolink.csi.codecs.imported.exact import LevelCoder
from mimolink.csi.codecs.imported.latent import Latent, LatentCoder
from mimolink.csi.codecs.imported.network import Network
from mimolink.csi.codecs.interface import Codec, Cost, Validated
from mimolink.csi.coding.bitstream import BitFields, Packed
from mimolink.csi.coding.scale import SCALE_BITS
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError, TooFewBitsError
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.imported import ImportedSpec
from mimolink.runtime.sessions import Runtime

CACHED = 16
BUDGETS = 8
SECONDS_PER_VALUE = 5e-7  # as CsiNet takes


class ImportedCodec(Codec):
    prefers_channel = True  # which is what it was trained on

    def __init__(
        self,
        name: str,
        spec: ImportedSpec,
        files: Files,
        validation: Curve,
        runtime: Runtime | None = None,
    ) -> None:
        """validation: as the manifest has it."""
        self.name, self.id, self.spec = name, content_id(spec, files), spec
        self._convention, self._validation = spec.convention, validation
        self._encoder = Network(f"{name}'s encoder", files[ENCODER], spec.encoder_input, runtime)
        self._decoder = Network(f"{name}'s decoder", files[DECODER], spec.decoder_input, runtime)
        # Indices mean nothing unless they are whole, so they have one budget.
        self._latent = (
            LevelCoder.of_indices(spec.indices, spec.values) if spec.indices else Latent.load(files)
        )
        self._least_bits = self._latent.bits if spec.indices else 1
        self._scale_bits = SCALE_BITS * (spec.convention.scaling != "none")
        self._format = lru_cache(CACHED)(self._make_format)
        self._check_sizes()

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        if not takes(self._convention, layout):
            raise InvalidInputError(
                f"{self.name} takes {self._convention.takes}, not a sample of {layout}. "
                "Use the paths codec, or import a network of this shape."
            )
        channels, bits = self._channels(layout), min(most_bits or limits.BITS, limits.BITS)
        least = (self._scale_bits + self._least_bits) * channels
        if most_bits is not None and most_bits < least:
            raise TooFewBitsError(f"{self.name} needs at least {least} bits, not {most_bits}.")
        return min(bits // channels, self._scale_bits + self._latent.bits) * channels

    def pack(self, csi: Csi, header: Header) -> Packed:
        fields, coder = self._format(header)
        rows, scales = to_rows(to_channels(csi, header.layout, self._convention), self._convention)
        codes = np.column_stack([scales, coder.quantise(self._encoder(rows))])
        return fields.pack(codes.reshape(len(csi), -1))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        fields, coder = self._format(header)
        codes = fields.unpack(packed).reshape(-1, 1 + self.spec.values)
        rows = self._decoder(coder.restore(codes[:, 1:]))
        channels = from_rows(rows, codes[:, 0], self._convention)
        return from_channels(channels, header.layout, self._convention)

    def latents(self, csi: Csi, layout: Layout) -> tuple[Float32Array, IntArray]:
        """Each sample's unquantised values, and the codes of any scales."""
        rows, scales = to_rows(to_channels(csi, layout, self._convention), self._convention)
        scales = scales.reshape(len(csi), -1)
        return self._encoder(rows).reshape(len(csi), -1), scales[
            :, : None if self._scale_bits else 0
        ]

    def from_latents(self, values: Float32Array, scales: IntArray, layout: Layout) -> Csi:
        rows = self._decoder(values.reshape(-1, self.spec.values))
        channels = from_rows(rows, np.resize(scales, len(rows)), self._convention)
        return from_channels(channels, layout, self._convention)

    def budgets(self, layout: Layout) -> Sequence[int]:
        """Eighths of the full budget: one to eight bits a value, unless the network quantises."""
        shares = (-(-self._latent.bits * (part + 1) // BUDGETS) for part in range(BUDGETS))
        return [
            (self._scale_bits + share) * self._channels(layout)
            for share in shares
            if share >= self._least_bits
        ]

    def validated(self, header: Header) -> Validated:
        """Its values are the latent ones, as its paper would count them, without the scale."""
        channels = self._channels(header.layout)
        return Validated.at(header.bits // channels, self._validation, self.spec.values * channels)

    def cost(self, header: Header) -> Cost:
        cost, seconds = super().cost(header), SECONDS_PER_VALUE * header.layout.size
        return cost._replace(seconds=seconds, batchable=cost.chunk // 2)

    def _channels(self, layout: Layout) -> int:
        """How many times a sample goes through the network."""
        return 1 if "ue" in self._convention.axes else layout.ue_antennas

    def _make_format(self, header: Header) -> tuple[BitFields, LatentCoder | LevelCoder]:
        channels = self._channels(header.layout)
        coder = self._coder(header.bits // channels - self._scale_bits)
        return BitFields([self._scale_bits, *coder.depths] * channels), coder

    def _coder(self, bits: int) -> LatentCoder | LevelCoder:
        return LatentCoder(self._latent, bits) if isinstance(self._latent, Latent) else self._latent

    def _check_sizes(self) -> None:
        """The quantiser's compiled loops check no bounds. This also warms them."""
        rows = np.zeros((1, math.prod(self._convention.shape)), np.float32)
        values, coder = self._encoder.on_cpu(rows), self._coder(1)
        if {values.shape[1], len(coder.depths)} != {self.spec.values} or (
            self._decoder.on_cpu(coder.restore(coder.quantise(values))).shape != rows.shape
        ):
            raise ValueError("its files do not fit its manifest")

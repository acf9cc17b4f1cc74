"""TransNet+ for precoders as a codec: each layer to a summary and cells, to bits, and back.

A cell is one tap of one beam and polarisation. The summary is sent first. It gives both ends each
cell's mean and variance, and so its share of the other bits.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Floats, Reals
from mimolink.csi.codecs.bitstream import BitFields, Bits, Packed, pack_bits, unpack_bits
from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.eigennet.alignment import Aligner
from mimolink.csi.codecs.eigennet.gain_shape import join_gain, split_gain
from mimolink.csi.codecs.eigennet.prior import Prior, condition
from mimolink.csi.codecs.eigennet.trellis import MOST_RATE, Trellis
from mimolink.csi.codecs.interface import Expected
from mimolink.csi.codecs.precoding import DEFAULT_LAYER_BITS, PrecoderCodec
from mimolink.csi.layout import Csi, Layout, Panel
from mimolink.csi.transforms import unit_vectors
from mimolink.errors import InvalidInputError, SetupError
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.precoder import PrecoderSpec
from mimolink.runtime.manifests.transnet import QUANTISER
from mimolink.runtime.sessions import Runtime

LEAST_PAYLOAD = 4  # a layer's bits, past its side information
SECONDS_PER_LAYER = 7e-4
LATER_WEIGHT = 0.7  # how far a layer is trusted, beside the one before


class _Cells(NamedTuple):
    """What a summary says of the cells. Each has a real and an imaginary part."""

    means: Reals
    log_variances: Reals  # one for both parts
    deviations: Reals
    trellis: Trellis


class EigenNetCodec(PrecoderCodec):
    """A codeword is every layer's side information, and then each layer's share of the rest."""

    def __init__(
        self,
        name: str,
        spec: PrecoderSpec,
        files: Files,
        runtime: Runtime,
        validation: dict[int, Curve] | None = None,
        baseline: dict[int, Curve] | None = None,
    ) -> None:
        """validation, baseline: errors by rank and bits, as the manifest has them."""
        self.name, self.id, self.spec = name, content_id(spec, files), spec
        self._validation, self._baseline = validation or {}, baseline or {}
        self.encoder, self.decoder = runtime.load(files[ENCODER]), runtime.load(files[DECODER])
        self.aligner = Aligner(Panel(*spec.panel), spec.subbands)
        self.prior = Prior.from_bytes(files[QUANTISER])
        if not self.prior.fits(spec) or spec.layer_bits > MOST_RATE * 2 * spec.cells:
            raise SetupError(f"the files of {name} do not fit its manifest.")

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        spec, panel, layers = self.spec, self.aligner.panel, self.quantity.layers(layout)
        if layout.antennas != spec.ports or (layout.panel or panel) != panel:
            raise InvalidInputError(
                f"{self.name} is for a {panel} panel, not {layout.panel or layout.antennas} "
                "antennas. Use the paths codec, or train a model for them."
            )
        if (subbands := self.quantity.bands(layout)) != spec.subbands:
            raise InvalidInputError(
                f"{self.name} takes {spec.subbands} subbands, not {subbands}. "
                f"Give --subbands {spec.subbands}, or use the paths codec."
            )
        if layers > (trained := max(self._validation, default=layers)):
            raise InvalidInputError(
                f"{self.name} was trained up to rank {trained}, not {layers}. "
                "Use the paths codec, or train it on channels with more UE antennas."
            )
        least = sum(self.aligner.side_widths(layers)) + LEAST_PAYLOAD * layers
        if most_bits is not None and most_bits < least:
            raise self.too_few_bits(layout, least, most_bits)
        return max(min(most_bits or DEFAULT_LAYER_BITS * layers, spec.layer_bits * layers), least)

    def pack_precoders(self, ideal: Csi, header: Header) -> Packed:
        tokens, side = self.aligner.align(ideal)
        parts = [BitFields(self.aligner.side_widths(ideal.shape[-1])).to_bits(side)]
        for layer, bits in enumerate(self._layer_bits(header)):
            parts += self._encode_layer(np.ascontiguousarray(tokens[:, layer]), layer, bits)
        return pack_bits(np.hstack(parts), header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        budgets, bits = self._layer_bits(header), unpack_bits(packed, header.bits)
        widths = self.aligner.side_widths(len(budgets))
        side, *payloads = np.split(bits, np.cumsum([sum(widths), *budgets[:-1]]), axis=1)
        tokens = [self._decode_layer(payload, layer) for layer, payload in enumerate(payloads)]
        precoders = self.aligner.restore(np.stack(tokens, 1), BitFields(widths).from_bits(side))
        return self.quantity.delivered(_nearest_orthonormal(precoders), header.layout)

    def expected(self, header: Header) -> Expected:
        rank = self.quantity.layers(header.layout)
        own, baseline = self._validation.get(rank, {}), self._baseline.get(rank, {})
        return Expected.at(header.bits, own, baseline)

    def encoding_seconds(self, header: Header) -> float:
        return super().encoding_seconds(header) + SECONDS_PER_LAYER * self.quantity.layers(
            header.layout
        )

    def warm(self) -> None:
        tokens = np.zeros((1, self.spec.subbands, 2 * self.spec.ports), np.float32)
        self._decode_layer(np.hstack(self._encode_layer(tokens, 0, LEAST_PAYLOAD)), 0)

    def _layer_bits(self, header: Header) -> list[int]:
        layers = self.quantity.layers(header.layout)
        share, spare = divmod(header.bits - sum(self.aligner.side_widths(layers)), layers)
        return [share + (layer < spare) for layer in range(layers)]

    def _encode_layer(self, tokens: Floats, layer: int, bits: int) -> list[Bits]:
        conditions = condition(layer, bits, len(tokens))
        summary, cells = np.split(self.encoder(tokens, conditions), [self.spec.values - 1], 1)
        trellis = self._summary_trellis(layer, bits, len(tokens))
        first = trellis.quantise(split_gain(summary, trellis.fidelities))
        known = self._cells(trellis.restore(first), conditions, bits - first.shape[1])
        residuals = (cells - known.means) / known.deviations
        return [first, known.trellis.quantise(split_gain(residuals, known.trellis.fidelities))]

    def _decode_layer(self, payload: Bits, layer: int) -> Floats:
        samples, bits = payload.shape
        conditions = condition(layer, bits, samples)
        first, rest = np.split(payload, [self.prior.summary_bits(bits)], 1)
        summary = self._summary_trellis(layer, bits, samples).restore(first)
        known = self._cells(summary, conditions, rest.shape[1])
        cells = known.means + known.deviations * join_gain(known.trellis.restore(rest))
        inputs = cells, known.trellis.fidelities[:, 1::2], known.log_variances
        return self.decoder(*(np.ascontiguousarray(a, np.float32) for a in inputs), conditions)

    def _summary_trellis(self, layer: int, bits: int, samples: int) -> Trellis:
        prior = self.prior
        return Trellis(prior.of_summary(layer, samples), prior.summary_bits(bits), prior.levels)

    def _cells(self, summary: Floats, conditions: Floats, bits: int) -> _Cells:
        means, log_variances = self.prior.of_cells(summary, conditions)
        by_part = log_variances.repeat(2, 1)[:, 1:]  # the gain has only one
        return _Cells(
            means + self.prior.linear_estimate(join_gain(summary)),
            log_variances[:, 1:],
            2 ** (by_part[:, 1:] / 2),
            Trellis(by_part, bits, self.prior.levels),
        )


def _nearest_orthonormal(precoders: Csi) -> Csi:
    """Löwdin's orthogonalisation. True layers are orthogonal, so their overlaps are all error."""
    weights = LATER_WEIGHT ** np.arange(precoders.shape[-1], dtype=np.float32)
    left, _, right = np.linalg.svd(unit_vectors(precoders.mT).mT * weights, full_matrices=False)
    return left @ right

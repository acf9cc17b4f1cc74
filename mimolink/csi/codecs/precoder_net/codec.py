"""TransNet+ for precoders as a codec: each layer to a summary and cells, to bits, and back.

A cell is one tap of one beam and polarisation. The summary is sent first. It gives both ends each
cell's mean and variance, and so its share of the other bits.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Validated
from mimolink.csi.codecs.precoder_net.alignment import LayerAligner
from mimolink.csi.codecs.precoder_net.gain_shape import join_gain, split_gain
from mimolink.csi.codecs.precoder_net.lowdin import nearest_orthonormal
from mimolink.csi.codecs.precoder_net.prior import Cells, Prior, condition
from mimolink.csi.codecs.precoder_net.trellis import (
    MOST_RATE,
    Allocation,
    TrellisQuantiser,
    levels_by_turn,
)
from mimolink.csi.codecs.precoding import DEFAULT_LAYER_BITS, PrecoderCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.coding.bitstream import BitFields, Bits, Packed, pack_bits, unpack_bits
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.errors import InvalidInputError, SetupError
from mimolink.runtime.cpu_only import on_cpu
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import DECODER, ENCODER, Curve
from mimolink.runtime.manifests.precoder import PrecoderSpec
from mimolink.runtime.manifests.transnet import QUANTISER
from mimolink.runtime.sessions import Runtime

LEAST_PAYLOAD = 4  # a layer's bits, past its side information
SECONDS_PER_LAYER = 4e-4
CACHED = 16


@dataclass(frozen=True)
class _Format:
    """What a rank and a budget make of a codeword's bits."""

    side: BitFields
    summary: TrellisQuantiser
    cells: TrellisQuantiser
    conditions: Float32Array  # with a row for each layer
    summary_allocation: Allocation  # likewise

    def for_batch(self, samples: int) -> tuple[Float32Array, Allocation]:
        """The conditions and the summaries' allocation, for each layer of each sample."""
        layers = np.arange(samples * len(self.conditions)) % len(self.conditions)
        allocation = Allocation(*(part.take(layers, 0) for part in self.summary_allocation))
        return self.conditions.take(layers, 0), allocation


class PrecoderNetCodec(PrecoderCodec):
    """A codeword is every layer's side information, and then each layer's share of the rest."""

    def __init__(
        self,
        name: str,
        spec: PrecoderSpec,
        files: Files,
        runtime: Runtime,
        validation: dict[int, Curve] | None = None,
    ) -> None:
        """validation: errors by rank and bits, as the manifest has them."""
        self.name, self.id, self.spec = name, content_id(spec, files), spec
        self._validation = validation or {}
        self.encoder, self.decoder = runtime.load(files[ENCODER]), runtime.load(files[DECODER])
        self.prior = Prior.from_bytes(files[QUANTISER])
        self._check_sizes()
        self.aligner = LayerAligner(Panel(*spec.panel), spec.subbands)
        self._levels = levels_by_turn(self.prior.levels)
        self._format = lru_cache(CACHED)(self._make_format)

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
        form = self._format(ideal.shape[-1], header.bits)
        conditions, summary_allocation = form.for_batch(len(ideal))
        tokens, side = self.aligner.align(ideal)
        bits = unpack_bits(form.side.pack(side), header.bits)
        encoded = self.encoder(tokens.reshape(-1, *tokens.shape[2:]), conditions)
        summaries, parts = encoded[:, : self.spec.values - 1], encoded[:, self.spec.values - 1 :]
        sent = split_gain(summaries, summary_allocation.fidelities)
        form.summary.quantise(sent, summary_allocation, bits)
        cells, allocation = self._predict_cells(bits, form, summary_allocation, conditions)
        residuals = ((parts - cells.means) / cells.deviations).astype(np.float32)
        form.cells.quantise(split_gain(residuals, allocation.fidelities), allocation, bits)
        return pack_bits(bits, header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        form = self._format(self.quantity.layers(header.layout), header.bits)
        conditions, summary_allocation = form.for_batch(len(packed))
        bits = unpack_bits(packed, header.bits)
        cells, allocation = self._predict_cells(bits, form, summary_allocation, conditions)
        parts = cells.means + cells.deviations * join_gain(form.cells.restore(bits, allocation))
        inputs = parts, allocation.fidelities[:, 1::2], cells.log_variances[:, 1::2]
        tokens = self.decoder(*(each.astype(np.float32) for each in inputs), conditions)
        layers = nearest_orthonormal(self.aligner.restore(tokens, form.side.unpack(packed)))
        return self.quantity.delivered(layers.mT.astype(np.complex64, order="C"), header.layout)

    def warm(self) -> None:
        spec = self.spec
        layout = Layout((spec.subbands, spec.ports), Domain.FREQUENCY, self.aligner.panel)
        codec = self.at(Precoders(1, spec.subbands))
        csi, header = np.ones((1, *layout.shape), np.complex64), codec.header(layout)
        with on_cpu():
            codec.pack_scored(csi, header)

    def validated(self, header: Header) -> Validated:
        rank = self.quantity.layers(header.layout)
        return Validated.at(header.bits, self._validation.get(rank, {}))

    def encoding_seconds(self, header: Header) -> float:
        return super().encoding_seconds(header) + SECONDS_PER_LAYER * self.quantity.layers(
            header.layout
        )

    def _predict_cells(
        self, bits: Bits, form: _Format, summary_allocation: Allocation, conditions: Float32Array
    ) -> tuple[Cells, Allocation]:
        """What both ends know of the cells and their bits, from the summaries as they were sent."""
        cells = self.prior.of_cells(form.summary.restore(bits, summary_allocation), conditions)
        return cells, form.cells.allocate(cells.log_variances)

    def _check_sizes(self) -> None:
        """The loops check no bounds, so a model's parts must agree before they run."""
        spec, conditions = self.spec, condition(0, LEAST_PAYLOAD, 1)
        tokens = np.zeros((1, spec.subbands, 2 * spec.ports), np.float32)
        cells = [np.zeros((1, parts * spec.cells), np.float32) for parts in (2, 1, 1)]
        if not (
            self.prior.fits(spec)
            and spec.layer_bits <= MOST_RATE * 2 * spec.cells
            and self.encoder(tokens, conditions).shape == (1, spec.values - 1 + 2 * spec.cells)
            and self.decoder(*cells, conditions).shape == tokens.shape
        ):
            raise SetupError(f"the files of {self.name} do not fit its manifest.")

    def _make_format(self, layers: int, bits: int) -> _Format:
        side, prior = BitFields(self.aligner.side_widths(layers)), self.prior
        share, spare = divmod(bits - side.used, layers)
        budgets = share + (np.arange(layers) < spare)
        starts = side.used + budgets.cumsum() - budgets
        summary_bits = np.array([prior.summary_bits(budget) for budget in budgets])
        summary = TrellisQuantiser(starts, summary_bits, self._levels)
        return _Format(
            side,
            summary,
            TrellisQuantiser(starts + summary_bits, budgets - summary_bits, self._levels),
            np.vstack([condition(layer, budget, 1) for layer, budget in enumerate(budgets)]),
            summary.allocate(prior.of_summary(layers)),
        )

"""TransNet+ for precoders as a codec: each layer to a summary and cells, to bits, and back.

A cell is one tap of one beam and polarisation. The summary is sent first. It gives both ends each
cell's mean and variance, and so its share of the other bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Floats, Reals
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Validated
from mimolink.csi.codecs.kernel_codec import KernelCodec
from mimolink.csi.codecs.precoder_net.alignment import Aligner
from mimolink.csi.codecs.precoder_net.gain_shape import split_gain_on
from mimolink.csi.codecs.precoder_net.lowdin import orthonormalise_on
from mimolink.csi.codecs.precoder_net.prior import CellPredictor, Cells, Prior, condition
from mimolink.csi.codecs.precoder_net.residuals import decoder_inputs_on, residuals_on
from mimolink.csi.codecs.precoder_net.trellis import MOST_RATE, Allocation, Trellis
from mimolink.csi.codecs.precoding import DEFAULT_LAYER_BITS, PrecoderCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.coding.bitstream import Packed
from mimolink.csi.coding.fields import RowFields
from mimolink.csi.signal.devices import Device, Stream
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.errors import InvalidInputError, SetupError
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
    """A codeword's fields, of which all but the side information are single bits."""

    fields: RowFields
    summary: Trellis
    cells: Trellis
    conditions: Floats  # with a row for each layer
    summary_log_variances: Reals

    def begin_on(self, stream: Stream, samples: int) -> tuple[Floats, Allocation]:
        """The conditions, and the allocation of the summaries' bits, for each layer of a batch."""
        conditions, log_variances = (
            stream.upload(np.tile(rows, (samples, 1)))
            for rows in (self.conditions, self.summary_log_variances)
        )
        return conditions, self.summary.allocate_on(stream, log_variances)


class PrecoderNetCodec(PrecoderCodec, KernelCodec):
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
        self._place_kernels(runtime)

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
        with self.device.stream() as stream:
            fields = stream.empty((len(ideal), form.fields.row_fields), np.int64)
            conditions, summary_allocation = form.begin_on(stream, len(ideal))
            tokens = self.aligner.align_on(stream, ideal, fields)
            encoded = stream.through(self.encoder, tokens, conditions)
            sent = split_gain_on(stream, encoded, summary_allocation.fidelities)
            form.summary.quantise_on(stream, sent, summary_allocation, fields)
            summaries = form.summary.restore_on(stream, fields, summary_allocation)
            cells, cell_allocation = self._predict_cells(stream, form, summaries, conditions)
            residuals = residuals_on(stream, encoded, cells)
            sent = split_gain_on(stream, residuals, cell_allocation.fidelities)
            form.cells.quantise_on(stream, sent, cell_allocation, fields)
            return form.fields.pack_on(stream, fields)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        form = self._format(self.quantity.layers(header.layout), header.bits)
        with self.device.stream() as stream:
            fields = form.fields.unpack_on(stream, packed)
            conditions, summary_allocation = form.begin_on(stream, len(packed))
            summaries = form.summary.restore_on(stream, fields, summary_allocation)
            cells, cell_allocation = self._predict_cells(stream, form, summaries, conditions)
            sent = form.cells.restore_on(stream, fields, cell_allocation)
            inputs = decoder_inputs_on(stream, sent, cell_allocation.fidelities, cells)
            tokens = stream.through(self.decoder, *inputs, conditions)
            precoders = self.aligner.restore_on(stream, tokens, fields)
            orthonormalise_on(stream, precoders)
            return self.quantity.delivered(stream.download(precoders), header.layout)

    def validated(self, header: Header) -> Validated:
        rank = self.quantity.layers(header.layout)
        return Validated.at(header.bits, self._validation.get(rank, {}))

    def encoding_seconds(self, header: Header) -> float:
        return super().encoding_seconds(header) + SECONDS_PER_LAYER * self.quantity.layers(
            header.layout
        )

    def _predict_cells(
        self, stream: Stream, form: _Format, summaries: Floats, conditions: Floats
    ) -> tuple[Cells, Allocation]:
        """What both ends know of the cells and their bits, from the summaries as they were sent."""
        cells = self._predictor.predict_on(stream, summaries, conditions)
        return cells, form.cells.allocate_on(stream, cells.log_variances)

    def _run_kernels_on(self, device: Device) -> None:
        self.device, self._predictor = device, CellPredictor(self.prior, device)
        self.aligner = Aligner(Panel(*self.spec.panel), self.spec.subbands, device)
        self._format = lru_cache(CACHED)(self._make_format)

    def _example_headers(self) -> Iterator[Header]:
        spec, rank = self.spec, min(max(self._validation, default=1), 2)
        layout = Layout((rank, spec.subbands, spec.ports), Domain.FREQUENCY, self.aligner.panel)
        yield self.at(Precoders(rank, spec.subbands)).header(layout)

    def _check_sizes(self) -> None:
        """The kernels check no bounds, so a model's parts must agree before they run."""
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
        widths, prior, device = self.aligner.side_widths(layers), self.prior, self.device
        share, spare = divmod(payload := bits - sum(widths), layers)
        budgets = share + (np.arange(layers) < spare)
        starts = layers + budgets.cumsum() - budgets
        summary_bits = np.array([prior.summary_bits(budget) for budget in budgets])
        return _Format(
            RowFields([*widths, *[1] * payload], 1, 0, bits, device),
            Trellis(starts, summary_bits, prior.levels, device),
            Trellis(starts + summary_bits, budgets - summary_bits, prior.levels, device),
            np.vstack([condition(layer, budget, 1) for layer, budget in enumerate(budgets)]),
            prior.of_summary(layers),
        )

"""TransNet+ for precoders: an encoder, the prior that both ends run, and a decoder.

`reconstruct` follows precoder_net.codec, with Gaussian noise in the trellis's place.
"""

import torch
from torch import Tensor, nn

from mimolink.csi.codecs.precoder_net import gain_shape, prior
from mimolink.csi.codecs.precoder_net.trellis import EFFICIENCY, MOST_RATE
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.runtime.manifests.precoder import PrecoderSpec
from trainer.engine.layers import TINY, in_float32, principal_components, start_at_zero
from trainer.precoder.settings import NetworkSettings
from trainer.precoder.transformer import Stack

WASTED_BITS = 1  # by a trellis, at its ends
GAIN_LOG_VARIANCES = -2, -6  # at the start: of the summary, and of the cells
SUMMARY_SHARE = 0.7  # of its components, that a summary is taken to convey at the start
LEAST_ERROR = 0.004  # below it, a sample counts for no more
LIKELIHOOD_WEIGHT = 3


class Encoder(nn.Module):
    def __init__(self, spec: PrecoderSpec, settings: NetworkSettings) -> None:
        super().__init__()
        self.stack = Stack(spec, settings, hints=0)
        self.fully_connected = nn.Linear(2 * spec.cells, spec.values - 1)
        self.log_scales = nn.Parameter(torch.zeros(spec.values - 1))
        self.readout = nn.Linear(self.stack.shape[0] * settings.width, spec.values - 1)
        start_at_zero(self.readout)

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        """The summary but for its gain, and then the cells."""
        cells = self.stack.to_cells(self.stack.among_subbands(tokens, condition))
        cells, hidden = (part.flatten(1) for part in self.stack.among_beams(cells, condition))
        summary = in_float32(self.fully_connected, cells) * (-self.log_scales).exp()
        return torch.cat([summary + 0.1 * self.readout(hidden), cells], 1)


class Prior(nn.Module):
    """precoder_net.prior runs these weights, in fixed point."""

    def __init__(self, spec: PrecoderSpec, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.prior_width
        self.share = nn.Parameter(torch.tensor([-0.3, -0.55]))
        self.summary_log_variances = nn.Parameter(torch.zeros(MOST_RANK, spec.values))
        self.log_variances = nn.Parameter(torch.zeros(MOST_RANK, 1 + spec.cells))
        self.fully_connected = nn.Linear(spec.values - 1, 2 * spec.cells)
        self.input = nn.Linear(spec.values + prior.CONDITIONS, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(prior.HIDDEN_LAYERS))
        self.means = nn.Linear(width, 2 * spec.cells)
        self.variances = nn.Linear(width, 1 + spec.cells)
        start_at_zero(self.means)
        self.variances.weight.data *= 0.3

    def forward(self, summary: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.input(torch.cat([summary, condition], 1)).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        means = in_float32(self.fully_connected, _join_gain(summary))
        log_variances = _by_layer(condition, self.log_variances)
        log_variances = log_variances + prior.VARIANCE_SCALE * self.variances(hidden)
        means = means + prior.MEAN_SCALE * self.means(hidden)
        return means, log_variances.clamp(*prior.LOG_VARIANCES)


class Decoder(nn.Module):
    def __init__(self, spec: PrecoderSpec, settings: NetworkSettings) -> None:
        super().__init__()
        self.stack = Stack(spec, settings, hints=2)

    def forward(
        self, cells: Tensor, fidelities: Tensor, log_variances: Tensor, condition: Tensor
    ) -> Tensor:
        stack, hints = self.stack, (2 * fidelities, (log_variances + 8) / 5)
        cells = stack.among_beams(cells.unflatten(1, stack.shape), condition, *hints)[0]
        return stack.among_subbands(stack.to_tokens(cells), condition)


class PrecoderNet(nn.Module):
    def __init__(self, spec: PrecoderSpec, settings: NetworkSettings) -> None:
        super().__init__()
        self.spec = spec
        self.encoder, self.decoder = Encoder(spec, settings), Decoder(spec, settings)
        self.prior = Prior(spec, settings)

    def forward(self, tokens: Tensor, layer: Tensor, bits: Tensor, noise: Tensor) -> Tensor:
        """The loss: 1 - SGCS in dB, as a mean of roots, so that easy channels count too."""
        recovered, surprise = self._send(tokens, layer, bits, noise)
        errors = (1 - sgcs(tokens, recovered)) * (bits / prior.USUAL_BITS).sqrt() + LEAST_ERROR
        weights = 1 + layer[:, 0]
        loss = 20 * ((weights * errors.sqrt()).sum() / weights.sum()).log10()
        # A cell that gets no bits has no other gradient. This adds nothing to the loss's value.
        return loss + LIKELIHOOD_WEIGHT * (surprise - surprise.detach())

    def reconstruct(self, tokens: Tensor, layer: Tensor, bits: Tensor, noise: Tensor) -> Tensor:
        """layer: one-hot. bits: but for the alignment's. noise: (batch, spec.quantised_values)."""
        return self._send(tokens, layer, bits, noise)[0]

    def _send(
        self, tokens: Tensor, layer: Tensor, bits: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The tokens recovered, and the cells' negative log likelihood under the prior."""
        values, log_bits = self.spec.values, (bits[:, None] / prior.USUAL_BITS).log()
        condition = torch.cat([layer, log_bits], 1)
        summary, cells = self.encoder(tokens, condition).tensor_split([values - 1], 1)

        share = (self.prior.share[0] + self.prior.share[1] * log_bits[:, 0]).sigmoid()
        first_bits = (share * bits).clamp(max=MOST_RATE * values)
        fidelities, _ = _water_fill(
            _by_layer(condition, self.prior.summary_log_variances), first_bits
        )
        means, log_variances = self.prior(_noisy(summary, fidelities, noise[:, :values]), condition)

        by_part = log_variances[:, :, None].expand(-1, -1, 2).flatten(1)[:, 1:]
        fidelities, floor = _water_fill(by_part, bits - first_bits)
        deviations, residuals = (by_part[:, 1:] / 2).exp2(), cells - means
        sent = _noisy(residuals / deviations, fidelities, noise[:, values:])
        cells = means + deviations * _join_gain(sent)

        floor = floor.detach() / 2
        variances = deviations.square() + floor
        surprise = (variances.log() + (residuals.detach().square() + floor) / variances).mean()
        return self.decoder(cells, fidelities[:, 1::2], log_variances[:, 1:], condition), surprise

    @torch.no_grad()
    def start_as_pca(self, tokens: Tensor, layer: Tensor) -> None:
        """Make the summary the principal components of these samples."""
        cells = self.encoder.stack.to_cells(tokens).flatten(1)
        mean, shares = cells.mean(0), ((layer + TINY) / (layer + TINY).sum(0)).T
        centred = cells - mean
        components = principal_components(centred.double())[1][:, : self.spec.values - 1].float()
        summaries = centred @ components
        scales = (summaries.square().mean(0) + 1e-5).sqrt()
        encoder, own = self.encoder, self.prior
        encoder.fully_connected.weight[:] = components.T
        encoder.fully_connected.bias[:], encoder.log_scales[:] = -mean @ components, scales.log()
        own.fully_connected.weight[:], own.fully_connected.bias[:] = components * scales, mean
        missed = (centred - SUMMARY_SHARE * summaries @ components.T).unflatten(1, (-1, 2))
        for table, gain, squares in zip(
            (own.summary_log_variances, own.log_variances),
            GAIN_LOG_VARIANCES,
            (summaries.square(), missed.square().mean(2)),
            strict=True,
        ):
            table[:, 0], table[:, 1:] = gain, (shares @ squares + 1e-5).log2()


def _by_layer(condition: Tensor, table: Tensor) -> Tensor:
    return in_float32(lambda one_hot: one_hot @ table, condition[:, :MOST_RANK])


def _water_fill(log_variances: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    """The share of each value's variance that is kept, and the variance of the errors left."""
    heights, bits = log_variances / 2, (bits[:, None] - WASTED_BITS).clamp(min=0)
    counts = torch.arange(1, heights.shape[1] + 1, device=heights.device)
    level = ((heights.sort(1, descending=True).values.cumsum(1) - bits) / counts).amax(1, True)
    return 1 - 4 ** (-EFFICIENCY * (heights - level).clamp(0, MOST_RATE)), 4**level


def _noisy(values: Tensor, fidelities: Tensor, noise: Tensor) -> Tensor:
    """A gain and a shape, as a trellis would restore them."""
    sent = split_gain(values, fidelities)
    return fidelities * sent + (fidelities * (1 - fidelities) + TINY).sqrt() * noise


def split_gain(values: Tensor, fidelities: Tensor) -> Tensor:
    """precoder_net.gain_shape, with gradients."""
    shares = fidelities[:, 1:] / (fidelities[:, 1:].sum(1, True) + gain_shape.LEAST_FIDELITY)

    def gain_of(rows: Tensor) -> Tensor:
        return ((shares * rows**2).sum(1, True) + gain_shape.LEAST_POWER).sqrt()

    gain = gain_of(values)
    shape = gain_shape.PEAK * (values / gain / gain_shape.PEAK).tanh()
    first = (gain.log() / gain_shape.GAIN_SPREAD).clip(-gain_shape.GAIN_PEAK, gain_shape.GAIN_PEAK)
    return torch.hstack([first, shape / gain_of(shape)])


def _join_gain(sent: Tensor) -> Tensor:
    return sent[:, 1:] * (gain_shape.GAIN_SPREAD * sent[:, :1]).exp()


def sgcs(ideal: Tensor, tokens: Tensor) -> Tensor:
    """(batch,), for ideal tokens of unit norm."""
    ideal, tokens = ideal.unflatten(2, (-1, 2)), tokens.float().unflatten(2, (-1, 2))
    real = (ideal * tokens).sum((2, 3))
    imaginary = (ideal[..., 0] * tokens[..., 1] - ideal[..., 1] * tokens[..., 0]).sum(2)
    return ((real.square() + imaginary.square()) / (tokens.square().sum((2, 3)) + TINY)).mean(1)

"""The attention layers of TransNet+ for precoders: among subbands, and among beams.

Tokens are (batch, subbands, 2 * ports), one layer each, as precoder_net.alignment makes them.
Cells are the same in delay: (batch, beams, polarisations, taps, 2).
"""

import torch
from torch import Tensor, nn

from mimolink.csi.codecs.precoder_net.prior import CONDITIONS
from mimolink.runtime.manifests.precoder import PrecoderSpec
from trainer.engine.layers import Layer, in_float32, start_at_zero
from trainer.precoder.settings import NetworkSettings

BRANCH_SCALE = 0.1


class CorrectionLayer(nn.Module):
    """Transformer layers that give a correction for each of a set of tokens: none, at first."""

    def __init__(
        self, tokens: int, inputs: int, outputs: int, layers: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.input, self.output = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.position = nn.Parameter(0.1 * torch.randn(tokens, width))
        self.condition = nn.Linear(CONDITIONS, width)
        self.layers = nn.ModuleList(
            Layer(width, heads, settings.hidden, torch.zeros(heads, tokens, tokens))
            for _ in range(layers)
        )
        start_at_zero(self.output)

    def forward(self, features: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        """The corrections, and the last layer's tokens."""
        hidden = self.input(features) + self.position + 0.3 * self.condition(condition)[:, None]
        for layer in self.layers:
            hidden = layer(hidden)
        return BRANCH_SCALE * self.output(hidden).float(), hidden


class Stack(nn.Module):
    to_taps: Tensor

    def __init__(self, spec: PrecoderSpec, settings: NetworkSettings, hints: int) -> None:
        """hints: the values that come with each cell."""
        super().__init__()
        polarisations, subbands, parts = spec.panel[0], spec.subbands, 2 * spec.ports
        self.shape = (spec.ports // polarisations, polarisations, subbands, 2)  # of cells
        beams, each = self.shape[0], polarisations * subbands
        self.subbands = CorrectionLayer(subbands, parts, parts, 1, settings)
        self.beams = CorrectionLayer(beams, each * (3 + hints), each * 3, settings.layers, settings)
        dft = torch.fft.fft(torch.eye(subbands), norm="ortho")
        on_pairs = torch.stack([torch.view_as_real(dft), torch.view_as_real(1j * dft)], 1)
        self.register_buffer("to_taps", on_pairs.reshape(2 * subbands, -1), persistent=False)

    def to_cells(self, tokens: Tensor) -> Tensor:
        beams = tokens.unflatten(2, (self.shape[1], -1, 2)).transpose(1, 3).flatten(3)
        return in_float32(lambda rows: rows @ self.to_taps, beams).unflatten(3, (-1, 2))

    def to_tokens(self, cells: Tensor) -> Tensor:
        beams = in_float32(lambda rows: rows @ self.to_taps.T, cells.flatten(3))
        return beams.unflatten(3, (-1, 2)).transpose(1, 3).flatten(2)

    def among_subbands(self, tokens: Tensor, condition: Tensor) -> Tensor:
        return tokens + self.subbands(tokens * tokens.shape[2] ** 0.5, condition)[0]

    def among_beams(
        self, cells: Tensor, condition: Tensor, *hints: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each cell is scaled and moved. The beams' hidden tokens are returned too."""
        powers = cells.square().sum(-1, keepdim=True)
        companded = 4 * cells * (1 + 20 * powers).rsqrt().sqrt()
        beside = (hint.reshape(-1, *self.shape[:3], 1) for hint in hints)
        features = torch.cat([companded, 0.4 * (100 * powers + 0.1).log(), *beside], -1)
        changes, hidden = self.beams(features.flatten(2), condition)
        changes = changes.unflatten(2, (*self.shape[1:3], 3))
        return cells * (1 + 3 * changes[..., 2:]) + changes[..., :2], hidden

"""TransNet+: two attention layers and a fully connected layer on each side of the feedback link.

Tokens are (batch, tokens, 2 * taps), as mimolink.csi.codecs.transnet.alignment makes them.
"""

import torch
from torch import Tensor, nn

from mimolink.csi.codecs.transnet.alignment import NORM
from mimolink.runtime.manifests.transnet import CsiSpec
from trainer.csi.settings import TRANSNET_WIDTH, TransNetSettings
from trainer.engine.layers import (
    TINY,
    Attention,
    FeedForward,
    in_float32,
    principal_components,
    start_at_zero,
)

BRANCH_SCALE = 0.3


class PostNorm(nn.Module):
    """The paper's way around a block: add, then norm."""

    def __init__(self, block: Attention | FeedForward, spec: CsiSpec) -> None:
        super().__init__()
        self.block, self.norm = block, nn.LayerNorm(2 * spec.taps)

    def forward(self, tokens: Tensor, *context: Tensor) -> Tensor:
        return self.norm(tokens + self.block(tokens, *context))


class PreNorm(nn.Module):
    """Our way around a block: norm, add each token's position, and start at zero."""

    def __init__(self, block: Attention | FeedForward, spec: CsiSpec) -> None:
        super().__init__()
        self.block, self.norm = block, nn.LayerNorm(2 * spec.taps, eps=1e-6)
        self.position = nn.Parameter(0.1 * torch.randn(spec.tokens, 2 * spec.taps))
        start_at_zero(block.output)

    def forward(self, tokens: Tensor, *context: Tensor) -> Tensor:
        inputs = (self.norm(values) + self.position for values in (tokens, *context))
        return tokens + self.block(*inputs)


class Layer(nn.Module):
    """Self-attention, then in the decoder attention to its first tokens, then feed-forward."""

    def __init__(self, spec: CsiSpec, settings: TransNetSettings, decoding: bool) -> None:
        super().__init__()
        wrap, size, heads = (
            PostNorm if settings.as_published else PreNorm,
            2 * spec.taps,
            settings.heads,
        )
        masked = decoding and settings.as_published
        self.attention = wrap(Attention(size, heads, masked, TRANSNET_WIDTH), spec)
        self.cross_attention = (
            wrap(Attention(size, heads, False, TRANSNET_WIDTH), spec) if decoding else None
        )
        self.feed_forward = wrap(FeedForward(size, settings.hidden, size, torch.relu), spec)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        tokens = self.attention(tokens)
        if self.cross_attention:
            tokens = self.cross_attention(tokens, context)
        return self.feed_forward(tokens)


class Stack(nn.Module):
    """The layers as published, one after another, with a linear layer to end the decoder."""

    def __init__(self, spec: CsiSpec, settings: TransNetSettings, decoding: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(spec, settings, decoding) for _ in range(settings.layers))
        ends_linear = decoding and settings.as_published
        self.output = nn.Linear(2 * spec.taps, 2 * spec.taps) if ends_linear else nn.Identity()

    def forward(self, first: Tensor) -> Tensor:
        tokens = first
        for layer in self.layers:
            tokens = layer(tokens, first)
        return self.output(tokens)


class CorrectingStack(Stack):
    """The layers see each token at unit power, and correct it in proportion to its size.

    Beams lie tens of dB apart, and this lets the weak ones share what the strong ones teach.
    """

    def __init__(self, spec: CsiSpec, settings: TransNetSettings, decoding: bool) -> None:
        super().__init__(spec, settings, decoding)
        self.level = nn.Parameter(0.1 * torch.randn(2 * spec.taps))

    def forward(self, first: Tensor) -> Tensor:
        size = (first.square().mean(-1, keepdim=True) + TINY).sqrt()  # (batch, tokens, 1)
        shapes = first / size + size.log() * self.level
        return first + BRANCH_SCALE * size * (super().forward(shapes) - shapes)


def stack_for(spec: CsiSpec, settings: TransNetSettings, decoding: bool) -> nn.Module:
    if not settings.layers:
        return nn.Identity()
    return (Stack if settings.as_published else CorrectingStack)(spec, settings, decoding)


class Encoder(nn.Module):
    def __init__(self, spec: CsiSpec, settings: TransNetSettings) -> None:
        super().__init__()
        self.stack = stack_for(spec, settings, False)
        self.fully_connected = nn.Linear(spec.tokens * 2 * spec.taps, spec.latent_values)

    def forward(self, tokens: Tensor) -> Tensor:
        return in_float32(self.fully_connected, self.stack(tokens).flatten(1))  # (batch, values)


class Decoder(nn.Module):
    def __init__(self, spec: CsiSpec, settings: TransNetSettings) -> None:
        super().__init__()
        self.tokens = spec.tokens
        self.fully_connected = nn.Linear(spec.latent_values, spec.tokens * 2 * spec.taps)
        self.stack = stack_for(spec, settings, True)

    def forward(self, values: Tensor) -> Tensor:
        return self.stack(in_float32(self.fully_connected, values).unflatten(1, (self.tokens, -1)))


class TransNet(nn.Module):
    def __init__(self, spec: CsiSpec, settings: TransNetSettings) -> None:
        super().__init__()
        self.spec, self.settings = spec, settings
        self.encoder, self.decoder = Encoder(spec, settings), Decoder(spec, settings)

    def forward(self, tokens: Tensor, unaligned: Tensor) -> Tensor:
        """The loss: the batch's NMSE in dB. unaligned: each sample's share outside its beams."""
        error = (self.decoder(self.encoder(tokens)) - tokens).square().sum((1, 2)) / NORM**2
        return 10 * ((error + unaligned).mean() + 1e-10).log10()

    @torch.no_grad()
    def start_as_pca(self, tokens: Tensor) -> None:
        """Make the fully connected layers the principal components of these samples."""
        values = tokens.flatten(1).double()
        mean = values.mean(0)
        components = principal_components(values - mean)[1][:, : self.spec.latent_values]
        count = components.shape[1]
        compress, expand = self.encoder.fully_connected, self.decoder.fully_connected
        start_at_zero(compress)
        start_at_zero(expand)
        compress.weight[:count], compress.bias[:count] = components.T, -mean @ components
        expand.weight[:, :count], expand.bias[:] = components, mean

    def flops(self) -> int:
        """As the paper counts: the multiply-adds of the feed-forward and fully connected layers."""
        return sum(
            weight.numel() * (self.spec.tokens if "feed_forward" in name else 1)
            for name, weight in self.named_parameters()
            if weight.ndim == 2 and ("fully_connected" in name or "feed_forward.block" in name)
        )

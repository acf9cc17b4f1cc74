"""ViT-MIMO: joint source-channel coding of image tiles over a MIMO channel's parallel streams.

Tiles are (batch, 32, 32, 3) in [0, 1]. Symbols are (batch, streams, uses, 2), real then imaginary.
The heatmap is (batch, streams): the noise variance of each real value once equalised.
"""

from typing import cast

import torch
from torch import Tensor, nn

from mimolink.image.streams import QUIETEST
from mimolink.models.manifest import TILE
from trainer.carriers import demodulate, modulate, shrunk
from trainer.layers import TINY, FeedForward, Layer, in_float32, start_at_zero
from trainer.settings import VitMimoSettings

PIXEL_SPREAD = 0.25  # about the deviation of a photograph's values
CARRIER_RADIUS = 1.6  # at the start, over the size of the values
CARRIED_GAIN = 0.65
BRANCH_SCALE = 0.3  # of the transformer's output, beside the linear bypass
# The layers whose sizes follow from the ratio and the antennas.
SYMBOL_LAYERS = (
    "bypass", "gains", "radii", "gate", "noise_bias.input", "siamese.shared.0",
    "decoder.embed", "encoder.transformer.output",
)  # fmt: skip


def to_patches(tiles: Tensor, patch: int) -> Tensor:
    grid = TILE // patch
    patches = tiles.reshape(-1, grid, patch, grid, 3 * patch).transpose(2, 3)
    return (patches.reshape(-1, grid**2, 3 * patch**2) - 0.5) / PIXEL_SPREAD


def to_tiles(patches: Tensor, patch: int) -> Tensor:
    grid = TILE // patch
    tiles = patches.reshape(-1, grid, grid, patch, 3 * patch).transpose(2, 3)
    return tiles.reshape(-1, TILE, TILE, 3) * PIXEL_SPREAD + 0.5


def noise_level(heatmap: Tensor) -> Tensor:
    """The heatmap as a network input, (batch, 1, streams), held to the range seen in training."""
    together = 1 / (1 / heatmap).sum(1, keepdim=True)
    heatmap = heatmap / (together / 4).clamp(min=1)  # one stream is often dead, but seldom all
    return (heatmap.clamp(QUIETEST, 1e2).log()[:, None] + 2) / 2


class Gains(FeedForward):
    """Positive gains that follow the noise level, and start at one."""

    def __init__(self, levels: int, outputs: int) -> None:
        super().__init__(levels, 64, outputs)
        start_at_zero(self.output)

    def forward(self, values: Tensor) -> Tensor:
        return in_float32(super().forward, values).exp()


class Transformer(nn.Module):
    """Embedded tokens to a positive gate for each symbol value, and to `outputs` corrections."""

    def __init__(self, settings: VitMimoSettings, levels: int, outputs: int) -> None:
        super().__init__()
        width = settings.width
        self.position = nn.Parameter(0.1 * torch.randn(settings.tokens, width))
        self.noise_bias = FeedForward(levels, 64, width)
        self.layers = nn.Sequential(
            *(Layer(width, settings.heads, settings.hidden) for _ in range(settings.layers))
        )
        self.norm = nn.LayerNorm(width)
        self.gate, self.output = nn.Linear(width, settings.symbol_values), nn.Linear(width, outputs)
        self.gate.requires_grad_(settings.bypass)
        if settings.bypass:
            start_at_zero(self.gate)
            start_at_zero(self.output)

    def forward(self, tokens: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.norm(self.layers(tokens + self.position + self.noise_bias(level)))
        gate, output = self.gate(tokens).float(), self.output(tokens).float()
        return (BRANCH_SCALE * gate).exp(), BRANCH_SCALE * output


class Siamese(nn.Module):
    """One MLP applied to the input and to its negative, with the two results joined."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.shared = nn.Sequential(
            nn.Linear(inputs, width), nn.GELU(), FeedForward(width, width, width)
        )
        self.join = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.LayerNorm(width))

    def forward(self, values: Tensor) -> Tensor:
        return self.join(torch.cat([self.shared(values), self.shared(-values)], dim=-1))


class Mixer(nn.Module):
    """Mixes each value linearly across the patches, whose low frequencies have much in common."""

    def __init__(self, settings: VitMimoSettings) -> None:
        super().__init__()
        self.matrices = nn.Parameter(
            torch.eye(settings.tokens).repeat(settings.symbol_values, 1, 1)
        )

    def forward(self, values: Tensor) -> Tensor:
        by_value = values.permute(2, 0, 1)  # (values, batch, tokens)
        return in_float32(lambda rows: rows @ self.matrices, by_value).permute(1, 2, 0)


class Lapped(nn.Linear):
    """A linear map of each patch that also reaches its eight neighbours, as a lapped transform."""

    def __init__(self, inputs: int, outputs: int, settings: VitMimoSettings) -> None:
        super().__init__(inputs, outputs)
        self.grid, self.neighbours = TILE // settings.patch, None
        if settings.lapped:
            self.neighbours = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            nn.init.zeros_(self.neighbours.weight)

    def forward(self, values: Tensor) -> Tensor:
        own = in_float32(super().forward, values)
        if self.neighbours is None:
            return own
        around = self.neighbours(values.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2))
        return own + BRANCH_SCALE * around.permute(0, 2, 3, 1).flatten(1, 2)


class Encoder(nn.Module):
    """A linear code of the tile, which the transformer scales value by value, and adds to."""

    def __init__(self, settings: VitMimoSettings) -> None:
        super().__init__()
        self.settings, values = settings, settings.symbol_values
        self.embed = nn.Linear(settings.pixel_values, settings.width)
        self.transformer = Transformer(settings, settings.antennas, values)
        if settings.bypass:
            self.bypass = nn.Sequential(
                Lapped(settings.pixel_values, values, settings), Mixer(settings)
            )
            self.gains = Gains(settings.antennas, values)
        if settings.carriers:
            self.radii = Gains(settings.antennas, settings.carriers)

    def forward(self, tiles: Tensor, heatmap: Tensor) -> Tensor:
        patches, level = to_patches(tiles, self.settings.patch), noise_level(heatmap)
        gate, values = self.transformer(self.embed(patches), level)  # (batch, tokens, values)
        if self.settings.bypass:
            values = (self.bypass(patches) * gate + values) * self.gains(level)
        if self.settings.carriers:
            reals = modulate(values.mT, CARRIER_RADIUS * self.radii(level).mT, heatmap[:, :1])
        else:
            reals = values.mT * (2 * values.square().mean((1, 2), keepdim=True) + TINY).rsqrt()
        return reals.reshape(-1, self.settings.antennas, self.settings.uses, 2)


class Decoder(nn.Module):
    """The linear code's inverse, with its input scaled and its output corrected likewise."""

    def __init__(self, settings: VitMimoSettings) -> None:
        super().__init__()
        self.settings, values = settings, settings.symbol_values
        levels = settings.antennas + bool(settings.carriers)  # each stream's noise, and the scale
        self.siamese = Siamese(values + levels, settings.width)
        self.embed = nn.Linear(values, settings.width)
        self.transformer = Transformer(settings, levels, settings.pixel_values)
        if settings.bypass:
            self.gains = Gains(levels, values)
            self.bypass = nn.Sequential(
                Mixer(settings), Lapped(values, settings.pixel_values, settings)
            )

    def forward(self, symbols: Tensor, heatmap: Tensor) -> Tensor:
        settings, reals, level = self.settings, symbols.flatten(1), noise_level(heatmap)
        if not settings.carriers:
            values = shrunk(reals, heatmap).unflatten(1, (-1, settings.tokens))
            return to_tiles(self._patches(values.mT, level), settings.patch)
        values, scale = demodulate(reals, heatmap, settings.carriers, settings.tokens)
        level = torch.cat([level, scale[:, None].log()], dim=-1)
        return to_tiles(self._patches(values.mT, level) * scale[:, None], settings.patch)

    def _patches(self, values: Tensor, level: Tensor) -> Tensor:
        if self.settings.bypass:
            values = values * self.gains(level)
        with_noise = torch.cat([values, level.expand(-1, self.settings.tokens, -1)], dim=-1)
        embedded = self.embed(values) + BRANCH_SCALE * self.siamese(with_noise)
        gate, patches = self.transformer(embedded, level)
        return patches + self.bypass(values * gate) if self.settings.bypass else patches


class VitMimo(nn.Module):
    def __init__(self, settings: VitMimoSettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoder, self.decoder = Encoder(settings), Decoder(settings)

    def forward(self, tiles: Tensor, heatmap: Tensor, noise: Tensor) -> Tensor:
        """The loss in dB, which is the mean PSNR negated. noise: as it is once equalised."""
        equalised = self.encoder(tiles, heatmap) + noise
        error = (self.decoder(equalised, heatmap) - tiles).square().mean((1, 2, 3))
        return 10 * (error + 1e-6).log10().mean()

    @torch.no_grad()
    def start_as_pca(self, tiles: Tensor) -> None:
        """Make the bypasses the best linear code of a tile, with strong components first."""
        patches = to_patches(tiles, self.settings.patch)
        count = min(self.settings.symbol_values, self.settings.pixel_values)
        covariance = patches.flatten(0, 1).T @ patches.flatten(0, 1)
        components = torch.linalg.eigh(covariance).eigenvectors.flip(1)[:, :count]
        values = (patches @ components).permute(2, 0, 1)  # (components, tiles, tokens)
        variances, modes = torch.linalg.eigh(values.mT @ values / len(tiles))
        variances, carried = variances.clamp(min=1e-4), self.settings.carriers
        # The power allocations of least error, without a carrier and with one.
        gains = variances**-0.25
        gains[:carried] = CARRIED_GAIN * variances[:carried] ** (-1 / 3)
        with_radii = 1 + (CARRIER_RADIUS**2 - 1) * carried / count
        gains /= (2 * with_radii * (gains**2 * variances).mean()).sqrt()
        spread = gains.log().mean(1, keepdim=True).exp()  # kept out of the mixers

        analysis, synthesis = cast(
            tuple[nn.Linear, ...], (self.encoder.bypass[0], self.decoder.bypass[1])
        )
        mixer, unmixer = cast(tuple[Mixer, ...], (self.encoder.bypass[1], self.decoder.bypass[0]))
        start_at_zero(analysis)
        start_at_zero(synthesis)
        analysis.weight[:count] = components.T * spread
        synthesis.weight[:, :count] = components / spread.T
        mixer.matrices[:count] = modes * (gains / spread)[:, None] @ modes.mT
        unmixer.matrices[:count] = modes * (spread / gains)[:, None] @ modes.mT

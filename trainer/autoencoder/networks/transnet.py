"""TransNet: Cui, Guo and Song, "TransNet: Full Attention Network for CSI Feedback in FDD Massive
MIMO System", 2022. A token is the real or the imaginary part of a row.
"""

import math
from typing import Any

from torch import Tensor, nn

from trainer.engine.layers import start_at_zero

LAYERS, HIDDEN, HEADS = 2, 2048, 2


def encoder(rows: int, columns: int, values: int) -> nn.Module:
    return Encoder(2 * rows, columns, HEADS, values)


def decoder(rows: int, columns: int, values: int) -> nn.Module:
    layers = Decoder(2 * rows, columns, HEADS, values)
    return nn.Sequential(layers, nn.Unflatten(1, (2, rows, columns)))


class Encoder(nn.Module):
    def __init__(self, tokens: int, width: int, heads: int, values: int) -> None:
        super().__init__()
        self.shape = (tokens, width)
        self.layers = _layers(nn.TransformerEncoderLayer, width, heads)
        self.fully_connected = nn.Linear(tokens * width, values)

    def forward(self, matrix: Tensor) -> Tensor:
        tokens = matrix.flatten(1).unflatten(1, self.shape)
        for layer in self.layers:
            tokens = layer(tokens)
        return self.fully_connected(tokens.flatten(1))  # (batch, values)


class Decoder(nn.Module):
    def __init__(self, tokens: int, width: int, heads: int, values: int) -> None:
        super().__init__()
        self.shape = (tokens, width)
        self.fully_connected = nn.Linear(values, tokens * width)
        self.layers = _layers(nn.TransformerDecoderLayer, width, heads)
        self.output = nn.Linear(width, width)
        start_at_zero(self.output)  # the layers' unit variance would drown a sparse matrix

    def forward(self, values: Tensor) -> Tensor:
        tokens = first = self.fully_connected(values).unflatten(1, self.shape)
        for layer in self.layers:
            tokens = layer(tokens, first)
        return self.output(tokens).flatten(1)  # (batch, tokens * width)


def _layers(kind: Any, width: int, heads: int) -> nn.ModuleList:
    heads = math.gcd(heads, width)  # they must divide it
    return nn.ModuleList(
        kind(width, heads, HIDDEN, dropout=0, batch_first=True) for _ in range(LAYERS)
    )

"""TransNet+, as in its paper: TransNet with tokens twice as wide, and twice the heads."""

from torch import nn

from trainer.autoencoder.networks.transnet import Decoder, Encoder

HEADS = 4


def encoder(rows: int, columns: int, values: int) -> nn.Module:
    return Encoder(rows, 2 * columns, HEADS, values)


def decoder(rows: int, columns: int, values: int) -> nn.Module:
    layers = Decoder(rows, 2 * columns, HEADS, values)
    return nn.Sequential(layers, nn.Unflatten(1, (2, rows, columns)))

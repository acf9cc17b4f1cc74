"""CRNet: Lu, Wang and Song, "Multi-resolution CSI Feedback with Deep Learning in Massive MIMO
System", 2020.
"""

from torch import nn

from trainer.autoencoder.networks.convolutions import (
    QUIET,
    Branches,
    CentredSigmoid,
    Residual,
    convolution,
)

FEATURES = 7


def encoder(rows: int, columns: int, values: int) -> nn.Module:
    return nn.Sequential(
        Branches([_path(2, (3, 3), (1, 9), (9, 1)), _path(2, (3, 3))]),
        convolution(4, 2, (1, 1)),
        nn.Flatten(),
        nn.Linear(2 * rows * columns, values),
    )


def decoder(rows: int, columns: int, values: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(values, 2 * rows * columns),
        nn.Unflatten(1, (2, rows, columns)),
        convolution(2, 2, (5, 5), gain=QUIET),
        _block(),
        _block(),
        CentredSigmoid(),
    )


def _block() -> nn.Module:
    """CRBlock: a coarse and a fine resolution."""
    return Residual(
        Branches([_path(FEATURES, (3, 3), (1, 9), (9, 1)), _path(FEATURES, (1, 5), (5, 1))]),
        convolution(2 * FEATURES, 2, (1, 1), leaky=False, gain=QUIET),
    )


def _path(features: int, first: tuple[int, int], *later: tuple[int, int]) -> nn.Module:
    """Convolutions with these kernels, one after another."""
    return nn.Sequential(
        convolution(2, features, first),
        *(convolution(features, features, kernel) for kernel in later),
    )

"""CsiNet: Wen, Shih and Jin, "Deep Learning for Massive MIMO CSI Feedback", 2018."""

from torch import nn

from trainer.autoencoder.networks.convolutions import QUIET, CentredSigmoid, Residual, convolution

KERNEL = (3, 3)


def encoder(rows: int, columns: int, values: int) -> nn.Module:
    return nn.Sequential(
        convolution(2, 2, KERNEL), nn.Flatten(), nn.Linear(2 * rows * columns, values)
    )


def decoder(rows: int, columns: int, values: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(values, 2 * rows * columns),
        nn.Unflatten(1, (2, rows, columns)),
        _refine_net(),
        _refine_net(),
        nn.Conv2d(2, 2, KERNEL, padding=1),
        CentredSigmoid(),
    )


def _refine_net() -> nn.Module:
    return Residual(
        convolution(2, 8, KERNEL),
        convolution(8, 16, KERNEL),
        convolution(16, 2, KERNEL, leaky=False, gain=QUIET),
    )

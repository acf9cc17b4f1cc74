"""What CsiNet and CRNet are built from."""

import torch
from torch import Tensor, nn

LEAK = 0.3
QUIET = 0.05  # the first gain of what reaches the output: a gain of 1 would drown a sparse matrix.


def convolution(
    inputs: int, outputs: int, kernel: tuple[int, int], leaky: bool = True, gain: float = 1
) -> nn.Module:
    """It keeps the matrix's size, and is batch-normalised, at first to a deviation of `gain`."""
    norm = nn.BatchNorm2d(outputs)
    nn.init.constant_(norm.weight, gain)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=(kernel[0] // 2, kernel[1] // 2), bias=False),
        norm,
        nn.LeakyReLU(LEAK) if leaky else nn.Identity(),
    )


class Branches(nn.ModuleList):
    """Paths that run side by side. Their feature maps are joined."""

    def forward(self, matrix: Tensor) -> Tensor:
        return torch.cat([path(matrix) for path in self], 1)


class Residual(nn.Sequential):
    def forward(self, matrix: Tensor) -> Tensor:
        return nn.functional.leaky_relu(matrix + super().forward(matrix), LEAK)


class CentredSigmoid(nn.Module):
    """The papers store a matrix about 0.5, and we store it about 0."""

    def forward(self, matrix: Tensor) -> Tensor:
        return matrix.sigmoid() - 0.5

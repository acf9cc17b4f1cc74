"""The Muon optimiser (Jordan et al., 2024), at a precision of the caller's choice.

torch's own always computes in bfloat16. That takes 13 times as long on a CPU without the type.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02
ADAM_STEP = 0.2  # the root mean square of Adam's usual update, so that one rate serves both
QUINTIC, ROUNDS = (3.4445, -4.7750, 2.0315), 5


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
                momentum = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _level(matrix.grad.lerp(momentum, MOMENTUM).to(self._dtype))
                size = group["lr"] * (ADAM_STEP * math.sqrt(max(matrix.shape)))
                matrix.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(direction, alpha=size)


def _level(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near 1 by Newton-Schulz."""
    if matrix.shape[0] > matrix.shape[1]:
        return _level(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix

"""A training step as one CUDA graph. Our networks are small, so launching kernels takes longest."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor


class Replay:
    """Runs a function once, records it, and from then on replays it on inputs of the same shapes.

    The function may not wait for the device. Each result overwrites the one before.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._graph = function, torch.cuda.CUDAGraph()
        self._inputs: tuple[Tensor, ...] = ()

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self._inputs:
            return self._run_and_record(inputs)
        for recorded, given in zip(self._inputs, inputs, strict=True):
            recorded.copy_(given)
        self._graph.replay()
        return self._output

    def _run_and_record(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """The first run compiles and makes the optimisers' state, which a replay must not redo."""
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")
            first = self._function(*inputs)
        # A loader's thread may pin memory meanwhile.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._inputs, self._output = inputs, self._function(*inputs)
        return first

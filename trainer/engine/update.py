"""One update of a network's weights, and the optimisers that make it."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from trainer.engine.hardware import Hardware
from trainer.engine.muon import Muon
from trainer.engine.replay import Replay


def make_optimisers(
    network: nn.Module, kind: str, rate_scale: Callable[[str], float], hardware: Hardware
) -> list[Optimizer]:
    """Muon for the matrices of transformer layers and Adam for the rest, or Adam alone."""
    adam = partial(torch.optim.Adam, fused=True, capturable=hardware.replays)
    if kind == "adam":
        return [adam([{"params": network.parameters(), "scale": 1}])]
    by_shape, by_scale = defaultdict(list), defaultdict(list)
    for name, parameter in network.named_parameters():
        if ".layers." in name and name.endswith("weight") and parameter.ndim == 2:
            by_shape[parameter.shape].append(parameter)
        else:
            by_scale[rate_scale(name)].append(parameter)
    matrices = [{"params": alike, "scale": 1} for alike in by_shape.values()]
    others = [{"params": alike, "scale": scale} for scale, alike in by_scale.items()]
    rest = adam(others, betas=(0.9, 0.99))
    return [Muon(matrices, hardware.dtype), rest] if matrices else [rest]


def make_update(
    network: nn.Module, optimisers: list[Optimizer], hardware: Hardware, compiled: bool
) -> Callable[..., Tensor]:
    """From a learning rate and a batch, as tensors on the device, to the batch's loss."""
    replica = hardware.replicate(network)
    forward = torch.compile(replica) if compiled else replica

    def update(rate: Tensor, *batch: Tensor) -> Tensor:
        with hardware.mixed_precision():
            loss = forward(*batch)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["scale"]
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    return Replay(update) if hardware.replays else update

"""Fits the quantiser: the costs of TransNet+'s values, and the beams that each budget sends."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.coding.quantiser import DEEPEST, Quantiser
from mimolink.csi.coding.quantiser_fitting import allocate_bits, decorrelating_basis, fit_companders
from trainer.csi.network import TransNet

PROBES = 512


def decorrelate(network: TransNet, tokens: Tensor) -> None:
    """Give the latent values the basis that quantises best. The decoded result stays the same."""
    latents = _latents(network, tokens)
    slopes = torch.cat([_slopes(network, part) for part in latents.split(PROBES)]).double()
    costs = slopes.T @ slopes / len(slopes)
    basis = torch.tensor(decorrelating_basis(latents.numpy(), costs.numpy()))
    compress, expand = network.encoder.fully_connected, network.decoder.fully_connected
    with torch.no_grad():
        compress.weight[:] = basis.T @ compress.weight.double()
        compress.bias[:] = basis.T @ compress.bias.double()
        expand.weight[:] = expand.weight.double() @ basis.inverse().T


def fit_quantiser(network: TransNet, tokens: Tensor) -> Quantiser:
    spec = network.spec
    latents = _latents(network, tokens)
    centres, scales, errors = fit_companders(latents.numpy())
    weights, floors = _token_costs(network, latents[:PROBES], tokens[:PROBES])

    earners = np.zeros((spec.beams + 1, min(spec.bits, len(errors) * DEEPEST)), np.uint16)
    predicted = np.full((spec.beams + 1, spec.bits + 1), np.inf)  # by beams sent, and by budget
    for beams in range(min(spec.beams, 1), spec.beams + 1):
        sent = (beams or spec.tokens) - 1
        earners[beams], gains = allocate_bits(errors, weights[sent], spec.bits)
        curve = floors[sent] + weights[sent] @ errors[:, 0] - np.cumsum([0, *gains])
        spare = np.arange(spec.bits + 1) - sum(Aligner(spec).side_widths(beams))
        predicted[beams, spare > 0] = curve.take(spare[spare > 0], mode="clip")
    return Quantiser(centres, scales, predicted.argmin(0).astype(np.uint16), earners)


@torch.no_grad()
def _latents(network: TransNet, tokens: Tensor) -> Tensor:
    return torch.cat([network.encoder(part) for part in tokens.split(PROBES)])


def _probe(decoded: Tensor) -> Tensor:
    """Each token along a random direction. Products of its gradients estimate the Jacobian's."""
    directions = torch.randn_like(decoded)
    return (decoded * directions).sum((0, 2))


def _slopes(network: TransNet, latents: Tensor) -> Tensor:
    latents = latents.clone().requires_grad_()
    return torch.autograd.grad(_probe(network.decoder(latents)).sum(), latents)[0]


def _token_costs(
    network: TransNet, latents: Tensor, tokens: Tensor
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """If only the first tokens count: the error per unit of noise in each value, and with none."""
    latents = latents.clone().requires_grad_()
    decoded = network.decoder(latents)
    weights = [
        torch.autograd.grad(projection, latents, retain_graph=True)[0].square().mean(0)
        for projection in _probe(decoded)
    ]
    errors = (decoded.detach() - tokens).double().square().sum(2).mean(0)
    energies = tokens.double().square().sum(2).mean(0)
    floors = errors.cumsum(0) + energies.sum() - energies.cumsum(0)
    return torch.stack(weights).double().cumsum(0).numpy(), floors.numpy()

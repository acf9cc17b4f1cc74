"""The two halves of a model for precoders: a network, between fixed transforms.

A layer is (batch, subbands, ports, 2 parts). The encoder turns it so that its mean direction is
broadside, takes it to DFT beams, and makes its subbands' phases smooth. The network sees those
beams, and the direction. The decoder's network gives beams and a direction back. Every value that
is sent is learned, so the bits have no fields that another vendor must know of.
"""

import math

import numpy as np
import torch
from scipy.linalg import dft
from torch import Tensor, nn

from mimolink.csi.signal.layout import Panel
from trainer.autoencoder.complex import Complex
from trainer.autoencoder.networks import NETWORKS
from trainer.engine.layers import TINY, FeedForward, Layer, in_float32

OWN = "transnet-plus"  # the network that has a form of its own for precoders
WIDTH, HEADS, LAYERS = 128, 4, 2
POWER_ITERATIONS = 3
OCTAVES = 4  # of the direction, as the network sees it: the finer ones let it send the fine bits
DIRECTION_FEATURES = 4 * OCTAVES
LATENT_SPREAD = 1.5  # before the sigmoid: about what uses all four levels equally
LEVEL_SPREAD = 3.5  # brings the quantiser's levels to about unit variance

Direction = tuple[Complex, Complex]  # the phase between columns and between rows, each (batch, 1)


def mean_direction(layer: Complex, panel: Panel) -> Direction:
    """The phase of the correlation between neighbouring elements."""
    elements = layer.reshape(-1, layer.real.shape[1] * panel.polarisations, *panel[1:])
    across = elements[:, :, 1:] * elements[:, :, :-1].conj()
    up = elements[..., 1:] * elements[..., :-1].conj()
    return across.sum(1, 2, 3).phase()[:, None], up.sum(1, 2, 3).phase()[:, None]


def direction_of(layer: Tensor, panel: Panel) -> Tensor:
    """(batch, 4): its mean direction, with the real parts first."""
    across, up = mean_direction(Complex(*layer.unbind(-1)), panel)
    return torch.cat([across.real, up.real, across.imag, up.imag], 1)


class Beams(nn.Module):
    """Between ports and the DFT beams about a direction. Beams are (batch, subbands, 2 * ports)."""

    to_beams: Tensor

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.panel = panel
        one = np.kron(dft(panel.columns, "sqrtn"), dft(panel.rows, "sqrtn"))
        both = np.kron(np.eye(panel.polarisations), one)
        matrix = np.block([[both.real, both.imag], [-both.imag, both.real]])
        self.register_buffer("to_beams", torch.tensor(matrix).float(), persistent=False)

    def of(self, layer: Complex, direction: Direction) -> Tensor:
        return (layer * self._steering(direction).conj()).joined() @ self.to_beams

    def layer(self, beams: Tensor, direction: Direction) -> Complex:
        return Complex(*(beams @ self.to_beams.T).chunk(2, -1)) * self._steering(direction)

    def _steering(self, direction: Direction) -> Complex:
        across, up = map(Complex.powers, direction, self.panel[1:])
        one = (across[:, :, None] * up[:, None]).reshape(-1, 1, math.prod(self.panel[1:]))
        halves = self.panel.polarisations
        return Complex(torch.cat([one.real] * halves, 2), torch.cat([one.imag] * halves, 2))


def with_smooth_phases(beams: Tensor) -> Tensor:
    """Each subband turned towards the wideband eigenvector, as sought from the broadside beam."""
    rows = Complex(*beams.chunk(2, -1))
    overlaps = rows[..., 0]  # (batch, subbands)
    for _ in range(POWER_ITERATIONS):
        wideband = (rows * overlaps.conj()[..., None]).sum(1)
        overlaps = (rows * wideband.conj()[:, None]).sum(2)
    return (rows * overlaps.phase().conj()[..., None]).joined()


class Encoder(nn.Module):
    """From a layer to (batch, values) between 0 and 1, before quantising."""

    def __init__(self, network: str, subbands: int, panel: Panel, values: int) -> None:
        super().__init__()
        sizes, self.beams = (subbands, math.prod(panel), values), Beams(panel)
        self.network = (
            TransNetPlusEncoder(*sizes) if network == OWN else MatrixEncoder(network, *sizes)
        )
        self.direction = nn.Linear(DIRECTION_FEATURES, values)
        self.norm = nn.BatchNorm1d(values)  # without it, most values soon stick at one level

    def forward(self, layer: Tensor) -> Tensor:
        with torch.autocast(layer.device.type, enabled=False):
            ports = Complex(layer[..., 0], layer[..., 1])
            direction = mean_direction(ports, self.beams.panel)
            beams = with_smooth_phases(self.beams.of(ports, direction))
            octaves = list(direction)
            while len(octaves) < 2 * OCTAVES:
                octaves.append(octaves[-2] * octaves[-2])
            features = torch.cat([octave.joined() for octave in octaves], 1)
        values = self.network(beams, features).float() + in_float32(self.direction, features)
        return (LATENT_SPREAD * self.norm(values)).sigmoid()


class Decoder(nn.Module):
    """From (batch, values) levels to a layer of unit subbands. A value that was not sent is 0."""

    def __init__(self, network: str, subbands: int, panel: Panel, values: int) -> None:
        super().__init__()
        sizes, self.beams, self.panel = (subbands, math.prod(panel), values), Beams(panel), panel
        self.network = (
            TransNetPlusDecoder(*sizes) if network == OWN else MatrixDecoder(network, *sizes)
        )
        self.direction = FeedForward(values, WIDTH, 4)

    def forward(self, levels: Tensor) -> Tensor:
        return self.with_direction(levels)[0]

    def with_direction(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """The layer, and the direction that it was turned to, as `direction_of` gives one."""
        values = LEVEL_SPREAD * (levels - 0.5) * (levels > 0)
        beams = self.network(values).float()
        with torch.autocast(levels.device.type, enabled=False):
            direction = self.direction(values)
            phases = Complex(*direction.chunk(2, 1)).phase()
            beams = beams / ((beams * beams).sum(2, keepdim=True) + TINY).sqrt()
            layer = self.beams.layer(beams, (phases[:, :1], phases[:, 1:]))
        return torch.stack([layer.real, layer.imag], -1), direction


class Stack(nn.Module):
    """Pre-norm attention layers, with a token for each subband."""

    def __init__(self, subbands: int) -> None:
        super().__init__()
        self.position = nn.Parameter(0.3 * torch.randn(subbands, WIDTH))
        self.layers = nn.Sequential(*(Layer(WIDTH, HEADS, 2 * WIDTH, None) for _ in range(LAYERS)))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layers(tokens + self.position)


class TransNetPlusEncoder(nn.Module):
    def __init__(self, subbands: int, ports: int, values: int) -> None:
        super().__init__()
        self.gain = math.sqrt(2 * ports)  # to unit variance
        self.beams, self.direction = (
            nn.Linear(2 * ports, WIDTH),
            nn.Linear(DIRECTION_FEATURES, WIDTH),
        )
        self.stack, self.norm = Stack(subbands), nn.LayerNorm(WIDTH)
        self.fully_connected = nn.Linear(subbands * WIDTH, values)

    def forward(self, beams: Tensor, direction: Tensor) -> Tensor:
        tokens = self.beams(self.gain * beams) + self.direction(direction)[:, None]
        return self.fully_connected(self.norm(self.stack(tokens)).flatten(1))


class TransNetPlusDecoder(nn.Module):
    def __init__(self, subbands: int, ports: int, values: int) -> None:
        super().__init__()
        self.fully_connected = nn.Linear(values, subbands * WIDTH)
        self.stack, self.beams = Stack(subbands), nn.Linear(WIDTH, 2 * ports)

    def forward(self, values: Tensor) -> Tensor:
        return self.beams(self.stack(self.fully_connected(values).unflatten(1, (-1, WIDTH))))


class MatrixEncoder(nn.Module):
    """A published encoder, given the beams as a matrix of subbands, and the direction below it."""

    def __init__(self, network: str, subbands: int, ports: int, values: int) -> None:
        super().__init__()
        self.gain, self.direction = math.sqrt(2 * ports), nn.Linear(DIRECTION_FEATURES, 2 * ports)
        self.published = NETWORKS[network].encoder(subbands + 1, ports, values)

    def forward(self, beams: Tensor, direction: Tensor) -> Tensor:
        rows = torch.cat([self.gain * beams, self.direction(direction)[:, None]], 1)
        return self.published(torch.stack(rows.chunk(2, -1), 1))


class MatrixDecoder(nn.Module):
    def __init__(self, network: str, subbands: int, ports: int, values: int) -> None:
        super().__init__()
        self.published = NETWORKS[network].decoder(subbands, ports, values)

    def forward(self, values: Tensor) -> Tensor:
        return self.published(values).transpose(1, 2).flatten(2)

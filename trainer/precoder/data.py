"""Training data: every layer of every channel's precoders, aligned as the codec will align them."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.precoder_net.alignment import LayerAligner
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.runtime.manifests.precoder import PrecoderSpec

LAYER_SHARES = np.array([0.45, 0.3, 0.125, 0.125])  # of the samples, as ranks are used
LEAST_BITS = 12
BLOCK = 256


@dataclass(frozen=True)
class LayerData:
    spec: PrecoderSpec
    beams: Tensor  # (beams, one polarisation's elements)
    tokens: Tensor  # (samples, rank, subbands, 2 * ports)

    @classmethod
    def of(cls, ideal: Csi, spec: PrecoderSpec) -> "LayerData":
        aligner = LayerAligner(Panel(*spec.panel), spec.subbands)
        tokens, _ = in_chunks("aligning", BLOCK, aligner.align, ideal)
        return cls(spec, torch.tensor(aligner.beams), torch.from_numpy(tokens))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.tokens[:BLOCK].cpu().numpy().round(2).tobytes()).hexdigest()[:16]

    def to(self, device: torch.device) -> "LayerData":
        return replace(self, beams=self.beams.to(device), tokens=self.tokens.to(device))

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, mirror: bool = False
    ) -> tuple[Tensor, ...]:
        """The network's inputs: a random layer of each of these samples, at a random budget."""
        spec, device, count = self.spec, self.tokens.device, len(indices)
        shares = LAYER_SHARES[: self.tokens.shape[1]]
        layers = rng.choice(len(shares), count, p=shares / shares.sum())
        samples, chosen = torch.from_numpy(np.stack([indices, layers])).to(device)
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        draws = torch.rand(4, count, generator=generator, device=device)
        tokens = self.tokens[samples, chosen]
        return (
            self._mirrored(tokens, draws[1:]) if mirror else tokens,
            torch.eye(MOST_RANK, device=device)[chosen],
            LEAST_BITS * (spec.layer_bits / LEAST_BITS) ** draws[0],
            torch.randn(count, spec.quantised_values, generator=generator, device=device),
        )

    def _mirrored(self, tokens: Tensor, draws: Tensor) -> Tensor:
        """Equally likely channels: azimuths mirrored, gains conjugated, one polarisation turned."""
        mirrored, conjugated, turns = draws[..., None, None, None, None]
        on_beams = torch.view_as_complex(tokens.reshape(-1, len(self.beams), 2))
        ports = (on_beams @ self.beams).reshape(*tokens.shape[:2], *self.spec.panel)
        ports = ports.where(mirrored < 0.5, ports.flip(3))
        ports = ports.where(conjugated < 0.5, ports.flip(1, 3, 4).conj())
        ports[:, :, 1:] *= (2j * math.pi * turns).exp()
        rows = (ports.reshape(on_beams.shape) @ self.beams.mH).reshape(*tokens.shape[:2], -1)
        rows = rows * rows[..., :1].sum(1, keepdim=True).sgn().conj()  # as the aligner leaves it
        return torch.view_as_real(rows).flatten(2)

"""A small network like CsiNet is trained, exported to ONNX, imported, and served.

    python examples/own_network.py [FOLDER] [STEPS]      (needs mimolink[train])

CsiNet is from Wen, Shih and Jin, Deep Learning for Massive MIMO CSI Feedback, 2018.
"""

import logging
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from torch import nn

import mimolink

VALUES = 256  # of 2,048: η = 1/8
BATCH = 64


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.expand = nn.Linear(VALUES, 2048)
        self.refine = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1), nn.LeakyReLU(0.3), nn.Conv2d(4, 2, 3, padding=1)
        )

    def forward(self, values):
        rough = self.expand(values).view(-1, 2, 32, 32)
        return torch.sigmoid(rough + self.refine(rough))


def as_images(csi):
    """The benchmark's form: (samples, real and imaginary, 32, 32), within 0.5 of 0.5."""
    csi = csi / (2 * abs(csi).max((1, 2), keepdims=True))
    return torch.tensor(np.stack([csi.real, csi.imag], 1) + 0.5)


def train(images, steps):
    encoder = nn.Sequential(
        nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2048, VALUES)
    )
    autoencoder = nn.Sequential(encoder, Decoder())
    optimiser = torch.optim.Adam(autoencoder.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, steps)
    for _ in range(steps):
        batch = images[torch.randint(len(images), (BATCH,))]
        optimiser.zero_grad()
        nn.functional.mse_loss(autoencoder(batch), batch).log().backward()
        optimiser.step()
        schedule.step()
    return autoencoder.eval()


def main(folder, steps):
    torch.manual_seed(0)
    images = as_images(mimolink.generate("indoor", 4000, seed=1))
    encoder, decoder = train(images, steps)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    torch.onnx.export(encoder, images[:1], folder / "encoder.onnx", verbose=False)
    torch.onnx.export(decoder, encoder(images[:1]), folder / "decoder.onnx", verbose=False)

    for command in (
        "generate indoor --count 1200 --seed 2 --out sample.npy",
        "import-model encoder.onnx decoder.onnx sample.npy --out models/csinet",
        "feedback sample.npy --models models --codec csinet --bits 512",
    ):
        print(f"\n$ mimolink {command}", flush=True)
        subprocess.run([sys.executable, "-m", "mimolink", *command.split()], cwd=folder, check=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else mkdtemp())
    folder.mkdir(parents=True, exist_ok=True)
    main(folder, int(sys.argv[2]) if sys.argv[2:] else 1000)

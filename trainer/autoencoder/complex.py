"""Complex tensors as pairs of real ones, since ONNX has no complex arithmetic."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from trainer.engine.layers import TINY


@dataclass(frozen=True)
class Complex:
    real: Tensor
    imag: Tensor

    def __getitem__(self, index: Any) -> "Complex":
        return Complex(self.real[index], self.imag[index])

    def __mul__(self, other: "Complex") -> "Complex":
        return Complex(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def sum(self, *axes: int) -> "Complex":
        return Complex(self.real.sum(axes), self.imag.sum(axes))

    def reshape(self, *shape: int) -> "Complex":
        return Complex(self.real.reshape(shape), self.imag.reshape(shape))

    def energy(self) -> Tensor:
        return self.real * self.real + self.imag * self.imag

    def phase(self) -> "Complex":
        """Each entry at unit size. Zero stays zero."""
        size = (self.energy() + TINY).sqrt()
        return Complex(self.real / size, self.imag / size)

    def joined(self, axis: int = -1) -> Tensor:
        """The real parts, and then the imaginary ones."""
        return torch.cat([self.real, self.imag], axis)

    def powers(self, count: int) -> "Complex":
        """(batch, 1) to (batch, count): the powers from 0 up."""
        powers, step = Complex(self.real * 0 + 1, self.real * 0), self
        while powers.real.shape[1] < count:
            higher, step = powers * step, step * step
            powers = Complex(
                torch.cat([powers.real, higher.real], 1), torch.cat([powers.imag, higher.imag], 1)
            )
        return powers[:, :count]

"""What both ends expect of a layer: before its summary is sent, and of its cells after that.

The cells' variances decide what each bit means, so both ends must find exactly the same. The
network for them is a perceptron in fixed point, whose sums float64 holds exactly, in any order.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Reals
from mimolink.csi.codecs.archive import from_npz, to_npz
from mimolink.csi.codecs.eigennet.trellis import LEVELS, MOST_RATE
from mimolink.csi.precoders import MOST_RANK
from mimolink.runtime.manifests.precoder import PrecoderSpec

CONDITIONS = MOST_RANK + 1
USUAL_BITS = 100
HIDDEN_LAYERS = 2
FRACTION_BITS, LARGEST = 10, 64  # of an activation. Weights are float16, and so multiples of 2^-24.
LOG_VARIANCES = (-20, 4)  # in bits
MEAN_SCALE, VARIANCE_SCALE = 0.03, 2


def condition(layer: int, bits: int, samples: int) -> Floats:
    """What every network is told, for each sample: the layer, one-hot, and the log of its bits."""
    row = np.append(np.eye(MOST_RANK)[layer], math.log(bits / USUAL_BITS))
    return np.tile(_fixed(row).astype(np.float32), (samples, 1))


@dataclass(frozen=True)
class Prior:
    """weights: those of trainer.precoder.network.Prior, by name."""

    weights: dict[str, Reals]
    levels: Floats

    @classmethod
    def from_bytes(cls, content: bytes) -> "Prior":
        weights = {name: _half(array).astype(float) for name, array in from_npz(content).items()}
        return cls(weights, weights.pop("levels").astype(np.float32))

    def to_bytes(self) -> bytes:
        arrays = self.weights | {"levels": self.levels}
        return to_npz({name: _half(array) for name, array in arrays.items()})

    def fits(self, spec: PrecoderSpec) -> bool:
        """The trellis checks no bounds, so a model's parts must agree before it runs."""
        return (
            self.levels.shape == (LEVELS,)
            and self.weights["summary_log_variances"].shape == (MOST_RANK, spec.values)
            and self.weights["log_variances"].shape == (MOST_RANK, spec.cells + 1)
        )

    def summary_bits(self, bits: int) -> int:
        """Of a layer's bits. The rest go to its cells."""
        offset, slope = self.weights["share"]
        share = 1 / (1 + math.exp(-offset - slope * math.log(bits / USUAL_BITS)))
        return min(round(share * bits), MOST_RATE * self.weights["summary_log_variances"].shape[1])

    def of_summary(self, layer: int, samples: int) -> Reals:
        """(samples, values): log variances."""
        return np.tile(self.weights["summary_log_variances"][layer], (samples, 1))

    def of_cells(self, summary: Floats, conditions: Floats) -> tuple[Reals, Reals]:
        """Means, (samples, 2 * cells), and the log variances of a gain and then of each cell."""
        hidden = self._dense("input", np.hstack([summary, conditions])).clip(0)
        for index in range(HIDDEN_LAYERS):
            hidden = hidden + self._dense(f"layers.{index}", hidden).clip(0)
        usual = conditions[:, :MOST_RANK] @ self.weights["log_variances"]
        log_variances = usual + VARIANCE_SCALE * self._dense("variances", hidden)
        return MEAN_SCALE * self._dense("means", hidden), log_variances.clip(*LOG_VARIANCES)

    def linear_estimate(self, shape: Floats) -> Reals:
        """The cells, from the summary's values with their gain restored."""
        return self._dense("fully_connected", shape)

    def _dense(self, name: str, inputs: NDArray[np.floating]) -> Reals:
        return _fixed(inputs) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]


def _half(values: NDArray[np.floating]) -> NDArray[np.float16]:
    return values.astype(np.float16)


def _fixed(values: NDArray[np.floating]) -> Reals:
    scaled = values.astype(np.float64).clip(-LARGEST, LARGEST) * 2**FRACTION_BITS
    return np.rint(scaled) / 2**FRACTION_BITS

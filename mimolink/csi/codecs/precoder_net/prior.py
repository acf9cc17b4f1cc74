"""What both ends expect of a layer: before its summary is sent, and of its cells after that.

The cells' variances decide what each bit means, so both ends must find exactly the same. The
network for them is a perceptron in fixed point, whose sums float64 holds exactly, in any order.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.core.compiled import compiled_in_place
from mimolink.csi.codecs.precoder_net.gain_shape import join_gain
from mimolink.csi.codecs.precoder_net.trellis import LEVELS, MOST_RATE
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.runtime.manifests.precoder import PrecoderSpec

CONDITIONS = MOST_RANK + 1
USUAL_BITS = 100
HIDDEN_LAYERS = 2
FRACTION_BITS, LARGEST = 10, 64  # of an activation. Weights are float16, and so multiples of 2^-24.
LOG_VARIANCES = (-20, 4)  # in bits
MEAN_SCALE, VARIANCE_SCALE = 0.03, 2
BLOCK = 8  # rows that share each load of the weights


def condition(layer: int, bits: int, samples: int) -> Float32Array:
    """What every network is told, for each sample: the layer, one-hot, and the log of its bits."""
    row = np.append(np.eye(MOST_RANK)[layer], math.log(bits / USUAL_BITS))
    fixed = np.rint(row * 2**FRACTION_BITS) / 2**FRACTION_BITS
    return np.tile(fixed.astype(np.float32), (samples, 1))


class Cells(NamedTuple):
    """What a summary says of the cells. Each has a real and an imaginary part."""

    means: Float64Array  # (rows, 2 * cells)
    deviations: Float64Array
    log_variances: Float64Array  # (rows, 1 + 2 * cells), with that of the cells' gain first


@dataclass(frozen=True)
class Prior:
    """weights: those of trainer.precoder.network.Prior, by name."""

    weights: dict[str, Float64Array]
    levels: Float32Array

    @classmethod
    def from_bytes(cls, content: bytes) -> "Prior":
        arrays = from_npz(content).items()
        weights = {name: _half(array).astype(float, order="C") for name, array in arrays}
        return cls(weights, weights.pop("levels").astype(np.float32))

    def to_bytes(self) -> bytes:
        arrays = self.weights | {"levels": self.levels}
        return to_npz({name: _half(array) for name, array in arrays.items()})

    def fits(self, spec: PrecoderSpec) -> bool:
        """The loops check no bounds, so a model's parts must agree before they run."""
        width = np.size(self.weights.get("input.bias", ()))
        dense = {
            "input": (width, spec.values + CONDITIONS),
            "variances": (1 + spec.cells, width),
            "means": (2 * spec.cells, width),
            "fully_connected": (2 * spec.cells, spec.values - 1),
        } | {f"layers.{index}": (width, width) for index in range(HIDDEN_LAYERS)}
        shapes = {
            "levels": (LEVELS,),
            "share": (2,),
            "summary_log_variances": (MOST_RANK, spec.values),
            "log_variances": (MOST_RANK, 1 + spec.cells),
            **{f"{name}.weight": shape for name, shape in dense.items()},
            **{f"{name}.bias": shape[:1] for name, shape in dense.items()},
        }
        arrays = self.weights | {"levels": self.levels}
        return shapes == {name: a.shape for name, a in arrays.items() if np.isfinite(a).all()}

    def summary_bits(self, bits: int) -> int:
        """Of a layer's bits. The rest go to its cells."""
        offset, slope = self.weights["share"]
        share = 1 / (1 + math.exp(-offset - slope * math.log(bits / USUAL_BITS)))
        return min(round(share * bits), MOST_RATE * self.weights["summary_log_variances"].shape[1])

    def of_summary(self, layers: int) -> Float64Array:
        """(layers, values): log variances."""
        return self.weights["summary_log_variances"][:layers]

    def of_cells(self, summaries: Float32Array, conditions: Float32Array) -> Cells:
        """summaries: as they were sent."""
        inputs = np.concatenate([summaries, conditions], axis=1, dtype=np.float64)
        hidden = np.maximum(self._dense("input", inputs), 0)
        for index in range(HIDDEN_LAYERS):
            hidden += np.maximum(self._dense(f"layers.{index}", hidden), 0)
        means = self._dense("fully_connected", join_gain(summaries))
        means += MEAN_SCALE * self._dense("means", hidden)
        usual = conditions[:, :MOST_RANK] @ self.weights["log_variances"]
        by_cell = (usual + VARIANCE_SCALE * self._dense("variances", hidden)).clip(*LOG_VARIANCES)
        deviations = np.exp2(by_cell[:, 1:] / 2).repeat(2, axis=1)
        return Cells(means, deviations, by_cell.repeat(2, axis=1)[:, 1:].copy())

    def _dense(self, name: str, inputs: Float64Array) -> Float64Array:
        weights, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        outputs = np.empty((len(inputs), len(bias)))
        _dense(inputs.copy(), weights, bias, outputs)
        return outputs


@compiled_in_place
def _dense(
    inputs: Float64Array, weights: Float64Array, bias: Float64Array, outputs: Float64Array
) -> None:
    """Round the inputs to fixed point, in place, and apply a layer. BLAS is slow for a few rows."""
    rows, size = inputs.shape
    for row in range(rows):
        for i in range(size):
            clipped = min(max(inputs[row, i], -LARGEST), LARGEST)
            inputs[row, i] = np.rint(clipped * 2**FRACTION_BITS) / 2**FRACTION_BITS
    for first in range(0, rows, BLOCK):
        for output in range(len(bias)):
            for row in range(first, min(first + BLOCK, rows)):
                total = bias[output]
                for i in range(size):
                    total += weights[output, i] * inputs[row, i]
                outputs[row, output] = total


def _half(values: NDArray[np.floating]) -> NDArray[np.float16]:
    return values.astype(np.float16)

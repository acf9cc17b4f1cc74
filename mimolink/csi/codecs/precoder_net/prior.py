"""What both ends expect of a layer: before its summary is sent, and of its cells after that.

The cells' variances decide what each bit means, so both ends must find exactly the same. The
network for them is a perceptron in fixed point, whose sums float64 holds exactly, in any order.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Reals
from mimolink.csi.codecs.precoder_net.gain_shape import gain_of
from mimolink.csi.codecs.precoder_net.trellis import LEVELS, MOST_RATE
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.signal.devices import Device, Stream
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    dot_rows,
    lanes,
    own_samples,
    own_scratch,
    room_for,
)
from mimolink.runtime.manifests.precoder import PrecoderSpec

CONDITIONS = MOST_RANK + 1
USUAL_BITS = 100
HIDDEN_LAYERS = 2
FRACTION_BITS, LARGEST = 10, 64  # of an activation. Weights are float16, and so multiples of 2^-24.
LOG_VARIANCES = (-20, 4)  # in bits
MEAN_SCALE, VARIANCE_SCALE = 0.03, 2
BLOCK = 8  # rows that a team takes at once, which share each load of the weights


def condition(layer: int, bits: int, samples: int) -> Floats:
    """What every network is told, for each sample: the layer, one-hot, and the log of its bits."""
    row = np.append(np.eye(MOST_RANK)[layer], math.log(bits / USUAL_BITS))
    fixed = np.rint(row * 2**FRACTION_BITS) / 2**FRACTION_BITS
    return np.tile(fixed.astype(np.float32), (samples, 1))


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
        """The kernels check no bounds, so a model's parts must agree before they run."""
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

    def of_summary(self, layers: int) -> Reals:
        """(layers, values): log variances."""
        return self.weights["summary_log_variances"][:layers]

    def with_bias(self, name: str) -> Reals:
        """A dense layer's weights, with its bias as the last column."""
        return np.column_stack([self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]])


class Cells(NamedTuple):
    """What a summary says of the cells. Each has a real and an imaginary part."""

    means: Reals  # (rows, 2 * cells)
    deviations: Reals
    log_variances: Reals  # (rows, 1 + 2 * cells), with that of the cells' gain first


class CellPredictor:
    """A prior's perceptron, on a device."""

    def __init__(self, prior: Prior, device: Device) -> None:
        input_layer, linear = prior.with_bias("input"), prior.with_bias("fully_connected")
        hidden = np.stack([prior.with_bias(f"layers.{index}") for index in range(HIDDEN_LAYERS)])
        output_layer = np.vstack([prior.with_bias("means"), prior.with_bias("variances")])
        tables = input_layer, hidden, output_layer, linear, prior.weights["log_variances"]
        self._tables, self._parts = tuple(map(device.constant, tables)), len(linear)
        width, inputs = input_layer.shape
        widths = inputs, width, width, len(output_layer), len(linear), max(width, inputs)
        self._scratch = room_for(*(BLOCK * width for width in widths)), np.float64

    def predict_on(self, stream: Stream, summaries: Floats, conditions: Floats) -> Cells:
        shapes = [(len(summaries), self._parts + more) for more in (0, 0, 1)]
        cells = Cells(*(stream.empty(shape, np.float64) for shape in shapes))
        stream.run(_predict, self._scratch, summaries, conditions, *self._tables, *cells)
        return cells


@compiled_kernel
def _predict(
    scratch: Reals,
    summaries: Floats,
    conditions: Floats,
    input_layer: Reals,
    hidden_layers: Reals,
    output_layer: Reals,
    linear: Reals,
    usual_log_variances: Reals,
    means: Reals,
    deviations: Reals,
    log_variances: Reals,
) -> None:
    (total, values), parts = summaries.shape, means.shape[1]
    team, start = own_scratch(scratch)
    for block in own_samples((total + BLOCK - 1) // BLOCK):
        offset = BLOCK * block
        rows = min(total - offset, BLOCK)
        inputs, memory = carve(scratch[team, start:], rows, values + CONDITIONS)
        hidden, memory = carve(memory, rows, len(input_layer))
        change, memory = carve(memory, rows, len(input_layer))
        outputs, memory = carve(memory, rows, len(output_layer))
        estimates, memory = carve(memory, rows, parts)
        for row in range(rows):
            own = offset + row
            for i in lanes(values + CONDITIONS):
                inputs[row, i] = summaries[own, i] if i < values else conditions[own, i - values]
            for i in lanes(len(input_layer)):
                hidden[row, i] = 0
        barrier()
        for index in range(1 + HIDDEN_LAYERS):
            if index:
                _dense(change, hidden, hidden_layers[index - 1], memory)
            else:
                _dense(change, inputs, input_layer, memory)
            for row in range(rows):
                for i in lanes(len(input_layer)):
                    hidden[row, i] += max(change[row, i], 0.0)
            barrier()
        _dense(outputs, hidden, output_layer, memory)
        for row in range(rows):
            summary = summaries[offset + row]
            gain = gain_of(summary)
            for i in lanes(values - 1):
                inputs[row, i] = gain * summary[1 + i]
        barrier()
        _dense(estimates, inputs, linear, memory)
        for row in range(rows):
            own = offset + row
            for part in lanes(parts):
                means[own, part] = MEAN_SCALE * outputs[row, part] + estimates[row, part]
            _variances(
                outputs[row, parts:],
                conditions[own],
                usual_log_variances,
                deviations[own],
                log_variances[own],
            )


@compiled_step
def _dense(out: Reals, inputs: Reals, weights: Reals, memory: Reals) -> None:
    """A fixed-point dense layer, whose weights end with the bias. Spare inputs are ignored."""
    rounded = carve(memory, len(inputs), weights.shape[1] - 1)[0]
    for row in range(len(inputs)):
        for i in lanes(rounded.shape[1]):
            clipped = min(max(inputs[row, i], -LARGEST), LARGEST)
            rounded[row, i] = round(clipped * 2**FRACTION_BITS) / 2**FRACTION_BITS
    barrier()
    dot_rows(out, rounded, weights)
    for i in lanes(len(weights)):
        for row in range(len(inputs)):
            out[row, i] += weights[i, rounded.shape[1]]
    barrier()


@compiled_step
def _variances(
    outputs: Reals, conditions: Floats, usual: Reals, deviations: Reals, log_variances: Reals
) -> None:
    """outputs: for the gain, and then for each cell, whose two parts are alike."""
    for i in lanes(len(outputs)):
        value = VARIANCE_SCALE * outputs[i]
        for layer in range(MOST_RANK):
            value += conditions[layer] * usual[layer, i]
        log_variances[2 * i] = value = min(max(value, LOG_VARIANCES[0]), LOG_VARIANCES[1])
        if i:
            log_variances[2 * i - 1] = value
            deviations[2 * i - 2] = deviations[2 * i - 1] = 2.0 ** (value / 2)
    barrier()


def _half(values: NDArray[np.floating]) -> NDArray[np.float16]:
    return values.astype(np.float16)

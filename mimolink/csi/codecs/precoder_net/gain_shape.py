"""A trellis takes values of unit power, so their gain goes ahead of them as one more value."""

import math

import numpy as np

from mimolink.core.arrays import Floats
from mimolink.csi.signal.devices import NO_SCRATCH, Stream
from mimolink.csi.signal.teams import barrier, compiled_kernel, compiled_step, lanes, own_samples

PEAK = 3.5  # the trellis has few levels further out
GAIN_SPREAD, GAIN_PEAK = 0.4, 2.5  # of the gain's logarithm, and in units of that spread
LEAST_POWER, LEAST_FIDELITY = 1e-3, 1e-7


def split_gain_on(stream: Stream, values: Floats, fidelities: Floats) -> Floats:
    """Each row's first n values to (rows, 1 + n). A value is weighed by its fidelity."""
    sent = stream.empty(fidelities.shape, np.float32)
    stream.run(_split_gain, NO_SCRATCH, sent, values, fidelities)
    return sent


@compiled_step
def gain_of(sent: Floats) -> float:
    """What the rest of a row is multiplied by, to undo `split_gain_on`."""
    return math.exp(GAIN_SPREAD * np.float64(sent[0]))


@compiled_kernel
def _split_gain(_: Floats, sent: Floats, values: Floats, fidelities: Floats) -> None:
    for row in own_samples(len(sent)):
        own, shape, weights = values[row], sent[row, 1:], fidelities[row, 1:]
        gain = _weighted_rms(own, weights)
        for i in lanes(len(shape)):
            shape[i] = PEAK * math.tanh(own[i] / gain / PEAK) if weights[i] else 0.0
        barrier()
        clipped_gain = _weighted_rms(shape, weights)
        barrier()
        for i in lanes(len(shape)):
            shape[i] /= clipped_gain
        for i in lanes(1):
            sent[row, i] = min(max(math.log(gain) / GAIN_SPREAD, -GAIN_PEAK), GAIN_PEAK)


@compiled_step
def _weighted_rms(values: Floats, weights: Floats) -> float:
    power, total = 0.0, LEAST_FIDELITY
    for i in range(len(weights)):
        power, total = power + weights[i] * values[i] * values[i], total + weights[i]
    return math.sqrt(power / total + LEAST_POWER)

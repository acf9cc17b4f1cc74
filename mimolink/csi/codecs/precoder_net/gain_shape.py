"""A trellis takes values of unit power, so their gain goes ahead of them as one more value."""

import numpy as np

from mimolink.core.arrays import Float32Array, Float64Array

PEAK = 3.5  # the trellis has few levels further out
GAIN_SPREAD, GAIN_PEAK = 0.4, 2.5  # of the gain's logarithm, and in units of that spread
LEAST_POWER, LEAST_FIDELITY = 1e-3, 1e-7


def split_gain(values: Float32Array, fidelities: Float32Array) -> Float32Array:
    """(rows, n) to (rows, 1 + n). A value is weighed by its fidelity, which is laid out so too."""
    weights = fidelities[:, 1:]
    shares = weights / (weights.sum(1, keepdims=True) + LEAST_FIDELITY)

    def rms(rows: Float32Array) -> Float32Array:
        return np.sqrt(np.vecdot(shares, rows * rows)[:, None] + LEAST_POWER)

    gain = rms(values)
    shape: Float32Array = np.tanh(values / gain / PEAK) * np.float32(PEAK)
    first = (np.log(gain) / GAIN_SPREAD).clip(-GAIN_PEAK, GAIN_PEAK)
    return np.concatenate([first, shape / rms(shape)], axis=1)


def join_gain(sent: Float32Array) -> Float64Array:
    """Undo `split_gain`."""
    values = sent.astype(np.float64)
    return values[:, 1:] * np.exp(GAIN_SPREAD * values[:, :1])

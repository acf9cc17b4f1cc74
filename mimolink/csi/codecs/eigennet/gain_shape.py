"""A trellis takes values of unit power, so their gain goes ahead of them as one more value.

`xp` is NumPy, or torch in training.
"""

from typing import Any

import numpy as np

PEAK = 3.5  # the trellis has few levels further out
GAIN_SPREAD, GAIN_PEAK = 0.4, 2.5  # of the gain's logarithm, and in units of that spread


def split_gain(values: Any, fidelities: Any, xp: Any = np) -> Any:
    """(rows, n) to (rows, 1 + n). A value counts towards the power by its fidelity."""
    shares = fidelities[:, 1:] / (fidelities[:, 1:].sum(1, keepdims=True) + 1e-7)

    def gain_of(rows: Any) -> Any:
        return xp.sqrt((shares * rows**2).sum(1, keepdims=True) + 1e-3)

    gain = gain_of(values)
    shape = PEAK * xp.tanh(values / gain / PEAK)
    first = (xp.log(gain) / GAIN_SPREAD).clip(-GAIN_PEAK, GAIN_PEAK)
    return xp.hstack([first, shape / gain_of(shape)])


def join_gain(values: Any, xp: Any = np) -> Any:
    return values[:, 1:] * xp.exp(GAIN_SPREAD * values[:, :1])

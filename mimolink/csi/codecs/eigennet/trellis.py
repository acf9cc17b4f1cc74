"""Trellis-coded quantisation of unit Gaussians, each at its own fractional rate.

A value is looked up from the last WINDOW bits that have been sent by its turn, and the Viterbi
algorithm finds the best bits. That comes far nearer the rate-distortion bound than rounding does.
Rates and decoded values are the same on every machine, to the last bit.
"""

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Integers
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.bitstream import Bits

WINDOW = 10
WINDOWS = 1 << WINDOW
LEVELS = 2 * WINDOWS  # each turn has its own stretch of them
STRIDE = 37
PARTS = 8  # of a bit, in which rates are shared out
MOST_RATE = 5  # bits a value
LEAD = WINDOW - MOST_RATE  # bits go so far ahead of their values, or the last serve too few
HEADROOM = 0.45  # for the finest values, which a network drives past unit variance
EFFICIENCY = 0.9  # the share of its bits that an ideal quantiser would need

# By rate, in parts: the share of a value's variance that is kept, and the spread of its levels.
# Rounding them leaves no trace of a machine's own powers.
_KEPT = 1 - 4 ** (-EFFICIENCY * np.arange(PARTS * MOST_RATE + 1) / PARTS)
FIDELITIES = _KEPT.astype(np.float32)
SPREADS = (np.sqrt(_KEPT) * (1 + HEADROOM * _KEPT**8)).astype(np.float16).astype(np.float32)


class Trellis:
    """For a batch, whose rows each share out the same number of bits in their own way."""

    def __init__(self, log_variances: NDArray[np.floating], bits: int, levels: Floats) -> None:
        """log_variances: (rows, values), in bits. levels: LEVELS unit Gaussians."""
        self._bits, self._levels = bits, levels
        order = np.argsort(-log_variances, stable=True)
        rates = _water_fill(np.take_along_axis(log_variances, order, 1), bits)
        turns = int(np.count_nonzero(rates, 1).max())
        self._rows = np.arange(len(order))[:, None]
        self._order, self._rates = order[:, :turns], rates[:, :turns]
        self._ends = np.minimum(self._rates.cumsum(1) // PARTS + LEAD, bits)  # of each turn's bits
        self.fidelities = np.zeros(order.shape, np.float32)
        self.fidelities[self._rows, self._order] = FIDELITIES[self._rates]

    def quantise(self, values: Floats) -> Bits:
        """(rows, values) to (rows, bits)."""
        bits = np.zeros((len(values), self._bits), np.uint8)
        costs = np.zeros((self._rates.shape[1] + 1, WINDOWS), np.float32)
        costs[0, 1:] = np.inf
        values = values[self._rows, self._order].astype(np.float32)
        weights, spreads = 1 / (1 - FIDELITIES[self._rates]), SPREADS[self._rates]
        steps = np.diff(self._ends, prepend=0)
        for row, turns in enumerate(np.count_nonzero(self._rates, 1)):
            own = values[row], weights[row], spreads[row], steps[row, :turns]
            _viterbi(*own, self._levels, costs, bits[row])
        return bits

    def restore(self, bits: Bits) -> Floats:
        padded, powers = np.pad(bits, ((0, 0), (WINDOW, 0))), 1 << np.arange(WINDOW)[::-1]
        windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW, 1) @ powers
        starts = STRIDE * np.arange(self._ends.shape[1]) % WINDOWS
        levels = self._levels[starts + windows[self._rows, self._ends]]
        values = np.zeros_like(self.fidelities)
        values[self._rows, self._order] = SPREADS[self._rates] * levels
        return values


def _water_fill(descending: NDArray[np.floating], bits: int) -> Integers:
    """Reverse water-filling, in parts of a bit. Of equal claims to a part, the first has it."""
    heights = np.rint(descending * (PARTS / 2)).astype(np.int64)

    def rates_at(level: Integers) -> Integers:
        return np.minimum(np.maximum(heights - level, 0), PARTS * MOST_RATE)

    low, high = heights[:, -1:] - PARTS * MOST_RATE, heights[:, :1]
    while (high - low > 1).any():  # `low` spends all the bits or more, and `high` no more
        middle = (low + high) // 2
        enough = rates_at(middle).sum(1, keepdims=True) >= PARTS * bits
        low, high = np.where(enough, middle, low), np.where(enough, high, middle)
    rates = rates_at(high)
    claims, spare = rates_at(low) - rates, PARTS * bits - rates.sum(1, keepdims=True)
    return rates + claims * (claims.cumsum(1) <= spare)


@compiled
def _viterbi(
    values: Floats,
    weights: Floats,
    spreads: Floats,
    steps: Integers,
    levels: Floats,
    costs: Floats,
    bits: Bits,
) -> None:
    """costs: for each turn and window, the least weighted error of any bits that end so."""
    survivors = np.empty(WINDOWS, np.float32)
    for turn in range(len(steps)):
        step, before, after = steps[turn], costs[turn], costs[turn + 1]
        states, own = WINDOWS >> step, levels[STRIDE * turn % WINDOWS :]
        value, weight, spread = values[turn], weights[turn], spreads[turn]
        for state in range(states):
            survivors[state] = before[state]
        for dropped in range(states, WINDOWS, states):
            rivals = before[dropped:]
            for state in range(states):
                survivors[state] = min(survivors[state], rivals[state])
        for window in range(WINDOWS):
            error = value - spread * own[window]
            after[window] = survivors[np.uint64(window >> step)] + weight * error * error
    window, place = _cheapest(costs[len(steps)], 0, 1), len(bits)
    for turn in range(len(steps) - 1, -1, -1):
        for _ in range(steps[turn]):
            place -= 1
            bits[place], window = window & 1, window >> 1
        window = _cheapest(costs[turn], window, WINDOWS >> steps[turn])


@compiled_in_place
def _cheapest(costs: Floats, first: int, stride: int) -> int:
    best = first
    for window in range(first, WINDOWS, stride):
        if costs[window] < costs[best]:
            best = window
    return best

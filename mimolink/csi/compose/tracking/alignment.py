"""A packet's own timing, gain and phase, sent as changes. On a small array, each chain has its own.

A chain is a pair of antennas. Changes that go together, as under one AGC, are learnt by LMS. That
is driven by the integers alone, so float differences between the ends never feed back.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.compose.tracking.memory import STEPS, Frame, Memory
from mimolink.csi.compose.tracking.syntax import MOST_INTEGER, integers_cost
from mimolink.csi.signal.timing import strongest_delays

MOST_CHAINS, MOST_CHAIN_PORTS = 16, 4  # a larger array has one gain and one phase
STRIDE = 1.7  # of the quantiser, in the last update's steps
DEAD_ZONE = 0.15
COARSENESS = range(8)  # each doubles the stride's square
MOST_SHARE = 0.65  # of an update's bits: past it, the stride is made coarser
LEARNING_RATE = 0.1
LEAST_ENERGY = 20  # of integers that are worth learning from
WRAPPING = 0.4  # radians: a phase that moves more is taken as random, and predicts nothing new
LOUDEST, WIDEST = 100, 20  # in nepers: a level past float32's range, and a chain beside the level


class Alignment(NamedTuple):
    values: Float64Array  # a delay in turns a subcarrier, then each chain's log gain and its phase
    mixing: Float64Array  # lower triangular: from the integers to the values' changes, in strides

    @property
    def level(self) -> float:
        return float(np.clip(self.values[1::2].max(), -LOUDEST, LOUDEST))


class PoseCoder:
    """For responses of (UE antennas, subcarriers, ports). The first integer is the coarseness."""

    def __init__(self, shape: tuple[int, ...], positions: IntArray) -> None:
        rows, _, ports = shape
        apart = ports <= MOST_CHAIN_PORTS and rows * ports <= MOST_CHAINS
        self._chains = (rows, 1, ports) if apart else (1, 1, 1)
        self._summed: tuple[int, ...] = (1,) if apart else (0, 1, 2)
        self._positions, self._offsets = positions, positions - positions.mean()
        # At first, a chain's change is that of all, plus its UE antenna's, its port's and its own.
        by_row, _, by_port = (np.maximum(np.eye(n), np.eye(n)[0]) for n in self._chains)
        self._mixing = linalg.block_diag(1, np.kron(np.kron(by_row, by_port), np.eye(2)))
        size, chains = len(self._mixing), len(by_row) * len(by_port)
        self._periods = np.array([1, *[np.inf, 2 * np.pi] * chains])
        delay = 1 / (2 * np.pi * (self._offsets.std() or 1))
        self._strides = np.array([delay, *[chains**0.25] * (size - 1)])
        self.integers = 1 + size

    def first(self, level: float, last: Alignment | None) -> Alignment:
        return Alignment(level * np.isinf(self._periods), last.mixing if last else self._mixing)

    def measure(
        self, response: Frame, expected: Frame, last: Alignment, level: float, floor: float
    ) -> Float64Array:
        """The values that take `expected` to a response of unit norm, and then to `level`."""
        products = response * expected.conj()
        by_chain = products.swapaxes(0, 1) if self._summed == (1,) else products.sum((0, 2))
        matches = by_chain.reshape(1, len(self._positions), -1).astype(np.complex64)
        (peak,) = strongest_delays(matches, self._positions)
        delay = last.values[0] + math.remainder(-peak - last.values[0], 1)
        phases = np.angle((products * self._ramp(-delay)).sum(self._summed)).ravel()
        own, held = ((abs(r) ** 2).sum(self._summed).ravel() for r in (response, expected))
        gains = np.log((own + floor**2) / (held / (held.sum() or 1) + floor**2)) / 2
        return np.append(delay, np.column_stack([level + gains, phases]))

    def quantise(
        self, wanted: Float64Array, last: Alignment, memory: Memory, room: int
    ) -> IntArray:
        """Each value in turn, given those before it (Babai's rounding)."""
        for coarseness in COARSENESS:
            strides = self._strides_at(coarseness, memory)
            changes, integers = (wanted - last.values) / strides, [coarseness]
            for index, period in enumerate((self._periods / strides).tolist()):
                change = math.remainder(changes[index], period)
                size = int(min(abs(change) + 0.5 - DEAD_ZONE, MOST_INTEGER))
                integers.append(size if change > 0 else -size)
                changes -= last.mixing[:, index] * integers[-1]
            if integers_cost(np.array(integers), memory.integer_spreads[2:]) < MOST_SHARE * room:
                break
        return np.array(integers)

    def after(self, last: Alignment, integers: IntArray, memory: Memory) -> Alignment:
        strides, sent = self._strides_at(int(integers[0]), memory), integers[1:]
        spreads = memory.spreads[3:]
        steady = spreads * STEPS[memory.step] * STRIDE < WRAPPING
        steady[0], steady[1::2] = False, True
        inputs = sent * steady / (LEAST_ENERGY + np.maximum(spreads**2, sent**2))
        lesson = np.tril(np.outer(sent * steady, inputs), -1)
        mixing = np.clip(last.mixing + LEARNING_RATE * lesson, -4, 4)
        return Alignment(last.values + strides * (last.mixing @ sent), mixing)

    def factors(self, alignment: Alignment, level: float) -> Frame:
        """What multiplies a frame's response, to give the packet's over exp(level)."""
        values = alignment.values
        chains = np.exp(np.clip(values[1::2] - level, -WIDEST, WIDEST) + 1j * values[2::2])
        return chains.reshape(self._chains) * self._ramp(values[0])

    def _strides_at(self, coarseness: int, memory: Memory) -> Float64Array:
        factor = 2 ** (min(abs(coarseness), len(COARSENESS)) / 2)
        return np.asarray(STRIDE * STEPS[memory.step] * factor * self._strides)

    def _ramp(self, delay: float) -> Frame:
        return np.exp(2j * np.pi * delay * self._offsets)[:, None]

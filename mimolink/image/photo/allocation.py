"""Shares the channel between the two layers, and among the analogue values.

A slot is one real value on one stream. The digital layer is a stack of LDPC words, each superposed
on a run of slots, with the power to be read through all that lies beneath it. Analogue power under
a word therefore has a price above 1. The values of highest variance v take the slots of least
noise n times price, with the powers that give the least squared error (Lee and Petersen, 1976):

    power = max(water · √(v n / price) - n, 0)
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.parallel import cut
from mimolink.image.photo.variances import ABSENT, LEVELS, VARIANCES, Levels

SLOT_POWER = 0.5  # on average: half of a complex symbol's
# How far below the stated SNR the digital layer can still be read, by that SNR. At a low one,
# the analogue values no longer hide the noise, and a wide margin would take most of the power.
MARGINS_DB = {1: 1.2, 10: 6.25}
DISTORTION = 0.02 * SLOT_POWER  # a radio's own, which does not fall with the noise
HIGHEST = 1e4  # water level, which only a blank image reaches
SLOTS_PER_BIT = 2
# The lengths that a word may have, in bits before the LDPC code: steps of 1%, in integers.
LENGTHS = list(accumulate(range(899), lambda length, _: length + length // 100 + 1, initial=80))
RUN_ENDS = 24  # a word's run ends at a multiple of this fraction of the slots
LINK_BITS, CRC_BITS = 5, 32  # in each word, beside its share of the message
MOST_WORDS = 32
SAMPLED_SLOTS = 192
PLACING_ROUNDS = 4
COUNTED_AT_ONCE = 2**16  # values: `bincount` copies them to 16 bytes each


def worst_noise(noise: Float32Array, snr_db: float) -> Float32Array:
    """The noise in each slot that the digital layer can still be read through."""
    margin_db = float(np.interp(snr_db, list(MARGINS_DB), list(MARGINS_DB.values())))
    return np.maximum(10 ** (margin_db / 10) * noise, DISTORTION)


def word_sinr(bits: int) -> float:
    """The SINR that a word is sent with, at which it is seldom lost."""
    return 10 ** ((0.88 + 45 / math.sqrt(SLOTS_PER_BIT * bits)) / 10)


def run_ending_at(end: int, length: int, slots: int, reserved: int) -> slice:
    """end: in RUN_ENDS of all the slots, which are those reserved and then these."""
    stop = min(max((slots + reserved) * end // RUN_ENDS - reserved, length), slots)
    return slice(stop - length, stop)


@dataclass(frozen=True)
class Stack:
    """Where the digital layer's words lie."""

    bits: int  # of each word: one of LENGTHS
    ends: tuple[int, ...]  # of each word's run, from the top one down
    reserved: int  # slots ahead of the analogue values', which no word lies on

    def runs(self, slots: int) -> list[slice]:
        length = SLOTS_PER_BIT * self.bits
        return [run_ending_at(end, length, slots, self.reserved) for end in self.ends]

    def prices(self, slots: int) -> Float32Array:
        """The energy that a unit in each slot takes, with what it adds to the words above it."""
        prices = np.ones(slots, np.float32)
        for run in self.runs(slots):
            prices[run] += word_sinr(self.bits) * prices[run].mean(dtype=float)
        return prices


@dataclass(frozen=True)
class BlockLayout:
    """Which value each slot holds. Both ends work it out alike."""

    slots: IntArray  # those that are filled, cheapest first
    order: IntArray  # the flat index of the value in each
    variances: Float32Array
    noise: Float32Array  # as both ends planned it
    prices: Float32Array

    @classmethod
    def of(cls, levels: Levels, noise: Float32Array, prices: Float32Array) -> Self:
        """levels: of each value. noise, prices: of each slot."""
        order = ranking(levels, len(noise))
        cancellation.check()
        tiers = np.rint(10 * np.log10(noise * prices)).astype(np.int16)
        slots = np.argsort(tiers, kind="stable")[: len(order)]
        cancellation.check()
        return cls(slots, order, VARIANCES[levels.ravel()[order]], noise[slots], prices[slots])

    def water_level(self, values: Float32Array, energy: float) -> float:
        return water_level(self.variances, np.square(values), self.noise, self.prices, energy)

    def amplitudes(self, water: float) -> Float32Array:
        """What each filled slot's value is multiplied by."""
        return np.sqrt(powers(self.variances, self.noise, self.prices, water) / self.variances)


def ranking(levels: Levels, slots: int) -> IntArray:
    """The flat indices of the values that get a slot, strongest first."""
    order = np.argsort(~levels.ravel(), kind="stable")
    return order[: min(slots, np.count_nonzero(levels != ABSENT))]


def powers(
    variances: Float32Array, noise: Float32Array, prices: Float32Array, water: float
) -> Float32Array:
    """The power of each slot, were its value to have the variance given."""
    return np.maximum(np.float32(water) * np.sqrt(variances * noise / prices) - noise, 0)


def water_level(
    variances: Float32Array,
    squares: Float32Array,
    noise: Float32Array,
    prices: Float32Array,
    energy: float,
) -> float:
    """The level at which the analogue values take `energy`, at these prices.

    variances, squares: of each filled slot's value, as the receiver has it and as it is.
    """
    weights, slopes = prices * squares / variances, np.sqrt(variances * noise / prices)
    water = math.inf
    while True:  # Newton's method, from above, on a convex and piecewise linear function
        cancellation.check()
        lower = (energy + float(weights @ noise)) / (float(weights @ slopes) + 1e-20)
        if not lower < 0.9999 * water:
            return min(water, lower, HIGHEST)
        weights *= (water := lower) * slopes > noise


def posterior(
    variances: Float32Array, amplitudes: Float32Array, noise: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """LMMSE: what to multiply each slot by, and the variance of the error that is left."""
    received = amplitudes**2 * variances + noise
    return amplitudes * variances / received, variances * noise / received


class Histogram(NamedTuple):
    """For each level, how many values have it, and the sum of their squares."""

    counts: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, levels: Levels, values: Float32Array) -> Self:
        counts, squares = np.zeros(LEVELS, np.int64), np.zeros(LEVELS)
        for some_levels, some_values in cut(COUNTED_AT_ONCE, levels.ravel(), values.ravel()):
            cancellation.check()
            counts += np.bincount(some_levels, minlength=LEVELS)
            squares += np.bincount(some_levels, np.square(some_values), LEVELS)
        return cls(counts, squares)


class BlockPlan(NamedTuple):
    error: float  # the sum of squared errors that the linear estimate is expected to have
    stack: Stack | None  # none, where the digital layer does not fit


class Planner:
    """Finds where to lay the words, on a sample of the slots."""

    def __init__(
        self, noise: Float32Array, worst_noise: Float32Array, reserved: int, energy: float
    ) -> None:
        """noise: of each slot but those reserved, quietest first. energy: for those slots."""
        self.noise, self.worst_noise = noise, worst_noise
        self.reserved, self.energy = reserved, energy
        self._edges = np.linspace(0, len(noise), SAMPLED_SLOTS + 1)
        runs = Stack(0, tuple(range(1, RUN_ENDS + 1)), reserved).runs(len(noise))
        self._stops = np.array([run.stop for run in runs])
        self._each = len(noise) / SAMPLED_SLOTS
        middles = (self._edges[:-1] + self._each / 2).astype(int)
        self._sampled = noise[middles].astype(float), worst_noise[middles].astype(float)

    def analogue_energy(self, prices: Float32Array) -> float:
        """What is left once the words have the power to be read through the noise."""
        return self.energy - float((prices - 1) @ self.worst_noise)

    def plan(self, histogram: Histogram, message_bits: int) -> BlockPlan:
        """Cut the message into more and more words, while the error falls."""
        counts, squares = (each[:ABSENT:-1] for each in histogram)
        ranks = np.r_[0, counts.cumsum()]

        def slot_means(sums: np.ndarray) -> np.ndarray:
            return np.diff(np.interp(self._edges, ranks, np.r_[0, sums.cumsum()])) / self._each

        variances, sent = slot_means(counts * VARIANCES[:ABSENT:-1]) + 1e-9, slot_means(squares)
        unsent = max(histogram.squares.sum() - self._each * sent.sum(), 0)
        best, misses = BlockPlan(math.inf, None), 0
        for words, bits in self._word_sizes(message_bits):
            error, ends = self._place(words, bits, variances, sent)
            if error + unsent < best.error:
                best, misses = BlockPlan(error + unsent, Stack(bits, ends, self.reserved)), 0
            elif (misses := misses + 1) == (2 if best.stack else 9):  # shorter words do no better
                break
        return best

    def _word_sizes(self, message_bits: int) -> Iterator[tuple[int, int]]:
        """Each count of words that the slots can hold, with the bits of one."""
        for words in range(1, MOST_WORDS + 1):
            index = bisect_left(LENGTHS, -(-message_bits // words) + LINK_BITS + CRC_BITS)
            if index < len(LENGTHS) and SLOTS_PER_BIT * LENGTHS[index] <= len(self.noise):
                yield words, LENGTHS[index]

    def _place(
        self, words: int, bits: int, variances: np.ndarray, squares: np.ndarray
    ) -> tuple[float, tuple[int, ...]]:
        """The least error, and the runs' ends. It lays the words and shares the power by turns."""
        (noise, worst), sinr = self._sampled, word_sinr(bits)
        stops = self._stops.clip(length := SLOTS_PER_BIT * bits)[:, None]
        covers = np.diff(self._edges.clip(stops - length, stops)) / self._each  # (runs, samples)
        means, whole = covers / covers.sum(1, keepdims=True), self.energy / self._each

        def share(prices: np.ndarray, energy: float) -> tuple[float, np.ndarray]:
            """The error, and each slot's analogue power."""
            ranks = np.argsort(noise * prices, kind="stable").argsort()
            assumed, true = variances[ranks], squares[ranks]
            power = powers(
                assumed, noise, prices, water_level(assumed, true, noise, prices, energy)
            )
            kept = noise / (power + noise)
            error = float(kept**2 @ true + (kept * (1 - kept)) @ assumed)
            return self._each * error, power * true / assumed

        best: tuple[float, tuple[int, ...]] = math.inf, ()
        _, analogue = share(np.ones(SAMPLED_SLOTS), whole / 2)
        for _ in range(PLACING_ROUNDS):
            beneath, ends = analogue + worst, list[int]()
            for _ in range(words):  # from the bottom up, each where least lies beneath it
                ends.insert(0, end := int((means @ beneath).argmin()))
                beneath += sinr * (means[end] @ beneath) * covers[end]
            prices = np.ones(SAMPLED_SLOTS)
            for end in ends:
                prices += sinr * (means[end] @ prices) * covers[end]
            if (energy := whole - (prices - 1) @ worst) <= 0:
                if not analogue.any():
                    break
                analogue[:] = 0  # try the quietest slots, whatever lies there
                continue
            error, analogue = share(prices, energy)
            if error >= best[0]:
                break
            best = error, tuple(1 + end for end in ends)
        return best

"""The layout of one burst: the payload, interleaved and scrambled, among pairs of pilots.

There is no preamble. Any stretch of pilots tells where in the burst it lies, so a recording may
lack either end, or samples in between.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.radio.modem.pulses import Signal
from mimolink.radio.sequences import fixed_bytes

GUARD = 4  # silent symbols at each end, for the tails of the pulses
PAIR_DENSITY = 2.4  # times the root of the length, which balances pilots' cost against their error
PAIR_SPACINGS = (6, 132)  # the least and the most, in symbols
QPSK = np.array([1, 1j, -1, -1j], np.complex64)


def most_payload(length: int) -> int:
    """The symbols of each stream that a frame of this length can carry beside enough pilots."""
    spacing = np.clip(math.sqrt(length) / PAIR_DENSITY, *PAIR_SPACINGS)
    return length - 2 * GUARD - 2 * math.ceil(length / spacing)


@dataclass(frozen=True)
class Frame:
    """Pilots fill what the payload leaves of the length."""

    length: int  # in symbols
    payload: int  # symbols of each stream, at most `most_payload(length)`
    streams: int

    @property
    def pairs(self) -> int:
        return (self.length - 2 * GUARD - self.payload) // 2

    @cached_property
    def places(self) -> IntArray:
        """(pairs, 2): neighbours. Pairs are unevenly spaced, so that no frequency has an alias."""
        span = self.length - 2 * GUARD
        jitter = fixed_bytes("modem places", self.pairs) % np.int64(max(span // self.pairs // 2, 1))
        first = GUARD + np.arange(self.pairs) * span // self.pairs + jitter
        return first[:, None] + np.arange(2)

    @cached_property
    def steps(self) -> Signal:
        """(pairs,): each second pilot over the first. It is the same on every stream."""
        return _fixed_qpsk("modem steps", self.pairs)

    @cached_property
    def pilots(self) -> Signal:
        """(pairs, 2, streams)."""
        first = _fixed_qpsk("modem pilots", self.pairs, self.streams)
        return np.stack([first, first * self.steps[:, None]], axis=1)

    def pack(self, payload: Signal) -> Signal:
        """(payload, streams) to (length, streams)."""
        symbols = np.zeros((self.length, self.streams), np.complex64)
        symbols[self.places] = self.pilots
        symbols[self._payload_places()] = payload * self._scrambler()
        return symbols

    def unpack(self, symbols: Signal) -> Signal:
        return symbols[self._payload_places()] * self._scrambler().conj()

    def _payload_places(self) -> IntArray:
        """Shuffled, so that a gap in the recording takes a little from all over the payload."""
        free = np.delete(np.arange(self.length), self.places)[GUARD : GUARD + self.payload]
        keys = fixed_bytes("modem interleaver", 4 * self.payload).view("<u4")
        return free[np.argsort(keys, kind="stable")]

    def _scrambler(self) -> Signal:
        """Makes any payload white, circular and of zero mean, as the blind corrections assume.

        The streams share it, so that it commutes with a channel that mixes them.
        """
        return _fixed_qpsk("modem scrambler", self.payload, 1)


def _fixed_qpsk(label: str, *shape: int) -> Signal:
    return QPSK[fixed_bytes(label, math.prod(shape)) % 4].reshape(shape)

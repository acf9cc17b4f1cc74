"""Between symbols and slots: the real values that are left beside the pilots, quietest first.

Streams and blocks whose noise is the same to a dB make a tier, and values are spread over a tier.
"""

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.image.photo.pilots import Pilots
from mimolink.image.streams import Matrices, Streams
from mimolink.radio.spreading import despread, spread

LOUDEST = 1e6  # symbols have unit power, so that one beyond this is all noise


class Slots:
    def __init__(self, streams: Streams, blocks: int, uses: int) -> None:
        self._streams, self._pilots = streams, Pilots.place(blocks, uses, streams.count)
        self._shape = (blocks, streams.count, uses)
        tiers = np.rint(10 * np.log10(streams.noise.astype(float))).astype(np.int16)
        tiers = np.broadcast_to(tiers[..., None], self._shape).copy()
        tiers[self._pilots.blocks, :, self._pilots.uses] = np.iinfo(np.int16).max
        self._order = np.argsort(tiers.ravel(), kind="stable")[: -self._pilots.symbols.size]
        self._starts = np.flatnonzero(np.diff(tiers.ravel()[self._order], prepend=-9999))
        self.noise = self._of_each_slot(streams.noise)  # as both ends planned it

    def modulate(self, values: Float32Array) -> Matrices:
        """(slots,) to precoded symbols, (blocks, transmit antennas, uses)."""
        symbols = np.empty(self._shape, np.complex64)
        symbols[self._pilots.blocks, :, self._pilots.uses] = self._pilots.symbols
        reals = np.concatenate([spread(tier) for tier in self._tiers(values)])
        symbols.ravel()[self._order] = reals.view(np.complex64)
        return self._streams.precoder @ symbols

    def demodulate(self, received: Matrices) -> tuple[Float32Array, Float32Array]:
        """Each slot's value, and the variance of its noise as the pilots show it."""
        with np.errstate(all="ignore"):
            symbols, noise = self._pilots.equalise(received, self._streams)
        reals = np.nan_to_num(symbols.ravel()[self._order].view(np.float32)).clip(-LOUDEST, LOUDEST)
        values = np.concatenate([despread(tier) for tier in self._tiers(reals)])
        return values, self._of_each_slot(noise)

    def _tiers(self, values: Float32Array) -> list[Float32Array]:
        return np.split(values, 2 * self._starts[1:])

    def _of_each_slot(self, noise: Float32Array) -> Float32Array:
        """From (blocks, streams): spreading gives each slot its tier's mean."""
        each = np.broadcast_to(noise[..., None], self._shape).ravel()[self._order]
        sizes = np.diff(self._starts, append=len(each))
        means = np.add.reduceat(each, self._starts, dtype=float) / sizes
        return np.repeat(means.clip(1e-12, 1e12).astype(np.float32), 2 * sizes)

"""Where each stretch of the burst lies among the received symbols.

An overflow, or a transmitter on repeat, leaves the burst in several runs. Each has its own place
and phase. What lies in none is missing.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Complex128Array, Float64Array, IntArray
from mimolink.radio.modem.frame import Frame
from mimolink.radio.modem.phase import track_phase
from mimolink.radio.modem.pulses import Signal


class Run(NamedTuple):
    start: int  # where the frame's first symbol would be, among the received ones
    pairs: slice  # of pilots, that it holds
    phases: Float64Array | float = 0  # of the carrier, at each of those

    def span(self, frame: Frame) -> IntArray:
        """The frame's symbols that it holds: up to halfway to the pilots beyond."""
        halfway = (frame.places[:-1, 1] + frame.places[1:, 0] + 1) // 2
        edges = np.r_[0, halfway, frame.length]
        return np.arange(edges[self.pairs.start], edges[self.pairs.stop])

    def with_phases(self, estimates: Signal, errors: Float64Array, frame: Frame) -> "Run":
        """estimates: (symbols, streams). errors: (streams,), their mean square errors."""
        heard = take(estimates, self.start + frame.places[self.pairs])
        products = (heard * frame.pilots[self.pairs].conj() / errors).sum((1, 2))
        return self._replace(phases=track_phase(products))


def take(signal: Signal, indices: IntArray) -> Signal:
    """The rows at these indices, with zeros for those beyond either end."""
    inside = (indices >= 0) & (indices < len(signal))
    return np.asarray(signal.take(indices, axis=0, mode="clip") * inside[..., None])


def around_pilots(
    symbols: Signal, frame: Frame, runs: list[Run], delays: IntArray
) -> tuple[Complex128Array, Signal]:
    """What was heard so long before each pilot, less the carrier's phase, and those pilots.

    Returns (pilots, delays, antennas) and (pilots, streams).
    """
    heard = [
        take(symbols, run.start + frame.places[run.pairs, :, None] - delays)
        * np.exp(-1j * np.reshape(run.phases, (-1, 1, 1, 1)))
        for run in runs
    ]
    pilots = np.concatenate([frame.pilots[run.pairs] for run in runs]).reshape(-1, frame.streams)
    return np.concatenate(heard).reshape(len(pilots), len(delays), -1), pilots


def join(estimates: Signal, frame: Frame, runs: list[Run]) -> Signal:
    """The frame's (length, streams) symbols, less the carrier's phase, and zeros for the rest."""
    joined = np.zeros((frame.length, frame.streams), np.complex64)
    for run in runs:
        span = run.span(frame)
        phases = np.interp(span, frame.places[run.pairs].mean(1), run.phases)
        joined[span] = take(estimates, run.start + span) * np.exp(-1j * phases)[:, None]
    return joined

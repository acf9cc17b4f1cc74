"""Finds the runs of a burst among equalised symbols, and where each starts and ends."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, ifft, next_fast_len

from mimolink.core import cancellation
from mimolink.core.arrays import Float64Array, IntArray
from mimolink.radio.modem.frame import Frame
from mimolink.radio.modem.phase import phases_from_neighbours
from mimolink.radio.modem.pulses import Signal
from mimolink.radio.modem.runs import Run, take

FALSE_ALARMS = 1e-3  # how often one search may take noise for pilots
MOST_SEARCHES = 48
LEAST_PAIRS, LEAST_SHARE = 3, 0.0025  # that are sought, and the same as a share of the burst
PHASE_PAIRS = 17  # the width over which the phase is found, while a run's ends are not known
UNSURE_WEIGHT = 0.05  # in that phase, of a pair that is not yet in the run
LEAST_ERROR = 0.05  # of a pilot's estimate, so that a little distortion does not end a run


class Correlator:
    """Correlates a signal with values at some of a frame's places, for every start of the frame.

    The first start is a whole frame before the signal's.
    """

    def __init__(self, signal: NDArray[Any], frame: Frame) -> None:
        self._starts = len(signal) + frame.length
        self._spectrum = fft(np.pad(signal, (frame.length, 0)), next_fast_len(self._starts))

    def __call__(self, places: IntArray, values: Signal | float) -> Signal:
        expected = np.zeros(len(self._spectrum), np.complex64)
        expected[places] = values
        return np.asarray(ifft(self._spectrum * fft(expected).conj())[: self._starts])


def fit_ends(estimates: Signal, errors: Float64Array, frame: Frame, runs: list[Run]) -> list[Run]:
    """Move each run's ends to where the pilots make it likeliest. Earlier runs come first.

    estimates: (symbols, streams), of least mean square error. errors: (streams,), those errors.
    """
    fitted: list[Run] = []
    for run in runs:
        if found := _likeliest(estimates, errors, frame, run, _free(frame, fitted)):
            fitted.append(found)
    return fitted


def fill_gaps(estimates: Signal, errors: Float64Array, frame: Frame, runs: list[Run]) -> list[Run]:
    """Add the runs that hold what these lack. Pilots that are not found are sought by halves."""
    runs, wanted = [*runs], deque(_gaps(frame, runs))
    sought: list[slice] = []
    if not wanted:
        return runs
    streams = [Correlator(stream, frame) for stream in estimates.T]
    power = Correlator(np.vecdot(estimates, estimates).real, frame)
    while wanted and len(sought) < MOST_SEARCHES:
        cancellation.check()
        pairs = wanted.popleft()
        if pairs not in sought:
            sought.append(pairs)
            found = _search(streams, power, frame, pairs)
            if found and (run := _likeliest(estimates, errors, frame, found, _free(frame, runs))):
                runs.append(run)
                wanted = deque(_gaps(frame, runs))
                continue
        if pairs.stop - pairs.start >= 2 * max(LEAST_PAIRS, LEAST_SHARE * frame.pairs):
            middle = (pairs.start + pairs.stop) // 2
            wanted += [slice(pairs.start, middle), slice(middle, pairs.stop)]
    return runs


def _search(streams: list[Correlator], power: Correlator, frame: Frame, pairs: slice) -> Run | None:
    """The place where these pilots explain most of what was heard, if noise would not as well."""
    places = frame.places[pairs].ravel()
    pilots = frame.pilots[pairs].reshape(len(places), -1)
    match = sum(stream(places, values) for stream, values in zip(streams, pilots.T, strict=True))
    energy = power(places, 1).real
    shares = np.abs(match) ** 2 / (pilots.size * np.maximum(energy, 0.1 * np.median(energy) + 1e-3))
    chance = max(1 - float(shares.max()), 0) ** (pilots.size - 1) * len(shares)
    return Run(int(shares.argmax()) - frame.length, pairs) if chance < FALSE_ALARMS else None


def _likeliest(
    estimates: Signal, errors: Float64Array, frame: Frame, run: Run, free: NDArray[np.bool]
) -> Run | None:
    """Among the free pairs, the stretch with the greatest sum of log-likelihood ratios.

    Where a pilot p was sent, it is CN(estimate, error). Elsewhere, it is as good as CN(0, 1).
    """
    heard, errors = take(estimates, run.start + frame.places), np.maximum(errors, LEAST_ERROR)
    weights = UNSURE_WEIGHT * free
    weights[run.pairs] = free[run.pairs]
    products = (heard * frame.pilots.conj() / errors).sum((1, 2))
    heard *= phases_from_neighbours(weights * products, PHASE_PAIRS).conj()[:, None, None]
    ratios = (1 - abs(frame.pilots - heard) ** 2 / errors - np.log(errors)).sum((1, 2))
    ratios[~free] = -abs(ratios).sum() - 1
    totals = np.r_[0, ratios.cumsum()]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return Run(run.start, slice(int(totals[:stop].argmin()), stop)) if stop else None


def _free(frame: Frame, runs: list[Run]) -> NDArray[np.bool]:
    free = np.ones(frame.pairs, bool)
    for run in runs:
        free[run.pairs] = False
    return free


def _gaps(frame: Frame, runs: list[Run]) -> list[slice]:
    edges = np.flatnonzero(np.diff(_free(frame, runs), prepend=False, append=False))
    return [slice(*ends) for ends in edges.reshape(-1, 2).tolist() if np.ptp(ends) >= LEAST_PAIRS]

"""Finds a first run of pilots among the symbols, whatever the carrier and the channel.

Within a pair, y[n]* y[n+1] follows the known step, and a frequency offset only turns it. The best
correlation of those products gives a place, and a coherent fit there confirms it.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import fft, fftfreq
from scipy.special import betaincc

from mimolink.radio.modem.frame import Frame
from mimolink.radio.modem.pulses import Signal
from mimolink.radio.modem.runs import Run, take
from mimolink.radio.modem.search import FALSE_ALARMS, Correlator

SPLITS = (1, 2, 4, 8)  # overflows cut a burst into runs, so ever shorter shares of it are sought
LEAST_PAIRS = 24  # in one of those shares
ZOOM = 32  # finer frequencies that are tried on each side of the best


class Acquired(NamedTuple):
    run: Run
    swapped: bool  # I and Q are, which conjugates the symbols
    frequency: float  # of the symbols as they are


def acquire(symbols: Signal, frame: Frame) -> Acquired | None:
    """symbols: (symbols, antennas)."""
    steps = np.sign(np.vecdot(symbols[:-1], symbols[1:]))
    correlators = [Correlator(each, frame) for each in (steps, steps.conj())]
    for splits in (n for n in SPLITS if n == 1 or frame.pairs >= n * LEAST_PAIRS):
        for split in range(splits):
            pairs = slice(frame.pairs * split // splits, frame.pairs * (split + 1) // splits)
            places, expected = frame.places[pairs, 0], frame.steps[pairs]
            scores = np.array([abs(each(places, expected)) for each in correlators])
            swapped, best = divmod(int(scores.argmax()), scores.shape[1])
            run = Run(best - frame.length, pairs)
            frequency, share = find_frequency(symbols.conj() if swapped else symbols, frame, run)
            # The share of noise that a fit explains is beta distributed.
            chance = betaincc(frame.streams, max(2 * len(places) - frame.streams, 1), min(share, 1))
            if chance * scores.size * frame.length < FALSE_ALARMS:
                return Acquired(run, bool(swapped), -frequency if swapped else frequency)
    return None


def find_frequency(symbols: Signal, frame: Frame, run: Run) -> tuple[float, float]:
    """The offset at which a flat channel explains most of the run's pilots, and that share."""
    places = frame.places[run.pairs].ravel()
    heard, times = take(symbols, run.start + places), places - places[0]
    basis = np.linalg.qr(frame.pilots[run.pairs].reshape(-1, frame.streams))[0]
    products = (heard[:, :, None] * basis.conj()[:, None]).reshape(len(places), -1)
    size = 2 ** int(times[-1]).bit_length() * 2
    energy = np.zeros(size, np.float32)
    for product in products.T:
        spread = np.zeros(size, np.complex64)
        spread[times] = product
        energy += abs(fft(spread, overwrite_x=True)) ** 2
    finer = fftfreq(size)[energy.argmax()] + np.linspace(-1, 1, 2 * ZOOM + 1) / size
    fits = [np.linalg.norm(np.exp(-2j * np.pi * each * times) @ products) ** 2 for each in finer]
    return float(finer[np.argmax(fits)]), float(max(fits) / (np.vdot(heard, heard).real + 1e-30))

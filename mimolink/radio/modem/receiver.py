"""From a raw recording to the payload of the burst in it, and what was measured on the way.

1. Take the loudest stretch of the recording, and remove the receiver's DC and I/Q imbalance.
2. Filter it, recover the symbol timing, and sample it.
3. Find pilots, and from them the carrier. Filter and sample again, about that carrier.
4. In turns: train the equaliser, find the runs of the burst, and follow their phase.
5. Join the runs, remove the transmitter's I/Q imbalance, and whiten the noise.
"""

from dataclasses import dataclass

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Complex128Array, Float64Array
from mimolink.radio.modem.acquisition import acquire, find_frequency
from mimolink.radio.modem.equaliser import Equaliser, affordable_delays
from mimolink.radio.modem.frame import Frame
from mimolink.radio.modem.front_end import Recording, balance, clipped_share, loudest_stretches
from mimolink.radio.modem.pulses import MatchedFilter, Signal
from mimolink.radio.modem.runs import Run, around_pilots, join
from mimolink.radio.modem.search import fill_gaps, fit_ends
from mimolink.radio.modem.timing import clock_error, sample_at, symbol_instants

MOST_STRETCHES = 16  # of a long recording, that are searched
NEARLY_WHOLE = 0.02  # the share that may be missing of a burst that ends the search
ECHO_DELAYS = np.arange(-8, 25)  # in symbols


@dataclass(frozen=True, eq=False)
class Demodulated:
    """payload = sent @ channel.T + white noise of unit variance, or zero where it is missing."""

    payload: Signal  # (payload, streams)
    channel: Complex128Array  # (streams, streams)
    frequency_offset: float  # the transmitter's carrier less the receiver's
    clock_error_ppm: float  # how much faster the transmitter's clock runs
    swapped: bool  # I and Q were
    missing: float  # the share of the burst
    clipped: float  # the share of the recording's values
    spectrum: tuple[Float64Array, Float64Array]  # frequencies, and the density in dB
    pilots: Signal  # (pilots, streams), once equalised
    impulse_response: Complex128Array  # (ECHO_DELAYS, antennas, streams), at any scale


def receive(recording: Recording, frame: Frame, samples_per_symbol: int) -> Demodulated | None:
    """The most complete burst that was found, if any."""
    best = None
    stretches = loudest_stretches(recording, frame.length * samples_per_symbol)
    for stretch in stretches[:MOST_STRETCHES]:
        cancellation.check()
        found = _receive_stretch(recording[stretch], frame, samples_per_symbol)
        if found and (not best or found.missing < best.missing):
            best = found
        if best and best.missing < NEARLY_WHOLE:
            break
    return best


def _receive_stretch(samples: Signal, frame: Frame, samples_per_symbol: int) -> Demodulated | None:
    if len(samples) < frame.length * samples_per_symbol // 4:
        return None
    matched = MatchedFilter(balance(samples, samples_per_symbol), samples_per_symbol)
    carrier = matched.rough_carrier()
    instants = symbol_instants(filtered := matched(carrier), frame.length)
    if not (acquired := acquire(sample_at(filtered, instants), frame)):
        return None
    del filtered  # the largest array
    carrier = matched.nearest_carrier(carrier + acquired.frequency)
    symbols = sample_at(matched(carrier), instants)
    if acquired.swapped:
        symbols, carrier = symbols.conj(), -carrier
    rest, _ = find_frequency(symbols, frame, acquired.run)
    symbols *= np.exp(-2j * np.pi * rest * np.arange(len(symbols)))[:, None]

    estimates, runs = _equalise(symbols, frame, acquired.run)
    if not runs:
        return None
    heard, pilots = around_pilots(symbols, frame, runs, -ECHO_DELAYS)
    places = np.concatenate([frame.places[run.pairs].ravel() for run in runs])
    joined = join(estimates, frame, runs)
    # The transmitter's imbalance adds each symbol's conjugate, which the pilots show.
    fit = np.linalg.lstsq(np.hstack([pilots, pilots.conj()]), joined[places])[0]
    joined -= joined.conj() @ fit[frame.streams :]
    channel, whitener = _whitened_channel(joined[places], pilots)
    longest = max((run.start + run.span(frame) for run in runs), key=len)
    return Demodulated(
        payload=frame.unpack(joined) @ whitener.T.astype(np.complex64),
        channel=channel,
        frequency_offset=carrier + rest,
        clock_error_ppm=1e6 * clock_error(instants[max(longest[0], 0) : longest[-1], 0]),
        swapped=acquired.swapped,
        missing=1 - len(places) / frame.places.size,
        clipped=clipped_share(samples),
        spectrum=matched.power_spectrum(),
        pilots=joined[places],
        impulse_response=np.tensordot(heard, pilots.conj(), (0, 0)),
    )


def _equalise(symbols: Signal, frame: Frame, first: Run) -> tuple[Signal, list[Run]]:
    """Estimates of (symbols, streams), and the runs that they hold.

    The first equaliser has one tap. The second is good enough to find the other runs by. The last
    is trained on all of them, once their ends have settled.
    """
    runs, delays = [first], np.zeros(1, np.int64)
    for steps in ([fit_ends], [fit_ends, fill_gaps], [fit_ends], []):
        cancellation.check()
        for run in runs:  # the transmitter's DC offset stands still, now that the carrier does
            held = symbols[slice(*np.maximum(run.start + run.span(frame)[[0, -1]], 0))]
            held -= held.sum(0, dtype=complex) / max(len(held), 1)
        equaliser = Equaliser.train(delays, *around_pilots(symbols, frame, runs, delays))
        estimates = equaliser(symbols)
        for step in steps:
            runs = step(estimates, equaliser.errors, frame, runs)
        if not runs:
            break
        runs = [run.with_phases(estimates, equaliser.errors, frame) for run in runs]
        pilots = sum(frame.places[run.pairs].size for run in runs)
        delays = affordable_delays(pilots, symbols.shape[1])
    return estimates, runs


def _whitened_channel(estimates: Signal, pilots: Signal) -> tuple[Complex128Array, Complex128Array]:
    """The flat channel that remains once the estimates' noise is whitened, and that whitener."""
    mixing = np.linalg.lstsq(pilots.astype(complex), estimates)[0]
    noise = estimates - pilots @ mixing
    covariance = noise.T @ noise.conj() / len(noise) + 1e-9 * np.eye(pilots.shape[1])
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    return whitener @ mixing.T, whitener

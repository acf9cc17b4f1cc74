"""Symbol timing, with no pilots and no loop.

The power after the matched filter has a line at the symbol rate. Its frequency is the clock's, and
its phase says when the symbols peak (Oerder and Meyr, "Digital filter and square timing recovery",
1988). It depends on neither the carrier nor the mixing of the streams.
"""

import numpy as np
from scipy.fft import fft, fftfreq
from scipy.ndimage import map_coordinates, uniform_filter1d

from mimolink.core.arrays import Complex128Array, Float64Array
from mimolink.radio.modem.pulses import OVERSAMPLING, Signal

LARGEST_CLOCK_ERROR = 1e-3
BLOCK = 16  # symbols that are summed before the line is followed
SMOOTHED_SHARE = 1 / 8  # of a burst: less follows an overflow sooner, and more has less jitter
SMOOTHED_SYMBOLS = (512, 2048)  # at the least and the most


def symbol_instants(filtered: Signal, burst: int) -> Float64Array:
    """When each symbol peaks, in nominal symbols: (symbols, antennas). burst: its symbols.

    The antennas share a clock, and each has a delay of its own.
    """
    tone = np.exp(-2j * np.pi * np.arange(BLOCK * OVERSAMPLING) / OVERSAMPLING).astype(np.complex64)
    power = np.pad(abs(filtered.T) ** 2, [(0, 0), (0, -len(filtered) % len(tone))])
    lines = power.reshape(len(power), -1, len(tone)) @ tone  # (antennas, blocks)
    times = BLOCK * (np.arange(lines.shape[1]) + 0.5)

    errors = fftfreq(4 * len(times), BLOCK)
    strengths = np.linalg.norm(fft(lines, len(errors)), axis=0)
    drift = errors[np.argmax(strengths * (abs(errors) <= LARGEST_CLOCK_ERROR))] * times
    width = int(np.clip(SMOOTHED_SHARE * burst, *SMOOTHED_SYMBOLS)) // BLOCK | 1
    lines = np.array([smooth(line * np.exp(-2j * np.pi * drift), width) for line in lines])
    gains = lines @ lines[np.linalg.norm(lines, axis=1).argmax()].conj()  # over the strongest
    wander = np.unwrap(np.angle(gains.conj() @ lines)) / (2 * np.pi)
    counts = times + drift + wander  # of the symbols that have passed
    # The clock keeps its rate beyond the first and the last block.
    times, counts = (np.r_[knots[0] - BLOCK, knots, knots[-1] + BLOCK] for knots in (times, counts))
    whole = np.arange(np.ceil(counts[0]), counts[-1])
    return np.asarray(np.interp(whole, counts, times)[:, None] - np.angle(gains) / (2 * np.pi))


def clock_error(instants: Float64Array) -> float:
    """How much faster than nominal a run's symbols come, away from the jumps at its ends."""
    middle = instants[len(instants) // 8 : len(instants) - len(instants) // 8]
    return float(1 / np.polyfit(np.arange(len(middle)), middle, 1)[0] - 1) if middle[1:].size else 0


def sample_at(filtered: Signal, instants: Float64Array) -> Signal:
    """(symbols, antennas), by cubic splines."""
    each = zip(filtered.T, OVERSAMPLING * instants.T, strict=True)
    return np.stack([map_coordinates(signal, [at]) for signal, at in each], axis=1)


def smooth(values: Complex128Array, width: int) -> Complex128Array:
    """Under a triangular window, whose middle has the weight 1 / width. The width is odd."""
    once = uniform_filter1d(np.pad(values, width), width, mode="constant")
    return np.asarray(uniform_filter1d(once, width, mode="constant")[width:-width])

"""What is done to raw samples before anything is known of the burst in them."""

from typing import Protocol

import numpy as np
from scipy.ndimage import uniform_filter1d

from mimolink.radio.modem.pulses import Signal

MOST_MARGIN = 2**20  # samples, on each side of a burst
BLOCKS_IN_MARGIN = 8
READ_SAMPLES = 2**20
FULL_SCALE = 0.999  # of the largest value in a recording


class Recording(Protocol):
    """(samples, antennas), which may be read from a file a stretch at a time."""

    def __len__(self) -> int: ...

    def __getitem__(self, stretch: slice, /) -> Signal: ...


def loudest_stretches(recording: Recording, burst: int) -> list[slice]:
    """Overlapping stretches, one of which holds any burst of so many samples, the loudest first.

    Loudness is the mean power in dB, which short bursts of other transmitters hardly raise.
    """
    block = min(burst // 2, MOST_MARGIN) // BLOCKS_IN_MARGIN
    margin = block * BLOCKS_IN_MARGIN
    last = len(recording) - burst - 2 * margin
    if last <= 0:
        return [slice(0, len(recording))]
    step, levels = max(READ_SAMPLES // block, 1) * block, []
    for start in range(0, len(recording), step):
        samples = recording[start : start + step]
        blocks = samples[: len(samples) // block * block].T.reshape(samples.shape[1], -1, block)
        levels.append(np.log(blocks.var(axis=2, dtype=complex).real.sum(0) + 1e-300))
    loudness = uniform_filter1d(np.concatenate(levels), burst // block, mode="nearest")
    centres = np.arange(BLOCKS_IN_MARGIN // 2, len(loudness), BLOCKS_IN_MARGIN)
    ranked = centres[np.argsort(-loudness[centres])]
    starts = np.clip(ranked * block - burst // 2 - margin, 0, last)
    return [slice(start, start + burst + 2 * margin) for start in dict.fromkeys(starts.tolist())]


def balance(samples: Signal, lag: int) -> Signal:
    """Remove each antenna's DC offset and I/Q imbalance, and scale the peak to about 1.

    A balanced signal x has E[x²] = 0, so an image βx* shows as E[x²] / E[|x|²] = 2β / (1 + |β|²).
    That is measured on differences over `lag` samples, which hold no DC even where it varies.
    """
    antennas = np.ascontiguousarray(samples.T) / np.float32(max(abs(samples).max(), 1e-37))
    for signal in antennas:
        signal -= signal.mean(dtype=complex)
        change = signal[lag:] - signal[:-lag]
        ratio = complex(np.square(change).sum()) / (np.square(abs(change)).sum(dtype=float) + 1e-30)
        signal -= complex(ratio / (1 + np.sqrt(max(1 - abs(ratio) ** 2, 0)))) * signal.conj()
    return antennas.T


def clipped_share(samples: Signal) -> float:
    """The share of I and Q values that lie at the limits of their range."""
    parts = np.ascontiguousarray(samples).view(np.float32)
    limits = (parts >= FULL_SCALE * parts.max()) | (parts <= FULL_SCALE * parts.min())
    return max(int(limits.sum()) - 2, 0) / parts.size  # any recording has a least and a greatest

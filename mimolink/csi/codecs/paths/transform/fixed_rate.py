"""A tail-biting random trellis code, for one complex gain on each port at a fixed, low rate.

The bits form a ring. Each port reads a window of them, as an index into a random codebook, and the
windows of neighbours overlap. Under two bits a real value it is nearer the rate-distortion bound
than ECTCQ, and a codebook of nearly equal magnitudes suits a line of sight.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mimolink.core.arrays import Floats, Integers
from mimolink.core.compiled import compiled
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.coding.arithmetic import Bits

WINDOW = 13
SHAPES = (0.1, 0.5, 1.0)  # magnitudes are Rayleigh's to this power
MOST_BITS_A_PORT = 5
LEAST_PORTS, MOST_PORTS = 16, 512
RUN_IN = 16  # the ports each side of the ring's seam that decide the state there


def suits(ports: int, room: int) -> bool:
    return LEAST_PORTS <= ports <= MOST_PORTS and 64 <= room <= MOST_BITS_A_PORT * ports + 20


@cache
def codebook(shape: int) -> Matrix:
    """Of unit mean power, drawn from SHAKE-128, whose stream will never change."""
    stream = np.frombuffer(hashlib.shake_128(bytes([shape])).digest(4 << WINDOW), "<u2")
    radius, turns = (stream.reshape(2, -1) + 0.5) / 2**16
    points = (-np.log(radius)) ** (SHAPES[shape] / 2) * np.exp(2j * np.pi * turns)
    return (points / np.sqrt(np.mean(abs(points) ** 2))).astype(np.complex64)


def encode(gains: Matrix, count: int, shape: int) -> Bits:
    """The `count` bits whose codeword is nearest to these gains, or about."""
    shifts, points = np.diff(_ends(len(gains), count), prepend=0), codebook(shape)
    parts = np.stack([points.real, points.imag])
    seam = np.arange(-RUN_IN, RUN_IN)
    state = _viterbi(gains[seam], shifts[seam], parts, -1)[RUN_IN - 1]
    windows = _viterbi(gains, shifts, parts, state)
    ports = np.arange(len(gains)).repeat(shifts)
    return (windows[ports] >> WINDOW - (shifts.cumsum()[ports] - np.arange(count)) & 1).astype(
        np.uint8
    )


def decode(bits: Bits, ports: int, shape: int) -> Matrix:
    ring = np.concatenate([bits[-WINDOW:], bits])
    windows = sliding_window_view(ring, WINDOW)[_ends(ports, len(bits))]
    return codebook(shape)[windows @ (1 << np.arange(WINDOW))]


def _ends(ports: int, count: int) -> Integers:
    """Where each port's window ends."""
    return np.arange(1, ports + 1) * count // ports


@compiled
def _viterbi(gains: Matrix, shifts: Integers, parts: Floats, seam: int) -> Integers:
    """Each port's window, whose newest bit is highest. It starts and ends at `seam`, if not -1."""
    states = parts.shape[1]
    costs = np.zeros((len(gains) + 1, states), np.float32)
    for state in range(states if seam >= 0 else 0):
        costs[0, state] = 0 if state == seam else 1e9
    least = np.empty(states, np.float32)
    for port in range(len(gains)):
        # The oldest bits drop out, one at a time, and the best of each pair survives.
        kept, source = states, costs[port]
        for _ in range(shifts[port]):
            kept //= 2
            for state in range(kept):
                least[state] = min(source[2 * state], source[2 * state + 1])
            source = least[:kept].copy()
        real, imag = gains[port].real, gains[port].imag
        for first in range(0, states, kept):
            target, reals, imags = costs[port + 1, first:], parts[0, first:], parts[1, first:]
            for state in range(kept):
                across, down = reals[state] - real, imags[state] - imag
                target[state] = source[state] + across * across + down * down
    windows, first, count = np.empty(len(gains), np.int64), max(seam, 0), states if seam < 0 else 1
    for port in range(len(gains) - 1, -1, -1):
        best = first
        for state in range(first, first + count):
            if costs[port + 1, state] < costs[port + 1, best]:
                best = state
        windows[port], first, count = best, (best << shifts[port]) % states, 1 << shifts[port]
    return windows

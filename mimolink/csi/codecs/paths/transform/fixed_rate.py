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
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.coding.viterbi import ANY, best_windows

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
    shifts, seam = np.diff(_ends(len(gains), count), prepend=0), np.arange(-RUN_IN, RUN_IN)
    state = _search(gains[seam], shifts[seam], shape, ANY)[shifts[-RUN_IN:].sum()]
    return (_search(gains, shifts, shape, state)[1:] & 1).astype(np.uint8)


def decode(bits: Bits, ports: int, shape: int) -> Matrix:
    ring = np.concatenate([bits[-WINDOW:], bits])
    windows = sliding_window_view(ring, WINDOW)[_ends(ports, len(bits))]
    return codebook(shape)[windows @ (1 << np.arange(WINDOW))]


def _ends(ports: int, count: int) -> Integers:
    """Where each port's window ends."""
    return np.arange(1, ports + 1) * count // ports


def _search(gains: Matrix, shifts: Integers, shape: int, seam: int) -> Integers:
    """A gain's real and imaginary parts are two values that read one window."""
    parts, ends = gains.view(np.float32), shifts.cumsum().repeat(2)
    starts = np.arange(len(parts)) % 2 << WINDOW
    levels, ones = _levels(shape), np.ones_like(parts)
    return best_windows(parts, ones, ends, starts, levels, WINDOW, seam, seam)


@cache
def _levels(shape: int) -> Floats:
    """The codebook's real parts and then its imaginary ones, with each index's bits reversed."""
    points = codebook(shape).reshape((2,) * WINDOW).T.ravel()
    return np.concatenate([points.real, points.imag])

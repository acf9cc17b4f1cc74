"""A tail-biting random trellis code, for one complex gain on each port at a fixed, low rate.

The bits form a ring. Each port reads a window of them, as an index into a random codebook, and the
windows of neighbours overlap. Under two bits a real value it is nearer the rate-distortion bound
than ECTCQ, and a codebook of nearly equal magnitudes suits a line of sight.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.coding.viterbi import ANY, best_windows, new_bits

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
    state = _search(gains[seam], shifts[seam], shape, ANY)[RUN_IN - 1]
    return new_bits(_search(gains, shifts, shape, state), shifts, WINDOW)


def decode(bits: Bits, ports: int, shape: int) -> Matrix:
    ring = np.concatenate([bits[-WINDOW:], bits])
    windows = sliding_window_view(ring, WINDOW)[_ends(ports, len(bits))]
    return codebook(shape)[windows @ (1 << np.arange(WINDOW))]


def _ends(ports: int, count: int) -> IntArray:
    """Where each port's window ends."""
    return np.arange(1, ports + 1) * count // ports


def _search(gains: Matrix, shifts: IntArray, shape: int, seam: int) -> IntArray:
    targets, ones = gains[:, None].view(np.float32), np.ones(len(gains), np.float32)
    starts = np.zeros(len(gains), np.int64)
    return best_windows(targets, ones, shifts, starts, _parts(shape), WINDOW, seam, seam)


@cache
def _parts(shape: int) -> Float32Array:
    return np.stack([codebook(shape).real, codebook(shape).imag])

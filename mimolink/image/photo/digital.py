"""The digital layer: a message under an LDPC code, superposed on a run of analogue slots.

The receiver decodes it with the analogue values taken as noise, and then subtracts it (successive
interference cancellation). The analogue values do not grow when the SNR falls, so a wide margin
against noise costs little power. A preamble, one of 4,096 sequences, says where the run is.
"""

import binascii
import math
from bisect import bisect_left, bisect_right
from functools import cache
from itertools import accumulate

import numpy as np

from mimolink.core.arrays import Floats
from mimolink.image.photo.allocation import RUN_ENDS, SLOTS_PER_BIT, Run
from mimolink.image.photo.ldpc import Bits, RepeatAccumulate, least_sinr
from mimolink.radio.sequences import fixed_signs
from mimolink.radio.spreading import despread, spread

PREAMBLE_SLOTS = 48
PREAMBLE_SNR = 70  # its energy over one slot's noise, at the margin
CRC_BITS = 32
# The lengths that a word's message and CRC may have: steps of 2%, in integers.
LENGTHS = list(accumulate(range(511), lambda length, _: length + length // 50 + 1, initial=80))


def run_for(message_bits: int, eighths: int, reserved: int = 0) -> Run:
    index = min(bisect_left(LENGTHS, message_bits + CRC_BITS), len(LENGTHS) - 1)
    return Run(SLOTS_PER_BIT * LENGTHS[index], eighths, reserved)


def preamble_energy(noise: Floats, margin: float, most: float) -> float:
    """noise: of each slot."""
    return min(PREAMBLE_SNR * margin * float(noise[:PREAMBLE_SLOTS].mean()), most)


def preamble(run: Run, energy: float) -> Floats:
    sequence = _preambles()[LENGTHS.index(run.length // SLOTS_PER_BIT) * RUN_ENDS + run.eighths - 1]
    return sequence * math.sqrt(energy / PREAMBLE_SLOTS)


def find_run(received_preamble: Floats, slots: int, reserved: int = 0) -> Run | None:
    """By maximum likelihood, among the runs that fit."""
    fitting = RUN_ENDS * bisect_right(LENGTHS, slots // SLOTS_PER_BIT)
    if not fitting:
        return None
    length, end = divmod(int((_preambles()[:fitting] @ received_preamble).argmax()), RUN_ENDS)
    return Run(SLOTS_PER_BIT * LENGTHS[length], end + 1, reserved)


def superpose(slots: Floats, message: Bits, run: Run, energy: float) -> None:
    """Add the coded message to `slots`, so that they end with exactly this energy."""
    word = np.zeros(run.length // SLOTS_PER_BIT, np.uint8)
    word[: len(message)] = message
    word[-CRC_BITS:] = _crc(word[:-CRC_BITS])
    chips, under = spread(_bpsk(RepeatAccumulate(len(word)).encode(word))), run.within(len(slots))
    overlap = float(chips @ slots[under]) / run.length
    spare = max(energy - np.square(slots).sum(dtype=float), 0) / run.length
    slots[under] += (math.sqrt(overlap**2 + spare) - overlap) * chips


def extract(slots: Floats, run: Run) -> Bits | None:
    """Decode the message, padded with zeros, and take it out of `slots`. None if its CRC fails."""
    under, sinr = run.within(len(slots)), least_sinr(run.length)
    values, code = despread(slots[under]), RepeatAccumulate(run.length // SLOTS_PER_BIT)
    size = math.sqrt(np.square(values).mean(dtype=float) + 1e-30)
    llrs = values * (2 * math.sqrt(sinr * (1 + sinr)) / size) * _scrambler(run.length)
    sound = (w for w in code.decode(llrs) if np.array_equal(w[-CRC_BITS:], _crc(w[:-CRC_BITS])))
    if (word := next(sound, None)) is None:
        return None
    chips = spread(_bpsk(code.encode(word)))
    slots[under] -= chips @ slots[under] / run.length * chips
    return word[:-CRC_BITS]


def _bpsk(bits: Bits) -> Floats:
    return (1 - 2 * bits.astype(np.float32)) * _scrambler(len(bits))


def _scrambler(length: int) -> Floats:
    return fixed_signs("scrambler", length)


def _crc(bits: Bits) -> Bits:
    remainder = binascii.crc32(np.packbits(bits).tobytes())
    return np.unpackbits(np.frombuffer(remainder.to_bytes(4), np.uint8))


@cache
def _preambles() -> Floats:
    return fixed_signs("preambles", len(LENGTHS) * RUN_ENDS, PREAMBLE_SLOTS)

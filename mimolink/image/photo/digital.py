"""The digital layer: a message in LDPC words, superposed on runs of analogue slots.

The receiver decodes the top word with all beneath it taken as noise, subtracts it, and goes on to
the next (successive interference cancellation). The analogue values do not grow when the SNR
falls, so a wide margin against noise costs little power. A preamble, one of many sequences, gives
the words' length and the top one's run. Each word gives the run of the next.
"""

import binascii
import math
from bisect import bisect_right
from functools import cache

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, Float64Array
from mimolink.csi.coding.bitstream import BitFields
from mimolink.image.photo.allocation import (
    CRC_BITS,
    LENGTHS,
    LINK_BITS,
    MOST_WORDS,
    RUN_ENDS,
    SLOTS_PER_BIT,
    Stack,
    run_ending_at,
    word_sinr,
)
from mimolink.image.photo.ldpc import Bits, RepeatAccumulate
from mimolink.radio.sequences import fixed_signs
from mimolink.radio.spreading import despread, spread

PREAMBLE_SLOTS = 48
PREAMBLE_SNR = 75  # its energy over one slot's noise, at the margin
DEGREES = {15: 20, 6: 20}
LINK = BitFields([LINK_BITS])  # where the next word's run ends, or zero in the last


def preamble_energy(worst_noise: Float32Array, most: float) -> float:
    return min(PREAMBLE_SNR * float(worst_noise[:PREAMBLE_SLOTS].mean()), most)


def preamble(stack: Stack, energy: float) -> Float32Array:
    sequence = _preambles()[LENGTHS.index(stack.bits) * RUN_ENDS + stack.ends[0] - 1]
    return sequence * math.sqrt(energy / PREAMBLE_SLOTS)


def superpose(
    slots: Float32Array, message: Bits, stack: Stack, noise: Float32Array, energy: float
) -> None:
    """Add the words to `slots`, so that they end with exactly this energy.

    noise: of each slot. The words can be read through as large a multiple of it as energy allows.
    """
    code, sinr = RepeatAccumulate(stack.bits, DEGREES), word_sinr(stack.bits)
    shares = np.zeros((len(stack.ends), stack.bits - LINK_BITS - CRC_BITS), np.uint8)
    shares.flat[: len(message)] = message
    words = np.hstack([LINK.to_bits(np.array([*stack.ends[1:], 0])[:, None]), shares])
    runs, squares = stack.runs(len(slots)), np.square(slots, dtype=float)
    # The energy of each word, from the bottom up: against the values, and against the noise.
    beneath, needs = np.stack([squares, noise]), list[Float64Array]()
    for run in runs[::-1]:
        cancellation.check()
        needs.insert(0, sinr * beneath[:, run].sum(1))
        beneath[:, run] += needs[0][:, None] / (run.stop - run.start)
    for_values, for_noise = np.sum(needs, 0)
    margin = (energy - squares.sum() - for_values) / for_noise
    for depth, (word, run, need) in reversed(list(enumerate(zip(words, runs, needs, strict=True)))):
        chips = _signs(depth, run) * modulate(code, np.concatenate([word, _crc(word)]))
        overlap = float(chips @ slots[run]) / len(chips)
        power = max(need @ (1, margin), 0) / len(chips)
        slots[run] += (math.sqrt(overlap**2 + power) - overlap) * chips


def extract(
    received_preamble: Float32Array, slots: Float32Array, reserved: int
) -> tuple[Bits, Stack] | None:
    """Decode the message, padded with zeros, and take it out of `slots`. None if a CRC fails."""
    fitting = RUN_ENDS * bisect_right(LENGTHS, len(slots) // SLOTS_PER_BIT)
    if not fitting:
        return None
    index, end = divmod(int((_preambles()[:fitting] @ received_preamble).argmax()), RUN_ENDS)
    bits, ends, shares, taken = LENGTHS[index], [end + 1], list[Bits](), []
    code = RepeatAccumulate(bits, DEGREES)
    while ends[-1] and len(ends) <= MOST_WORDS:
        run = run_ending_at(ends[-1], SLOTS_PER_BIT * bits, len(slots), reserved)
        signs = _signs(len(shares), run)
        if (word := decode_word(slots[run] * signs, code, word_sinr(bits))) is None:
            return None
        taken.append((slots[run], signs * modulate(code, word)))
        subtract(*taken[-1])
        ends.append(int(LINK.from_bits(word[None])[0, 0]))
        shares.append(word[LINK_BITS:-CRC_BITS])
    for values, chips in 2 * taken:  # each amplitude again, now that no other word disturbs it
        subtract(values, chips)
    return np.concatenate(shares), Stack(bits, tuple(ends[:-1]), reserved)


def decode_word(run: Float32Array, code: RepeatAccumulate, sinr: float) -> Bits | None:
    """With its CRC, or None if that fails."""
    values = despread(run)
    size = math.sqrt(np.square(values).mean(dtype=float) + 1e-30)
    llrs = values * (2 * math.sqrt(sinr * (1 + sinr)) / size) * _scrambler(len(run))
    sound = (w for w in code.decode(llrs) if np.array_equal(w[-CRC_BITS:], _crc(w[:-CRC_BITS])))
    return next(sound, None)


def subtract(run: Float32Array, chips: Float32Array) -> None:
    """In place, at the amplitude that fits best."""
    run -= chips @ run / len(run) * chips


def modulate(code: RepeatAccumulate, word: Bits) -> Float32Array:
    """The word's chips, of unit mean power."""
    coded = code.encode(word)
    return spread((1 - 2 * coded.astype(np.float32)) * _scrambler(len(coded)))


def _signs(depth: int, run: slice) -> Float32Array:
    """They spread each word in its own way, so that it meets the others as Gaussian noise."""
    return fixed_signs(f"word {depth}", run.stop - run.start)


def _scrambler(length: int) -> Float32Array:
    return fixed_signs("scrambler", length)


def _crc(bits: Bits) -> Bits:
    remainder = binascii.crc32(np.packbits(bits).tobytes())
    return np.unpackbits(np.frombuffer(remainder.to_bytes(4), np.uint8))


@cache
def _preambles() -> Float32Array:
    return fixed_signs("stack preambles", len(LENGTHS) * RUN_ENDS, PREAMBLE_SLOTS)

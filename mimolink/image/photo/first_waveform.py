"""Reads waveform 1, which nothing writes any longer: one LDPC word, and scalar quantising."""

import math
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled
from mimolink.image.photo import binary_coder, digital
from mimolink.image.photo.allocation import CRC_BITS, RUN_ENDS, BlockLayout, ranking, run_ending_at
from mimolink.image.photo.binary_coder import code_bit, code_weighted
from mimolink.image.photo.estimate import Estimate, Posterior
from mimolink.image.photo.ldpc import Bits, RepeatAccumulate
from mimolink.image.photo.receiver import Heard, Reading
from mimolink.image.photo.syntax import UNITS, WATERS
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import FLOOR, GAINS, VARIANCES, Codebook, VarianceMap
from mimolink.radio.sequences import fixed_signs

LENGTHS = list(accumulate(range(511), lambda length, _: length + length // 50 + 1, initial=80))
EIGHTHS = 8  # of the slots, at one of which the word's run ends
DEGREES = {8: 40}
FIELD_BITS = (13, 6, 6, 6, 6, 5)  # the water level, three colour angles, the unit and the step
QUANTISED_DB, RESIDUAL_DB = 4, 11  # below the step's level
MAGNITUDE_BITS, LEVEL_CONTEXTS = 20, 16
PRIOR_MASS = 1 << 14  # of the codebook's counts, beside which the image's own habits weigh
LONGEST_MEMORY = 1024  # a context's counts are halved at this total


def read(heard: Heard, pyramid: Pyramid, codebook: Codebook) -> Reading | None:
    """None if the digital layer is lost."""
    if (bits := _extract(heard)) is None:
        return None
    *fields, bits = np.split(bits, np.cumsum(FIELD_BITS))  # least significant bit first
    water, *angles, unit, step = (int(field @ 2 ** np.arange(len(field))) for field in fields)
    state, step_level = binary_coder.start(bits, reading=True), FLOOR + 12 + 2 * step

    gains, spectra = np.zeros((2, pyramid.blocks), np.int64)
    counts = codebook.counts.astype(np.int64)
    prior = counts * PRIOR_MASS // counts.sum(1, keepdims=True) + 1
    for level_gains, level_spectra in zip(
        pyramid.split(gains), pyramid.split(spectra), strict=True
    ):
        _read_gains(state, bits, level_gains)
        _read_spectra(state, bits, level_spectra, level_gains, prior)
    levels = VarianceMap(gains, spectra).levels(pyramid, codebook, UNITS[unit])
    excess, coarse = levels.astype(int) + QUANTISED_DB - step_level, np.zeros(levels.shape, "f")
    contexts = np.minimum(excess[excess >= 0] // 3, LEVEL_CONTEXTS - 1)
    coarse[excess >= 0] = _read_coarse(state, bits, contexts) * math.sqrt(VARIANCES[step_level])

    left = np.where(excess >= 0, step_level - RESIDUAL_DB, levels).ravel()
    slots = np.arange(len(order := ranking(levels, len(heard.body))))
    noise = heard.planned_noise[slots]
    layout = BlockLayout(slots, order, VARIANCES[left[order]], noise, np.ones_like(noise))
    posterior = Posterior.lmmse(heard.body, heard.noise, layout, WATERS[water], left)
    estimate = Estimate.of(posterior, coarse, levels, UNITS[unit], pyramid)
    nothing_drawn = np.zeros((pyramid.height, pyramid.width), bool), np.zeros((3, 0), np.float32)
    return Reading(estimate, np.array(angles), *nothing_drawn)


def _extract(heard: Heard) -> Bits | None:
    if not (fitting := bisect_right(LENGTHS, len(heard.body) // 2)):
        return None
    preambles = fixed_signs("preambles", fitting * EIGHTHS, len(heard.preamble))
    index, end = divmod(int((preambles @ heard.preamble).argmax()), EIGHTHS)
    length = 2 * LENGTHS[index]
    run = run_ending_at((end + 1) * RUN_ENDS // EIGHTHS, length, len(heard.body), heard.reserved)
    sinr = 10 ** ((0.98 + 45 / math.sqrt(length)) / 10)
    code = RepeatAccumulate(LENGTHS[index], DEGREES)
    if (word := digital.decode_word(heard.body[run], code, sinr)) is None:
        return None
    digital.subtract(heard.body[run], digital.modulate(code, word))
    return word[:-CRC_BITS]


@compiled
def _read_bit(state: IntArray, bits: Bits, counts: IntArray) -> int:
    """Under the Krichevsky-Trofimov estimate. counts: the context's zeros and ones so far."""
    bit = code_bit(state, bits, 0, 2 * counts[0] + 1, 2 * (counts[0] + counts[1] + 1))
    counts[bit] += 1
    if counts[0] + counts[1] > LONGEST_MEMORY:
        counts[0], counts[1] = counts[0] // 2, counts[1] // 2
    return bit


@compiled
def _read_unary(state: IntArray, bits: Bits, counts: IntArray) -> int:
    value = 0
    while value < len(counts) and _read_bit(state, bits, counts[value]):
        value += 1
    return value


@compiled
def _read_gains(state: IntArray, bits: Bits, gains: IntArray) -> None:
    """Each as its difference from the mean of its neighbours to the left and above."""
    same = np.zeros((2, 3, 3, 3, 2), np.int64)
    higher, further = np.zeros_like(same), np.zeros((2, 2, 3, GAINS, 2), np.int64)
    surprises = np.zeros(gains.shape[1:], np.int64)  # of the plane before
    for plane in range(gains.shape[0]):
        for row in range(gains.shape[1]):
            for column in range(gains.shape[2]):
                above = gains[plane, row - 1, column] if row else -1
                left = gains[plane, row, column - 1] if column else max(above, 0)
                above = left if above < 0 else above
                usual, colour = (left + above + 1) // 2, min(plane, 1)
                spread = min(abs(left - above), 2)
                at = (colour, min(usual, 2), spread, surprises[row, column])
                change = 0
                if _read_bit(state, bits, same[at]):
                    up = _read_bit(state, bits, higher[at]) if usual else 1
                    size = 1 + _read_unary(state, bits, further[colour, up, spread])
                    change = size if up else -size
                gains[plane, row, column] = min(max(usual + change, 0), GAINS - 1)
                surprises[row, column] = (change > 0) + 2 * (change < 0)


@compiled
def _read_spectra(
    state: IntArray, bits: Bits, spectra: IntArray, gains: IntArray, prior: IntArray
) -> None:
    """Under a mixture: the codebook's counts, those lately used, and the neighbours' own."""
    size = prior.shape[1]
    lately, cumulative = np.zeros(size, np.int64), np.zeros(size + 1, np.int64)
    for plane in range(gains.shape[0]):
        for row in range(gains.shape[1]):
            for column in range(gains.shape[2]):
                gain = gains[plane, row, column]
                if not gain:
                    continue
                left = above = beneath = -1
                if column and gains[plane, row, column - 1]:
                    left = spectra[plane, row, column - 1]
                if row and gains[plane, row - 1, column]:
                    above = spectra[plane, row - 1, column]
                if plane and gains[plane - 1, row, column]:
                    beneath = spectra[plane - 1, row, column]
                for each in range(size):
                    near = int(each == left) + int(each == above) + int(each == beneath)
                    weight = prior[gain, each] + lately[each] // 128 + near * (PRIOR_MASS // 3)
                    cumulative[each + 1] = cumulative[each] + weight
                    lately[each] -= lately[each] // 256
                chosen = code_weighted(state, bits, 0, cumulative)
                spectra[plane, row, column] = chosen
                lately[chosen] += PRIOR_MASS


@compiled
def _read_coarse(state: IntArray, bits: Bits, contexts: IntArray) -> IntArray:
    """Exponential Golomb, with an adaptive prefix."""
    counts = np.zeros((LEVEL_CONTEXTS, MAGNITUDE_BITS, 2), np.int64)
    second, coarse = np.zeros((MAGNITUDE_BITS + 1, 2), np.int64), np.zeros_like(contexts)
    for index in range(len(coarse)):
        width = _read_unary(state, bits, counts[contexts[index]])
        value = 2 + _read_bit(state, bits, second[width]) if width > 1 else width
        for _ in range(width - 2):
            value = 2 * value + code_bit(state, bits, 0, 1, 2)
        coarse[index] = -value if value and code_bit(state, bits, 0, 1, 2) else value
    return coarse

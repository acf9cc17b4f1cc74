"""What each symbol costs, in integers, so that both ends agree on any machine.

Every field of an atom is a point on a circle. Its prior is log-linear: a bias, plus a kernel
around the same field of each earlier atom. So atoms are cheap near those already sent, in this
layer or another. `python -m trainer.precoder.pursuit_priors` fits the kernels.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.csi.codecs.paths.pursuit.dictionary import (
    AZIMUTH,
    DELAY,
    ELEVATION,
    LAYER,
    LEVEL,
    PHASE,
    PLACE,
    POLARISATION,
)

Logits = NDArray[np.int32]  # or costs. Both are in 256ths of a bit.

BIT = 256
STEP = 16  # costs above the likeliest symbol's are multiples of this
WEIGHTS = np.ceil(2 ** (16 - np.arange(161) * STEP / BIT)).astype(np.int64)  # by steps, to 10 bits
LOGARITHMS = np.ceil(BIT * np.log2(np.arange(1, 2049)) + 0.5).astype(np.int64)  # never too small

# A field has a row of KNOTS values for each bias, and for each way that two atoms can be related.
STAGES = np.array([0, 1, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5])  # by an atom's place in its layer
STAGE_COUNT = 6
BIASES = 2 * STAGE_COUNT  # in the first layer, and in the others
RELATIONS = 9
ROWS = BIASES + 4 * RELATIONS
KNOTS = 26
KERNELS_FILE = Path(__file__).with_name("kernels.npy")  # int16 (fields, ROWS, KNOTS), in steps
RECENT_LEVELS = 4
SHARES = np.rint(STEP / np.sqrt(np.arange(1, 256))).astype(np.int64)  # of each of so many atoms

LEAST_ATOM = 7 * BIT  # with less room than this, a layer ends without saying so
LEAST_FIRST_ATOM = 4 * BIT
NEARLY_FULL = 13 * BIT
NEVER = 1 << 28


@lru_cache(maxsize=8)
def shipped_kernels(sizes: tuple[int, ...]) -> Logits:
    return kernel_table(np.load(KERNELS_FILE), sizes)


def kernel_table(knots: IntArray, sizes: tuple[int, ...]) -> Logits:
    """(fields, ROWS, offsets), twice round each circle, so that any rotation is a slice."""
    return np.take_along_axis(knots, knot_indices(sizes), 2).astype(np.int32)


def knot_indices(sizes: tuple[int, ...]) -> IntArray:
    """(fields, ROWS, offsets): the knot that each offset takes its value from."""
    indices = np.zeros((PHASE, ROWS, 2 * max(sizes)), np.int64)
    for field, size in enumerate(sizes[:PHASE]):
        offsets = np.arange(2 * size) % size
        distances = np.minimum(offsets, size - offsets)
        bias = kernel = np.minimum(distances, 8 if field == AZIMUTH else 5)
        if field == DELAY:  # a share of the circle, since the subbands' width sets its length
            bias = (offsets * KNOTS + size // 2) // size % KNOTS
        elif field == POLARISATION:  # only the same, the orthogonal and the rest differ
            bias, kernel = offsets % 3, (distances + 1) // 2
        elif field == LEVEL:
            rises = (offsets + size // 2) % size - size // 2
            bias, kernel = np.minimum(offsets, 12), rises.clip(-4, 6) + 4
        indices[field, :BIASES, : 2 * size], indices[field, BIASES:, : 2 * size] = bias, kernel
    return indices


def anchor_logits(anchors: IntArray) -> Logits:
    """(2, choices). A sector spans most azimuths, but its UEs lie near the horizon."""
    offsets = np.arange(anchors.max())
    distances = np.minimum(offsets, anchors[1] - offsets)
    return np.stack([0 * offsets, 3 * BIT * (8 * distances <= anchors[1])]).astype(np.int32)


@compiled_in_place
def prior_terms(field: int, atoms: IntArray, new: int, sizes: IntArray, terms: IntArray) -> int:
    """List the kernels that make up the prior of atoms[new, field], as (row, centre, weight).

    Only that atom's layer, its place and its earlier fields are read. Returns their number.
    """
    layer, place = atoms[new, LAYER], atoms[new, PLACE]
    stage = STAGES[min(place, len(STAGES) - 1)]
    terms[0, 0], terms[0, 1], terms[0, 2] = stage + STAGE_COUNT * (layer > 0), 0, STEP
    if field == LEVEL:  # levels fall steadily, so only the last few matter
        terms[0, 2] = STEP * (place < 3)
        for age in range(1, min(place, RECENT_LEVELS) + 1):
            terms[age, 0] = BIASES + (age - 1) * STAGE_COUNT + stage
            terms[age, 1], terms[age, 2] = atoms[new - age, LEVEL], STEP
        return min(place, RECENT_LEVELS) + 1
    for old in range(new):
        other, later = atoms[old, LAYER] != layer, atoms[old, PLACE] > 0
        relation = min(stage, 3)
        if field > AZIMUTH:
            relation = _apart(atoms[old, AZIMUTH], atoms[new, AZIMUTH], sizes[AZIMUTH])
        if field == ELEVATION:
            relation += 3 * (place == 0)
        elif field > ELEVATION and atoms[old, ELEVATION] != atoms[new, ELEVATION]:
            relation = max(relation, 1)
        if field == POLARISATION and place:
            relation += 3 * _apart(atoms[old, DELAY], atoms[new, DELAY], sizes[DELAY])
        alike = (new - place if other else place - 1) if later else (layer if other else 1)
        terms[old + 1, 0] = BIASES + RELATIONS * (2 * other + later) + relation
        terms[old + 1, 1] = atoms[old, field]
        terms[old + 1, 2] = SHARES[min(alike, len(SHARES)) - 1]
    return new + 1


@compiled
def field_costs(field: int, atoms: IntArray, new: int, sizes: IntArray, kernels: Logits) -> Logits:
    """The cost of each value of atoms[new, field]."""
    size = sizes[field]
    logits, terms = np.zeros(size, np.int32), np.empty((new + 1, 3), np.int64)
    for term in range(prior_terms(field, atoms, new, sizes, terms) if field < PHASE else 0):
        row, first, weight = terms[term, 0], size - terms[term, 1], np.int32(terms[term, 2])
        for value in range(size):
            logits[value] += weight * kernels[field, row, np.uint64(first + value)]
    return to_costs(logits)


@compiled
def to_costs(logits: Logits) -> Logits:
    """Normalise in place. No cost is below what the arithmetic coder will spend."""
    likeliest, total, shift = logits[0], 0, 0
    for value in range(len(logits)):
        likeliest = max(likeliest, logits[value])
    for value in range(len(logits)):
        logits[value] = min((likeliest - logits[value]) // STEP, len(WEIGHTS) - 1)
        total += WEIGHTS[logits[value]]
    while total >> shift >= len(LOGARITHMS):
        shift += 1
    for value in range(len(logits)):
        logits[value] = STEP * logits[value] + LOGARITHMS[total >> shift] + BIT * (shift - 16)
    return logits


@compiled
def ending_costs(room: int, place: int) -> tuple[int, int]:
    """The costs of ending a layer and of going on, with so much of its room left."""
    if room < (LEAST_ATOM if place else LEAST_FIRST_ATOM):
        return 0, NEVER
    return (44 + 3 * BIT, 44) if room < NEARLY_FULL else (3 + 7 * BIT, 3)  # 1 in 9, or in 129


@compiled
def _apart(one: int, other: int, size: int) -> int:
    """The distance round a circle, up to 2."""
    return min(abs(one - other), size - abs(one - other), 2)

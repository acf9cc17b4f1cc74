"""One layer's atoms: matching pursuit on the SGCS, as a Viterbi search over the bits spent.

The trellis has a slot for each bit or so, which keeps the best list of atoms of that cost. Each
list in turn proposes next atoms from the SGCS's gradient, and they are scored exactly. The SGCS
ignores each subband's phase and gain, so none is ever fitted.

Vectors are held as their values on every beam: (subbands, polarisations, beams). A layer's sum of
atoms counts only for its part that is orthogonal to the earlier layers.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place, compiled_large
from mimolink.csi.codecs.paths.pursuit.dictionary import (
    AZIMUTH,
    COLUMNS,
    DELAY,
    ELEVATION,
    LAYER,
    LEVEL,
    PHASE,
    PLACE,
    POLARISATION,
    Dictionary,
)
from mimolink.csi.codecs.paths.pursuit.priors import BIT, NEVER, Logits, ending_costs, field_costs
from mimolink.csi.signal.layout import Csi

SLOTS = 60  # or as near as their widths allow
NARROWEST_SLOT, WIDEST_SLOT = BIT // 2, 2 * BIT
REACH = 64  # the slots that one atom may span, and so the sums that are held at a time
BEAMS, PAIRS, POLARISATIONS = 4, 5, 3  # shortlisted: beams, (beam, delay) pairs, and for each pair
OTHER_FIELDS = 6 * BIT  # about what an atom's remaining fields add to a shortlisted one's cost
PRICE = 0.05  # the SGCS that a layer's room would buy at the margin, if left for later layers
TINY = np.float32(1e-5)


class CostSlots(NamedTuple):
    """The trellis: an entry for each slot. The empty list is in slot 0."""

    scores: Float32Array  # the SGCS, summed over subbands, or -1
    costs: IntArray
    parents: IntArray
    last_atoms: IntArray
    width: int  # of the costs that share a slot


class Sums(NamedTuple):
    """The sum of a slot's atoms, at its number modulo REACH."""

    values: Csi  # (REACH, subbands, polarisations, beams)
    overlaps: Csi  # (REACH, subbands), with the target
    energies: Float32Array  # (REACH, subbands)


def best_atoms(
    target: Csi,
    earlier: Csi,
    atoms: IntArray,
    room: int,
    is_last: bool,
    dictionary: Dictionary,
    kernels: Logits,
) -> tuple[IntArray, int]:
    """The earlier layers' `atoms` with this layer's added, and the cost of those added.

    target: the eigenvector, less its part along `earlier`, the layers as they will be decoded.
    """
    width = min(max(room // SLOTS, NARROWEST_SLOT), WIDEST_SLOT)
    slots, first = max(room, 0) // width + 1, len(atoms)
    trellis = CostSlots(
        np.full(slots, -1, np.float32),
        np.zeros(slots, np.int64),
        np.zeros(slots, np.int64),
        np.full((slots, COLUMNS), -1),
        width,
    )
    shape = (REACH, *target.shape)
    sums = Sums(np.empty(shape, "c8"), np.empty(shape[:2], "c8"), np.empty(shape[:2], "f4"))
    sums.values[0], sums.overlaps[0], sums.energies[0], trellis.scores[0] = 0, 0, TINY, 0
    atoms = np.concatenate([atoms, np.zeros((slots, COLUMNS), np.int64)])
    price = 0.0 if is_last else PRICE * len(target) / max(room, 1)
    count, cost = _search(
        target, earlier, atoms, first, room, price, trellis, sums, dictionary, kernels
    )
    return atoms[:count].copy(), cost


@compiled_large
def _search(
    target: Csi,
    earlier: Csi,
    atoms: IntArray,
    first: int,
    room: int,
    price: float,
    trellis: CostSlots,
    sums: Sums,
    dictionary: Dictionary,
    kernels: Logits,
) -> tuple[int, int]:
    scores, costs, _, last_atoms, _ = trellis
    best, best_worth, best_cost, record, slope = 0, -np.inf, 0, 0.0, 0.0
    for slot in range(len(scores)):
        place = last_atoms[slot, PLACE] + 1
        ending, going_on = ending_costs(room - costs[slot], place)
        cost = costs[slot] + ending
        if scores[slot] < 0:
            continue
        if (cost <= room or not slot) and scores[slot] - price * cost > best_worth:
            best, best_worth, best_cost = slot, scores[slot] - price * cost, cost
        if going_on == NEVER or scores[slot] < record - slope * BIT:  # a bit behind a cheaper list
            continue
        record = max(record, scores[slot])
        new = _trace(trellis, slot, atoms, first)
        atoms[new, LAYER], atoms[new, PLACE] = len(earlier), place
        if slot:
            _add_last_atom(target, earlier, trellis, slot, sums, dictionary)
        proposals = _propose(target, atoms, new, sums, slot % REACH, dictionary, kernels)
        slope = _extend(
            target, earlier, proposals, going_on, room, trellis, slot, sums, dictionary,
            field_costs(LEVEL, atoms, new, dictionary.sizes, kernels),
        )  # fmt: skip
    return _trace(trellis, best, atoms, first), best_cost


@compiled_in_place
def _trace(trellis: CostSlots, slot: int, atoms: IntArray, first: int) -> int:
    """Copy a slot's list into `atoms` from `first` on, and return where it ends."""
    end = first + trellis.last_atoms[slot, PLACE] + 1
    for atom in range(end - 1, first - 1, -1):
        for column in range(COLUMNS):
            atoms[atom, column] = trellis.last_atoms[slot, column]
        slot = trellis.parents[slot]
    return int(end)


@compiled_in_place
def _add_last_atom(
    target: Csi, earlier: Csi, trellis: CostSlots, slot: int, sums: Sums, dictionary: Dictionary
) -> None:
    """Find a slot's sum from its parent's."""
    values, overlaps, energies = sums
    atom, old, new = trellis.last_atoms[slot], trellis.parents[slot] % REACH, slot % REACH
    beam = atom[AZIMUTH] * dictionary.sizes[ELEVATION] + atom[ELEVATION]
    jones, gram = dictionary.polarisations[atom[POLARISATION]], dictionary.gram[beam]
    gain = dictionary.amplitudes[atom[LEVEL]] * dictionary.phases[atom[PHASE]]
    before, after = values[old], values[new]
    for band in range(len(target)):
        weight, kept = gain * dictionary.ramps[atom[DELAY], band], np.float32(1)
        for side in range(len(jones)):
            part = weight * jones[side]
            for other in range(len(gram)):
                after[band, side, other] = before[band, side, other] + part * gram[other]
        for layer in earlier:
            shared = _along(layer, band, jones, beam)
            kept, part = kept - _energy(shared), weight * shared.conjugate()
            for side in range(len(jones)):
                for other in range(len(gram)):
                    after[band, side, other] -= part * layer[band, side, other]
        wanted, held = _along(target, band, jones, beam), _along(before, band, jones, beam)
        overlaps[new, band] = overlaps[old, band] + weight * wanted.conjugate()
        growth = 2 * (weight.conjugate() * held).real + _energy(weight) * kept
        energies[new, band] = max(energies[old, band] + growth, TINY)


@compiled
def _propose(
    target: Csi,
    atoms: IntArray,
    new: int,
    sums: Sums,
    held: int,
    dictionary: Dictionary,
    kernels: Logits,
) -> IntArray:
    """The atoms with most of the gradient for their cost. That cost stands in for the level."""
    sizes, jones = dictionary.sizes, dictionary.polarisations
    started, elevations, delays = atoms[new, PLACE] > 0, sizes[ELEVATION], sizes[DELAY]
    gradient, worth = _gradient(target, sums, held, started)
    atoms[new, AZIMUTH] = _take_largest(worth, False) // elevations
    azimuth_costs = field_costs(AZIMUTH, atoms, new, sizes, kernels)
    costs = field_costs(ELEVATION, atoms, new, sizes, kernels)
    for azimuth in range(sizes[AZIMUTH]):
        for elevation in range(elevations):
            cost = azimuth_costs[azimuth] + costs[elevation] + OTHER_FIELDS
            worth[azimuth * elevations + elevation] /= cost

    beams, taps = _strongest_beams(gradient, worth, dictionary.to_delays)
    pairs = np.empty((len(beams) * delays, 3), np.int64)  # azimuth, elevation, cost
    pair_worth = np.zeros(len(pairs), np.float32)
    for listed, beam in enumerate(beams):
        azimuth, elevation = beam // elevations, beam % elevations
        atoms[new, AZIMUTH], atoms[new, ELEVATION] = azimuth, elevation
        cost = (
            azimuth_costs[azimuth] + field_costs(ELEVATION, atoms, new, sizes, kernels)[elevation]
        )
        costs = field_costs(DELAY, atoms, new, sizes, kernels)
        for delay in range(delays if started else 1):
            pair = listed * delays + delay
            energy = TINY * TINY + _energy(taps[delay, 0, listed])
            if jones.shape[1] > 1:
                energy += _energy(taps[delay, 1, listed])
            pairs[pair, 0], pairs[pair, 1] = azimuth, elevation
            pairs[pair, 2] = cost + costs[delay] * started
            pair_worth[pair] = energy / (pairs[pair, 2] + OTHER_FIELDS)

    pair_count = min(PAIRS, len(pairs) if started else len(pairs) // delays)
    choices = min(POLARISATIONS, len(jones)) if started else len(jones)
    proposals, count = np.empty((pair_count * choices, COLUMNS), np.int64), 0
    phase_cost = field_costs(PHASE, atoms, new, sizes, kernels)[0] * started
    jones_worth, slopes = np.zeros(len(jones), np.float32), np.zeros(len(jones), np.complex64)
    for _ in range(pair_count):
        pair = _take_largest(pair_worth, True)
        atoms[new, AZIMUTH], atoms[new, ELEVATION] = pairs[pair, 0], pairs[pair, 1]
        atoms[new, DELAY], cost = pair % delays, pairs[pair, 2] + phase_cost
        costs = field_costs(POLARISATION, atoms, new, sizes, kernels)
        for choice in range(len(jones)):
            slopes[choice] = _along(taps, pair % delays, jones[choice], pair // delays)
            jones_worth[choice] = _energy(slopes[choice]) / (cost + costs[choice] + BIT)
        for _ in range(choices):
            choice = _take_largest(jones_worth, True)
            atoms[new, POLARISATION], atoms[new, LEVEL] = choice, cost + costs[choice]
            atoms[new, PHASE] = _nearest(slopes[choice], dictionary.phases) * started
            for column in range(COLUMNS):
                proposals[count, column] = atoms[new, column]
            count += 1
    return proposals


@compiled
def _strongest_beams(gradient: Csi, worth: Float32Array, to_delays: Csi) -> tuple[IntArray, Csi]:
    """The beams of most worth, and the gradient on them as (delays, polarisations, beams)."""
    (subbands, sides, _), count = gradient.shape, min(BEAMS, len(worth))
    beams, columns = np.empty(count, np.int64), np.empty((subbands, sides * count), np.complex64)
    for listed in range(count):
        beams[listed] = beam = _take_largest(worth, True)
        for side in range(sides):
            for band in range(subbands):
                columns[band, side * count + listed] = gradient[band, side, beam]
    return beams, np.dot(to_delays, columns).reshape(-1, sides, count)


@compiled
def _gradient(target: Csi, sums: Sums, held: int, started: bool) -> tuple[Csi, Float32Array]:
    """That of the SGCS, or with no atom yet the target itself; and its energy on each beam."""
    subbands, sides, beams = target.shape
    gradient, values = np.empty((subbands, sides, beams), np.complex64), sums.values[held]
    energy = np.zeros(beams, np.float32)
    for band in range(subbands):
        towards = sums.overlaps[held, band] * (np.float32(1) / sums.energies[held, band])
        away, towards = _energy(towards), towards if started else np.complex64(1)
        for side in range(sides):
            for beam in range(beams):
                slope = towards * target[band, side, beam] - away * values[band, side, beam]
                gradient[band, side, beam] = slope
                energy[beam] += _energy(slope)
    return gradient, energy


@compiled
def _extend(
    target: Csi,
    earlier: Csi,
    proposals: IntArray,
    going_on: int,
    room: int,
    trellis: CostSlots,
    slot: int,
    sums: Sums,
    dictionary: Dictionary,
    level_costs: Logits,
) -> float:
    """Score each proposal at the levels near its Newton step, and keep those that win a slot.

    Returns the most score that any gained for its cost.
    """
    scores, costs, parents, last_atoms, width = trellis
    held, amplitudes, best_slope = slot % REACH, dictionary.amplitudes, 0.0
    values, overlaps, energies = sums.values[held], sums.overlaps[held], sums.energies[held]
    # A subband's SGCS is a ratio of two quadratics in the new atom's amplitude.
    terms = np.empty((6, len(target)), np.float32)
    for atom in proposals:
        beam = atom[AZIMUTH] * dictionary.sizes[ELEVATION] + atom[ELEVATION]
        jones, phase = dictionary.polarisations[atom[POLARISATION]], dictionary.phases[atom[PHASE]]
        slope, curvature = np.float32(0), TINY
        for band in range(len(target)):
            turn, kept = phase * dictionary.ramps[atom[DELAY], band], np.float32(1)
            for layer in earlier:
                kept -= _energy(_along(layer, band, jones, beam))
            wanted, present = _along(target, band, jones, beam), _along(values, band, jones, beam)
            rise = ((overlaps[band] * wanted).conjugate() * turn).real
            growth, inverse = (turn.conjugate() * present).real, np.float32(1) / energies[band]
            terms[0, band], terms[3, band] = _energy(overlaps[band]), energies[band]
            terms[1, band], terms[4, band] = rise + rise, growth + growth
            terms[2, band], terms[5, band] = _energy(wanted), max(kept, TINY)
            weight = terms[0, band] * inverse * inverse
            slope += rise * inverse - growth * weight
            curvature += weight * (kept - np.float32(0.9) * _energy(present) * inverse)
        nearest, fixed_cost = 0, costs[slot] + going_on + atom[LEVEL]
        while nearest < len(amplitudes) - 2 and amplitudes[nearest + 1] * curvature > 1.25 * slope:
            nearest += 1
        lowest, end = (max(nearest - 1, 0), min(nearest + 3, len(amplitudes))) if slot else (0, 1)
        for level in range(lowest, end):
            cost = fixed_cost + (level_costs[level] if slot else 0)
            reached, size, score = max(cost // width, slot + 1), amplitudes[level], np.float32(0)
            if cost > room or reached >= min(slot + REACH, len(scores)):
                continue
            for band in range(len(target)):
                above = terms[0, band] + size * (terms[1, band] + size * terms[2, band])
                below = terms[3, band] + size * (terms[4, band] + size * terms[5, band])
                score += above / max(below, TINY)
            best_slope = max(best_slope, (score - scores[slot]) / (cost - costs[slot]))
            if score > scores[reached]:
                scores[reached], costs[reached], parents[reached] = score, cost, slot
                for column in range(COLUMNS):
                    last_atoms[reached, column] = level if column == LEVEL else atom[column]
    return best_slope


@compiled_in_place
def _along(vectors: Csi, band: int, jones: Csi, beam: int) -> np.complex64:
    """A subband's value on one beam, at one polarisation."""
    value: np.complex64 = jones[0].conjugate() * vectors[band, 0, beam]
    if len(jones) > 1:  # a loop of two turns would cost more than its work
        value += jones[1].conjugate() * vectors[band, 1, beam]
    return value


@compiled_in_place
def _energy(value: np.complex64) -> np.float32:
    return value.real * value.real + value.imag * value.imag


@compiled_in_place
def _nearest(value: np.complex64, phases: Csi) -> int:
    best = 0
    for phase in range(len(phases)):
        if (value * (phases[phase] - phases[best]).conjugate()).real > 0:
            best = phase
    return best


@compiled_in_place
def _take_largest(worth: Float32Array, remove: bool) -> int:
    best = 0
    for index in range(len(worth)):
        if worth[index] > worth[best]:
            best = index
    if remove:
        worth[best] = -1
    return best

"""The UE's choice of report, which the specification leaves open. This one aims at the SGCS.

Many candidates are fitted side by side, along the second axis, and the best go on. A candidate's
targets are the subbands' precoders on its beams:
(samples, candidates, layers, slots * subbands, 2 * beams).
"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.codecs.etype2.codebook import (
    AMPLITUDES,
    PHASES,
    REFERENCES,
    Codebook,
    Coefficients,
    Report,
)
from mimolink.csi.signal.layout import Csi

BEAM_SETS = 12
DELAY_SHIFTS = np.arange(4) / 4  # in taps
STAGES = ((3, 12), (20, 4))  # rounds of fitting, and the candidates that then go on
# A common gain means nothing to a precoder, but moves its coefficients against the levels.
GAINS = np.outer(2 ** (np.arange(-2, 2) / 8), np.exp(2j * np.pi * np.arange(-1, 2) / 48)).ravel()
TINY = 1e-12


def best_report(precoders: Csi, book: Codebook) -> Report:
    """For (samples, slots * subbands, ports, rank) precoders, of unit norm or zero."""
    rotations, beams, targets = _beam_sets(np.moveaxis(precoders, -1, 1), book)
    starts = _starts(targets, book)
    beam_set = np.tile(np.arange(targets.shape[1]).repeat(starts.shape[2]), (len(targets), 1))
    wanted = starts.reshape(*beam_set.shape, *targets.shape[2:])
    targets = _take(targets, beam_set)
    for stage, (rounds, survivors) in enumerate(STAGES):
        for _ in range(rounds):
            taps, shift, values = _compress(wanted, book)
            fitted = book.weights(taps, shift, values)
            wanted = _realigned(targets, fitted)
        scores = _score(targets, fitted)  # (samples, candidates, layers)
        if not stage:
            wanted, scores = _best_starts_together(wanted, scores, starts.shape[2])
        best = _largest(scores.sum(-1), survivors)
        beam_set, targets, wanted, taps, shift, values = (
            _take(part, best) for part in (beam_set, targets, wanted, taps, shift, values)
        )

    taps, values = _strongest_tap_first(taps, values, book.subbands)
    trials = _quantise(values, book)
    fitted = book.weights(taps[..., None, :], shift[..., None], trials.values(book))
    scores = _score(targets[:, :, :, None], fitted)  # (samples, candidates, layers, trials)
    sample = np.arange(len(scores))
    winner = sample, scores.max(-1).sum(-1).argmax(1)
    trial = sample[:, None], np.arange(book.rank), scores[winner].argmax(-1)
    chosen = sample, beam_set[winner]
    coefficients = Coefficients._make(part[winner][trial] for part in trials)
    return Report(rotations[chosen], beams[chosen], taps[winner], shift[winner], coefficients)


def _beam_sets(precoders: Csi, book: Codebook) -> tuple[IntArray, IntArray, Csi]:
    """The rotation, beams and targets of the sets that hold most energy, over all rotations."""
    samples, (rotations, size, _) = len(precoders), book.beam_grid.shape
    grid = book.beam_grid.reshape(-1, size)
    on_grid = grid.conj() @ precoders.reshape(samples, -1, size).mT  # (samples, grid, halves)
    energy = _energy(on_grid).sum(-1)
    # The strongest beams are not always those that compress best, so one more may stand in.
    leaders = _largest(energy.reshape(samples, rotations, size), book.beams + 1)
    leaders += size * np.arange(rotations)[:, None]
    subsets = list(combinations(range(leaders.shape[-1]), book.beams))
    sets = np.sort(leaders[..., subsets]).reshape(samples, -1, book.beams)
    sets = _take(sets, _largest(_take(energy, sets).sum(-1), BEAM_SETS))
    targets = np.moveaxis(_take(on_grid, sets), 2, -1)
    targets = targets.reshape(*sets.shape[:2], book.rank, -1, 2 * book.beams)
    return sets[..., 0] // size, sets % size, targets


def _starts(targets: Csi, book: Codebook) -> Csi:
    """The targets at first guesses of the subbands' phases, along a new third axis."""
    slots = targets.reshape(*targets.shape[:-2], book.slots, book.subbands, -1)
    first = slots[..., :1, :, :]
    steps = np.angle(np.vecdot(np.roll(first, 1, axis=-2), first))
    smooth = (steps.cumsum(-1) + np.angle(np.vecdot(first, slots))).reshape(targets.shape[:-1])
    turns = DELAY_SHIFTS[:, None] * np.tile(np.arange(book.subbands), book.slots) / book.subbands
    following_neighbour = smooth[..., None, :] + 2 * np.pi * turns
    leaders = _largest(_energy(targets).sum(-2), 2)
    following_beam = np.angle(np.take_along_axis(targets.mT, leaders[..., None], -2))
    phases = np.concatenate([following_neighbour, following_beam], axis=-2).swapaxes(2, 3)
    return np.asarray(targets[:, :, None] * np.exp(-1j * phases).astype(np.complex64)[..., None])


def _best_starts_together(
    wanted: Csi, scores: Float32Array, starts: int
) -> tuple[Csi, Float32Array]:
    """Sort each layer's starts within a beam set, since layers need not share a start."""
    by_set = (len(scores), -1, starts, scores.shape[2])
    order = np.argsort(-scores.reshape(by_set), axis=2)
    rows = np.take_along_axis(wanted.reshape(*order.shape, -1), order[..., None], 2)
    scores = np.take_along_axis(scores.reshape(by_set), order, 2).reshape(scores.shape)
    return rows.reshape(wanted.shape), scores


def _compress(wanted: Csi, book: Codebook) -> tuple[IntArray, IntArray, Csi]:
    """The best taps and shift, and on them (..., layers, taps, columns) values, many zero."""
    shift, wanted = _on_shifts(wanted, book)
    spectrum = book.tap_grid.conj() @ wanted
    energy = _energy(spectrum)
    # A tap is worth only those of its coefficients that are large enough to be sent.
    worth = (energy * _among_largest(energy, 2 * book.total_coefficients // book.rank)).sum(-1)
    taps = _largest(worth, book.taps)
    values = np.take_along_axis(spectrum, taps[..., None], -2)
    energy = _energy(values)
    kept = _among_largest(energy, book.most_coefficients)
    if book.rank > 2:  # the layers compete for 2 K0 coefficients, and each keeps its strongest
        claims = np.where(_among_largest(energy, 1), np.inf, np.where(kept, energy, -1))
        claims = claims.reshape(*claims.shape[:-2], -1)
        kept &= _among_largest(claims, book.total_coefficients).reshape(kept.shape)
    return taps, shift, values * kept


def _on_shifts(wanted: Csi, book: Codebook) -> tuple[IntArray, Csi]:
    """The strongest Doppler shift beside 0, and (..., subbands, columns) on those two."""
    if book.slots == 1:
        return np.zeros(wanted.shape[:-2], int), wanted
    spectrum = book.shift_grid.conj() @ wanted.reshape(*wanted.shape[:-2], book.slots, -1)
    shift = 1 + _energy(spectrum[..., 1:, :]).sum(-1).argmax(-1)
    both = spectrum[..., 0, :], np.take_along_axis(spectrum, shift[..., None, None], -2)
    return shift, np.concatenate(
        [each.reshape(*shift.shape, book.subbands, -1) for each in both], -1
    )


def _realigned(targets: Csi, fitted: Csi) -> Csi:
    """What to fit next. The SGCS ignores each subband's gain, so both size and phase are free."""
    gains = np.vecdot(fitted, targets) / (np.vecdot(fitted, fitted).real + TINY)
    # A gradient step. Sized by the largest gain it would be sure to descend, but far slower.
    step = gains.conj() / (_energy(gains).mean(-1, keepdims=True) + TINY)
    return np.asarray(fitted + step[..., None] * (targets - gains[..., None] * fitted))


def _strongest_tap_first(taps: IntArray, values: Csi, subbands: int) -> tuple[IntArray, Csi]:
    """Shift the strongest coefficient to tap 0, which only turns each subband's phase."""
    first = abs(values).max(-1).argmax(-1, keepdims=True)
    taps = (taps - np.take_along_axis(taps, first, -1)) % subbands
    return np.sort(taps), np.take_along_axis(values, taps.argsort()[..., None], -2)


def _quantise(values: Csi, book: Codebook) -> Coefficients:
    """Several roundings of (..., taps, columns), along a new axis of trials before those two."""
    gains = np.repeat(GAINS, 2).astype(np.complex64)
    values = values[..., None, :, :]
    strongest = abs(values[..., 0, :]).argmax(-1)
    places = np.arange(values.shape[-2] * values.shape[-1]).reshape(values.shape[-2:])
    is_strongest = places == strongest[..., None, None]
    peak = (values * is_strongest).sum((-2, -1), keepdims=True)
    values = np.where(is_strongest, 1, values / (peak + TINY) * gains[:, None, None])

    sizes, weaker = abs(values), book.on_other_polarisation(strongest)
    # Neighbouring references interleave their levels, so try one on each side of the peak.
    below = np.searchsorted(REFERENCES, (sizes * weaker).max((-2, -1))) - 1
    reference = np.clip(below + np.arange(len(gains)) % 2, 1, len(REFERENCES) - 1)
    sizes /= np.where(weaker, REFERENCES[reference][..., None, None], 1)
    return Coefficients(
        present=sizes > AMPLITUDES[0] / 2,
        amplitudes=np.searchsorted((AMPLITUDES[1:] + AMPLITUDES[:-1]) / 2, sizes),
        phases=np.rint(np.angle(values) / (2 * np.pi) * len(PHASES)).astype(int) % len(PHASES),
        strongest=np.broadcast_to(strongest, reference.shape),
        reference=reference,
    )


def _score(targets: Csi, fitted: Csi) -> Float32Array:
    """The SGCS, summed over subbands."""
    cosines = _energy(np.vecdot(fitted, targets)) / (np.vecdot(fitted, fitted).real + TINY)
    return np.asarray(cosines.sum(-1))


def _energy(values: Csi) -> Float32Array:
    return np.square(abs(values))


def _largest(scores: Float32Array, count: int) -> IntArray:
    return np.argsort(-scores)[..., :count]


def _among_largest(energy: Float32Array, count: int) -> NDArray[np.bool_]:
    """Marks the `count` largest over the last two axes."""
    flat = energy.reshape(*energy.shape[:-2], -1)
    marks = np.zeros(flat.shape, bool)
    np.put_along_axis(marks, _largest(flat, count), True, -1)
    return marks.reshape(energy.shape)


def _take(array: NDArray[Any], indices: IntArray) -> NDArray[Any]:
    """Index each sample's second axis by that sample's own indices."""
    return array[np.arange(len(array)).reshape(-1, *[1] * (indices.ndim - 1)), indices]

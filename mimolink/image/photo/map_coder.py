"""Arithmetic coding of the map of variances, each block in the light of its neighbours."""

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array, IntArray
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.image.photo.binary_coder import code_weighted
from mimolink.image.photo.ldpc import Bits
from mimolink.image.photo.mixing import NAT, Mixer, code_mixed, joined
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import GAINS, NAT_PRICE, Affinities, Codebook, VarianceMap

GAIN_CONTEXTS = 7
# A block's neighbours, as (plane, row, column) offsets; then how much a spectrum's log odds fall
# with its distance from that neighbour's, in shape and in area. Fitted to the training photographs.
NEIGHBOURS = np.array([(0, 0, -1, 19, 18), (0, -1, 0, 17, 15), (-1, 0, 0, 27, 0), (0, -1, 1, 4, 8)])
LIKELIHOODS = np.rint(2**16 * np.exp(-np.arange(11 * NAT) / NAT)).astype(np.int64)
USES = np.rint(100 * np.log1p(np.arange(256) / 2)).astype(np.int64)  # by a spectrum's uses so far


def code(
    state: IntArray, bits: Bits, variance_map: VarianceMap, pyramid: Pyramid, codebook: Codebook
) -> None:
    """Write the map, or read into it."""
    mixer = Mixer.create(2, GAIN_CONTEXTS, 4 * pyramid.blocks + 1024)
    levels = (pyramid.split(each) for each in (variance_map.gains, variance_map.spectra))
    for gains, spectra in zip(*levels, strict=True):
        _code_gains(state, bits, gains, mixer)
        _code_spectra(state, bits, spectra, gains, codebook.affinities, cancellation.flag())
        cancellation.check()


def harmonise(
    variance_map: VarianceMap, values: Float32Array, pyramid: Pyramid, codebook: Codebook
) -> None:
    """Choose each spectrum again, at the price that it has beside its neighbours'."""
    misfits = codebook.misfits(np.square(values), variance_map.gains)
    levels = (pyramid.split(each) for each in (variance_map.spectra, variance_map.gains, misfits))
    for spectra, gains, level_misfits in zip(*levels, strict=True):
        _harmonise(spectra, gains, level_misfits, codebook.affinities, cancellation.flag())
        cancellation.check()


@compiled_in_place
def _at(grid: IntArray, plane: int, row: int, column: int) -> int:
    """Zero outside the grid."""
    _, rows, columns = grid.shape
    inside = 0 <= plane < len(grid) and 0 <= row < rows and 0 <= column < columns
    return grid[plane, row, column] if inside else 0


@compiled_in_place
def _clipped(value: int, limit: int) -> int:
    return min(max(value, -limit), limit)


@compiled_in_place
def _code_gains(state: IntArray, bits: Bits, gains: IntArray, mixer: Mixer) -> None:
    """In unary. Most contexts are guesses at the gain, less the count so far."""
    contexts = mixer.contexts
    for plane, row, column in np.ndindex(gains.shape):
        left, above = _at(gains, plane, row, column - 1), _at(gains, plane, row - 1, column)
        left, above = left if column else above, above if row else left
        corner = _at(gains, plane, row - 1, column - 1)
        right, near = _at(gains, plane, row - 1, column + 1), left + above
        further = _at(gains, plane, row, column - 2) + _at(gains, plane, row - 2, column)
        beneath, wide = _at(gains, plane - 1, row, column), 2 * near + corner + right + further
        behind = _at(gains, plane - 1, row, column - 1) + _at(gains, plane - 1, row - 1, column)
        rise = 2 * beneath - behind if plane else near - 2 * corner
        gain = 0
        while gain < GAINS - 1:
            start, to_go = min(gain, 2), near - 2 * gain
            contexts[0] = joined(joined(plane, gain), beneath)
            contexts[1] = joined(joined(start, _clipped(left - gain, 3)), _clipped(above - gain, 3))
            contexts[2] = joined(start, _clipped(wide - 8 * gain, 20) // 2)
            contexts[3] = joined(plane, _clipped(to_go + rise, 8))
            contexts[4] = joined(joined(min(plane, 1), _clipped(rise, 2)), _clipped(to_go, 4))
            contexts[5] = joined(joined(plane, _clipped(beneath - gain, 6)), _clipped(to_go, 2))
            contexts[6] = joined(_clipped(left - gain, 2), _clipped(right - gain, 2))
            higher = int(gains[plane, row, column] > gain)
            if not code_mixed(state, bits, higher, mixer, min(gain, 1), GAIN_CONTEXTS):
                break
            gain += 1
        gains[plane, row, column] = gain


@compiled_in_place
def _add_neighbours(
    nats: IntArray,
    spectra: IntArray,
    gains: IntArray,
    place: tuple[int, int, int],
    direction: int,
    affinities: Affinities,
) -> None:
    """direction: 1 for the neighbours that are coded before this block, and -1 for those after."""
    (plane, row, column), (_, distances, areas) = place, affinities
    for planes, rows, columns, by_shape, by_area in NEIGHBOURS:
        other = plane + direction * planes, row + direction * rows, column + direction * columns
        gain, spectrum = _at(gains, *other), _at(spectra, *other)
        area, by_shape = areas[gain, spectrum], by_shape if gain else 0
        for each in range(len(nats)):
            apart = abs(areas[gains[place], each] - area)
            nats[each] += by_shape * distances[spectrum, each] + by_area * apart


@compiled
def _code_spectra(
    state: IntArray,
    bits: Bits,
    spectra: IntArray,
    gains: IntArray,
    affinities: Affinities,
    cancelled: Flag,
) -> None:
    size = len(affinities.distances)
    nats, uses = np.empty(size, np.int64), np.zeros(size, np.int64)
    cumulative = np.zeros(size + 1, np.int64)
    for place in np.ndindex(gains.shape):
        if not gains[place] or cancelled[0]:
            spectra[place] = 0
            continue
        for each in range(size):
            nats[each] = affinities.priors[gains[place], each] - USES[uses[each]]
        _add_neighbours(nats, spectra, gains, place, 1, affinities)
        least = nats.min()
        for each in range(size):
            likelihood = LIKELIHOODS[min(nats[each] - least, len(LIKELIHOODS) - 1)]
            cumulative[each + 1] = cumulative[each] + likelihood
        spectra[place] = chosen = code_weighted(state, bits, int(spectra[place]), cumulative)
        uses[chosen] = min(uses[chosen] + 1, len(USES) - 1)


@compiled
def _harmonise(
    spectra: IntArray,
    gains: IntArray,
    misfits: Float32Array,
    affinities: Affinities,
    cancelled: Flag,
) -> None:
    size = len(affinities.distances)
    before, after, uses = np.zeros((3, size), np.int64)
    for place in np.ndindex(gains.shape):
        if not gains[place] or cancelled[0]:
            continue
        before[:] = after[:] = 0
        _add_neighbours(before, spectra, gains, place, 1, affinities)
        _add_neighbours(after, spectra, gains, place, -1, affinities)
        least = np.inf
        for each in range(size):
            nats = affinities.priors[gains[place], each] - USES[uses[each]] + before[each]
            cost = misfits[(*place, each)] + NAT_PRICE / NAT * (nats + after[each] / 2)
            if cost < least:
                least, spectra[place] = cost, each
        chosen = int(spectra[place])
        uses[chosen] = min(uses[chosen] + 1, len(USES) - 1)

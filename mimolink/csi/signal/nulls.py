"""Finds the rows and antennas of a frequency response that hold no channel.

A row is null if it is zero, to rounding. It is also null if it breaks off from the rows beside it,
as a fade does not, and is either stuck at a few values or unrelated to them. An antenna is dead if
it is zero, or else weak, white, and unrelated to the best one.

"Unrelated" and "white" are Rayleigh's test of uniform phases: for n independent unit phasors,
|sum|² / n is exponentially distributed, with a mean of 1.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray, evenly_spaced
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import unit_norm

ROUNDING = 1e-5  # of a strong row's size. An FFT in float32 leaves about 1e-7.
LEAST_SAMPLES, LEAST_ROWS = 8, 12
MOST_COLUMNS = 32  # antennas of all the UE's antennas, on which rows are judged
# Rayleigh's statistic. Noise passes the first once in 8,000 trials, and the second all but never.
LIKELY, CERTAIN = 9, 20
CLOSELY = 0.5  # a squared mean of phasors, which is related however few they are
ENOUGH_PHASORS = 112  # with fewer, only a faint row can be called unrelated
STUCK = 0.25  # of the distinct phases that other rows take
SAME_PHASE = 1e-5
PREDICTOR_TAPS = 3
BREAK_RATIO = 2.5  # of a prediction error, over the usual one
FAINT, WEAK = 0.05, 0.6  # powers, over the channel's
GUARD_ROWS = 3


class Nulls(NamedTuple):
    rows: Mask
    antennas: Mask


def heard_in(csi: Csi) -> Mask:
    """(rows, antennas): what is more than rounding in any of (samples, ..., rows, antennas)."""
    rows, antennas = csi.shape[-2:]
    parts = abs(np.ascontiguousarray(csi).view(np.float32)).reshape(-1, rows, 2 * antennas)
    strong = np.sort(parts.max(2))[:, 3 * rows // 4]  # the strongest rows may be junk
    heard = (parts > ROUNDING * strong[:, None, None]).any(0)
    return np.asarray(heard[:, ::2] | heard[:, 1::2])


class Stretch:
    """Some samples of one input, none silent, and what they show of each row and antenna.

    csi: (samples, [UE antennas,] rows, antennas), with neighbouring subcarriers side by side.
    """

    def __init__(self, csi: Csi) -> None:
        self._csi = unit_norm(csi).reshape(len(csi), -1, *csi.shape[-2:]).mT
        self._phasors = self._csi * (1 / (abs(self._csi) + np.float32(1e-30)))

    def junk(self) -> Nulls:
        """What evidently holds no channel, though it is not zero."""
        rows = ~self.live_rows(LIKELY) & self._shows_a_channel
        antennas = ~self.live_antennas(LIKELY)
        if rows.any():
            rows = self._breaking_off(rows)
        # Many weak antennas are a weak polarisation or a far site, and add up to a channel.
        if 0 < antennas.sum() <= min(max(len(antennas) // 4, 2), len(antennas) - 1):
            powers = (abs(self._csi[..., self._trusted]) ** 2).sum((0, 1, 3))
            most = WEAK if len(self._csi) >= 2 * LEAST_SAMPLES else FAINT
            is_weak = powers < most * np.median(powers[~antennas])
            return Nulls(rows, antennas & is_weak)
        return Nulls(rows, np.zeros_like(antennas))

    def live_rows(self, threshold: float = CERTAIN) -> Mask:
        """Those that follow the nearest trusted row, or that hold a channel in any one sample."""
        trusted, live = np.flatnonzero(self._trusted), self._trusted.copy()
        if live.all() or not self._shows_a_channel:
            return live
        doubted = np.flatnonzero(~live & ~self._stuck)
        after, phasors = np.searchsorted(trusted, doubted), _columns(self._phasors)
        for nearest in (trusted.take(side, mode="clip") for side in (after - 1, after)):
            turns = np.exp(-1j * self._turns * (doubted - nearest))[:, None]
            products = phasors[..., doubted] * phasors[..., nearest].conj() * turns
            live[doubted] |= _are_related(products.swapaxes(0, 1), threshold)
        return live | self._waking()

    def live_antennas(self, threshold: float = CERTAIN) -> Mask:
        """Those that follow themselves along frequency, or follow the antenna that best does."""
        if not self._shows_a_channel:
            return np.zeros(self._csi.shape[2], bool)
        phasors = self._phasors if self._trusted.all() else self._phasors[..., self._trusted]
        phasors = phasors.reshape(-1, *phasors.shape[2:])
        draws, _, rows = phasors.shape
        own = np.vecdot(phasors[..., :-1], phasors[..., 1:])
        if (live := _pass_on_average(own, rows, threshold)).all() or not live.any():
            return live
        products = phasors * phasors[:, abs(own).sum(0).argmax(), None].conj()
        statistics = np.maximum(abs(own), abs(products.sum(2))) ** 2 / rows
        in_one_sample = statistics.max(0) > min(CERTAIN, 0.8 * rows)
        at_rest = _pass_on_average(products.sum(0).T, draws, threshold)
        return np.asarray(live | _are_related(products.mT, threshold) | in_one_sample | at_rest)

    def jumps(self) -> IntArray:
        """Each row that does not follow from those before it, nor they from it."""
        if not self._shows_a_channel:
            return np.empty(0, np.int64)
        forward, backward = (errors.mean(0) for errors in self._errors)
        limit = max(BREAK_RATIO**2 * np.median(forward[self._predictable]), 2 * FAINT)
        across = np.minimum(forward, np.roll(backward, 1)) * self._predictable
        across[-PREDICTOR_TAPS:] = across[: PREDICTOR_TAPS + 1] = 0
        is_peak = (across > np.roll(across, 1)) & (across >= np.roll(across, -1))
        return np.flatnonzero(is_peak & (across > limit))

    @cached_property
    def _phases(self) -> Float32Array:
        """(samples, rows). A stuck row is known by its phase, since tools rescale packets."""
        return np.asarray(np.angle(self._csi.sum((1, 2))))

    @cached_property
    def _stuck(self) -> Mask:
        distinct = 1 + (np.diff(np.sort(self._phases, axis=0), axis=0) > SAME_PHASE).sum(0)
        usual = np.sort(distinct)[3 * len(distinct) // 4]
        return np.asarray((distinct < STUCK * usual) & (2 * usual > len(self._csi)))

    @cached_property
    def _steps(self) -> Csi:
        """(samples, rows - 1): the phasors from each row to the next, summed over the columns."""
        phasors = _columns(self._phasors)
        steps = (phasors[..., 1:] * phasors[..., :-1].conj()).sum(1)
        return np.asarray(steps * ~(self._stuck[1:] | self._stuck[:-1]))

    @cached_property
    def _turns(self) -> Float32Array:
        """(samples, 1): the mean phase of those steps, which is each sample's own timing."""
        return np.asarray(np.angle(self._steps.sum(1, keepdims=True)))

    @cached_property
    def _draws(self) -> int:
        """The phasors that each row is judged on."""
        return len(self._csi) * min(self._csi[0, ..., 0].size, MOST_COLUMNS)

    @cached_property
    def _trusted(self) -> Mask:
        """The rows that are certainly related to a neighbour."""
        means = (self._steps * np.exp(-1j * self._turns)).sum(0) / self._draws
        pairs = abs(means) ** 2 > min(CERTAIN / self._draws, CLOSELY)
        return np.append(pairs, False) | np.append(False, pairs)

    @cached_property
    def _predictable(self) -> Mask:
        return np.asarray(self._trusted & _after_enough(self._trusted))

    @cached_property
    def _shows_a_channel(self) -> bool:
        return bool(self._predictable.sum() >= max(LEAST_ROWS, len(self._trusted) // 5))

    @cached_property
    def _response(self) -> Csi:
        """(samples, columns, rows): with no timing offset, and a power of 1 in the trusted rows."""
        ramps = self._turns * np.arange(self._csi.shape[-1], dtype=np.float32)
        response = _columns(self._csi) * np.exp(-1j * ramps)[:, None]
        powers = (abs(response[..., self._trusted]) ** 2).mean((1, 2), keepdims=True)
        return np.asarray(response / np.sqrt(powers + 1e-24))

    @cached_property
    def _powers(self) -> Float32Array:
        """(samples, rows)."""
        return np.asarray((abs(self._response) ** 2).mean(1))

    @cached_property
    def _errors(self) -> tuple[Float32Array, Float32Array]:
        """(samples, rows) each: a linear predictor's, from the rows before and from those after."""
        response, targets = self._response, np.flatnonzero(self._predictable)
        windows = targets[evenly_spaced(len(targets), 32), None] - np.arange(PREDICTOR_TAPS + 1)
        known = response[..., windows].reshape(-1, PREDICTOR_TAPS + 1)
        gram = known.T.conj() @ known / len(known) + 1e-4 * np.eye(PREDICTOR_TAPS + 1)
        taps = np.linalg.inv(gram)[:, 0]  # the prediction-error filter, to scale
        taps = (taps / taps[0]).astype(np.complex64)
        forward = sum(tap * np.roll(response, lag, -1) for lag, tap in enumerate(taps))
        backward = sum(tap * np.roll(response, -lag, -1) for lag, tap in enumerate(taps.conj()))
        return (np.abs(forward) ** 2).mean(1), (np.abs(backward) ** 2).mean(1)

    def _waking(self) -> Mask:
        """Faint rows that once stand above the noise, and stuck ones that once fit the others."""
        powers, usual = self._powers, np.median(self._powers, 0)
        noise = self._errors[0][:, self._predictable].mean(1, keepdims=True) * (usual > 0)
        chance = (1 + 4 / self._response.shape[1] ** 0.5) ** 2
        wakes = (powers > np.maximum(chance * noise, 2 * FAINT)).any(0) & (usual < FAINT)
        stuck = self._stuck & (usual > 0)
        phases, fits = self._phases[:, stuck], np.minimum(*self._errors) < 2 * FAINT * powers
        is_new = (abs(phases[:, None] - phases) <= SAME_PHASE).sum(0) == 1
        wakes[stuck] = (fits[:, stuck] & is_new).any(0)
        return np.asarray(wakes)

    def _breaking_off(self, doubted: Mask) -> Mask:
        """Those runs of doubted rows that no side fits from which they can be predicted."""
        forward, backward = (errors.mean(0) for errors in self._errors)
        usual, powers = np.median(forward[self._predictable]), self._powers.mean(0)
        from_before, from_after = _after_enough(~doubted), _after_enough(~doubted[::-1])[::-1]
        breaks, has_enough = np.zeros_like(doubted), self._draws >= ENOUGH_PHASORS
        runs = np.flatnonzero(np.diff(np.r_[False, doubted, False])).reshape(-1, 2)
        has_guard = np.diff(runs).max() >= GUARD_ROWS
        for first, stop in runs:
            sides = [forward[first]] * int(from_before[first])
            sides += [backward[stop - 1]] * int(from_after[stop - 1])
            power, stuck = powers[first:stop].max(), self._stuck[first:stop]
            error, is_faint = min(sides, default=0), power < FAINT and not stuck.all()
            is_break = error > max(BREAK_RATIO * usual, FAINT if is_faint else WEAK)
            # In much noise no prediction is good, but a guard band still ends in a step.
            beside = powers[[at for at in (first - 1, stop) if 0 <= at < len(powers)]].min()
            is_step = stop - first >= GUARD_ROWS and max(power, WEAK**2) < WEAK * beside
            # Few phasors cannot tell a fade from noise, so the break alone must be beyond doubt.
            is_plain = is_faint and error > max(BREAK_RATIO**2 * usual, WEAK / 2)
            is_plain = is_plain and (has_guard or len(sides) == 2)
            breaks[first:stop] = (is_break or is_step) & (has_enough | stuck | is_plain)
        return breaks


def _are_related(products: Csi, threshold: float) -> Mask:
    """(groups, members, pairs) of phasors: whether they agree throughout, or within each group."""
    groups, members, _ = products.shape
    sums = products.sum(1)
    throughout = abs(sums.sum(0)) ** 2 / (groups * members) > threshold
    closely = (abs(sums / members) ** 2).mean(0) > CLOSELY
    return np.asarray(throughout | closely | _pass_on_average(sums, members, threshold))


def _pass_on_average(sums: Csi, count: int, threshold: float) -> Mask:
    """Whether the mean statistic of (groups, ...) sums of phasors is as rare as `threshold`.

    That mean is gamma-distributed, and this is the usual bound on its tail.
    """
    limit = 1 + (2 * threshold / len(sums)) ** 0.5 + threshold / len(sums)
    return np.asarray((abs(sums) ** 2).mean(0) > limit * count)


def _columns(values: Csi) -> Csi:
    """(samples, UE antennas, antennas, rows) to (samples, some of those antennas, rows)."""
    values = values.reshape(len(values), -1, values.shape[-1])
    if values.shape[1] <= MOST_COLUMNS:
        return values
    return values[:, evenly_spaced(values.shape[1], MOST_COLUMNS)]


def _after_enough(rows: Mask) -> Mask:
    """Whether each row comes straight after as many true ones as the predictor has taps."""
    return np.convolve(rows, [0] + [1] * PREDICTOR_TAPS)[: len(rows)] == PREDICTOR_TAPS

"""Finds the convention that a network was trained with, by measuring its error under each.

The order of the axes is chosen by correlation, which forgives a wrong gain and offset. Those two
are then found by a pattern search on the NMSE, for each way to scale a sample.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import permutations, product
from typing import Any, get_args

import numpy as np

from mimolink.core.arrays import Float32Array, evenly_spaced
from mimolink.csi.codecs.imported.convention import from_rows, scales, to_channels, to_rows
from mimolink.csi.codecs.imported.pairing import Pair
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean, to_db
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.transforms import norms
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.imported import Convention, Scaling

FEW_SAMPLES, COARSE_SAMPLES, FINE_SAMPLES, MOST_SAMPLES = 4, 16, 96, 256
HEATS = ((COARSE_SAMPLES, 8), (64, 3), (MOST_SAMPLES, 1))  # samples, and the orders that go on
USUAL_OFFSETS = (0.5, 0.0)
OFFSET_STEPS = 3
USUAL_PEAK = 0.5
COARSE_OCTAVES = range(-16, 17, 2)
FINE_OCTAVES = (1, 1 / 2, 1 / 4, 1 / 8)
MARGIN_DB = 0.02  # that a change must gain, so that the usual values stay where they are right
ANGLES_MARGIN_DB = 1  # over the usual angles: chance alone gives a mirror image half of this
OWN_SCALE_MARGIN_DB = 0.3  # a codec that sends no scale suits only CSI of the sample's own
CHANCE_MARGIN_DB, GOOD_DB = 1, -10


class Search:
    def __init__(self, pair: Pair, csi: Csi, layout: Layout) -> None:
        """csi: samples that are not zero."""
        self._pair = pair
        some = csi[evenly_spaced(len(csi), MOST_SAMPLES)]
        self._channels = {}
        for view in pair.views:
            channels = np.random.default_rng(0).permutation(to_channels(some, layout, view))
            self._channels[frozenset(view.axes)] = channels[norms(channels) > 0]

    def best(self) -> Convention:
        """Refuses a network that reconstructs under none."""
        start = self._best_order()
        start = self._first_best([start, self._settled(start)], COARSE_SAMPLES)
        scaled = [self._refined(self._rescaled(start, scaling)) for scaling in get_args(Scaling)]
        errors = [self._error_db(convention, FINE_SAMPLES) for convention in scaled]
        best = int(np.argmin(np.add(errors, [0, MARGIN_DB, OWN_SCALE_MARGIN_DB])))
        if errors[best] > max(self._chance_db(scaled[best]) - CHANCE_MARGIN_DB, GOOD_DB):
            raise InvalidInputError(
                f"this network does not reconstruct this CSI. Its best NMSE is {errors[best]:.1f} "
                "dB, over every order of the axes, scale and offset, which is no better than "
                "chance. Give the two halves of one trained network, and CSI like its training "
                "data, in the domain that it takes."
            )
        return scaled[best]

    def _best_order(self) -> Convention:
        """By successive halving: a nearly linear network does only a little worse in some."""

        def score(convention: Convention, samples: int) -> float:
            unusual = convention.mirrored or not convention.centred
            return self._unexplained_db(convention, samples) + ANGLES_MARGIN_DB * unusual

        orders = [
            min(starts, key=partial(score, samples=FEW_SAMPLES))
            for view in self._pair.views
            for starts in zip(*map(_orders, self._starts(view)), strict=True)
        ]
        for samples, kept in HEATS:
            orders = sorted(orders, key=partial(score, samples=samples))[:kept]
        return orders[0]

    def _starts(self, view: Convention) -> Iterator[Convention]:
        """At the usual peak, the data's own scale, and unit power, about each likely offset."""
        silence = self._settled(_with(view, offset=USUAL_OFFSETS[0], gain=1e-9)).offset
        is_usual = any(abs(silence - offset) < 0.01 for offset in USUAL_OFFSETS)
        offsets = USUAL_OFFSETS if is_usual else (*USUAL_OFFSETS, silence)
        unit_power = math.sqrt(math.prod(view.shape))
        for offset, (scaling, gain) in product(
            offsets, [("peak", USUAL_PEAK), ("none", 1.0), ("norm", unit_power)]
        ):
            yield _with(view, scaling=scaling, gain=gain, offset=offset)

    def _rescaled(self, start: Convention, scaling: Scaling) -> Convention:
        """The best of the usual gains, and of a wide range about the start's level."""
        channels, new = self._some(start, FINE_SAMPLES), _with(start, scaling=scaling)
        level = start.gain * float(np.median(scales(channels, new) / scales(channels, start)))
        usual = USUAL_PEAK if scaling == "peak" else 1.0
        gains = [usual, *(level * 2.0**octaves for octaves in sorted(COARSE_OCTAVES, key=abs))]
        return self._first_best([_with(new, gain=gain) for gain in gains], COARSE_SAMPLES)

    def _refined(self, best: Convention) -> Convention:
        for octaves in FINE_OCTAVES:
            steps = [_with(best, gain=best.gain * 2.0**step) for step in (-octaves, octaves)]
            best = self._first_best([best, self._settled(best), *steps], FINE_SAMPLES)
        return best

    def _settled(self, convention: Convention) -> Convention:
        """With the offset that leaves the least error, by Gauss-Newton steps."""
        for _ in range(OFFSET_STEPS):
            rows, _ = to_rows(self._some(convention, FEW_SAMPLES), convention)
            nudge = np.float32(max(rows.std(dtype=float) / 10, abs(convention.offset) / 1000))
            error, nudged = ((self._through(x) - x).astype(float) for x in (rows, rows + nudge))
            slope = nudged - error
            step = -nudge * np.vdot(error, slope) / (np.vdot(slope, slope) or 1)
            convention = _with(convention, offset=convention.offset + float(np.clip(step, -1, 1)))
        return convention

    def _first_best(self, conventions: list[Convention], samples: int) -> Convention:
        errors = np.array([self._error_db(each, samples) for each in conventions])
        return conventions[np.argmax(errors <= errors.min() + MARGIN_DB)]

    def _unexplained_db(self, convention: Convention, samples: int) -> float:
        """One less the squared correlation of the network's output with its input."""
        rows, _ = to_rows(self._some(convention, samples), convention)
        true, given = (x - x.mean(1, float, keepdims=True) for x in (rows, self._through(rows)))
        energies = np.vecdot(true, true) * np.vecdot(given, given)
        return to_db(1 - (np.vecdot(true, given) ** 2 / np.where(energies, energies, 1)).mean())

    def _chance_db(self, convention: Convention) -> float:
        """The error on shuffled entries, which any projection keeps some of, or of the mean."""
        channels = self._some(convention, FINE_SAMPLES)
        shuffled = np.random.default_rng(0).permuted(channels.reshape(len(channels), -1), axis=1)
        rows = to_rows(channels, _with(convention, offset=0))[0].view(np.complex64)
        of_mean = Mean().add(nmse_ratios(rows, np.broadcast_to(rows.mean(0), rows.shape))).db
        return min(self._error_on(shuffled.reshape(channels.shape), convention), of_mean or 0, 0)

    def _error_db(self, convention: Convention, samples: int) -> float:
        return self._error_on(self._some(convention, samples), convention)

    def _error_on(self, channels: Csi, convention: Convention) -> float:
        rows, codes = to_rows(channels, convention)
        recovered = from_rows(self._through(rows), codes, convention)
        return Mean().add(nmse_ratios(channels, recovered)).db or 0

    def _some(self, convention: Convention, count: int) -> Csi:
        return self._channels[frozenset(convention.axes)][:count]

    def _through(self, rows: Float32Array) -> Float32Array:
        return np.nan_to_num(self._pair.decoder(self._pair.encoder(rows)), posinf=0, neginf=0)


def _orders(start: Convention) -> Iterator[Convention]:
    """Every order of its axes, and every way that a DFT may lay out the angles."""
    ways = [(True, False)] if start.in_frequency else product((True, False), (False, True))
    for (centred, mirrored), order in product(ways, permutations(range(len(start.axes)))):
        axes, shape = (tuple(values[i] for i in order) for values in (start.axes, start.shape))
        yield _with(start, axes=axes, shape=shape, centred=centred, mirrored=mirrored)


def _with(convention: Convention, **changes: Any) -> Convention:
    return convention.model_copy(update=changes)

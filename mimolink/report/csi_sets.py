"""The CSI that the report scores, and what its baselines are fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mimolink.channels.cost2100 import ANTENNAS, TAPS, generate
from mimolink.core.arrays import IntArray, evenly_spaced
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError

DRAWN_SAMPLES, MOST_SAMPLES = 256, 2000
MOST_BYTES = 2**27  # of the samples that are scored by default, and of those that are fitted on
FITTING_SAMPLES = 16_384  # twice as many gain PCA under 0.1 dB
TEST_SEED, FITTING_SEED = 2, 3  # the shipped models were trained on seed 1


class Fold(NamedTuple):
    fitting: Csi
    scored: Csi


@dataclass(frozen=True)
class CsiSet:
    origin: str
    csi: Csi  # none silent
    layout: Layout
    places: IntArray  # of the samples, in their file
    steps: int  # the reports of each UE
    folds: Callable[[], list[Fold]]  # `csi` in parts, each with other samples for a baseline to fit
    scenario: str | None = None

    @property
    def ues(self) -> IntArray:
        return self.places // self.steps

    @classmethod
    def read(cls, source: CsiSource, samples: int | None = None) -> Self:
        """Samples from all over it. Each half's baselines are fitted on the whole other half."""
        room = max(MOST_BYTES // source.layout.sample_bytes, 2)
        steps, most = source.arrangement.steps or 1, samples or min(MOST_SAMPLES, room)
        places, csi = _heard(source, evenly_spaced(len(source), most))
        if not len(csi):
            raise InvalidInputError(f"{source.origin} holds nothing but zeros.")

        def folds() -> list[Fold]:
            # The halves part between UEs, if there are several.
            middle = len(source) // steps // 2 * steps or len(source) // 2
            pool_places, pool = _heard(source, evenly_spaced(len(source), room))
            first, second = np.split(pool, [np.searchsorted(pool_places, middle)])
            halves = np.split(csi, [np.searchsorted(places, middle)])
            return [fold for fold in map(Fold, (second, first), halves) if len(fold.scored)]

        return cls(source.origin, csi, source.layout, places, steps, folds)

    @classmethod
    def of_scenario(cls, scenario: str, source: CsiSource | None, samples: int | None) -> Self:
        """COST 2100 channels, given or drawn. The baselines are fitted on others that are drawn."""
        if source is None:
            source = CsiSource.of(
                generate(scenario, samples := samples or DRAWN_SAMPLES, TEST_SEED)
            )
            source.origin = f"COST 2100 {scenario}, seed {TEST_SEED}"
        if source.layout != Layout((ANTENNAS, TAPS)):
            raise InvalidInputError(
                f"{source.origin} has {source.layout}, unlike COST 2100. Give it as --data."
            )
        data = cls.read(source, samples)
        return replace(
            data,
            scenario=scenario,
            folds=lambda: [Fold(generate(scenario, FITTING_SAMPLES, FITTING_SEED), data.csi)],
        )


def _heard(source: CsiSource, places: IntArray) -> tuple[IntArray, Csi]:
    """Those of these samples that are not all zeros, which have no score."""
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    csi = np.concatenate([source.read(int(run[0]), int(run[-1]) + 1) for run in runs])
    heard = csi.reshape(len(csi), -1).any(1)
    return (places, csi) if heard.all() else (places[heard], csi[heard])

"""Draws the channels of any scenario, by its name."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from mimolink.channels import cost2100, scenarios, tr38901
from mimolink.channels.motion import Motion
from mimolink.csi.signal.layout import Csi
from mimolink.errors import InvalidInputError

MODELS = dict.fromkeys(scenarios.SCENARIOS, cost2100) | dict.fromkeys(tr38901.SCENARIOS, tr38901)


def generate(
    scenario: str,
    count: int,
    seed: int,
    ue_antennas: int = 1,
    *,
    steps: int | None = None,
    period_ms: float | None = None,
    speed_kmh: float | None = None,
    panel: str | None = None,
    carrier_ghz: float | None = None,
) -> Csi:
    """Draw complex64 channels. A larger count extends a smaller one.

    indoor and outdoor are COST 2100's: (count, [UE antennas,] 32 angles, 32 taps). uma, umi and
    cdl-a to cdl-e are 3GPP's: (count, [UE antennas,] 52 subcarriers, ports), with a `panel` of
    2x8x2 at 2 GHz by default.
    With `steps`, the UEs move, at 3 km/h and every 5 ms by default, and time is the second axis.
    """
    motion = Motion.asked(steps, period_ms, speed_kmh)
    blocks = generate_blocks(scenario, count, seed, ue_antennas, motion, panel, carrier_ghz)
    return np.concatenate(list(blocks))


def generate_blocks(
    scenario: str,
    count: int,
    seed: int,
    ue_antennas: int,
    motion: Motion | None,
    panel: str | None,
    carrier_ghz: float | None,
) -> Iterator[Csi]:
    if model_of(scenario) is tr38901:
        bs = tr38901.BsArray.asked(panel, carrier_ghz)
        return tr38901.generate_blocks(scenario.lower(), count, seed, ue_antennas, motion, bs)
    if panel or carrier_ghz is not None:
        raise InvalidInputError(
            f"{scenario} has an array and a carrier of its own. Use uma or umi."
        )
    return cost2100.generate_blocks(scenario.lower(), count, seed, ue_antennas, motion)


def model_of(scenario: str) -> ModuleType:
    """The module whose `generate_blocks` draws a scenario."""
    if (model := MODELS.get(scenario.lower())) is None:
        raise InvalidInputError(
            f"no scenario is named {scenario!r}. There are {', '.join(MODELS)}."
        )
    return model

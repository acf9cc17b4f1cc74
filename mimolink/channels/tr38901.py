"""3GPP TR 38.901 downlink channels, drawn by Sionna, for any panel and carrier, over 10 MHz."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mimolink.channels.motion import Motion
from mimolink.core import limits
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.errors import InvalidInputError, require

SCENARIOS = ("cdl-a", "cdl-b", "cdl-c", "cdl-d", "cdl-e", "umi", "uma")
PANEL = Panel(2, 8, 2)
ROW_SPACING = 0.8  # wavelengths; columns are half a wavelength apart
CARRIER_GHZ, LEAST_GHZ, MOST_GHZ = 2.0, 0.5, 100
MOST_PORTS = 256
RESOURCE_BLOCKS = 52
RESOURCE_BLOCK_HZ = 12 * 15e3
CDL_DELAY_SPREAD = 300e-9  # seconds
SPEC_VERSION = "19.2"
BLOCK = 64
MOVING_BLOCK_STEPS = 512  # of all the UEs in a block: Sionna holds every ray at every time
# Not Sionna's defaults, which would let a GPU or its global settings change what a seed draws.
ON_CPU = {"device": "cpu", "precision": "single"}


@dataclass(frozen=True)
class BsArray:
    panel: Panel = PANEL
    carrier_ghz: float = CARRIER_GHZ

    def __post_init__(self) -> None:
        if self.ports > MOST_PORTS:
            raise InvalidInputError(
                f"a {self.panel} panel is past the limit of {MOST_PORTS} ports."
            )
        if not LEAST_GHZ <= self.carrier_ghz <= MOST_GHZ:
            raise InvalidInputError(
                f"TR 38.901 holds from {LEAST_GHZ} to {MOST_GHZ} GHz, not at {self.carrier_ghz:g}."
            )

    @classmethod
    def asked(cls, panel: str | None, carrier_ghz: float | None) -> Self:
        return cls(
            Panel.parse(panel) if panel else PANEL,
            CARRIER_GHZ if carrier_ghz is None else carrier_ghz,
        )

    @property
    def ports(self) -> int:
        return math.prod(self.panel)

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9


USUAL_BS = BsArray()


def generate_blocks(
    scenario: str,
    count: int,
    seed: int,
    ue_antennas: int = 1,
    motion: Motion | None = None,
    bs: BsArray = USUAL_BS,
) -> Iterator[Csi]:
    """Draw blocks of (samples, [UE antennas,] 52 subcarriers, ports), ports in `Panel`'s order.

    With motion, time is the second axis. A larger count extends a smaller one.
    This sets Sionna's global seed.
    """
    if scenario not in SCENARIOS:
        raise InvalidInputError(f"no scenario is named {scenario!r}. Use {', '.join(SCENARIOS)}.")
    if count < 1 or seed < 0 or not 1 <= ue_antennas <= limits.UE_ANTENNAS:
        raise InvalidInputError(
            "the count must be at least 1, the seed at least 0, "
            f"and the UE antennas from 1 to {limits.UE_ANTENNAS}."
        )
    require("sionna", "sionna")
    from sionna.phy import config  # noqa: PLC0415 (optional, and slow to import)

    arrays = {"bs_array": bs_array(bs), "ut_array": _ue_array(ue_antennas, bs.carrier_hz)}
    settings = arrays | {"carrier_frequency": bs.carrier_hz}
    frequencies = (np.arange(RESOURCE_BLOCKS) - (RESOURCE_BLOCKS - 1) / 2) * RESOURCE_BLOCK_HZ
    block = max(MOVING_BLOCK_STEPS // max(motion.steps, BLOCK), 1) if motion else BLOCK
    block = max(block * USUAL_BS.ports // max(bs.ports, USUAL_BS.ports), 1)
    for start in range(0, count, block):
        config.seed = int(np.random.SeedSequence([seed, start]).generate_state(1)[0])
        gains, delays = _draw_paths(scenario, settings, block, motion)
        gains = gains.numpy()[:, 0, :, 0]  # (samples, UE antennas, ports, paths, times)
        turns = frequencies[:, None] * delays.numpy()  # (samples, 1, subcarriers, paths)
        ramps = np.exp(-2j * np.pi * turns).astype(np.complex64)
        csi = (ramps @ np.moveaxis(gains, -1, 0).mT).swapaxes(0, 1)[: count - start]
        csi = csi[:, :, 0] if ue_antennas == 1 else csi
        yield csi if motion else csi[:, 0]


def bs_array(bs: BsArray = USUAL_BS) -> Any:
    """Sionna's panel, which numbers its elements as `Panel` does."""
    from sionna.phy.channel.tr38901 import PanelArray  # noqa: PLC0415

    paired = bs.panel.polarisations == 2
    return PanelArray(
        num_rows_per_panel=bs.panel.rows,
        num_cols_per_panel=bs.panel.columns,
        polarization="dual" if paired else "single",
        polarization_type="cross" if paired else "V",
        antenna_pattern="38.901",
        carrier_frequency=bs.carrier_hz,
        element_vertical_spacing=ROW_SPACING,
        **ON_CPU,
    )


def _ue_array(antennas: int, carrier_hz: float) -> Any:
    """A row of cross-polarised pairs or, for an odd number, of vertical elements."""
    from sionna.phy.channel.tr38901 import PanelArray  # noqa: PLC0415

    paired = antennas % 2 == 0
    return PanelArray(
        num_rows_per_panel=1,
        num_cols_per_panel=antennas // 2 if paired else antennas,
        polarization="dual" if paired else "single",
        polarization_type="VH" if paired else "V",
        antenna_pattern="omni",
        carrier_frequency=carrier_hz,
        **ON_CPU,
    )


def _draw_paths(scenario: str, settings: dict[str, Any], block: int, motion: Motion | None) -> Any:
    """The gains and delays of a block of independent drops, as Sionna's tensors."""
    from sionna.phy.channel import gen_single_sector_topology, tr38901  # noqa: PLC0415

    settings = settings | {"direction": "downlink", "spec_version": SPEC_VERSION} | ON_CPU
    steps, rate = (motion.steps, 1000 / motion.period_ms) if motion else (1, 1.0)
    speed = motion.metres_per_second if motion else None
    if scenario.startswith("cdl"):
        model = tr38901.CDL(
            scenario[-1].upper(), CDL_DELAY_SPREAD, min_speed=speed or 0.0, **settings
        )
        return model(block, num_time_steps=steps, sampling_frequency=rate)
    urban = tr38901.UMa if scenario == "uma" else tr38901.UMi
    model = urban(o2i_model="low", enable_pathloss=False, enable_shadow_fading=False, **settings)
    speeds = {"min_ut_velocity": speed, "max_ut_velocity": speed}
    model.set_topology(*gen_single_sector_topology(block, 1, scenario, **speeds, **ON_CPU))
    return model(num_time_samples=steps, sampling_frequency=rate)

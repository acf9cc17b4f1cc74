"""3GPP TR 38.901 downlink channels, drawn by Sionna: 32 ports, over 10 MHz."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mimolink.channels.motion import Motion
from mimolink.core import limits
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.errors import InvalidInputError, require

SCENARIOS = ("cdl-a", "cdl-b", "cdl-c", "cdl-d", "cdl-e", "umi", "uma")
PANEL = Panel(2, 8, 2)
ROW_SPACING = 0.8  # wavelengths; columns are half a wavelength apart
CARRIER_HZ = 2e9
RESOURCE_BLOCKS = 52
RESOURCE_BLOCK_HZ = 12 * 15e3
CDL_DELAY_SPREAD = 300e-9  # seconds
SPEC_VERSION = "19.2"
BLOCK = 64
MOVING_BLOCK_STEPS = 512  # of all the UEs in a block: Sionna holds every ray at every time
# Not Sionna's defaults, which would let a GPU or its global settings change what a seed draws.
ON_CPU = {"device": "cpu", "precision": "single"}


def generate_blocks(
    scenario: str, count: int, seed: int, ue_antennas: int = 1, motion: Motion | None = None
) -> Iterator[Csi]:
    """Draw blocks of (samples, [UE antennas,] 52 subcarriers, 32 ports), ports in PANEL's order.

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

    arrays = {"bs_array": bs_array(), "ut_array": _ue_array(ue_antennas)}
    frequencies = (np.arange(RESOURCE_BLOCKS) - (RESOURCE_BLOCKS - 1) / 2) * RESOURCE_BLOCK_HZ
    block = max(MOVING_BLOCK_STEPS // max(motion.steps, BLOCK), 1) if motion else BLOCK
    for start in range(0, count, block):
        config.seed = int(np.random.SeedSequence([seed, start]).generate_state(1)[0])
        gains, delays = _draw_paths(scenario, arrays, block, motion)
        gains = gains.numpy()[:, 0, :, 0]  # (samples, UE antennas, ports, paths, times)
        turns = frequencies[:, None] * delays.numpy()  # (samples, 1, subcarriers, paths)
        ramps = np.exp(-2j * np.pi * turns).astype(np.complex64)
        csi = (ramps @ np.moveaxis(gains, -1, 0).mT).swapaxes(0, 1)[: count - start]
        csi = csi[:, :, 0] if ue_antennas == 1 else csi
        yield csi if motion else csi[:, 0]


def bs_array() -> Any:
    """Sionna's panel, which numbers its elements as `Panel` does."""
    from sionna.phy.channel.tr38901 import PanelArray  # noqa: PLC0415

    return PanelArray(
        num_rows_per_panel=PANEL.rows,
        num_cols_per_panel=PANEL.columns,
        polarization="dual",
        polarization_type="cross",
        antenna_pattern="38.901",
        carrier_frequency=CARRIER_HZ,
        element_vertical_spacing=ROW_SPACING,
        **ON_CPU,
    )


def _ue_array(antennas: int) -> Any:
    """A row of cross-polarised pairs or, for an odd number, of vertical elements."""
    from sionna.phy.channel.tr38901 import PanelArray  # noqa: PLC0415

    paired = antennas % 2 == 0
    return PanelArray(
        num_rows_per_panel=1,
        num_cols_per_panel=antennas // 2 if paired else antennas,
        polarization="dual" if paired else "single",
        polarization_type="VH" if paired else "V",
        antenna_pattern="omni",
        carrier_frequency=CARRIER_HZ,
        **ON_CPU,
    )


def _draw_paths(scenario: str, arrays: dict[str, Any], block: int, motion: Motion | None) -> Any:
    """The gains and delays of a block of independent drops, as Sionna's tensors."""
    from sionna.phy.channel import gen_single_sector_topology, tr38901  # noqa: PLC0415

    link = {"carrier_frequency": CARRIER_HZ, "direction": "downlink", "spec_version": SPEC_VERSION}
    settings = link | arrays | ON_CPU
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

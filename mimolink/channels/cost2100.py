"""COST 2100 channels, in the set-up of the CSI-feedback benchmark.

A half-wavelength array of 32 antennas at the origin serves a UE over 20 MHz. Points of the
plane are complex numbers, in metres. The drops of a block are drawn together: clusters lie along
one axis, and `drop` says which drop each belongs to.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mimolink.channels.motion import Motion
from mimolink.channels.scenarios import SCENARIOS, Scenario
from mimolink.core import limits
from mimolink.core.arrays import FloatArray
from mimolink.csi.signal.layout import BENCHMARK_SUBCARRIERS
from mimolink.errors import InvalidInputError

LIGHT_SPEED = 3e8
ANTENNAS = TAPS = 32
SUBCARRIERS = BENCHMARK_SUBCARRIERS
SUBCARRIER_SPACING_HZ = 78_125
PEAK_MAGNITUDE = 0.5
BLOCK = 128

Points = NDArray[np.complexfloating]
Indices = NDArray[np.int64]


class Paths(NamedTuple):
    """Arrays of one length, with an entry for each path."""

    drop: Indices
    cosine: FloatArray  # of the direction, against the array's axis
    arrival: Points  # the direction from the UE, of unit length
    delay: FloatArray  # seconds
    gain: NDArray[np.complexfloating]


@dataclass(frozen=True)
class Spreads:
    """The large-scale parameters of each cluster. A slope is extent over distance."""

    shadowing: FloatArray
    depth: FloatArray
    bs_azimuth_slope: FloatArray
    bs_elevation_slope: FloatArray
    ue_azimuth_slope: FloatArray
    ue_elevation_slope: FloatArray


def generate(scenario: str, count: int, seed: int, ue_antennas: int = 1) -> NDArray[np.complex64]:
    """Draw (count, [UE antennas,] 32 angles, 32 taps). A larger count extends a smaller one."""
    return np.concatenate(list(generate_blocks(scenario, count, seed, ue_antennas)))


def generate_blocks(
    scenario: str, count: int, seed: int, ue_antennas: int = 1, motion: Motion | None = None
) -> Iterator[NDArray[np.complex64]]:
    """The channels of `generate`, a block at a time. With motion, time is their second axis."""
    if scenario not in SCENARIOS:
        raise InvalidInputError(f"no scenario is named {scenario!r}. Use {' or '.join(SCENARIOS)}.")
    if count < 1 or seed < 0 or not 1 <= ue_antennas <= limits.UE_ANTENNAS:
        raise InvalidInputError(
            "the count must be at least 1, the seed at least 0, "
            f"and the UE antennas from 1 to {limits.UE_ANTENNAS}."
        )
    for start in range(0, count, BLOCK):
        rng = np.random.default_rng([seed, start])
        paths = draw_paths(SCENARIOS[scenario], BLOCK, rng)
        # The UE's antennas lie half a wavelength apart, along an axis that points anywhere.
        step = np.exp(-1j * np.pi * (paths.arrival * _phasors(rng, BLOCK)[paths.drop]).real)
        each = [paths._replace(gain=paths.gain * step**antenna) for antenna in range(ue_antennas)]
        csi = np.stack([angle_delay(seen) for seen in each], axis=1)[: count - start]
        peaks = abs(csi).max((1, 2, 3), keepdims=True)
        blocks: Iterable[Points] = [csi * PEAK_MAGNITUDE / peaks]
        if motion:
            wavelengths = motion.metres_per_step * SCENARIOS[scenario].carrier_hz / LIGHT_SPEED
            strides = wavelengths * _phasors(rng, BLOCK)
            blocks = (
                _moving(each, drop, strides[drop], motion.steps)[None] * PEAK_MAGNITUDE / peak
                for drop, peak in enumerate(peaks)
            )
        for block in blocks:
            yield (block.squeeze(-3) if ue_antennas == 1 else block).astype(np.complex64)


def _moving(antennas: list[Paths], drop: int, stride: complex, steps: int) -> Points:
    """(steps, UE antennas, angles, taps). Paths stay, and each turns by its Doppler shift.

    stride: the UE's step, in wavelengths.
    """

    def seen(paths: Paths, times: Indices) -> Points:
        own = Paths(*(np.tile(field[paths.drop == drop], len(times)) for field in paths))
        time = times.repeat(len(own.drop) // len(times))
        turns = time * (own.arrival * np.conj(stride)).real
        return angle_delay(own._replace(drop=time, gain=own.gain * np.exp(2j * np.pi * turns)))

    spans = np.split(np.arange(steps), range(BLOCK, steps, BLOCK))
    return np.stack([np.concatenate([seen(p, times) for times in spans]) for p in antennas], axis=1)


def draw_paths(scenario: Scenario, drops: int, rng: Generator) -> Paths:
    side = rng.choice([-1, 1], drops) if scenario.ue_on_either_side else 1
    ue = side * rng.uniform(*scenario.ue_x, drops) + 1j * rng.uniform(*scenario.ue_y, drops)
    paths = [_far_clusters(scenario, ue, rng), _local_cluster(scenario, ue, ue, rng)]
    if scenario.bs_local_cluster:
        paths.append(_local_cluster(scenario, np.zeros_like(ue), ue, rng))
    if scenario.rice_factor_db:
        scattered = sum(np.bincount(part.drop, abs(part.gain) ** 2, drops) for part in paths)
        power = scattered * 10 ** (rng.normal(*scenario.rice_factor_db, drops) / 10)
        gain = np.sqrt(power) * _phasors(rng, drops)
        paths.append(
            Paths(np.arange(drops), ue.real / abs(ue), -ue / abs(ue), abs(ue) / LIGHT_SPEED, gain)
        )
    return Paths(*map(np.concatenate, zip(*paths, strict=True)))


def angle_delay(paths: Paths) -> NDArray[np.complex128]:
    """Each drop's channel after both DFTs, cut to the first taps."""
    drop, cosine, _, delay, gain = (field[np.argsort(paths.drop, kind="stable")] for field in paths)
    delay_taps = delay * SUBCARRIER_SPACING_HZ * SUBCARRIERS
    # A delay's response is a real kernel between two phases: one of the path, one of the tap.
    turn = np.pi * (SUBCARRIERS - 1) / SUBCARRIERS
    offsets = (np.arange(TAPS) - delay_taps[:, None]).astype(np.float32)
    kernels = np.sinc(offsets) / np.sinc(offsets / SUBCARRIERS)  # (paths, taps)
    steering = np.vander(np.exp(-1j * np.pi * cosine).astype(np.complex64), ANTENNAS, True)
    steering *= (gain * np.exp(-1j * turn * delay_taps)).astype(np.complex64)[:, None]
    edges = np.flatnonzero(np.diff(drop)) + 1
    by_drop = zip(np.split(steering, edges), np.split(kernels, edges), strict=True)
    antenna_delay = np.stack([weights.T @ taps for weights, taps in by_drop])
    csi = np.fft.fftshift(np.fft.fft(antenna_delay, axis=1), axes=1)
    return np.asarray(csi * np.exp(1j * turn * np.arange(TAPS)))


def _far_clusters(scenario: Scenario, ues: Points, rng: Generator) -> Paths:
    """Clusters with a first bounce seen from the BS and, mostly, a twin seen from the UE."""
    drop, region, visibility = _visibility_regions(scenario, ues, rng)
    count, ue = len(drop), ues[drop]
    spreads = _draw_spreads(scenario, count, rng)
    bs_range = rng.uniform(0, scenario.cell_radius, count)
    width = bs_range * spreads.bs_azimuth_slope
    ue_range = width / spreads.ue_azimuth_slope
    bs_bearing, ue_bearing = np.exp(
        1j * (np.angle(region) + np.radians(rng.normal(*scenario.bearing_deg, (2, count))))
    )
    twin = rng.random(count) >= scenario.single_bounce_share
    link_delay = twin * (scenario.link_delay_min + rng.exponential(scenario.link_delay_mean, count))
    bs_centre = bs_range * bs_bearing
    ue_centre = np.where(twin, region + ue_range * ue_bearing, bs_centre)

    along, across, up = _scatter(scenario, count, rng)
    offset = along * spreads.depth + 1j * across * width  # turned to face whoever sees it
    first, first_height = (
        bs_centre - offset * bs_bearing,
        up * bs_range * spreads.bs_elevation_slope,
    )
    last = np.where(twin, ue_centre - offset * ue_bearing, first)
    last_height = np.where(twin, up * ue_range * spreads.ue_elevation_slope, first_height)
    length = np.hypot(abs(first), first_height) + np.hypot(abs(last - ue), last_height)

    centre_delay = (bs_range + abs(ue_centre - ue)) / LIGHT_SPEED + link_delay
    excess = np.minimum(centre_delay, scenario.decay_cutoff) - abs(ue) / LIGHT_SPEED
    power = visibility**2 * np.exp(-scenario.decay_per_second * excess) * spreads.shadowing
    return _cluster_paths(drop, first, last - ue, length / LIGHT_SPEED + link_delay, power, rng)


def _local_cluster(scenario: Scenario, centres: Points, ues: Points, rng: Generator) -> Paths:
    """One single-bounce cluster for each drop, around the BS or the UE."""
    spreads = _draw_spreads(scenario, len(ues), rng)
    along, across, up = _scatter(scenario, len(ues), rng) * spreads.depth
    bounce, height = centres + along + 1j * across, up / 20
    length = np.hypot(abs(bounce), height) + np.hypot(abs(bounce - ues), height)
    drop, delay = np.arange(len(ues)), length / LIGHT_SPEED
    return _cluster_paths(drop, bounce, bounce - ues, delay, spreads.shadowing, rng)


def _visibility_regions(
    scenario: Scenario, ues: Points, rng: Generator
) -> tuple[Indices, Points, FloatArray]:
    """The regions that each UE stands in: their drop, their cluster's anchor and its amplitude."""
    radius, edge = scenario.region_radius, scenario.region_edge
    in_view = np.full(len(ues), scenario.far_clusters)
    if scenario.far_clusters_vary:
        in_view = np.maximum(rng.poisson(in_view), 1)
    drop = np.repeat(np.arange(len(ues)), rng.poisson(in_view * (radius / (radius - edge)) ** 2))
    offset = _in_disk(rng, radius, len(drop))
    in_cell = abs(ues[drop] + offset) < scenario.cell_radius
    drop, offset = drop[in_cell], offset[in_cell]
    transition = np.sqrt(LIGHT_SPEED / scenario.carrier_hz * edge / 8)
    visibility = 0.5 - np.arctan((abs(offset) - radius + edge) / transition) / np.pi
    anchor = ues[drop] + offset
    if scenario.regions_share_clusters:
        sharing = 1 + rng.poisson(4, len(drop)) + rng.binomial(1, 0.8, len(drop))
        elsewhere = _in_disk(rng, scenario.cell_radius, len(drop))
        anchor = np.where(rng.integers(sharing) == 0, anchor, elsewhere)
    return drop, anchor, visibility


def _draw_spreads(scenario: Scenario, count: int, rng: Generator) -> Spreads:
    share = scenario.spread_correlation
    common, *own = rng.standard_normal((4, count))
    delay, bs_azimuth, ue_azimuth = np.sqrt(share) * common + np.sqrt(1 - share) * np.array(own)
    shadowing, bs_elevation, ue_elevation = rng.standard_normal((3, count))

    def slope(spread_deg: FloatArray) -> FloatArray:
        return np.tan(np.radians(spread_deg) / 2)

    return Spreads(
        shadowing=10 ** (scenario.shadowing_db * shadowing / 10),
        depth=scenario.delay_spread.at(delay) * LIGHT_SPEED / 2,
        bs_azimuth_slope=slope(scenario.bs_azimuth_spread.at(bs_azimuth)),
        bs_elevation_slope=slope(scenario.bs_elevation_spread.at(bs_elevation)),
        ue_azimuth_slope=slope(scenario.ue_azimuth_spread.at(ue_azimuth)),
        ue_elevation_slope=slope(scenario.ue_elevation_spread.at(ue_elevation)),
    )


def _scatter(scenario: Scenario, clusters: int, rng: Generator) -> FloatArray:
    """(3 axes, paths, clusters) places in a cluster whose extent is three deviations."""
    return rng.standard_normal((3, scenario.paths_per_cluster, clusters)) / 3


def _cluster_paths(
    drop: Indices,
    from_bs: Points,
    from_ue: Points,
    delay: FloatArray,
    power: FloatArray,
    rng: Generator,
) -> Paths:
    """Share each cluster's power among its paths. The bounces and delays: (paths, clusters)."""
    shares = rng.exponential(size=delay.shape)
    gain = np.sqrt(power * shares / shares.sum(0)) * _phasors(rng, delay.shape)
    cosine, arrival = from_bs.real / abs(from_bs), from_ue / abs(from_ue)
    drops = np.tile(drop, len(delay))
    return Paths(drops, cosine.ravel(), arrival.ravel(), delay.ravel(), gain.ravel())


def _phasors(rng: Generator, shape: int | tuple[int, ...]) -> Points:
    return np.exp(2j * np.pi * rng.random(shape))


def _in_disk(rng: Generator, radius: float, count: int) -> Points:
    return radius * np.sqrt(rng.random(count)) * _phasors(rng, count)

"""What an uncalibrated radio reports of a clean frequency response."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mimolink.core import limits
from mimolink.csi.signal.layout import Csi
from mimolink.errors import InvalidInputError


@dataclass(frozen=True)
class Impairments:
    """Each is absent by default. Delays are in taps, and a spread is a standard deviation."""

    gain: float = 0  # the spread of the chains' gains, in dB
    phase: float = 0  # the chains' phases are uniform within this many degrees, either way
    timing: float = 0  # the spread of the chains' delays
    filter: float = 0  # dB lost at the band's edges
    dead: float = 0  # chains that report only noise
    guards: float = 0  # the share of the band that is null, at its edges. DC is then null too.
    jitter: float = 0  # each sample has its own phase, and its own delay within this, either way
    snr: float = math.inf  # of the estimates, in dB

    def __post_init__(self) -> None:
        *sizes, snr = vars(self).values()
        in_range = all(0 <= size <= 180 for size in sizes) and snr >= -limits.SNR_DB
        if not in_range or self.guards >= 1 or self.dead % 1:
            raise InvalidInputError(
                "an impairment is from 0 to 180, with guards under 1 and dead a whole number, "
                f"and snr is at least -{limits.SNR_DB}."
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Such as `all,snr=10` or `gain,phase=20`. A name alone takes a testbed's usual size."""
        sizes: dict[str, float] = {}
        for name, _, size in (part.strip().partition("=") for part in text.split(",")):
            try:
                if name == "all" and not size:
                    sizes = vars(USUAL) | sizes
                else:
                    usual = vars(USUAL)[name]
                    sizes[name] = float(size or usual)
            except (KeyError, ValueError):
                raise InvalidInputError(
                    f"{text!r} does not list impairments. Give all, or any of "
                    f"{', '.join(field.name for field in fields(cls))}, each with a size if you "
                    "wish, as in all,snr=10."
                ) from None
        return cls(**sizes)


USUAL = Impairments(gain=1, phase=180, timing=0.3, filter=3, dead=1, guards=0.1, jitter=2, snr=25)


class Radio:
    """One array, whose chains `array_seed` fixes. `seed` draws each sample's jitter and noise."""

    def __init__(
        self, impairments: Impairments, subcarriers: int, antennas: int, array_seed: int, seed: int
    ) -> None:
        if impairments.dead >= antennas or min(array_seed, seed) < 0:
            raise InvalidInputError("a radio needs a live antenna, and seeds of at least 0.")
        self._impairments = impairments
        self._frequencies = np.fft.fftshift(np.fft.fftfreq(subcarriers))[:, None]
        self._jitter, self._noise = np.random.default_rng([seed, array_seed]).spawn(2)
        rng, edge = np.random.default_rng(array_seed), 2 * abs(self._frequencies)
        level_db = impairments.gain * rng.standard_normal(antennas) - impairments.filter * edge**2
        turns = impairments.phase / 360 * rng.uniform(-1, 1, antennas)
        delays = impairments.timing * rng.standard_normal(antennas)
        self._used = (edge > 0) & (edge < 1 - impairments.guards) | (impairments.guards == 0)
        alive = rng.permutation(antennas) >= impairments.dead
        phasors = np.exp(2j * np.pi * (turns - delays * self._frequencies))
        self.response = 10 ** (level_db / 20) * phasors * alive * self._used
        if not self._used.any():
            raise InvalidInputError("the guards leave no subcarrier in use.")

    def observe(self, csi: Csi) -> tuple[Csi, Csi]:
        """(samples, [UE antennas,] subcarriers, antennas) as reported, and that without noise."""
        impairments, axes = self._impairments, tuple(range(1, csi.ndim))
        truth = csi * self.response
        if impairments.jitter:
            draws = self._jitter.uniform(-1, 1, (len(csi), 2)).T
            turns, delays = np.expand_dims(draws, tuple(axis + 1 for axis in axes))
            truth *= np.exp(2j * np.pi * (turns - impairments.jitter * delays * self._frequencies))
        power = (abs(truth) ** 2).mean(axes, keepdims=True) / self._used.mean()
        noise = self._noise.standard_normal((*csi.shape, 2)).view(complex)[..., 0] * self._used
        observed = truth + noise * np.sqrt(power / 2) * 10 ** (-impairments.snr / 20)
        return observed.astype(np.complex64), truth.astype(np.complex64)

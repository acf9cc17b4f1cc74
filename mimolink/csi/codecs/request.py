"""What a caller asks of an encoder."""

import math
from dataclasses import dataclass

from mimolink.core import limits
from mimolink.csi.codecs.quantity import Precoders
from mimolink.errors import InvalidInputError


@dataclass(frozen=True)
class Coding:
    """What is left as None is the UE's or the codec's to choose."""

    codec: str | None = None
    bits: int | None = None  # the most for one sample
    target_nmse_db: float | None = None
    snr_db: float | None = None  # of the input: infinite if it is exact
    precoders: Precoders | None = None  # in place of the channel
    track: bool = False  # each report may use those before it
    predict: int = 0  # report the channel of so many periods later

    @property
    def in_sequence(self) -> bool:
        return bool(self.track or self.predict)

    def __post_init__(self) -> None:
        if isinstance(self.bits, str | float):
            raise InvalidInputError(f"give the bits as a whole number, not as {self.bits!r}.")
        if self.predict not in range(limits.PREDICTED_PERIODS + 1):
            raise InvalidInputError(
                f"predict a whole number of periods, up to {limits.PREDICTED_PERIODS}, "
                f"not {self.predict}."
            )
        if self.snr_db not in (None, math.inf) and not abs(self.snr_db or 0) <= limits.SNR_DB:
            raise InvalidInputError(
                f"the SNR must be inf, or lie within {limits.SNR_DB} dB of zero, not {self.snr_db}."
            )

"""What a caller asks of an encoder."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict, cast

from mimolink.core import limits
from mimolink.csi.codecs.quantity import Precoders, Rank
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.errors import InvalidInputError


class CodingOptions(TypedDict, total=False):
    """The commands' flags of the same names. `target_nmse_db` is --target-nmse."""

    target_nmse_db: float | None
    max_nmse_db: float | None
    snr_db: float | None
    rank: Rank | None
    subbands: int | None
    track: bool
    predict: int


class Options(CodingOptions, ReadOptions, total=False):
    """The keywords of every call that encodes."""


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
    max_nmse_db: float | None = None  # up to which the default model keeps a sample
    panel_is_found: bool = False  # and not stated, so a codec that cannot take it gets none

    @classmethod
    def split(
        cls, codec: str | None, bits: int | None, options: Options
    ) -> tuple[Self, ReadOptions]:
        """A user's keywords, as what to make of the CSI and how to read it."""
        if unknown := options.keys() - Options.__optional_keys__:
            raise InvalidInputError(
                f"{min(unknown)} is not an option. There are {', '.join(Options.__annotations__)}."
            )
        reading: dict[str, Any] = dict(options)
        own = {key: reading.pop(key) for key in options if key in CodingOptions.__optional_keys__}
        precoders = Precoders.asked(own.pop("rank", None), own.pop("subbands", None))
        return cls(codec, bits, precoders=precoders, **own), cast(ReadOptions, reading)

    def for_source(self, source: CsiSource) -> Self:
        """With what was found of the input as a whole."""
        if self.precoders and source.layout.antennas == 1 and not source.stated.get("axes"):
            raise InvalidInputError(
                f"{source.origin} is read as {','.join(source.axes)}, with one antenna, which has "
                "no precoders. Name its --axes, such as deepmimo."
            )
        found: dict[str, Any] = {}
        if self.needs_snr and source.shared_snr_db is not None:
            found["snr_db"] = source.shared_snr_db
        if source.layout.panel and not source.stated.get("panel"):
            found["panel_is_found"] = True
        return replace(self, **found) if found else self

    @property
    def needs_snr(self) -> bool:
        """Whether the encoder would have to estimate the noise."""
        return self.snr_db is None and self.target_nmse_db is None and not self.precoders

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
        if not (self.max_nmse_db or 0) <= limits.SNR_DB:
            raise InvalidInputError(
                f"the default model's limit is at most {limits.SNR_DB} dB, not {self.max_nmse_db}."
            )

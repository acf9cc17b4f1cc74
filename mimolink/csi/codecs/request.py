"""What a caller asks of an encoder."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self, TypedDict, cast

from mimolink.core import limits
from mimolink.csi.codecs.quantity import Precoders, Rank
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Layout
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.errors import InvalidInputError
from mimolink.radio.crc import POLYNOMIALS


class CodingOptions(TypedDict, total=False):
    """The commands' flags of the same names. `target_nmse_db` is --target-nmse."""

    target_nmse_db: float | None
    max_nmse_db: float | None
    snr_db: float | None
    rank: Rank | None
    subbands: int | None
    bwp_start: int | None
    track: bool
    predict: int
    check_bits: int


class UplinkOptions(TypedDict, total=False):
    """The flags of `feedback` that send each report as symbols."""

    uplink_symbols: int | None
    uplink_snr_db: float | None
    uplink: str | None
    uplink_scheme: str | None
    uplink_true_snr_db: float | None
    seed: int | None


class Options(CodingOptions, UplinkOptions, ReadOptions, total=False):
    """The keywords of every call that encodes."""


@dataclass(frozen=True)
class Uplink:
    """The radio that each report crosses. The UE is told of all but the last two."""

    symbols: int
    snr_db: float  # of one symbol: the mean, if it fades
    channel: str = "awgn"
    scheme: str = "separate"
    true_snr_db: float | None = None
    seed: int | None = None  # of the noise and the fades: a fresh one if None

    @classmethod
    def asked(cls, options: dict[str, Any]) -> Self | None:
        """From a user's `UplinkOptions`."""
        given = {key: value for key, value in options.items() if value is not None}
        if given and not {"uplink_symbols", "uplink_snr_db"} <= given.keys():
            raise InvalidInputError("an uplink needs both --uplink-symbols and --uplink-snr-db.")
        names = ("channel" if key == "uplink" else key.removeprefix("uplink_") for key in given)
        return cls(**dict(zip(names, given.values(), strict=True))) if given else None

    @property
    def as_told(self) -> Self:
        """With the SNR rounded down to a quarter of a dB, so that a UE's choices can be kept."""
        return replace(self, snr_db=math.floor(4 * self.snr_db) / 4, true_snr_db=None, seed=None)

    def __post_init__(self) -> None:
        if not isinstance(self.symbols, Integral) or not 1 <= self.symbols <= limits.UPLINK_SYMBOLS:
            raise InvalidInputError(
                f"a report has 1 to {limits.UPLINK_SYMBOLS} uplink symbols, not {self.symbols!r}."
            )
        for snr_db in (self.snr_db, self.true_snr_db or 0):
            if not isinstance(snr_db, Real) or not abs(float(snr_db)) <= limits.SNR_DB:
                raise InvalidInputError(
                    f"the uplink's SNR must lie within {limits.SNR_DB} dB of zero, not {snr_db!r}."
                )
        if self.channel not in ("awgn", "fading"):
            raise InvalidInputError(f"the uplink is awgn or fading, not {self.channel!r:.32}.")
        if self.scheme not in ("separate", "joint"):
            raise InvalidInputError(f"the scheme is separate or joint, not {self.scheme!r:.32}.")
        if not isinstance(self.seed or 0, Integral) or not 0 <= (self.seed or 0) < 2**64:
            raise InvalidInputError(f"a seed is a whole number below 2^64, not {self.seed!r}.")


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
    check_bits: int = 0  # of a CRC, among `bits`
    uplink: Uplink | None = None  # in place of `bits`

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
        precoders = Precoders.asked(*(own.pop(k, None) for k in ("rank", "subbands", "bwp_start")))
        air = {key: reading.pop(key) for key in options if key in UplinkOptions.__optional_keys__}
        coding = cls(codec, bits, precoders=precoders, uplink=Uplink.asked(air), **own)
        return coding, cast(ReadOptions, reading)

    def for_source(self, source: CsiSource) -> Self:
        """With what was found of the input as a whole."""
        if self.precoders and source.layout.antennas == 1 and not source.stated.get("axes"):
            raise InvalidInputError(
                f"{source.origin} is read as {','.join(source.axes)}, with one antenna, which has "
                "no precoders. Name its --axes, such as deepmimo."
            )
        ue_antennas, is_unstated = source.layout.ue_antennas, not source.stated.get("axes")
        if self.in_sequence and is_unstated and 1 < len(source) < ue_antennas > MOST_RANK:
            raise InvalidInputError(
                f"{source.origin} is read as a sequence of {len(source)} samples, with "
                f"{ue_antennas} UE antennas. Name its --axes, with time for the axis that is time."
            )
        found: dict[str, Any] = {}
        if self.needs_snr and source.shared_snr_db is not None:
            found["snr_db"] = source.shared_snr_db
        if source.layout.panel and not source.stated.get("panel"):
            found["panel_is_found"] = True
        return (replace(self, **found) if found else self).for_layout(source.layout)

    def for_layout(self, layout: Layout) -> Self:
        """Input that is precoders is sent as precoders, and by default with all its layers."""
        if not layout.of_precoders:
            return self
        if self.predict or (self.precoders and self.precoders.rank == "auto"):
            raise InvalidInputError("--predict and --rank auto need a channel, and not precoders.")
        return replace(
            self, precoders=self.precoders or Precoders(layout.ue_antennas, layout.length)
        )

    @property
    def needs_snr(self) -> bool:
        """Whether the encoder would have to estimate the noise."""
        return self.snr_db is None and self.target_nmse_db is None and not self.precoders

    @property
    def in_sequence(self) -> bool:
        return bool(self.track or self.predict)

    def check_uplink(self, is_wanted: bool) -> None:
        """`transmit` needs one, and `encode` takes none."""
        if is_wanted and not self.uplink:
            raise InvalidInputError("to transmit, give uplink_symbols and uplink_snr_db.")
        if self.uplink and not is_wanted:
            raise InvalidInputError("codewords are bits. For an uplink's symbols, call transmit.")

    def __post_init__(self) -> None:
        if self.uplink and (self.bits is not None or self.target_nmse_db is not None):
            raise InvalidInputError(
                "on an uplink, the UE chooses the bits. Give no --bits and no --target-nmse."
            )
        if self.check_bits not in (0, *POLYNOMIALS) or isinstance(self.check_bits, float):
            widths = ", ".join(map(str, POLYNOMIALS))
            raise InvalidInputError(f"--check-bits is one of {widths}, not {self.check_bits!r}.")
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

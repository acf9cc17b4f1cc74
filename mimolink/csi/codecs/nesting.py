"""Which codecs made a batch of codewords, as a tree, and that tree as a header's two texts.

    Tree                  codec   model_id
    Named                 a       A
    Choice                a+b     A:BITS+B:BITS
    Tracked, over Named   a       TRACKER/BITS/A
    Tracked, over Choice  a+b     TRACKER/BITS/A:BITS/B:BITS
    Periodic, over Named  a       periodic/BITS/A
    Checked, over any     its     crcWIDTH/BITS/its

A calibration is part of its model's id, and the header itself gives the rank of precoders.
"""

import re
from dataclasses import dataclass

from mimolink.errors import InvalidInputError
from mimolink.radio.crc import POLYNOMIALS

MOST_MODES = 4
PERIODIC, SLOT_BITS = "periodic", 2
CHECKED_ID = re.compile(r"crc([0-9]{1,2})/([0-9]{1,5})/(.+)")


@dataclass(frozen=True)
class Named:
    """One codec."""

    name: str
    id: str


@dataclass(frozen=True)
class Nested:
    """What fills part of each codeword, and the most bits that it takes."""

    nesting: "Nesting"
    bits: int


@dataclass(frozen=True)
class Choice:
    """Each codeword is the number of one of these, and then that one's codeword."""

    modes: tuple[Nested, ...]

    @property
    def name(self) -> str:
        return "+".join(mode.nesting.name for mode in self.modes)

    @property
    def id(self) -> str:
        return "+".join(f"{mode.nesting.id}:{mode.bits}" for mode in self.modes)


@dataclass(frozen=True)
class Tracked:
    """Each report is an update of the tracker's memory, or stands alone through `intra`."""

    tracker: str  # its id
    intra: Nested

    @property
    def name(self) -> str:
        return self.intra.nesting.name

    @property
    def id(self) -> str:
        return f"{self.tracker}/{self.intra.bits}/{self.intra.nesting.id.replace('+', '/')}"


@dataclass(frozen=True)
class Checked:
    """Each codeword is `inner`'s, and then a CRC."""

    width: int
    inner: Nested

    @property
    def name(self) -> str:
        return self.inner.nesting.name

    @property
    def id(self) -> str:
        return f"crc{self.width}/{self.inner.bits}/{self.inner.nesting.id}"


@dataclass(frozen=True)
class Periodic:
    """Each codeword is its slot's number. In slot 0, a report for all the slots follows."""

    report: Nested

    @property
    def name(self) -> str:
        return self.report.nesting.name

    @property
    def id(self) -> str:
        return f"{PERIODIC}/{self.report.bits}/{self.report.nesting.id}"


Nesting = Named | Choice | Tracked | Periodic | Checked


def parse_nesting(name: str, model_id: str) -> Nesting:
    if (match := CHECKED_ID.fullmatch(model_id)) and int(match[1]) in POLYNOMIALS:
        return Checked(int(match[1]), Nested(_parse_unchecked(name, match[3]), int(match[2])))
    return _parse_unchecked(name, model_id)


def _parse_unchecked(name: str, model_id: str) -> Nesting:
    try:
        if "/" in model_id:
            tracker, bits, *ids = model_id.split("/")
            part = Nested(_parse_unchecked(name, "+".join(ids)), int(bits))
            return Periodic(part) if tracker == PERIODIC else Tracked(tracker, part)
        if "+" not in model_id:
            return Named(name, model_id)
        modes = zip(name.split("+"), model_id.split("+", MOST_MODES - 1), strict=True)
        return Choice(tuple(_mode(name, *text.split(":")) for name, text in modes))
    except (ValueError, TypeError):
        raise mismatched_header() from None


def mismatched_header() -> InvalidInputError:
    return InvalidInputError("the codewords' codec, model id and bits do not belong together.")


def _mode(name: str, model_id: str, bits: str) -> Nested:
    return Nested(Named(name, model_id), int(bits))

"""How a header says that its codewords are tracked reports."""

import re
from dataclasses import replace

from mimolink.csi.codecs.codewords import Header

TRACKER = "track-2"  # changes whenever the meaning of an update's bits does
TRACKED_ID = re.compile(rf"{TRACKER}/([0-9]{{1,5}})/(.+)")


def tracked_header(alone: Header, bits: int) -> Header:
    """alone: that of the codec which sends the reports that stand alone."""
    model_id = f"{TRACKER}/{alone.bits}/{alone.model_id.replace('+', '/')}"
    return replace(alone, model_id=model_id, bits=bits)


def header_alone(header: Header) -> Header | None:
    """Undo `tracked_header`. None if these codewords are not tracked."""
    if not (match := TRACKED_ID.fullmatch(header.model_id)):
        return None
    return replace(header, bits=int(match[1]), model_id=match[2].replace("/", "+"))

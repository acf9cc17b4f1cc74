"""The codecs that need no model folder: ours, and those that MIMOLINK_CODECS names."""

import os
import re
from functools import cache
from pkgutil import resolve_name

from mimolink.csi.codecs.contract import hold_to_contract
from mimolink.csi.codecs.interface import Codec
from mimolink.errors import SetupError
from mimolink.runtime.manifests.base import NAME_PATTERN

FALLBACK = "paths"
BUILT_IN = (
    "mimolink.csi.codecs.paths.codec:PathCodec",
    "mimolink.csi.codecs.etype2:EType2Codec",
    "mimolink.csi.codecs.etype2.doppler:DopplerCodec",
    "mimolink.csi.codecs.type1:Type1Codec",
)
RETIRED = (
    "mimolink.csi.retired.paths_1:FirstPathDecoder",
    "mimolink.csi.retired.etype2_1:FirstEType2Decoder",
)


@cache
def retired_codecs() -> list[Codec]:
    """Earlier versions, which only decode."""
    return [resolve_name(reference)() for reference in RETIRED]


def untrained_versions(name: str) -> list[Codec]:
    """The present one first."""
    return [c for c in (*registered_codecs().values(), *retired_codecs()) if c.name == name]


@cache
def registered_codecs() -> dict[str, Codec]:
    added = os.environ.get("MIMOLINK_CODECS", "").replace(",", " ").split()
    codecs: dict[str, Codec] = {}
    for reference in (*BUILT_IN, *added):
        try:
            codec = resolve_name(reference)()
            named = re.fullmatch(NAME_PATTERN, codec.name) and re.fullmatch(
                r"[\w.-]{1,32}", codec.id
            )
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise SetupError(
                f"cannot load the codec {reference}: {error}. MIMOLINK_CODECS lists module:Class, "
                "for modules on PYTHONPATH."
            ) from error
        if not named or any(
            codec.name == old.name or codec.id == old.id for old in codecs.values()
        ):
            raise SetupError(f"{reference} needs a short, plain name of its own, and such an id.")
        if reference not in BUILT_IN:
            hold_to_contract(codec)
        codecs[codec.name] = codec
    return codecs

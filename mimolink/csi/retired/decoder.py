"""What every retired codec has in common."""

from typing import NoReturn

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.signal.layout import Csi
from mimolink.errors import UnknownModelError


class DecoderOnly(Codec):
    def pack(self, csi: Csi, header: Header) -> NoReturn:
        raise UnknownModelError(f"{self.id} only decodes now. Upgrade the BS to encode afresh.")

    pack_scored = pack

"""paths-1, which has no transform mode, and other priors for its first fields."""

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.paths.codec import Modes, PathCodec
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.codecs.paths.windowed import Windowed
from mimolink.csi.retired.decoder import DecoderOnly


class FirstPathDecoder(DecoderOnly, PathCodec):
    id = "paths-1"

    def modes(self, header: Header) -> Modes:
        paths = multipath_of(header.layout, first_version=True)
        if Windowed.suits(header.layout, header.bits):
            return {(0,): paths, (1,): Windowed(header.layout, first_version=True)}
        return {(): paths}

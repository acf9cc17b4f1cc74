"""A codec may take and return state."""

import numpy as np

import mimolink
from mimolink.csi.codecs.interface import Step
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.signal.layout import Layout


class Differences(PathCodec):
    """DPCM: codes what the last reconstruction misses."""

    def pack_next(self, csi, header, state):
        return super().pack_next(csi if state is None else csi - state, header, state)

    def unpack_next(self, packed, header, state):
        recovered = self.unpack(packed, header) + (0 if state is None else state)
        return Step(packed, recovered, recovered)


def errors_db(codec, csi):
    header, at_ue, at_bs, errors = codec.header(Layout(csi.shape[1:]), 128), None, None, []
    for _ in range(4):
        packed, expected, at_ue = codec.pack_next(csi, header, at_ue)
        _, recovered, at_bs = codec.unpack_next(packed, header, at_bs)
        np.testing.assert_array_equal(recovered, expected)
        errors.append(mimolink.nmse_db(csi, recovered))
    return errors


def test_a_codec_with_memory_refines_a_still_channel_and_one_without_does_not():
    csi = mimolink.generate("outdoor", 1, 0)
    alone, refined = errors_db(PathCodec(), csi), errors_db(Differences(), csi)
    assert alone == [refined[0]] * 4
    assert refined[-1] < refined[0] - 2

"""No request waits for the compiler, and so an image that is built warm holds all its loops."""

import subprocess
import sys

from support import ROOT

SCRIPT = """if True:
    import gc
    from support import noise, to_frequency, with_noise

    import mimolink
    from mimolink.csi.codecs.request import Coding
    from mimolink.csi.codecs.quantity import Precoders
    from mimolink.registry.catalogue import Catalogue

    def loops():
        found = (item for item in gc.get_objects() if type(item).__name__ == "Loop")
        return {(loop.__name__, signature) for loop in found for signature in loop.signatures}

    catalogue = Catalogue(device="cpu")
    catalogue.warm()
    warmed = loops()
    assert warmed

    csi = mimolink.generate("indoor", 3, seed=0)
    responses = to_frequency(csi, 64)
    for sent in (csi, responses, with_noise(responses, 5), noise(3, 56, 4)):
        source = mimolink.CsiSource.of(sent, domain="angle-delay" if sent is csi else "frequency")
        for coding in (
            Coding(),
            *(Coding("paths", bits) for bits in (64, 256, 1024)),
            Coding("paths", 256, precoders=Precoders.asked(1, 4)),
            Coding(None, 256, track=True),
            Coding(None, 256, precoders=Precoders.asked(1, 4), track=True),
        ):
            codec, header = catalogue.plan(source.layout, coding)
            if coding.track:
                here = there = None
                for sample in source.read()[:, None]:
                    step = codec.pack_next(sample, header, here)
                    here, there = step.state, codec.unpack_next(step.packed, header, there).state
            else:
                codec.unpack(codec.pack_scored(source.read(), header)[0], header)
    print(*sorted(name for name, _ in loops() - warmed), end="")
"""


def test_a_warm_catalogue_compiles_nothing_more():
    late = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT / "tests", text=True)
    assert late == ""

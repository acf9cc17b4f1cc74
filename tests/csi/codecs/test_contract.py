import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Local, run

from mimolink import Codec
from mimolink.csi.codecs.contract import hold_to_contract
from mimolink.errors import CodecError


class Ones(Codec):
    name = id = "ones"

    def budget(self, layout, most_bits):
        return np.int64(12)

    def pack(self, csi, header):
        return np.full((len(csi), 2), 0xF0, np.uint8)

    def unpack(self, packed, header):
        return np.ones((len(packed), *header.layout.shape), complex)


class FailsLate(Ones):
    def unpack(self, packed, header):
        return super().unpack(packed, header) if len(packed) == 1 else packed.nope


def round_trip(csi, **methods):
    hold_to_contract(codec := type("Changed", (Ones,), methods)())
    return Local(codec).decode(Local(codec).encode(csi, 16))


def test_double_precision_comes_back_as_complex64(indoor):
    recovered = round_trip(indoor[:2])
    assert recovered.dtype == np.complex64 and (recovered == 1).all()


@pytest.mark.parametrize(
    ("method", "result", "cause"),
    [
        ("budget", 17, "gave 17"),
        ("budget", 12.0, "gave 12.0"),
        ("pack", np.zeros((2, 2), np.int64), r"int64 \(2, 2\), not uint8"),
        ("pack", np.zeros((2, 3), np.uint8), r"not uint8 \(2, 2\)"),
        ("pack", np.full((2, 2), 8, np.uint8), "past the 12"),
        ("unpack", np.ones((2, 1024)), r"not \(2, 32, 32\)"),
        ("unpack", np.full((2, 32, 32), np.nan), "NaN"),
    ],
)
def test_a_wrong_result_is_named(indoor, method, result, cause):
    with pytest.raises(CodecError, match=f"^{method} of the codec ones .*{cause}"):
        round_trip(indoor[:2], **{method: lambda *_: result})


@pytest.mark.usefixtures("catalogue")
def test_a_fault_in_the_bs_reaches_the_command_with_its_line(tmp_path, indoor):
    np.save(tmp_path / "csi.npy", indoor[:2])
    path = os.pathsep.join([str(Path(__file__).parent), str(ROOT / "tests"), str(ROOT)])
    env = os.environ | {"PYTHONPATH": path, "MIMOLINK_CODECS": "test_contract:FailsLate"}
    done = run("mimolink", "feedback", tmp_path / "csi.npy", "--codec", "ones", env=env)
    line = FailsLate.unpack.__code__.co_firstlineno + 1
    assert f"unpack of the codec ones failed in test_contract.py, line {line}" in done.stderr

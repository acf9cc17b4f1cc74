import os
import subprocess
import sys

import grpc
import numpy as np
import onnx
import pytest
from support import cli, copy_model, eventually, nmse_db

import mimolink
from benchmarks import contenders
from benchmarks.environments import ENVIRONMENTS
from mimolink.errors import InvalidInputError
from mimolink.v1 import bs_pb2, bs_pb2_grpc

NAME, BITS = "transnet-indoor-16", 701
STRANGER = """if True:
    import sys
    sys.modules["mimolink"] = None
    import numpy as np, onnxruntime as ort

    encoder, decoder = (ort.InferenceSession(f"{side}coder.onnx") for side in ("en", "de"))
    (packed,) = encoder.run(["packed"], {"csi": np.load("csi.npy")})
    np.savez("results.npz", packed=packed, csi=decoder.run(["csi"], {"packed": packed})[0])
"""


def pairs(csi):
    return np.stack([csi.real, csi.imag], axis=-1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "graphs"
    results = cli("export", NAME, "--out", folder, "--bits", BITS)
    assert results["packed"] == "uint8 (batch, 88)"
    return folder


def test_plain_onnx_runtime_gives_our_bytes_and_our_nmse(exported, indoor):
    np.save(
        exported / "csi.npy", pairs(np.concatenate([indoor, np.full((1, 32, 32), np.nan, "F")]))
    )
    subprocess.run([sys.executable, "-c", STRANGER], cwd=exported, check=True)
    results, codec = np.load(exported / "results.npz"), mimolink.codec(NAME)
    codewords, recovered = codec.encode(indoor, BITS), results["csi"] @ [1, 1j]
    assert (results["packed"][:-1] == codewords.packed).mean() > 0.999
    ours = nmse_db(indoor, codec.decode(codewords))
    assert nmse_db(indoor, recovered[:-1]) == pytest.approx(ours, abs=0.01)
    assert not recovered[-1].any()
    for path in exported.glob("*.onnx"):
        onnx.checker.check_model(path, full_check=True)


@pytest.mark.skipif(
    not os.environ.get("CI") and not (ENVIRONMENTS / "mlserver-cpu").exists(),
    reason="needs MLServer: python -m benchmarks.environments mlserver",
)
def test_our_bs_decodes_what_mlserver_encodes(exported, pair, indoor):
    csi, files = indoor[:32], {"exported": exported / "encoder.onnx"}
    request = contenders.peer_request("exported-plain", pairs(csi)).SerializeToString()
    with (
        contenders.start_peer("mlserver", os.sched_getaffinity(0), "cpu", files) as peer,
        grpc.insecure_channel(peer.address) as channel,
    ):
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        eventually(lambda: not infer.future(request).exception())  # its port opens first
        (packed,) = contenders.inference.Response.FromString(infer(request)).raw_output_contents

    told = {entry.key: entry.value for entry in onnx.load(files["exported"]).metadata_props}
    codewords = told | {"bits": int(told["bits"]), "samples": len(csi), "packed": packed}
    codewords |= {"sample_shape": (32, 32), "domain": "DOMAIN_ANGLE_DELAY"}
    with grpc.insecure_channel(pair[1].address) as channel:
        reply = bs_pb2_grpc.BsServiceStub(channel).DecodeCsi(
            bs_pb2.DecodeCsiRequest(codewords=codewords)
        )
    recovered, codec = np.frombuffer(reply.csi.data, "F").reshape(csi.shape), mimolink.codec(NAME)
    ours = nmse_db(csi, codec.decode(codec.encode(csi, BITS)))
    assert nmse_db(csi, recovered) == pytest.approx(ours, abs=0.01)


def test_it_replaces_an_earlier_export_and_no_other_network(tmp_path):
    model = copy_model("transnet-indoor-64", tmp_path / "models/own", name="own")
    for bits in (100, 10_000):
        header = mimolink.export("own", tmp_path / "out", bits, tmp_path / "models")
    assert header.bits == 256
    assert onnx.load(tmp_path / "out/decoder.onnx").metadata_props[2].value == "256"
    with pytest.raises(InvalidInputError, match="not an earlier export"):
        mimolink.export(NAME, model)
    with pytest.raises(InvalidInputError, match="damaged model"):
        mimolink.export("own", tmp_path / "models/new", models=tmp_path / "models")


@pytest.mark.parametrize(
    ("name", "bits", "cause"),
    [
        (NAME, 20, "at least 34 bits"),
        *((name, None, "cannot be exported") for name in ("paths", "transnet-uma", "calibrated")),
    ],
)
def test_what_has_no_whole_graph_is_refused(tmp_path, stored_models, name, bits, cause):
    with pytest.raises(InvalidInputError, match=cause):
        mimolink.export(name, tmp_path / "out", bits, stored_models)
    assert not (tmp_path / "out").exists()

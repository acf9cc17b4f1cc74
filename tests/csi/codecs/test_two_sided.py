"""Networks of precoders: importing them, their payloads, the exchanged dataset, and pairing."""

import h5py
import numpy as np
import pytest
from autoencoders import Autoencoder, parts
from support import noise

import mimolink
from mimolink.csi.codecs.imported.exact import Payload
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.link.dataset import read_dataset
from mimolink.report import page
from mimolink.runtime.folder import ModelFolder, content_id
from mimolink.runtime.manifests.two_sided import EncoderManifest

BETWEEN_0_AND_1 = {
    "encoding": "s = Mul(v, gain) y = Add(s, half)",
    "decoding": "s = Sub(x, half) v = Div(s, gain)",
    "weights": {"gain": 2.0, "half": 0.5},
}


def first_port_real(precoders):
    return precoders * np.exp(-1j * np.angle(precoders[..., :1]))


@pytest.fixture(scope="module")
def layers():
    """(400, 3 subbands, 4 ports) of few degrees of freedom, with a random phase in each subband."""
    smooth = (noise(400, 3) @ noise(3, 12, seed=1)).reshape(400, 3, 4)
    smooth[..., 0] = 1
    return (
        smooth / np.linalg.norm(smooth, axis=2, keepdims=True) * np.sign(noise(400, 3, 1, seed=2))
    )


@pytest.fixture(scope="module")
def network(layers):
    """It takes (parts, subbands, ports), with the first port real."""
    return Autoencoder(parts(first_port_real(layers)), 12)


@pytest.fixture(scope="module")
def models(tmp_path_factory, layers, network):
    """Two vendors' models, and an encoder alone for the first's decoder."""
    folder = tmp_path_factory.mktemp("two-sided")
    halves = network.save(tmp_path_factory.mktemp("graphs"), **BETWEEN_0_AND_1)
    for name, payload in (("a", "12x2,12x5"), ("b", "12x2")):
        mimolink.import_model(*halves, layers, folder / name, payload=payload, precoders=True)
    whole = ModelFolder.open(folder / "a")
    files = {"encoder.onnx": whole.read()["encoder.onnx"]}
    spec = whole.manifest.spec.model_copy(update={"pairing_id": whole.manifest.id})
    shared = whole.manifest.model_dump(include={"network", "training"})
    alone = EncoderManifest(id=content_id(spec, files), name="for-a", spec=spec, **shared)
    ModelFolder(folder / "for-a", alone).write(files)
    return folder


def test_release_20s_quantiser_and_payloads():
    assert [payload.bits for payload in Payload.parse_list("all")] == [32, 64, 128, 192, 256, 384]
    latents = np.float32([[-1, 0.24, 0.25, 0.6, 0.99, 2, 0.7]])
    for depth, eighths in ((1, [2, 2, 2, 6, 6, 6, 0]), (2, [1, 1, 3, 5, 7, 7, 0])):
        coder = Payload(6, depth).coder(7)
        assert (8 * coder.restore(coder.quantise(latents))).tolist() == [eighths]


def test_the_convention_is_found_and_each_layer_takes_its_payload(models, layers, network):
    spec, codec = ModelFolder.open(models / "a").manifest.spec, mimolink.codec("a", models)
    assert (spec.convention.axes, spec.real_port) == (("part", "subcarrier", "antenna"), 0)
    codewords = codec.encode(layers, 59, precoders=True)
    assert codewords.bits_per_sample == 24

    def quantised(values):
        return ((np.floor((2 * values + 0.5) * 4).clip(0, 3) + 0.5) / 4 - 0.5) / 2

    expected = network(parts(first_port_real(layers)), quantised)
    assert mimolink.sgcs(expected[:, 0] + 1j * expected[:, 1], codec.decode(codewords)) > 0.999
    channel = np.stack([layers, layers[::-1]], 1).conj()
    assert (
        codec.encode(
            channel, rank=2, axes="sample,ue,subcarrier,antenna", domain="frequency"
        ).header.bits
        == 120
    )


def test_a_network_of_bits_sends_them_and_one_of_floats_is_refused(tmp_path, layers, network):
    signs = {"encoding": "y = Sign(v)", "decoding": "v = Mul(x, step)", "weights": {"step": 0.07}}
    manifest = mimolink.import_model(
        *network.save(tmp_path, **signs), layers, tmp_path / "bits", precoders=True
    )
    assert (manifest.spec.levels, list(manifest.validation[1])) == ((-1, 1), [12])
    with pytest.raises(InvalidInputError, match="--payload"):
        mimolink.import_model(*network.save(tmp_path), layers, tmp_path / "floats", precoders=True)
    untrained = Autoencoder(parts(noise(400, 3, 4, seed=3)), 2).save(tmp_path, **signs)
    with pytest.raises(InvalidInputError, match="chance"):
        mimolink.import_model(*untrained, layers, tmp_path / "untrained", precoders=True)


def test_an_encoder_alone_is_decoded_by_its_pairing_id_and_no_other(models, layers):
    alone, whole = mimolink.codec("for-a", models), mimolink.codec("a", models)
    codewords = alone.encode(layers, precoders=True)
    assert codewords.header.model_id == whole.id
    assert mimolink.sgcs(layers, mimolink.codec(models=models / "a").decode(codewords)) > 0.95
    for other in ("b", "for-a"):
        with pytest.raises(UnknownModelError, match=whole.id):
            mimolink.codec(models=models / other).decode(codewords)
    with pytest.raises(InvalidInputError, match="encoder alone"):
        alone.encode(layers, precoders=True, track=True)


def test_bound_buffers_give_what_the_cpu_does(models, layers, caplog):
    cpu, bound = (mimolink.codec("a", models, device) for device in ("cpu", "cpu-graphs"))
    results = [codec.decode(codec.encode(layers[:70], precoders=True)) for codec in (cpu, bound)]
    assert mimolink.sgcs(*results) > 0.9999
    assert not caplog.records


def test_the_dataset_holds_what_is_documented(models, layers, tmp_path):
    mimolink.write_dataset(layers, "a", path := tmp_path / "a.h5", models=models, precoders=True)
    codec = mimolink.codec("a", models)
    codewords = codec.encode(layers, 24, precoders=True)
    with h5py.File(path, "r+") as file:
        assert (file.attrs["pairing_id"], file.attrs["payloads"]) == (codec.id, "12x2,12x5")
        np.testing.assert_allclose(file["target_csi"][..., 0], layers, atol=1e-6)
        cells = (file["latents"][:, 0] * 4).clip(0, 3).astype(np.uint8)
        bits = np.stack([cells >> 1, cells & 1], -1).reshape(len(cells), -1)
        np.testing.assert_array_equal(np.packbits(bits, axis=1), codewords.packed)
        assert file["sgcs"].shape == file["latent_nmse"].shape == (2, 1, 4)
        assert file["sgcs"][0, 0, 0] == pytest.approx(
            mimolink.sgcs(layers, codec.decode(codewords))
        )
        del file.attrs["pairing_id"]
    with pytest.raises(InvalidInputError, match="pairing_id"):
        read_dataset(path)


def test_the_report_pairs_every_encoder_with_every_decoder(models, layers, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_write_figures", lambda *_: [])
    tables = mimolink.write_report(
        tmp_path, precoding=layers, precoders=True, models=models, codec=["a", "b", "for-a"]
    )
    rows = {(r["encoder"], r["decoder"]): r for r in tables["precoding"]["encoders_and_decoders"]}
    assert {pair for pair in rows if rows[pair]["refused"]} == {
        ("a", "b"),
        ("b", "a"),
        ("for-a", "b"),
    }
    assert rows["for-a", "a"]["sgcs"] == rows["a", "a"]["sgcs"] > rows["b", "b"]["sgcs"]
    assert rows["b", "b"]["sgcs_5%"] < rows["b", "b"]["sgcs_50%"] < rows["b", "b"]["sgcs_95%"]

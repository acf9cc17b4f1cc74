"""Reports as symbols, by halves, around a channel of the tests' own."""

import numpy as np
import pytest
import torch
from autoencoders import Autoencoder, parts, peak_images
from sionna.phy.fec.polar import Polar5GEncoder
from sionna.phy.mapping import Mapper
from support import nmse_db, noise, to_frequency

import mimolink
from mimolink.csi.codecs.request import Uplink
from mimolink.errors import InvalidInputError
from mimolink.runtime.folder import ModelFolder, content_id
from mimolink.uplink.channel import cross

PATHS = mimolink.codec("paths", device="cpu")
PANEL = {"panel": "2x8x2", "rank": 1}


@pytest.fixture(scope="module")
def uma():
    return mimolink.generate("uma", 128, seed=13)


def over(codec, sent, snr_db, fading=False):
    fades = np.random.default_rng(0).gamma(2, 0.5, len(sent)) if fading else np.ones(len(sent))
    variances, white = 10 ** (-snr_db / 10) / fades, noise(*sent.symbols.shape)
    white /= np.sqrt(np.mean(abs(white) ** 2))
    return codec.receive(sent, sent.symbols + white * np.sqrt(variances)[:, None], variances)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("paths", {}),
        ("paths", {"rank": 1, "check_bits": 8}),
        ("etype2", {}),
        ("transnet-indoor-16", {}),
        (None, {}),
    ],
)
def test_separate_is_the_codeword_under_5gs_chain(indoor, name, options):
    codec = mimolink.codec(name, device="cpu")
    sent = codec.transmit(indoor[:4], uplink_symbols=64, uplink_snr_db=12, **options)
    bits, symbol_bits = sent.format.digital_bits, sent.format.symbol_bits
    codewords = codec.encode(indoor[:4], bits, **options)
    payloads = torch.tensor(np.unpackbits(codewords.packed, 1, bits), dtype=torch.float32)
    expected = Mapper("qam", symbol_bits)(Polar5GEncoder(bits, 64 * symbol_bits)(payloads))
    np.testing.assert_allclose(sent.symbols, expected, atol=1e-6)
    csi, failed = over(codec, sent, 12)
    assert not failed.any()
    np.testing.assert_allclose(csi, codec.decode(codewords), atol=1e-5 * abs(csi).max())


def test_the_ue_sends_near_capacity_and_keeps_a_margin_for_fading(uma):
    for snr_db in (0, 10, 20):
        options = {"uplink_symbols": 64, "uplink_snr_db": snr_db, **PANEL}
        steady, fading = (PATHS.transmit(uma[:1], uplink=u, **options) for u in ("awgn", "fading"))
        capacity = 64 * np.log2(1 + 10 ** (snr_db / 10))
        assert fading.header.bits < steady.header.bits < capacity < 2 * steady.header.bits


@pytest.mark.parametrize("scheme", ["separate", "joint"])
def test_a_failed_report_is_marked_and_scores_nothing(uma, scheme):
    options = {"uplink_symbols": 64, "uplink_snr_db": 15, "uplink_scheme": scheme, **PANEL}
    sent = PATHS.transmit(uma[:4], **options)
    received = sent.symbols.copy()
    received[1], received[2] = 0, noise(64)
    precoders, failed = PATHS.receive(sent, received, 0)
    assert failed.tolist() == [False, True, True, False] and not precoders[failed].any()
    ideal = mimolink.eigenvectors(uma[:4], **PANEL)
    of_good = mimolink.sgcs(ideal[~failed], precoders[~failed])
    assert mimolink.sgcs(ideal, precoders) == pytest.approx(of_good / 2)


def test_joint_matches_separate_as_told_and_outlasts_it_when_told_wrongly(uma):
    ideal, scores = mimolink.eigenvectors(uma, **PANEL), {}
    for scheme in ("separate", "joint"):
        options = {"uplink": "fading", "uplink_scheme": scheme, **PANEL}
        sent = PATHS.transmit(uma, uplink_symbols=64, uplink_snr_db=10, **options)
        scores[scheme] = [mimolink.sgcs(ideal, over(PATHS, sent, db, True).csi) for db in (10, 4)]
    as_told, told_wrongly = np.subtract(scores["joint"], scores["separate"])
    assert as_told > -0.01 and told_wrongly > 0.05


@pytest.mark.parametrize("kind", ["taps", "nulls", "rank 2", "more symbols than entries"])
def test_joints_analogue_layer_refines_any_layout_whatever_the_batch(outdoor, kind):
    csi, options = outdoor[:6] * 1e-12, {"snr_db": np.inf}
    if kind == "nulls":
        csi = to_frequency(csi, 64)
        csi[:, :5] = csi[..., 7] = 0
    elif kind == "rank 2":
        csi, options = outdoor[:12].reshape(6, 2, 32, 32), {"rank": 2}
    elif kind != "taps":
        csi, options["domain"] = csi[:, 12:20, :4], "angle-delay"
    air = {"uplink_symbols": 96, "uplink_snr_db": 10, "uplink_scheme": "joint"}
    sent = PATHS.transmit(csi, **air, **options)
    np.testing.assert_allclose(np.mean(abs(sent.symbols) ** 2, 1), 1, rtol=1e-5)
    base = PATHS.decode(PATHS.encode(csi, sent.header.bits, **options))
    # A gain and phase that the equaliser missed do no harm.
    refined = PATHS.receive(sent, sent.symbols * (0.9 + 0.1j), 1e-3).csi
    if kind == "rank 2":
        ideal = mimolink.eigenvectors(csi, 2)
        assert 1 - mimolink.sgcs(ideal, refined) < 0.85 * (1 - mimolink.sgcs(ideal, base))
    else:
        assert nmse_db(csi, refined) < nmse_db(csi, base) - 0.7
        assert not refined[csi == 0].any()
    alone = PATHS.receive(sent, sent.symbols[2:3] * (0.9 + 0.1j), 1e-3).csi
    np.testing.assert_allclose(alone[0], refined[2], atol=1e-4 * abs(refined).max())


@pytest.mark.parametrize("snr_db", [5, 15, 30, 100])
@pytest.mark.parametrize("track", [False, True])
def test_joint_does_not_drown_itself_on_csi_that_its_codec_finds_hard(snr_db, track):
    csi = noise(6, 13, 32)
    air = {"uplink_symbols": 64, "uplink_snr_db": snr_db, "domain": "frequency"}
    csi[1] = 0
    sent = PATHS.transmit(csi, uplink_scheme="joint", track=track, **air, **PANEL)
    precoders, failed = over(PATHS, sent, snr_db)
    assert not failed.any() and np.isfinite(precoders).all()


@pytest.mark.parametrize("normalises", [False, True])
def test_an_imported_networks_latent_values_are_its_symbols(tmp_path, indoor, normalises):
    rng = np.random.default_rng(0)
    csi = np.tensordot(rng.normal(size=(200, 8)), indoor[:8, :4, :4], 1).astype(np.complex64)
    csi /= np.linalg.norm(csi, axis=(1, 2), keepdims=True)
    inputs = parts(csi) if normalises else peak_images(csi)
    network, graphs = Autoencoder(inputs, 16), {}
    if normalises:  # as one that was trained through a channel does
        graphs = {"encoding": "y = LpNormalization(v)", "decoding": "v = Mul(x, size)"}
        graphs["weights"] = {"size": 1 / 3}
    mimolink.import_model(
        *network.save(tmp_path, **graphs), csi, tmp_path / "all/own", domain="angle-delay"
    )
    if normalises:  # and, on the data's own scale, it needs no bits at all
        folder = ModelFolder.open(tmp_path / "all/own")
        manifest, files = folder.manifest, folder.read()
        convention = manifest.spec.convention.model_copy(update={"scaling": "none", "gain": 1.0})
        spec = manifest.spec.model_copy(update={"convention": convention})
        changed = manifest.model_copy(update={"spec": spec, "id": content_id(spec, files)})
        ModelFolder(folder.path, changed).write(files)
    codec = mimolink.codec("own", tmp_path / "all", "cpu")
    air = {"uplink_snr_db": 10, "uplink_scheme": "joint", "domain": "angle-delay"}
    with pytest.raises(InvalidInputError, match="it 8 uplink" if normalises else "at least 26"):
        codec.transmit(csi, uplink_symbols=9, **air)

    sent = codec.transmit(csi, uplink_symbols=8 if normalises else 40, **air)
    values = np.tanh(inputs.reshape(200, -1) @ network.components / network.reach).view(complex)
    values /= np.sqrt(np.mean(abs(values) ** 2, 1, keepdims=True))
    np.testing.assert_allclose(sent.symbols[:, :8], values, atol=0.02)
    quantised = codec.decode(codec.encode(csi, domain="angle-delay"))
    errors = [nmse_db(quantised, over(codec, sent, snr_db).csi) for snr_db in (20, 10)]
    assert errors == pytest.approx([-20, -10], abs=1.5)


def test_the_simulated_uplink_has_the_stated_noise_and_fades():
    silence, uplink = np.zeros((2000, 16), np.complex64), Uplink(16, 9, "fading", "joint", 3, 1)
    received, variances = cross(silence, uplink)
    gains = 10**-0.3 / variances
    assert [gains.mean(), gains.var()] == pytest.approx([1, 0.5], rel=0.08)
    assert np.mean(abs(received) ** 2 / variances[:, None]) == pytest.approx(1, rel=0.02)
    np.testing.assert_array_equal(cross(silence[:3], uplink, 7)[0], received[7:10])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"uplink_snr_db": None}, "needs both"),
        ({"uplink_symbols": 0}, "1 to 4096"),
        ({"uplink_symbols": 6.5}, "1 to 4096"),
        ({"uplink_symbols": 2}, "more --uplink-symbols"),
        ({"uplink_snr_db": np.nan}, "within 100 dB"),
        ({"uplink": "rician"}, "awgn or fading"),
        ({"uplink_scheme": "jscc"}, "separate or joint"),
        ({"target_nmse_db": -20}, "UE chooses the bits"),
        ({"uplink_scheme": "joint", "rank": "auto", "snr_db": 10}, "fixed --rank"),
        ({"check_bits": 7}, "6, 8, 11, 16, 24"),
    ],
)
def test_bad_options_are_refused(indoor, options, message):
    with pytest.raises(InvalidInputError, match=message):
        PATHS.transmit(indoor[:1], **{"uplink_symbols": 64, "uplink_snr_db": 5} | options)


def test_bad_receptions_are_refused_and_encode_takes_no_uplink(indoor):
    air = {"uplink_symbols": 32, "uplink_snr_db": 5}
    sent = PATHS.transmit(indoor[:3], **air)
    for received, variance, message in [
        (sent.symbols.T, 1, "shape"),
        (sent.symbols.real, 1, "complex"),
        (sent.symbols * np.nan, 1, "finite"),
        (sent.symbols, [1, 2], "each of the 3"),
        (sent.symbols, -1, "zero or more"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            PATHS.receive(sent, received, variance)
    with pytest.raises(InvalidInputError, match="call transmit"):
        PATHS.encode(indoor[:1], **air)

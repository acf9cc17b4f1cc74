"""Every codec of precoders, at every rank."""

import runpy

import numpy as np
import pytest
import torch
from support import ROOT, Local, noise

import mimolink
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.paths.pursuit.coder import coder_of
from mimolink.csi.codecs.paths.pursuit.dictionary import synthesise
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.compose.as_precoders import EigenvectorCodec
from mimolink.csi.signal.layout import Panel
from mimolink.csi.signal.throughput import single_user_rates
from mimolink.errors import InvalidInputError
from mimolink.torch import Feedback

AXES = "sample,ue,subcarrier,antenna"
PANEL = {"axes": AXES, "panel": "2x8x2"}
NATIVE = ("paths", "etype2", "type1", "transnet-uma")


@pytest.fixture(scope="module")
def uma():
    return mimolink.generate("uma", 32, seed=9, ue_antennas=4)


@pytest.fixture(scope="module")
def named(catalogue):
    return lambda name: Local(catalogue.codecs_named(name)[0])


def round_trip(codec, csi, bits=None, **options):
    return codec.decode(codec.encode(csi, bits, **PANEL | options))


def error_db(csi, precoders):
    ideal = mimolink.eigenvectors(csi, precoders.shape[-1], **PANEL)
    return 10 * np.log10(1 - mimolink.sgcs(ideal, precoders))


@pytest.mark.parametrize(
    ("name", "rank", "bits", "expected_db"),
    [
        ("etype2", 1, 172, -10.38),
        ("etype2", 2, 324, -8.8),
        ("etype2", 4, 324, -4.82),
        ("paths", 1, 86, -10.38),
        ("paths", 2, 162, -9.36),
        ("paths", 4, 162, -5.38),
        ("transnet-uma", 1, 128, -11.18),
        ("transnet-uma", 4, 256, -5.35),
        ("type1", 1, 58, -5.12),
    ],
)
def test_accuracy_on_uma(named, uma, name, rank, bits, expected_db):
    precoders = round_trip(named(name), uma, bits, rank=rank)
    assert error_db(uma, precoders) == pytest.approx(expected_db, abs=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
@pytest.mark.parametrize("name", [*NATIVE, "transnet-indoor-16"])
def test_any_channel_and_any_bits_give_unit_columns(named, name, rank):
    csi = noise(3, 4, 52, 32)
    csi[0], csi[1] = 0, 1e30  # no layer, and only one
    codewords = named(name).encode(csi, 250 if name in NATIVE else None, rank=rank, **PANEL)
    header = codewords.header
    junk = np.random.default_rng(rank).integers(256, size=(20, header.row_bytes), dtype="u1")
    junk[0], junk[1] = 0, 255
    precoders = named(name).decode(Codewords(header, np.concatenate([codewords.packed, junk])))
    assert (precoders.shape, precoders.dtype) == ((23, 13, 32, rank), np.complex64)
    expected = np.ones((23, 13, rank))
    expected[[0, 4]] = name != "paths"  # which alone has a codeword for silence
    np.testing.assert_allclose(np.linalg.norm(precoders, axis=2), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("panel", "subbands", "rank"),
    [("2x8x2", 13, 4), ("2x4x4", 19, 2), ("1x5x1", 3, 3), ("2x1x1", 1, 2), ("1x1x1", 2, 1)],
)
def test_the_atoms_chosen_survive_their_bits_at_every_budget(panel, subbands, rank):
    panel = Panel.parse(panel)
    coder, csi = coder_of(panel, subbands), noise(2, rank, subbands, np.prod(panel))
    ideal = mimolink.eigenvectors(csi, rank, subbands, axes=AXES)
    least = coder.most_anchor_bits + 4 * rank
    for length in (*range(least, least + 40), 333):
        anchors, atoms = coder.analyse(ideal, length)
        chosen = synthesise(atoms, rank, coder.dictionary) * coder._steering(anchors)
        np.testing.assert_array_equal(coder.decode(coder.encode(ideal, length), rank), chosen)


def test_paths_spends_nothing_on_gains_phases_or_the_batch(named, uma):
    csi = uma[:8]
    turned = csi * (1e4 * noise(8, 1, 13, 1)).repeat(4, 2)
    plain = round_trip(named("paths"), csi, 80, rank=2)
    assert mimolink.sgcs(plain, round_trip(named("paths"), turned, 80, rank=2)) > 0.99
    np.testing.assert_allclose(
        round_trip(named("paths"), csi[3:4], 80, rank=2)[0], plain[3], atol=1e-5
    )
    np.testing.assert_allclose(
        plain.mT.conj() @ plain, np.tile(np.eye(2), (8, 13, 1, 1)), atol=1e-5
    )


@pytest.mark.parametrize("name", NATIVE)
def test_auto_sends_the_best_rank_and_counts_its_bits(named, uma, name):
    codec, csi = named(name), uma[:6]
    fixed = [round_trip(codec, csi, 118, rank=rank) for rank in (1, 2, 3, 4)]
    ranks = []
    for snr_db in (-25, 25):
        codewords = codec.encode(csi, 120, rank="auto", snr_db=snr_db, **PANEL)
        longest = max(codec.encode(csi[:1], 118, rank=r, **PANEL).header.bits for r in (1, 2, 3, 4))
        assert codewords.bits_per_sample == longest + 2
        precoders = codec.decode(codewords)
        best = np.max([single_user_rates(csi, each, snr_db) for each in fixed], 0)
        np.testing.assert_allclose(single_user_rates(csi, precoders, snr_db), best, rtol=1e-4)
        ranks.append(precoders.any((1, 2)).sum(1).mean())
    assert ranks[0] < 1.5 < 2.4 < ranks[1]


@pytest.mark.parametrize("name", NATIVE)
def test_a_dead_port_gets_no_power(named, uma, name):
    precoders = round_trip(named(name), uma[:8] * (np.arange(32) != 7), rank=2)
    assert not precoders[:, :, 7].any()
    np.testing.assert_allclose(np.linalg.norm(precoders, axis=2), 1, rtol=1e-4)


@pytest.mark.parametrize("name", NATIVE)
def test_layers_stay_orthonormal_on_the_live_ports(named, uma, name):
    csi = uma[:4] * (np.arange(32) < 20)
    precoders = round_trip(named(name), csi.astype(np.complex64), 240, rank=4)
    assert not precoders[:, :, 20:].any()
    assert abs(precoders.mT.conj() @ precoders - np.eye(4)).max() < 1e-5


def test_a_codec_of_channels_codes_each_layer(named, uma):
    adapter = Local(EigenvectorCodec(named("paths").codec, Precoders(1)))
    assert error_db(uma[:8], round_trip(adapter, uma[:8], 400, rank=2)) == pytest.approx(
        -10.75, abs=0.5
    )
    chosen = round_trip(adapter, uma[:2], 400, rank="auto", snr_db=-30, subbands=7)
    assert chosen.shape == (2, 7, 32, 4)
    assert not chosen[..., 2:].any()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("paths", {"rank": 3}, "rank 3 needs 3 antennas"),
        ("paths", {"subbands": 53}, "do not make 53 subbands"),
        ("paths", {"rank": 2, "bits": 15}, "at least 20 bits at rank 2"),
        ("paths", {"rank": "auto"}, "--snr-db"),
        ("paths", {"rank": 1, "target_nmse_db": -10}, "no NMSE"),
        ("transnet-uma", {"subbands": 7}, "Give --subbands 13"),
        ("transnet-uma", {"panel": "2x4x4"}, "for a 2x8x2 panel"),
        ("etype2", {"subbands": 20}, "up to 19 subbands"),
        ("etype2", {"rank": "auto", "bits": 64, "snr_db": 0}, "The rank takes 1"),
    ],
)
def test_what_cannot_be_sent_is_refused(named, name, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        named(name).encode(noise(1, 2, 52, 32), **PANEL | options)


@pytest.mark.parametrize("options", [{"rank": 2, "subbands": 7}, {"rank": "auto", "snr_db": 0}])
def test_the_services_give_what_the_codec_does(link, named, uma, options):
    served = link.feedback(uma[:4], bits=100, **PANEL | options)
    assert mimolink.sgcs(round_trip(named("paths"), uma[:4], 100, **options), served.csi) > 0.999
    ideal = mimolink.eigenvectors(uma[:4], options["rank"], options.get("subbands"), **PANEL)
    assert served.sgcs == pytest.approx(mimolink.sgcs(ideal, served.csi), abs=1e-4)


def test_a_codec_as_a_torch_module(named, uma, indoor):
    module = Feedback(named("type1"), rank=2, **PANEL)
    expected = round_trip(named("type1"), uma[:2], rank=2)
    np.testing.assert_array_equal(module(torch.tensor(uma[:2])), expected)
    assert module.bits_per_sample == 47

    csi = torch.tensor(indoor[:2], requires_grad=True)
    recovered = Feedback(named("transnet-indoor-64"), straight_through=True)(csi)
    recovered.abs().square().sum().backward()
    assert not torch.equal(recovered, csi)
    torch.testing.assert_close(csi.grad, 2 * recovered.detach())


def test_better_precoders_lose_fewer_blocks_in_sionna(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/sionna_link.py"))["main"](tmp_path, 12)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    lost = {row[0].strip(","): sum(map(float, row[-5:])) for row in rows}
    assert lost["perfect"] <= lost["paths"] < lost["type1"]
    assert (tmp_path / "block-errors.png").exists()

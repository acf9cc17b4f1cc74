"""Precoders as an input, which must never be taken for a channel."""

import numpy as np
import pytest
from support import noise
from typer.testing import CliRunner

import mimolink
from mimolink.__main__ import app
from mimolink.client.local import LocalCodec
from mimolink.errors import InvalidInputError

CHANNEL = {"axes": "sample,ue,subcarrier,antenna", "panel": "2x8x2"}


@pytest.fixture(scope="module")
def csi():
    """A few plane waves, each with its own delay."""
    rng = np.random.default_rng(0)
    turns = (rng.random((6, 1, 3, 3)) * [0.1, 1, 1]) @ np.indices((52, 8, 2)).reshape(3, -1)
    waves = np.exp(2j * np.pi * turns).reshape(6, 3, 52, 16)
    return (
        np.einsum("nuwp,nwse->nuspe", noise(6, 2, 3, 2), waves).reshape(6, 2, 52, 32).astype("c8")
    )


@pytest.fixture(scope="module")
def ideal(csi):
    return mimolink.eigenvectors(csi, 2, **CHANNEL)


@pytest.mark.parametrize("name", [None, "etype2", "transnet-uma"])
def test_they_are_coded_as_their_channel_would_be(catalogue, csi, ideal, name):
    codec = LocalCodec(catalogue, name)
    expected = codec.decode(codec.encode(csi, 200, rank=2, **CHANNEL))
    recovered = codec.decode(codec.encode(ideal, 200, precoders=True, panel="2x8x2"))
    assert mimolink.sgcs(expected, recovered) > 0.97
    assert mimolink.sgcs(ideal, recovered) > 0.7


@pytest.mark.parametrize(
    ("arrange", "axes"),
    [
        (lambda v: v[..., 0], None),
        (lambda v: v[0], None),
        (lambda v: v[None] / 2, None),
        (lambda v: v[None, ..., 0], None),
        (lambda v: v.transpose(3, 2, 1, 0), "layer,port,subband,sample"),
    ],
)
def test_they_come_back_as_they_were_arranged(catalogue, ideal, arrange, axes):
    codec, options = LocalCodec(catalogue, "type1"), {"precoders": True, "panel": "2x8x2"}
    given = arrange(ideal)
    rank = 1 + (2 in given.shape)
    expected = codec.decode(codec.encode(ideal, rank=rank, **options)).repeat(3 - rank, -1)
    recovered = codec.decode(codec.encode(given, axes=axes, **options))
    assert np.allclose(recovered / abs(recovered), arrange(expected) / abs(arrange(expected)))
    with pytest.raises(InvalidInputError, match=r"--precoders.*--domain"):
        codec.encode(given)


def test_a_channel_of_unit_norm_is_taken_only_with_its_domain(ideal):
    parts = np.stack([ideal[..., 0].real, ideal[..., 0].imag], -1).astype(np.float16)
    with pytest.raises(InvalidInputError, match="--precoders"):
        mimolink.CsiSource.of(parts, axes="sample,subcarrier,antenna,part")
    stated = mimolink.CsiSource.of(parts, axes="sample,subcarrier,antenna,part", domain="frequency")
    assert stated.layout.in_frequency
    assert mimolink.CsiSource.of(parts, precoders=True).layout.shape == (13, 32)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank": 3}, "no rank 3"),
        ({"subbands": 7}, "keep their subbands"),
        ({"rank": "auto", "snr_db": 0}, "need a channel"),
        ({"predict": 1}, "need a channel"),
        ({"domain": "frequency"}, "one or the other"),
        ({"axes": "sample,subcarrier,antenna,ue"}, "not the axes of precoders"),
    ],
)
def test_what_needs_a_channel_is_refused(catalogue, ideal, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        LocalCodec(catalogue, None).encode(ideal, precoders=True, **options)


def test_layers_first_are_not_taken_for_time(ideal):
    with pytest.raises(InvalidInputError, match="Name its --axes"):
        mimolink.CsiSource.of(np.moveaxis(ideal, -1, 1), precoders=True)


@pytest.mark.parametrize("suffix", [".npy", ".mat"])
def test_a_file_that_rank_wrote_needs_no_flag(tmp_path, monkeypatch, ideal, suffix):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", ideal)
    for command in (
        "encode v.npy --precoders --panel 2x8x2 --codec type1 --rank 1 --out v.cw",
        f"decode v.cw --out w{suffix}",
    ):
        CliRunner().invoke(app, command.split(), catch_exceptions=False)
    source = mimolink.CsiSource.open(f"w{suffix}")
    assert (source.layout.domain, source.layout.shape) == ("precoders", (1, 13, 32))
    assert source.summary["panel"] == "2x8x2"


@pytest.mark.parametrize("options", [{}, {"track": True}])
def test_the_services_score_them_truly(link, ideal, options):
    served = link.feedback(ideal, bits=200, precoders=True, panel="2x8x2", **options)
    assert served.sgcs == pytest.approx(mimolink.sgcs(ideal, served.csi), abs=1e-4)
    assert served.sgcs > 0.7


def test_the_bs_scores_a_channels_report_against_precoders(pair, link, bs_link, csi, ideal):
    codewords = link.encode(csi, "etype2", rank=2, **CHANNEL)
    before = pair[1].metric("mimolink_sgcs_loss_total", codec="etype2")
    recovered = bs_link.decode(codewords, ideal, precoders=True)
    loss = pair[1].metric("mimolink_sgcs_loss_total", codec="etype2") - before
    assert loss == pytest.approx(len(csi) * (1 - mimolink.sgcs(ideal, recovered)), rel=1e-3)
    with pytest.raises(InvalidInputError, match="hold a channel"):
        bs_link.decode(link.encode(csi[:1], "paths", 64, **CHANNEL), ideal[:1], precoders=True)

"""The rule for a request that names no codec."""

import numpy as np
import pytest
from support import copy_model, nmse_db, noise, to_frequency, with_noise

import mimolink
from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.nesting import parse_nesting
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import InvalidInputError
from mimolink.link.drift import drifted
from mimolink.registry.catalogue import Catalogue

MODEL = "transnet-indoor-16"
TAPS = Layout((32, 32))


def send(catalogue, csi, name=None, bits=None, **options):
    codec = LocalCodec(catalogue, name)
    codewords = codec.encode(csi, bits, **{"domain": "angle-delay"} | options)
    return codewords, codec.decode(codewords)


def errors(true, recovered):
    return (abs(true - recovered) ** 2).sum((1, 2)) / (abs(true) ** 2).sum((1, 2))


def floored_db(true, recovered):
    return 10 * np.log10(np.maximum(errors(true, recovered), 10**-2.5).mean())


@pytest.mark.parametrize("limit_db", [None, -30, -5])
def test_the_model_keeps_what_it_codes_to_the_limit_and_the_rest_take_the_better(
    catalogue, indoor, outdoor, limit_db
):
    csi = np.concatenate([indoor[:40], outdoor[:8]])
    codewords, recovered = send(catalogue, csi, max_nmse_db=limit_db, snr_db=np.inf)
    by_model, by_paths = (
        errors(csi, send(catalogue, csi, name, 1023, snr_db=np.inf)[1]) for name in (MODEL, "paths")
    )
    to_paths = (by_model > 10 ** ((limit_db or -25) / 10)) & (by_paths < by_model)
    np.testing.assert_array_equal(codewords.packed[:, 0] >> 7, to_paths)
    np.testing.assert_allclose(errors(csi, recovered), np.where(to_paths, by_paths, by_model), 0.01)
    assert codewords.fallback_samples == to_paths.sum() and (codewords.lengths == 1024).all()


def test_the_command_python_and_grpc_follow_one_rule(link, indoor):
    for limit_db in (None, -30):
        served = link.feedback(indoor[:16], max_nmse_db=limit_db)
        local = mimolink.codec().encode(indoor[:16], max_nmse_db=limit_db)
        assert 0 < served.fallback_samples == local.fallback_samples < 16
        assert served.codec == local.codec == f"{MODEL}+paths"


def test_a_result_says_when_the_model_kept_samples_that_bits_were_given_for(link, indoor):
    (note,) = link.feedback(indoor[:16], bits=4096, snr_db=np.inf).notes
    assert "the default model kept" in note and "--codec paths" in note
    assert not link.feedback(indoor[:16], bits=128, snr_db=np.inf).notes


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(("snr_db", "bits"), [(0, 64), (0, 1024), (10, 4096), (20, 1024)])
def test_on_noisy_csi_it_is_as_near_the_clean_channel_as_paths(
    catalogue, indoor, snr_db, bits, stated
):
    clean = indoor[:24]
    default, paths = (
        send(catalogue, with_noise(clean, snr_db), name, bits, snr_db=snr_db if stated else None)[1]
        for name in (None, "paths")
    )
    assert floored_db(clean, default) < floored_db(clean, paths) + 0.2


def test_a_codec_that_passes_more_noise_does_not_look_the_better(catalogue, indoor):
    noisy = with_noise(indoor[:16], 0)
    model, paths, default = (
        send(catalogue, noisy, name, 1023)[1] for name in (MODEL, "paths", None)
    )
    assert nmse_db(noisy, model) < nmse_db(noisy, paths)
    assert nmse_db(indoor[:16], default) < nmse_db(indoor[:16], model) - 5


@pytest.mark.parametrize(
    ("layout", "bits", "expected"),
    [
        (TAPS, None, [(MODEL, 1023), ("paths", 1023)]),
        (TAPS, 4096, [(MODEL, 1024), ("paths", 4095)]),
        (Layout((2, 1024, 32), Domain.FREQUENCY), None, [(MODEL, 2047), ("paths", 2047)]),
        (TAPS, 32, [("paths", 32)]),
        (Layout((64, 32)), None, [("paths", 1024)]),
        (Layout((8, 13, 32), Domain.FREQUENCY), None, [("paths", 8192)]),
        (Layout((32, 32), panel=Panel(2, 8, 2)), None, [("paths", 1024)]),
    ],
)
def test_the_modes_and_their_bits(catalogue, layout, bits, expected):
    header = catalogue.plan(layout, Coding(bits=bits)).header
    assert [(mode.codec, mode.bits) for mode in header.modes] == expected
    tracked = catalogue.plan(layout, Coding(bits=bits, track=True)).header
    assert (tracked.codec, tracked.bits) == (header.codec, header.bits)


def test_only_the_newest_default_model_that_fits_and_that_the_bs_has_serves(tmp_path, catalogue):
    def model_for(layout, decodable=None):
        return Catalogue(tmp_path, "cpu").plan(layout, Coding(), decodable).header.modes[0].codec

    copy_model("transnet-outdoor-64", tmp_path / "quiet", 1, name="quiet")
    assert (model_for(TAPS), model_for(Layout((32, 32), panel=Panel(2, 8, 2)))) == (MODEL, "paths")
    copy_model("transnet-outdoor-64", tmp_path / "old", 2, name="old", default=True)
    copy_model("transnet-indoor-linear", tmp_path / "new", 3, name="new", default=True)
    assert (model_for(TAPS), model_for(Layout((16, 32)))) == ("new", "paths")
    assert model_for(TAPS, frozenset([catalogue.codecs_named(MODEL)[0].id])) == MODEL


def test_precoders_have_a_default_model_only_if_the_user_has_one(tmp_path, catalogue):
    copy_model("transnet-uma", tmp_path / "own", 1, name="own", default=True)
    layout = Layout((2, 52, 32), Domain.FREQUENCY, Panel(2, 8, 2))
    rank_2, with_own = Coding(precoders=Precoders(2)), Catalogue(tmp_path, "cpu")
    assert catalogue.plan(layout, rank_2).header.codec == "paths"
    header = with_own.plan(layout, rank_2).header
    assert (header.codec, header.bits) == ("own+paths", 256)
    assert with_own.plan(layout, Coding()).header.codec == "paths"


@pytest.mark.parametrize("bits", [128, 1024])
@pytest.mark.parametrize("snr_db", [np.inf, 20, 10, 0])
def test_drift_is_told_from_noise(catalogue, indoor, outdoor, snr_db, bits):
    def share(csi):
        layout = Layout(csi.shape[1:], Domain.FREQUENCY) if csi.shape[1] > 32 else TAPS
        plan, noisy = catalogue.plan(layout, Coding(bits=bits)), with_noise(csi, snr_db)
        return drifted(plan, noisy, plan.codec.draft(noisy, plan.header).errors).mean()

    assert max(share(indoor[:128]), share(to_frequency(indoor[:64], 64))) < 0.07
    if snr_db > 0:
        assert min(share(outdoor[:64]), share(noise(8, 32, 32))) > 0.2  # the alert's is 0.1


@pytest.mark.parametrize(
    ("codec", "model_id"),
    [
        ("a+b", "x:99+y:98+z:1"),
        ("a+b", "x:100+y:99"),
        ("a+b", "x+y"),
        ("a+b", "x:9:9+y:99"),
        ("a", "track-2/x/y"),
    ],
)
def test_modes_that_do_not_fit_their_header_are_refused(catalogue, codec, model_id):
    with pytest.raises(InvalidInputError, match="belong together"):
        catalogue.decoding(Header(parse_nesting(codec, model_id), TAPS, 100))

"""The default codec, which chooses for each sample."""

import numpy as np
import pytest
from support import copy_model, nmse_db, to_frequency, with_noise

from mimolink.csi.codecs.codeword_file import CodewordFile, write_codewords
from mimolink.csi.codecs.codewords import Codewords, Header
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import InvalidInputError
from mimolink.link import ue
from mimolink.registry.catalogue import Catalogue

MODEL = "transnet-indoor-linear"


def send(catalogue, csi, domain=Domain.ANGLE_DELAY, **coding):
    plan = catalogue.plan(Layout(csi.shape[1:], domain), Coding(**coding))
    packed, errors = ue.encode(plan, csi)
    codewords = Codewords(plan.header, packed)
    recovered = catalogue.decoder(plan.header).decode(codewords)
    assert 10 * np.log10(errors.mean()) == pytest.approx(nmse_db(csi, recovered), abs=0.01)
    return codewords, recovered


def test_each_sample_is_judged_alone_and_its_mode_bit_is_counted(catalogue, indoor, outdoor):
    csi = np.concatenate([indoor[:115], outdoor[:13]])
    codewords, recovered = send(catalogue, csi)
    fell_back = codewords.packed[:, 0] >> 7 == 1
    assert (codewords.codec, codewords.fell_back_from) == (f"{MODEL}+paths", MODEL)
    assert (codewords.lengths == 1024).all() and codewords.header.modes[0].bits == 1023
    assert fell_back[:115].sum() <= 5 and fell_back[115:].sum() >= 11
    assert codewords.fallback_samples == fell_back.sum()
    for index in (0, 120):
        assert nmse_db(recovered[index, None], send(catalogue, csi[index, None])[1]) < -50


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_noise_is_not_taken_for_drift(catalogue, indoor, snr_db, stated):
    clean = indoor[:256]
    noisy = with_noise(clean, snr_db)
    codewords, recovered = send(catalogue, noisy, snr_db=snr_db if stated else None)
    for model, slack_db in ((MODEL, 0.01), ("transnet-indoor-16", 0.3)):
        alone = send(catalogue, noisy, codec=model, bits=1023)[1]
        assert nmse_db(clean, recovered) < nmse_db(clean, alone) + slack_db
    assert codewords.fallback_samples <= send(catalogue, clean)[0].fallback_samples


@pytest.mark.parametrize("snr_db", [0, 5])
def test_strong_noise_costs_no_more_tries_of_paths_than_clean_channels(catalogue, indoor, snr_db):
    plan = catalogue.plan(Layout(indoor.shape[1:]), Coding())
    clean, noisy = (ue.first_pass(plan, csi).poor for csi in (indoor, with_noise(indoor, snr_db)))
    assert noisy.sum() <= clean.sum()


def test_noise_is_not_taken_for_drift_in_a_frequency_response(catalogue, indoor):
    noisy = with_noise(to_frequency(indoor[:64], 257), 10)
    assert send(catalogue, noisy, Domain.FREQUENCY)[0].fallback_samples <= 2


@pytest.mark.parametrize(
    ("snr_db", "least", "gain_db"), [(np.inf, 27, 2), (20, 24, 2), (10, 12, 2), (5, 5, 0.7)]
)
def test_outdoor_channels_fall_back_with_or_without_noise(
    catalogue, outdoor, snr_db, least, gain_db
):
    clean = outdoor[:32]
    noisy = with_noise(clean, snr_db)
    codewords, recovered = send(catalogue, noisy)
    assert codewords.fallback_samples >= least
    alone = send(catalogue, noisy, codec=MODEL)[1]
    assert nmse_db(clean, recovered) < nmse_db(clean, alone) - gain_db


def test_a_channel_said_to_be_far_below_its_noise_goes_through_paths(catalogue, indoor):
    codewords, recovered = send(catalogue, with_noise(indoor[:32], -10), snr_db=-10)
    assert codewords.codec == "paths" and nmse_db(indoor[:32], recovered) < -5.5


def test_a_white_channel_is_not_excused_as_noise(catalogue):
    white = with_noise(np.ones((4, 32, 32), np.complex64), -60)
    assert send(catalogue, white)[0].codec == "paths"


def test_a_users_default_takes_no_sample_that_ours_serves_clearly_better(
    tmp_path, catalogue, indoor, outdoor
):
    copy_model("transnet-outdoor-32", tmp_path / "site", name="site", default=True)
    with_site, csi = Catalogue(tmp_path, "cpu"), np.concatenate([indoor[:64], outdoor[:16]])
    before, (codewords, after) = send(catalogue, csi)[1], send(with_site, csi)
    assert nmse_db(csi[:64], after[:64]) < nmse_db(csi[:64], before[:64]) + 0.5
    assert codewords.codec == f"site+{MODEL}+paths"
    assert set(codewords.lengths) == {2 + 512, 1024}
    write_codewords(tmp_path / "a.cw", [codewords[:3], codewords[3:]])
    (stored,) = CodewordFile.open(tmp_path / "a.cw").blocks()
    np.testing.assert_array_equal(stored.packed, codewords.packed)
    assert 0 < (tmp_path / "a.cw").stat().st_size - codewords.total_bits / 8 < 256


@pytest.mark.parametrize(
    "records", [{"validation": {256: -3.0}}, {"validation": {256: -8.0}, "baseline": {256: -12.3}}]
)
def test_a_poor_models_own_figure_does_not_excuse_it(tmp_path, catalogue, outdoor, records):
    copy_model("transnet-outdoor-64", tmp_path / "poor", name="poor", default=True, **records)
    with_poor, csi = Catalogue(tmp_path, "cpu"), outdoor[:32]
    before, after = (send(each, csi, bits=256)[1] for each in (catalogue, with_poor))
    assert nmse_db(csi, after) < nmse_db(csi, before) + 1
    assert nmse_db(csi, after) < nmse_db(csi, send(with_poor, csi, codec="poor")[1]) - 2


def test_an_operators_limit_replaces_the_models_own(outdoor):
    assert send(Catalogue(device="cpu", max_nmse_db=-2), outdoor[:16])[0].codec == MODEL


@pytest.mark.parametrize(
    ("codec", "model_id"), [("a+b", "x:99+y:98+z:1"), ("a+b", "x:100+y:99"), ("a+b", "x+y")]
)
def test_modes_that_do_not_fit_their_header_are_refused(catalogue, codec, model_id):
    with pytest.raises(InvalidInputError, match="belong together"):
        catalogue.decoder(Header(codec, model_id, Layout((32, 32)), 100))


def test_a_small_model_does_not_shrink_the_budget_of_paths(tmp_path):
    copy_model("transnet-indoor-64", tmp_path / "small", name="small")
    layout = Layout((32, 32), panel=Panel(2, 8, 2))
    plan = Catalogue(tmp_path, "cpu").plan(layout, Coding(bits=1024))
    assert [mode.header.bits for mode in plan.modes] == [256, 1023]

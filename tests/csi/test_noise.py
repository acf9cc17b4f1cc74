import numpy as np
import pytest
from captures import WIFI, rays
from support import noise, to_frequency

from mimolink.csi.signal.layout import Domain, Layout
from mimolink.csi.signal.noise import noise_shares

TAPS = Layout((32, 32))


def errors_db(clean, layout, snr_db, live=True):
    """Of each sample's estimate, from the share that was really added."""
    power = (abs(clean) ** 2).mean((1, 2), keepdims=True)
    added = np.sqrt(power * 10 ** (-snr_db / 10)) * noise(*clean.shape) * live
    noisy = (clean * live + added).astype(np.complex64)
    true = (abs(added) ** 2).sum((1, 2)) / (abs(noisy) ** 2).sum((1, 2))
    return 10 * np.log10(noise_shares(noisy, layout) / true)


@pytest.mark.parametrize("snr_db", [0, 10, 20])
@pytest.mark.parametrize(("scenario", "bias"), [("indoor", 0.7), ("outdoor", 1.2)])
def test_finds_the_noise_that_was_added(request, scenario, bias, snr_db):
    errors = errors_db(request.getfixturevalue(scenario)[:200], TAPS, snr_db)
    assert 0 < np.median(errors) < bias
    assert abs(errors).max() < 3


def test_needs_no_calibrated_array_or_full_grid(indoor):
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(32))
    layout = Layout.parse((64, 32), Domain.FREQUENCY, "", "-32..31;null=0..3,32;dead=7")
    errors = errors_db(to_frequency(indoor[:64], 64) * phases, layout, 30, layout.grid.live(32))
    assert abs(errors).max() < 3


def test_a_clean_channel_shows_no_floor(indoor, outdoor):
    assert not noise_shares(indoor, TAPS).any()
    assert noise_shares(outdoor, TAPS).max() < 1e-4


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (8, 8), (64, 1), (32, 32), (2, 30, 3)])
@pytest.mark.parametrize("domain", Domain)
def test_white_or_silent_csi_shows_no_floor(shape, domain):
    csi = noise(200, *shape)
    csi[0] = 0
    assert not noise_shares(csi, Layout(shape, domain)).any()


@pytest.mark.parametrize(("snr_db", "share"), [(0, 0.5), (20, 1 / 101), (np.inf, 0)])
def test_a_given_snr_is_believed(indoor, snr_db, share):
    assert noise_shares(indoor[:2], TAPS, snr_db) == pytest.approx(share, abs=1e-15)


@pytest.mark.parametrize("snr_db", [10, 35])
def test_gaps_between_subcarriers_are_not_taken_for_noise(snr_db):
    layout = Layout.parse((56, 2), Domain.FREQUENCY, "", "-28..-1,1..28;null=7,21,34,48")
    clean = rays(64, WIFI, 2, np.inf) * np.exp(1j * WIFI)[:, None]
    assert abs(np.median(errors_db(clean, layout, snr_db, layout.grid.live(2)))) < 2


def test_the_subspace_does_not_lower_an_estimate_by_chance(indoor):
    assert np.quantile(errors_db(indoor[:300], TAPS, 10), 0.01) > -1

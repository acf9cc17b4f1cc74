import numpy as np
import pytest
from support import noise, psnr_db

import mimolink
from mimolink.link import images
from mimolink.link.images import KnownChannel
from mimolink.report.images import send_over

CHANNEL = np.complex64([[[1, 0.3j], [-0.4, 0.8]]])
NAME = "vit-mimo-photo"


@pytest.fixture(scope="module")
def image(photograph):
    return photograph[80:240, 200:360]


@pytest.fixture(scope="module")
def codec(catalogue):
    return catalogue.images.find(NAME)


def score(codec, image, snr_db, channel=CHANNEL, **faults):
    return psnr_db(image, send_over(codec, image, channel, snr_db, **faults))


@pytest.mark.parametrize(
    ("ratio", "streams", "snr_db", "expected"),
    [("1/48", 1, 1, 18.33), ("1/24", 2, 10, 35.33), ("1/12", 2, 10, 38.75), ("1/6", 4, 19, 58.71)],
)
def test_accuracy(catalogue, image, ratio, streams, snr_db, expected):
    codec, channel = catalogue.images.find(ratio, NAME), noise(1, streams, streams, seed=1)
    assert score(codec, image, snr_db, channel) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("snr_db", [10, 20])
def test_a_real_radio_costs_little(codec, image, snr_db):
    clean = score(codec, image, snr_db)
    assert score(codec, image, snr_db, phase_error_deg=[5, -5]) > clean - 0.3
    assert score(codec, image, snr_db, gain_error_db=[1, -1]) > clean - 0.5
    assert score(codec, image, snr_db, clip_db=6) > clean - 0.7
    as_noise_db = -10 * np.log10(10 ** (-snr_db / 10) + 0.01)
    assert (
        score(codec, image, snr_db, channel_error_db=-20) > score(codec, image, as_noise_db) - 0.5
    )
    lower_db = snr_db - 6
    assert score(codec, image, snr_db, true_snr_db=lower_db) > score(codec, image, lower_db) - 1.7


@pytest.mark.parametrize(("scanned", "least_db"), [(False, 44), (True, 35.5)])
def test_small_text_is_sharp_and_has_the_same_margin(codec, page, scanned, least_db):
    grain = np.random.default_rng(0).normal(0, 2 * scanned, (*page.shape[:2], 1))
    page = np.uint8(np.rint(0.9 * page + 12 + grain))
    assert score(codec, page, 10) > least_db
    assert score(codec, page, 10, true_snr_db=4, clip_db=9) > least_db - 5


def test_a_radios_distortion_is_survived_at_any_stated_snr(codec, page):
    assert score(codec, page, 45, clip_db=6) > 40


def test_a_thumbnail_is_left_when_the_side_information_is_lost(codec, photograph):
    mean_colour = psnr_db(photograph, photograph.mean((0, 1)))
    assert mean_colour + 4 < score(codec, photograph, 10, true_snr_db=1) < 25


@pytest.mark.parametrize("snr_db", [-100, 5, 100])
@pytest.mark.parametrize("kind", ["white", "noise", "line"])
def test_any_image_takes_exactly_the_stated_power(codec, kind, snr_db):
    shape = (1, 70, 3) if kind == "line" else (40, 33, 3)
    image = np.random.default_rng(0).integers(255 * (kind == "white"), 256, shape, np.uint8)
    known = KnownChannel(CHANNEL, snr_db)
    symbols, _ = images.encode(codec, image, known)
    assert np.mean(abs(symbols) ** 2) == pytest.approx(1, abs=1e-3)
    arrived = images.decode(codec, CHANNEL @ symbols, known, shape).image
    assert snr_db < 0 or abs(arrived - image.astype(int)).mean() < (1 if kind == "white" else 60)


@pytest.mark.parametrize("size", [0, 1e-30, 1, 1e30])
def test_symbols_of_no_image_give_a_thumbnail(codec, size):
    received = np.float32(size) * noise(4, 2, 256)
    assert images.decode(codec, received, KnownChannel(CHANNEL, 10), (64, 64, 3)).thumbnail_only


def test_a_dead_stream_takes_no_more_than_the_stated_power(catalogue, photograph):
    codec, dead = catalogue.images.find("1/6", NAME), np.complex64([np.diag([0, 1.5])])
    for width in (20, 66, 100):
        symbols, _ = images.encode(codec, photograph[:124, :width], KnownChannel(dead, 15))
        assert np.mean(abs(symbols) ** 2) == pytest.approx(1, abs=1e-3)


def test_a_dead_stream_is_no_worse_than_having_only_the_other(codec, image):
    dead, alone = np.complex64([np.diag([1, 0])]), np.ones((1, 1, 1), np.complex64)
    assert score(codec, image, 10, dead) == pytest.approx(score(codec, image, 10, alone), abs=0.3)


def test_it_is_the_default_for_anything_larger_than_a_tile(catalogue):
    def chosen(shape, ratio=None):
        return catalogue.images.models(None, ratio, shape)[0].name

    assert chosen((33, 32, 3)) == chosen((32, 32, 3), "1/20") == NAME
    assert chosen((32, 32, 3)) == chosen((9, 32, 32, 3)) == "vit-mimo-12"
    assert mimolink.image_model("vit-mimo-6").name == mimolink.image_model("1/6").name

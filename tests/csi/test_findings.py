"""Awkward inputs give the results of clean ones, or a note that says why not."""

import pickle
import re

import numpy as np
import pytest
from captures import FFT, GUARDS, JUNK, rays, with_junk
from hypothesis import given
from hypothesis import strategies as st
from support import nmse_db, noise, with_noise

import mimolink
from mimolink import CsiSource
from mimolink.csi.codecs.request import Coding
from mimolink.errors import InvalidInputError
from mimolink.link.notes import notes_on
from mimolink.link.outcome import Outcome

AXES = "sample,subcarrier,antenna"


@pytest.fixture(scope="module")
def paths():
    return mimolink.codec("paths", device="cpu")


def round_trip(codec, csi, bits, **options):
    return codec.decode(codec.encode(csi, bits, **options))


def notes_of(codec, csi, bits):
    source = CsiSource.of(csi, axes=AXES)
    codewords = codec.encode(source, bits)
    errors = np.array([10 ** (nmse_db(csi, codec.decode(codewords)) / 10)])
    return notes_on(source.findings, Coding(), Outcome.of(codewords, errors))


def scattered(count, subcarriers, antennas, decay):
    """Exact Rayleigh taps, whose power falls by e in every `decay` of them."""
    taps = (
        noise(count, subcarriers, antennas) * np.exp(-np.arange(subcarriers) / decay / 2)[:, None]
    )
    return np.fft.fft(taps, axis=1).astype(np.complex64)


@pytest.mark.parametrize("name", JUNK)
def test_junk_is_read_as_zeros_with_no_flag(name):
    csi, truth = JUNK[name]()
    source = CsiSource.of(csi)
    assert not source.read()[truth == 0].any()
    np.testing.assert_allclose(source.read(), truth, atol=1e-5 * abs(truth).max())
    assert any("--nulls none" in note for note in source.findings.notes) != ("rounded" in name)
    np.testing.assert_array_equal(CsiSource.of(csi, nulls="none").read(), csi)


def test_junk_does_not_count_as_signal():
    csi, _ = with_junk(rays(24, FFT, 8, 15), GUARDS, 20 * noise(64, 8))
    assert CsiSource.of(csi).findings.snr_db == pytest.approx(15, abs=1.5)


@given(
    st.sampled_from([1, 8, 17, 40]),
    st.sampled_from([(1, 1), (2, 9), (13, 1), (16, 8), (2, 30, 3), (57, 12)]),
    st.sampled_from(["angle,delay", "subcarrier,antenna"]),
    st.sampled_from([1e-30, 1, 1e30]),
    st.sampled_from([0, 1e-3, 1]),
    st.sampled_from([0, 0.3, 0.95]),
)
@pytest.mark.filterwarnings("error")
def test_any_csi_has_findings(samples, shape, axes, scale, noise_size, zero_share):
    csi = scale * (1 + noise_size * noise(samples, *shape))
    for axis, size in enumerate(csi.shape):
        np.moveaxis(csi, axis, 0)[np.random.default_rng(axis).random(size) < zero_share] = 0
    source = CsiSource.of(csi, axes="sample," + "ue," * (len(shape) - 2) + axes)
    np.testing.assert_array_equal(source.read(), csi)
    assert pickle.loads(pickle.dumps(source.findings)).panel is None


def test_stated_nulls_may_hold_nan():
    csi = rays(2, 64, 4)
    csi[:, 32] = np.nan
    assert CsiSource.of(csi, nulls="32").findings.grid == "-32..31;null=32"
    assert np.isnan(csi[:, 32]).all()


def test_junk_costs_nothing_and_comes_back_as_zeros(paths):
    csi, truth = (each[:24] for each in JUNK["status word"]())
    recovered = round_trip(paths, csi, 128)
    np.testing.assert_array_equal(recovered, round_trip(paths, truth, 128))
    assert nmse_db(truth, recovered) < -30


def test_a_found_panel_codes_as_a_stated_one_and_is_noted(paths):
    csi = rays(16, 52, (2, 8, 2))
    found, stated = (paths.encode(csi, 128, panel=panel) for panel in (None, "2x8x2"))
    np.testing.assert_array_equal(found.packed, stated.packed)
    assert "2x8x2" in CsiSource.of(csi).findings.notes[0]
    assert not CsiSource.of(csi, panel="2x8x2").findings.notes


def test_a_codec_that_cannot_take_the_found_panel_gets_none():
    csi, type1 = rays(16, 52, (1, 8, 4)), mimolink.codec("type1", device="cpu")
    assert CsiSource.of(csi).findings.panel == "1x8x4"
    assert type1.encode(csi).header.layout.panel is None
    with pytest.raises(InvalidInputError, match="1x8x4"):
        type1.encode(csi, panel="1x8x4")


@pytest.mark.parametrize("snr_db", [-10, -15])
def test_csi_below_its_noise_does_as_well_as_with_the_snr_stated(paths, snr_db):
    truth = rays(24, 64, 32, np.inf, 0.2)
    csi = with_noise(truth, snr_db)
    found, stated = (round_trip(paths, csi, 256, axes=AXES, snr_db=s) for s in (None, snr_db))
    assert nmse_db(truth, found) < min(nmse_db(truth, stated) + 1, 0)
    assert CsiSource.of(csi, axes=AXES).findings.snr_db == pytest.approx(snr_db, abs=1.5)


@pytest.mark.parametrize(("snr_db", "limit_db"), [(0, -7), (-5, -3), (-10, 0), (-15, 0.3)])
def test_few_entries_in_much_noise_are_no_worse_than_zeros(paths, snr_db, limit_db):
    truth = rays(128, 56, 2, np.inf)
    assert nmse_db(truth, round_trip(paths, with_noise(truth, snr_db), 128, axes=AXES)) < limit_db


def test_more_bits_do_not_buy_rows_of_noise_for_two_antennas(paths):
    delays = np.random.default_rng(0).random((128, 1, 1)) / 20
    truth = noise(128, 1, 2, seed=1) * np.exp(2j * np.pi * np.arange(56)[:, None] * delays)
    csi = with_noise(truth, 0)
    few, many = (nmse_db(truth, round_trip(paths, csi, bits, axes=AXES)) for bits in (64, 4096))
    assert many < min(few + 0.3, -13)


def test_a_delay_that_is_empty_by_chance_does_not_make_noisy_csi_exact():
    truth = scattered(64, 48, 1, 3)
    deviation = 0.1 * np.sqrt(np.mean(abs(truth) ** 2))
    for seed in range(5, 45):
        csi = truth + deviation * noise(*truth.shape, seed=seed)
        assert CsiSource.of(csi, axes=AXES).shared_snr_db != np.inf


@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_the_snr_is_found_and_left_to_each_sample(snr_db):
    findings = CsiSource.of(rays(24, 64, 16, snr_db)).findings
    assert findings.snr_db == pytest.approx(snr_db, abs=1.5)
    assert findings.shared_snr_db is None


@pytest.mark.parametrize(
    ("subcarriers", "antennas", "decay"), [(32, 8, 8), (64, 2, 12), (32, 4, 3)]
)
def test_exact_rich_scattering_is_not_taken_for_noise(subcarriers, antennas, decay):
    csi = scattered(64, subcarriers, antennas, decay)
    assert CsiSource.of(csi, axes=AXES).shared_snr_db == np.inf


def test_scattering_that_stays_the_same_is_not_taken_for_noise():
    turns = np.exp(2j * np.arange(16))[:, None, None]
    csi = with_noise((noise(1, 16, 8, seed=3) + 2) * turns, 30)
    assert CsiSource.of(csi, axes=AXES).shared_snr_db == pytest.approx(30, abs=1.5)
    assert CsiSource.of(np.repeat(csi[:1], 16, 0), axes=AXES).shared_snr_db is None


def test_scattering_that_cannot_be_told_from_noise_is_noted(paths):
    (note,) = notes_of(paths, noise(12, 16, 8) + 2, 2048)
    assert re.search(r"SNR of [56] dB.* 19\d\d of 2048 bits unused.*--snr-db inf", note)
    (note,) = notes_of(paths, noise(12, 16, 8), 256)
    assert "looks like white noise" in note
    assert not notes_of(paths, rays(12, 32, 8, np.inf), 128)


def test_a_turned_subband_is_noted_and_a_stated_gap_is_not():
    tones, listed = np.r_[-122:-1, 2:123], "-122..-2,2..122"
    csi = rays(20, tones, 2, spread=0.03) * np.exp(1j * tones)[:, None]
    assert not CsiSource.of(csi, subcarriers=listed).findings.notes
    turned = csi * np.where(tones >= -64, -1, 1)[:, None]
    (note,) = CsiSource.of(turned, subcarriers=listed).findings.notes
    assert "-65 and -64" in note
    assert "calibrate" in note


@pytest.mark.parametrize("samples", [1, 3, 7])
def test_a_few_transposed_samples_are_noted_and_right_ones_are_not(indoor, samples):
    for csi in np.split(indoor[: 10 * samples], 10):
        assert not CsiSource.of(csi).findings.notes
        assert "delay,angle" in CsiSource.of(csi.mT).findings.notes[0]
        assert not CsiSource.of(csi.mT, axes="sample,delay,angle").findings.notes


@pytest.mark.parametrize("subcarriers", [32, 64])
def test_a_lone_response_is_never_refused_and_is_noted_if_it_is_transposed(subcarriers):
    broadside = np.exp(-0.3j * np.arange(subcarriers))[:, None] * np.ones(32)
    for csi in (broadside, *rays(20, subcarriers, 32)):
        assert CsiSource.of(csi).axes == ("subcarrier", "antenna")
        assert "antenna,subcarrier" in CsiSource.of(csi.T).findings.notes[0]


def test_a_raw_shape_with_its_sizes_swapped_is_noted(tmp_path):
    rays(12, 64, 32, spread=0.02).tofile(tmp_path / "a.cfile")
    assert not CsiSource.open(tmp_path / "a.cfile", shape="-1,64,32").findings.notes
    swapped = CsiSource.open(tmp_path / "a.cfile", shape="-1,32,64", domain="frequency")
    assert "--shape -1,32,64 seem to be swapped" in swapped.findings.notes[0]


def test_a_folder_with_a_file_for_each_antenna_has_the_stated_axes(tmp_path):
    csi = np.rint(300 * rays(30, 144, 4))
    for antenna in range(4):
        csi[..., antenna].copy().view("f4").astype("<i2").tofile(tmp_path / f"{antenna}.sc16")
    source = CsiSource.open(tmp_path, shape="-1,144", axes="antenna,sample,subcarrier")
    np.testing.assert_array_equal(source.read(), csi)
    assert source.arrangement.restore(csi).shape == (4, 30, 144)
    (tmp_path / "4.sc16").write_bytes(bytes(4 * 144))
    with pytest.raises(InvalidInputError, match=r"one antenna, but 0\.sc16 has the shape"):
        CsiSource.open(tmp_path, shape="-1,144", axes="antenna,sample,subcarrier")


def test_precoders_of_one_antenna_ask_for_the_axes(paths):
    csi = rays(24, 1, 32).mT[:, None]  # DeepMIMO's, on one subcarrier
    with pytest.raises(InvalidInputError, match="--axes"):
        paths.encode(csi, 64, rank=1)
    assert round_trip(paths, csi, 64, rank=1, axes="deepmimo").shape == (24, 1, 32, 1)


def test_the_nmse_of_a_matrix_is_that_of_one_sample():
    csi = rays(1, 64, 8) * np.geomspace(1, 1e-3, 64)[:, None]
    recovered = csi + 0.01 * noise(*csi.shape)
    assert mimolink.nmse_db(csi[0], recovered[0]) == pytest.approx(
        nmse_db(csi, recovered), abs=0.01
    )

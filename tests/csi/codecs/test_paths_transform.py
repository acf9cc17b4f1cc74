"""The mode of `paths` that assumes nothing of the array."""

import numpy as np
import pytest
from support import Local, nmse_db, noise, to_frequency

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.paths.modes import Goal
from mimolink.csi.codecs.paths.transform import screening
from mimolink.csi.codecs.paths.transform.basis import bases_of
from mimolink.csi.codecs.paths.transform.mode import transform_of
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.report.transform_coders import plain_errors

paths = Local(PathCodec())


class PlaneWavesOnly(PathCodec):
    def modes(self, header):
        return {key: mode for key, mode in super().modes(header).items() if key in [(0,), (1, 1)]}


def through(csi, bits, codec=paths, **options):
    return codec.decode(codec.encode(csi, bits, domain="frequency", **options))


def room(count, subcarriers, antennas):
    """A line of sight and a diffuse tail, on an array of random phases, at a random timing."""
    rng, frequencies = np.random.default_rng(2), np.arange(subcarriers)[:, None] / subcarriers
    delays = rng.uniform(-3, 3, (count, 1, 1)) + rng.exponential(0.6, (count, 1, 12))
    gains = noise(count, 12, antennas) / 7
    gains[:, 0] = np.exp(2j * np.pi * rng.random((count, antennas)))
    return (np.exp(-2j * np.pi * frequencies * delays) @ gains).astype(np.complex64)


@pytest.mark.parametrize(
    ("shape", "bits", "expected"),
    [
        ((100, 64), 128, -4.7),
        ((100, 64), 256, -8.4),
        ((100, 64), 512, -10.9),
        ((100, 64), 1024, -16.4),
        ((30, 6), 128, -16.2),
        ((30, 6), 512, -35.3),
    ],
)
def test_an_uncalibrated_array_beats_plane_waves_and_the_plain_coder(shape, bits, expected):
    csi = room(12, *shape)
    csi += 0.02 * noise(*csi.shape, seed=1)
    error = nmse_db(csi, through(csi, bits, snr_db=np.inf))
    assert error == pytest.approx(expected, abs=0.5)
    assert error < nmse_db(csi, through(csi, bits, Local(PlaneWavesOnly()), snr_db=np.inf)) - 0.5
    plain = plain_errors(csi, Layout(shape, Domain.FREQUENCY), [bits])
    assert error < 10 * np.log10(plain.mean()) - 0.4


@pytest.mark.parametrize(("bits", "gap"), [(128, 1.3), (256, 1.7), (1024, 2.1)])
def test_white_gains_come_near_the_rate_distortion_bound(bits, gap):
    """The gap includes the head's 20 bits, which are worth 0.9 dB."""
    csi = noise(24, 1, 64)
    assert 0.5 < nmse_db(csi, through(csi, bits)) + 20 * np.log10(2) * bits / 128 < gap


def test_a_response_that_the_ports_share_is_sent_once():
    shared, apart = noise(32, 16, 1) * noise(32, 1, 12, seed=1), noise(8, 16, 12)
    assert nmse_db(shared, through(shared, 800)) == pytest.approx(-54.5, abs=0.5)
    assert nmse_db(apart, through(apart, 800)) == pytest.approx(-9.9, abs=0.5)


def test_each_sample_takes_its_own_mode():
    waves = np.exp(2j * np.pi * np.add.outer(0.13 * np.arange(30), 0.71 * np.arange(24)))
    csi = np.stack([waves, room(1, 30, 24)[0], waves])
    assert (paths.encode(csi, 300, domain="frequency").packed[:, 0] >> 7).tolist() == [0, 1, 0]


def test_a_calibrated_array_is_screened_out_before_any_search(indoor):
    csi = indoor[:64]
    errors = (abs(csi - paths.decode(paths.encode(csi, 256))) ** 2).sum((1, 2))
    rivals = errors.astype(float) / (abs(csi) ** 2).sum((1, 2))
    goal = Goal.unrivalled(255, np.zeros(64), None)._replace(rivals=rivals)
    assert np.isinf(transform_of(Layout((32, 32))).encode(csi, goal).errors).all()


def test_going_first_on_an_uncalibrated_array_costs_no_accuracy(monkeypatch, indoor):
    calibrated = to_frequency(indoor[:16], 64)
    csi = np.concatenate([calibrated, calibrated * np.sign(noise(32))])
    matrices, _ = transform_of(Layout((64, 32), Domain.FREQUENCY)).matrices.of(csi)
    flagged = screening.looks_uncalibrated(matrices, None)
    assert not flagged[:16].any() and flagged[16:].sum() >= 12
    quick = through(csi, 256)
    monkeypatch.setattr(screening, "LEAST_CORRELATION", 0)
    thorough = through(csi, 256)
    np.testing.assert_array_equal(quick[:16], thorough[:16])
    assert nmse_db(csi[16:], quick[16:]) == pytest.approx(
        nmse_db(csi[16:], thorough[16:]), abs=0.05
    )


def test_it_meets_a_target_in_fewer_bits_than_plane_waves():
    csi = room(8, 30, 6)
    new, old = (
        codec.encode(csi, target_nmse_db=-25, domain="frequency")
        for codec in (paths, Local(PlaneWavesOnly()))
    )
    errors = [nmse_db([true], [got]) for true, got in zip(csi, paths.decode(new), strict=True)]
    assert -26.5 < min(errors) <= max(errors) <= -25
    assert new.bits_per_sample < 0.95 * old.bits_per_sample


def test_it_stops_at_the_noise_floor():
    clean = room(8, 64, 16)
    noisy = clean + 0.35 * noise(*clean.shape, seed=1)
    errors = [nmse_db(clean, through(noisy, bits)) for bits in (512, 1024, 8192)]
    assert errors[-1] == pytest.approx(-20.3, abs=0.5)
    assert errors[-1] < min(errors) + 0.1


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("bits", [100, 400])
def test_any_scale_and_dead_antennas(scale, bits):
    csi = room(8, 20, 24) * (np.arange(24) != 5)
    recovered = through(csi * scale, bits)
    assert nmse_db(csi * scale, recovered) == pytest.approx(
        nmse_db(csi, through(csi, bits)), abs=0.5
    )
    assert not recovered[..., 5].any()


@pytest.mark.parametrize("shape", [(1, 1), (7, 24), (2, 70, 3)])
def test_any_bits_at_all_decode_to_finite_csi(shape):
    header = paths.header(Layout(shape, Domain.FREQUENCY), 104)
    packed = np.random.default_rng(0).integers(0, 256, (200, 13), np.uint8)
    assert np.isfinite(paths.decode(Codewords(header, packed))).all()


def test_the_bases_are_orthonormal_and_the_widest_is_the_dct():
    uneven = bases_of((0, 1, 2, 5, 9, 10, 30))
    np.testing.assert_allclose(uneven @ uneven.mT, np.tile(np.eye(7), (3, 1, 1)), atol=1e-12)
    cosines = np.cos(np.pi * np.outer(np.arange(40), np.arange(40)[::-1] + 0.5) / 40)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    np.testing.assert_allclose(bases_of(tuple(range(40)))[-1], cosines, atol=1e-9)

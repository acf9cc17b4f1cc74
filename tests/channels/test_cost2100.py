import numpy as np
import pytest

from mimolink.channels import cost2100
from mimolink.errors import InvalidInputError
from mimolink.report.pca import pca_errors


@pytest.fixture(scope="module")
def many():
    return cost2100.generate("indoor", 10_000, seed=5)


def error_beyond_largest(csi, count):
    power = np.sort(abs(csi.reshape(len(csi), -1)) ** 2)
    return 10 * np.log10(np.mean(power[:, :-count].sum(1) / power.sum(1)))


@pytest.mark.parametrize(("count", "original"), [(16, -9.5), (64, -16.3), (256, -27.3)])
def test_indoor_is_as_sparse_as_the_original_files(many, count, original):
    assert error_beyond_largest(many, count) == pytest.approx(original, abs=0.3)


def test_indoor_compresses_linearly_like_the_reference_sampler(many):
    expected = {512: -28.6, 256: -13.7, 128: -9.0, 64: -5.2, 32: -3.0}
    errors = pca_errors(many[:9000], many[9000:], list(expected)).mean(1)
    assert 10 * np.log10(errors) == pytest.approx(list(expected.values()), abs=0.3)


def test_outdoor_has_the_sparsity_and_delays_of_the_reference_sampler():
    csi = cost2100.generate("outdoor", 1024, seed=5)
    assert error_beyond_largest(csi, 64) == pytest.approx(-13.3, abs=0.5)
    power = (abs(csi) ** 2).sum(1)
    assert np.mean(power @ np.arange(32) / power.sum(1)) == pytest.approx(13.7, abs=0.4)


def test_paths_become_the_dft_of_their_frequency_response():
    cosine, delay, gain = np.array([0.3, -0.71]), np.array([80e-9, 333e-9]), np.array([1, 0.5j])
    paths = cost2100.Paths(np.zeros(2, int), cosine, np.ones(2, complex), delay, gain)
    steering = np.exp(-1j * np.pi * np.outer(np.arange(32), cosine))
    response = steering * gain @ np.exp(-2j * np.pi * np.outer(delay, np.arange(257) * 78_125))
    expected = np.fft.fftshift(np.fft.fft(np.fft.ifft(response)[:, :32], axis=0), axes=0)
    np.testing.assert_allclose(cost2100.angle_delay(paths)[0], expected, atol=1e-3)


def test_a_seed_repeats_and_a_larger_count_extends():
    few, more = (cost2100.generate("indoor", count, seed=1) for count in (3, 200))
    assert few.dtype == np.complex64
    np.testing.assert_array_equal(few, more[:3])
    np.testing.assert_allclose(abs(more).max((1, 2)), 0.5, rtol=1e-6)
    assert not np.allclose(few, cost2100.generate("indoor", 3, seed=2))


def test_ue_antennas_see_the_same_paths_at_other_phases():
    first, second = cost2100.generate("indoor", 256, seed=1, ue_antennas=2).swapaxes(0, 1)
    assert np.corrcoef(abs(first).ravel(), abs(second).ravel())[0, 1] > 0.8
    assert abs(first - second).mean() > abs(first).mean() / 2


@pytest.mark.parametrize("arguments", [("moon", 1, 0), ("indoor", 0, 0), ("indoor", 1, -1)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InvalidInputError):
        cost2100.generate(*arguments)

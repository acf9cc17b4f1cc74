import numpy as np
import pytest
from support import noise, to_frequency

import mimolink
from mimolink.csi.signal import metrics
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.csi.signal.precoders import as_channels, subband_precoders


def test_nmse_is_a_mean_of_ratios_that_leaves_out_silence():
    true = noise(3, 4, 4) * np.float32([1e-20, 1e20, 0])[:, None, None]
    recovered = true * np.float32([0.9, 0.99, 1])[:, None, None]
    assert mimolink.nmse_db(true, recovered) == pytest.approx(
        10 * np.log10((1e-2 + 1e-4) / 2), abs=1e-3
    )
    assert mimolink.nmse_db(true[2:], recovered[2:]) is None


def test_cosine_similarity_is_the_benchmarks(indoor):
    true, recovered = indoor[:4], indoor[:4] + 0.02 * noise(4, 32, 32)
    h, g = to_frequency(true, 257), to_frequency(recovered, 257)
    expected = (
        abs((g.conj() * h).sum(2)) / np.linalg.norm(g, axis=2) / np.linalg.norm(h, axis=2)
    ).mean(1)
    np.testing.assert_allclose(
        metrics.cosine_similarity(true, recovered, Layout((32, 32))), expected, rtol=1e-4
    )


@pytest.mark.parametrize("antennas", [4, 32])
def test_precoders_are_the_subbands_singular_vectors(antennas):
    csi = noise(3, 2, 52, antennas)
    rows = csi.reshape(3, 2, 13, 4, antennas).swapaxes(1, 2).reshape(3, 13, 8, antennas)
    expected = np.linalg.svd(rows).Vh[:, :, 0].conj()
    layout = Layout(csi.shape[1:], Domain.FREQUENCY)
    assert metrics.sgcs(expected, subband_precoders(csi, layout)).min() > 0.999
    assert (
        metrics.sgcs(
            expected, as_channels(subband_precoders(csi, layout)[..., None])[:, 0].conj()
        ).min()
        > 0.999
    )


def test_sgcs_of_a_known_pair():
    csi = np.ones((1, 13, 4), np.complex64)
    one_antenna = csi * np.float32([1, 0, 0, 0])
    assert metrics.sgcs(csi / 2, one_antenna) == pytest.approx([1 / 4])

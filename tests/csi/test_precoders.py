import numpy as np
import pytest
from support import noise

import mimolink
from mimolink.csi.signal.precoders import subband_count, subband_edges
from mimolink.csi.signal.throughput import single_user_rates, zero_forcing_sum_rates
from mimolink.errors import InvalidInputError

AXES = "sample,ue,subcarrier,antenna"


@pytest.mark.parametrize(
    ("subcarriers", "count", "size"),
    [(24, 6, 4), (72, 18, 4), (73, 10, 8), (145, 10, 16), (273, 18, 16), (12 * 273, 18, 12 * 16)],
)
def test_subbands_have_the_specifications_sizes(subcarriers, count, size):
    assert subband_count(subcarriers) == count
    assert subband_edges(subcarriers, count) == [*range(0, subcarriers, size), subcarriers]


def test_other_counts_take_the_larger_size_or_split_evenly():
    assert np.diff(subband_edges(52, 7)).tolist() == [8] * 6 + [4]
    assert np.diff(subband_edges(52, 5)).tolist() == [11, 11, 10, 10, 10]
    assert (subband_count(5), subband_count(1024)) == (5, 13)


@pytest.mark.parametrize("ports", [6, 32])
def test_eigenvectors_are_the_right_singular_vectors(ports):
    csi = noise(3, 4, 26, ports)
    ideal = mimolink.eigenvectors(csi, 3, axes=AXES)
    assert (ideal.shape, ideal.dtype) == ((3, 7, ports, 3), np.complex64)
    for band in range(7):
        rows = csi[:, :, 4 * band : 4 * band + 4].reshape(3, -1, ports)
        gains = np.linalg.norm(rows @ ideal[:, band], axis=1)
        np.testing.assert_allclose(gains, np.linalg.svd(rows).S[:, :3], rtol=1e-4)


def test_subbands_ascend_whatever_the_order_and_the_guards():
    csi = noise(2, 2, 52, 8)
    padded = np.fft.ifftshift(np.pad(csi, [(0, 0), (0, 0), (6, 6), (0, 0)]), axes=2)
    ideal = mimolink.eigenvectors(padded, 2, axes=AXES, subcarriers="fft")
    assert mimolink.sgcs(mimolink.eigenvectors(csi, 2, axes=AXES), ideal) == pytest.approx(1)


def test_sgcs_ignores_gains_and_layers_that_were_not_sent():
    ideal = np.tile(np.eye(4)[:, :2], (2, 3, 1, 1))
    given = np.tile([[3j, 0], [4, 1], [0, 1], [0, 0]], (2, 3, 1, 1))
    given[1, ..., 1] = 0
    assert mimolink.sgcs(ideal, given, by_layer=True) == pytest.approx([0.36, 0.5])
    assert mimolink.sgcs(ideal, given) == pytest.approx((0.43 + 0.36) / 2)
    assert mimolink.sgcs(ideal[..., 0], 1e-30 * given[..., :1]) == pytest.approx(0.36)
    with pytest.raises(InvalidInputError, match=r"mimolink\.eigenvectors"):
        mimolink.sgcs(ideal, given[:, :2])


def test_single_user_rate_is_that_of_the_singular_values():
    csi = noise(1, 3, 1, 8)
    precoders = np.pad(mimolink.eigenvectors(csi, 2, axes=AXES), [(0, 0)] * 3 + [(0, 1)])
    gains = np.linalg.svd(csi[0, :, 0]).S[:2] ** 2 / np.mean(abs(csi) ** 2)
    expected = np.log2(1 + 10 * gains / 2).sum()
    assert single_user_rates(1e9 * csi, precoders, 10) == pytest.approx([expected], rel=1e-5)


def test_zero_forcing_rates_follow_the_textbook():
    rows = noise(4, 8)
    rows /= np.sqrt(np.mean(abs(rows) ** 2, 1, keepdims=True))
    for reported in (rows, rows + 0.3 * noise(4, 8, seed=1)):
        beams = reported.conj().T @ np.linalg.inv(reported @ reported.conj().T)
        powers = abs(rows @ (beams / np.linalg.norm(beams, axis=0))) ** 2 * 100 / 4
        expected = np.log2((1 + powers.sum(1)) / (1 + powers.sum(1) - powers.diagonal())).sum()
        rates = zero_forcing_sum_rates(
            rows[:, None, None], reported.conj()[:, None, :, None], 4, 20
        )
        assert rates == pytest.approx([expected], rel=1e-4)


@pytest.mark.parametrize(
    ("start", "subbands", "widths"), [(6, None, [2, *[4] * 12, 2]), (6, 8, [2, *[8] * 6, 2])]
)
def test_subbands_are_aligned_to_the_carriers_first_block(link, start, subbands, widths):
    directions = np.exp(2j * np.pi * np.outer(np.arange(len(widths)), np.arange(16)) / 16)
    csi, axes = directions.repeat(widths, 0)[None].astype(np.complex64), "sample,subcarrier,antenna"
    ideal = mimolink.eigenvectors(csi, 1, subbands, start, axes=axes)
    assert mimolink.sgcs(ideal, directions.conj()[None]) > 0.9999
    served = link.feedback(csi, "type1", subbands=subbands, bwp_start=start, axes=axes)
    assert served.sgcs == pytest.approx(mimolink.sgcs(ideal, served.csi), abs=1e-4)
    with pytest.raises(InvalidInputError, match="make 14 or 8"):
        mimolink.eigenvectors(csi, 1, 13, start, axes=axes)

from fractions import Fraction

import numpy as np
import pytest
from support import noise

import mimolink
from mimolink.csi.codecs.eigennet import prior
from mimolink.csi.codecs.eigennet.trellis import EFFICIENCY, LEVELS, Trellis

PANEL = {"axes": "sample,ue,subcarrier,antenna", "panel": "2x8x2"}
GAUSSIANS = np.random.default_rng(0).standard_normal(LEVELS, np.float32)


@pytest.fixture(scope="module")
def codec(catalogue):
    return catalogue.codecs_named("transnet-uma")[0]


def rates_of(trellis):
    return -np.log(1 - trellis.fidelities) / np.log(4) / EFFICIENCY


def test_the_trellis_beats_the_best_scalar_quantiser():
    values = np.random.default_rng(1).standard_normal((40, 100), np.float32)
    trellis = Trellis(np.zeros(values.shape), 200, GAUSSIANS)
    bits = trellis.quantise(values)
    assert bits.shape == (40, 200)
    assert 4**-2 < np.mean((trellis.restore(bits) - values) ** 2) < 0.1  # Lloyd-Max leaves 0.1175


@pytest.mark.parametrize("bits", [0, 1, 7, 60, 149, 150])
def test_each_row_spends_its_bits_by_reverse_water_filling(bits):
    log_variances = np.random.default_rng(bits).normal(0, 3, (8, 30))
    trellis = Trellis(log_variances, bits, GAUSSIANS)
    rates = rates_of(trellis)
    np.testing.assert_allclose(rates.sum(1), bits, atol=0.01)
    for own, errors in zip(rates, log_variances / 2 - rates, strict=True):
        # No bit would do more for another value, but for rounding to eighths.
        assert errors[own < 4.99].max(initial=-99) < errors[own > 0].min(initial=99) + 0.26
    values = np.random.default_rng(1).standard_normal((8, 30), np.float32)
    alone = Trellis(log_variances[5:6], bits, GAUSSIANS)
    packed = trellis.quantise(values)
    np.testing.assert_array_equal(alone.quantise(values[5:6]), packed[5:6])
    np.testing.assert_array_equal(alone.restore(packed[5:6]), trellis.restore(packed)[5:6])


def test_the_priors_sums_are_exact_and_so_the_same_on_any_machine(codec):
    inputs = np.random.default_rng(0).uniform(-80, 80, (3, 1000))
    for name in ("input", "layers.0", "layers.1", "variances"):
        weights, biases = (codec.prior.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        largest = prior.LARGEST * abs(weights).sum(1).max() + abs(biases).max()
        assert 4 * largest * 2 ** (24 + prior.FRACTION_BITS) < 2**53
        own = inputs[:, : weights.shape[1]]
        fixed = [Fraction(round(1024 * value), 1024) for value in own[1].clip(-64, 64)]
        exact = sum(map(Fraction.__mul__, fixed, map(Fraction, weights[7]))) + Fraction(biases[7])
        assert codec.prior._dense(name, own)[1, 7] == exact


def test_layers_are_orthonormal_and_decode_alike_in_any_batch(codec):
    codewords = codec.encode(noise(20, 4, 52, 32), 300, rank=3, **PANEL)
    precoders = codec.decode(codewords)
    np.testing.assert_allclose(
        precoders.mT.conj() @ precoders, np.tile(np.eye(3), (20, 13, 1, 1)), atol=1e-5
    )
    alone = codec.decode(mimolink.Codewords(codewords.header, codewords.packed[17:18]))
    np.testing.assert_allclose(alone[0], precoders[17], atol=1e-4)

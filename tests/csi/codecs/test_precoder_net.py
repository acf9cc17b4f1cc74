import numpy as np
import pytest
from support import Local, noise

import mimolink
from mimolink.csi.codecs.precoder_net import prior
from mimolink.csi.codecs.precoder_net.alignment import LayerAligner
from mimolink.csi.codecs.precoder_net.codec import PrecoderNetCodec
from mimolink.csi.codecs.precoder_net.lowdin import LATER_WEIGHT, nearest_orthonormal
from mimolink.csi.codecs.precoder_net.trellis import (
    EFFICIENCY,
    LEVELS,
    TrellisQuantiser,
    levels_by_turn,
)
from mimolink.csi.coding.archive import from_npz, to_npz
from mimolink.csi.signal.layout import Panel
from mimolink.errors import SetupError
from mimolink.registry import SHIPPED
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.sessions import Runtime

PANEL = {"axes": "sample,ue,subcarrier,antenna", "panel": "2x8x2"}
GAUSSIANS = levels_by_turn(np.random.default_rng(0).standard_normal(LEVELS, np.float32))


@pytest.fixture(scope="module")
def codec(catalogue):
    return Local(catalogue.codecs_named("transnet-uma")[0])


def through_trellis(values, log_variances, bits):
    """The bits, the values that they restore, and each value's rate."""
    trellis = TrellisQuantiser(np.array([0]), np.array([bits]), GAUSSIANS)
    allocation = trellis.allocate(log_variances)
    sent = np.full((len(values), bits + 1), 2, np.uint8)
    trellis.quantise(values, allocation, sent)
    assert (sent[:, :-1] < 2).all() and (sent[:, -1] == 2).all()
    rates = -np.log(1 - allocation.fidelities) / np.log(4) / EFFICIENCY
    return sent, trellis.restore(sent, allocation), rates


def test_the_trellis_beats_the_best_scalar_quantiser():
    values = np.random.default_rng(1).standard_normal((40, 100), np.float32)
    restored = through_trellis(values, np.zeros(values.shape), 200)[1]
    assert 4**-2 < np.mean((restored - values) ** 2) < 0.1  # Lloyd-Max leaves 0.1175


@pytest.mark.parametrize("bits", [0, 1, 7, 60, 149, 150])
def test_each_row_spends_its_bits_by_reverse_water_filling(bits):
    log_variances = np.random.default_rng(bits).normal(0, 3, (8, 30))
    values = np.random.default_rng(1).standard_normal((8, 30), np.float32)
    *_, rates = results = through_trellis(values, log_variances, bits)
    np.testing.assert_allclose(rates.sum(1), bits, atol=0.01)
    for own, errors in zip(rates, log_variances / 2 - rates, strict=True):
        # No bit would do more for another value, but for rounding to eighths.
        assert errors[own < 4.99].max(initial=-99) < errors[own > 0].min(initial=99) + 0.26
    alone = through_trellis(values[5:6], log_variances[5:6], bits)
    for own, whole in zip(alone, results, strict=True):
        np.testing.assert_array_equal(own, whole[5:6])


def test_a_trellis_refuses_more_bits_than_its_values_can_take():
    with pytest.raises(ValueError, match="30 values cannot take 151 bits"):
        through_trellis(np.ones((1, 30), np.float32), np.zeros((1, 30)), 151)


def test_the_priors_sums_are_exact_and_so_the_same_on_any_machine(codec):
    """Against whole numbers, in units of 2^-34."""
    weights, unit = codec.prior.weights, 2.0**-34

    def dense(name, inputs):
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        assert 4 * (64 * abs(weight).sum(1).max() + abs(bias).max()) < 2**53 * unit
        fixed = np.rint(1024 * inputs.clip(-64, 64)).astype(int)
        return (fixed @ (weight.T * 2**24).astype(int) + (bias / unit).astype(int)) * unit

    summaries = np.random.default_rng(0).uniform(-3, 3, (11, 40)).astype(np.float32)
    summaries[:3, 1:] *= 30
    conditions = prior.condition(2, 77, 11)
    hidden = dense("input", np.hstack([summaries, conditions])).clip(0)
    for name in ("layers.0", "layers.1"):
        hidden = hidden + dense(name, hidden).clip(0)
    exact = (weights["log_variances"][2] + 2 * dense("variances", hidden)).clip(-20, 4)
    cells = codec.prior.of_cells(summaries, conditions)
    np.testing.assert_array_equal(cells.log_variances, exact.repeat(2, 1)[:, 1:])
    np.testing.assert_allclose(cells.deviations**2, 2 ** cells.log_variances[:, 1:])


@pytest.mark.parametrize("panel", ["2x8x2", "1x5x3", "2x1x4", "2x3x1", "1x1x1"])
@pytest.mark.parametrize("subbands", [1, 5])
def test_alignment_finds_the_strongest_beam_and_loses_only_each_subbands_phase(panel, subbands):
    panel = Panel.parse(panel)
    precoders, aligner = noise(4, subbands, np.prod(panel), 3), LayerAligner(panel, subbands)
    tokens, fields = aligner.align(precoders)
    restored = aligner.restore(tokens, fields).mT
    turns = np.vecdot(precoders, restored, axis=2)[:, :, None]
    np.testing.assert_allclose(restored, precoders * turns / abs(turns), atol=1e-5)

    first = precoders[..., 0].reshape(4, subbands, *panel)
    mixed = np.fft.fft(first, axis=2)  # the polarisations' sum and difference
    grid = [8 * size if size > 1 else 1 for size in panel[1:]]
    energies = (abs(np.fft.fft2(mixed, grid)) ** 2).sum(1).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(fields[:, 0], energies.reshape(4, -1).argmax(1))


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_layers_become_the_nearest_orthonormal_ones(rank):
    precoders = noise(3, 5, 4, rank)
    precoders[0, :, :, 1:] = precoders[0, :, :, :1] + precoders[0, :, :, 1:] / 100
    weights = LATER_WEIGHT ** np.arange(rank) / np.linalg.norm(precoders, axis=2, keepdims=True)
    left, _, right = np.linalg.svd(precoders * weights, full_matrices=False)
    found = nearest_orthonormal(precoders.mT.astype(complex)).mT
    np.testing.assert_allclose(found, left @ right, atol=1e-4)


@pytest.mark.parametrize(
    "damage",
    [
        {"means.bias": np.zeros(7)},
        {"layers.1.weight": np.zeros((256, 255))},
        {"summary_log_variances": np.full((4, 40), 1e6)},  # past float16
    ],
)
def test_a_prior_that_would_lead_the_loops_out_of_bounds_is_refused(codec, damage):
    files = ModelFolder.open(SHIPPED / "transnet-uma").read()
    files["quantiser.npz"] = to_npz(from_npz(files["quantiser.npz"]) | damage)
    with np.errstate(over="ignore"), pytest.raises(SetupError, match="do not fit its manifest"):
        PrecoderNetCodec("damaged", codec.spec, files, Runtime("cpu"))


def test_layers_are_orthonormal_and_decode_alike_in_any_batch(codec):
    codewords = codec.encode(noise(20, 4, 52, 32), 300, rank=3, **PANEL)
    precoders = codec.decode(codewords)
    np.testing.assert_allclose(
        precoders.mT.conj() @ precoders, np.tile(np.eye(3), (20, 13, 1, 1)), atol=1e-5
    )
    alone = codec.decode(mimolink.Codewords(codewords.header, codewords.packed[17:18]))
    np.testing.assert_allclose(alone[0], precoders[17], atol=1e-4)

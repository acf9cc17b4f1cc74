from unittest.mock import patch

import numpy as np
import pytest
import torch
from support import Local, noise
from torch.utils.flop_counter import FlopCounterMode

import mimolink
from mimolink.csi.codecs.paths.pursuit.priors import KERNELS_FILE
from mimolink.csi.codecs.precoder_net import gain_shape
from mimolink.csi.signal.layout import Panel
from mimolink.errors import InvalidInputError
from mimolink.registry import SHIPPED
from trainer.load import load_network
from trainer.precoder import pursuit_priors as priors
from trainer.precoder.data import LayerData
from trainer.precoder.multipath import draw_multipath
from trainer.precoder.network import sgcs, split_gain
from trainer.precoder.recipe import PrecoderRecipe
from trainer.precoder.train import train_precoder

AXES = "sample,ue,subcarrier,antenna"


def one_path(count, ports, subcarriers, seed):
    """Two UE antennas, and a path to each from a direction and a delay of its own."""
    angles, delays = np.random.default_rng(seed).random((2, count, 2, 1, 1))
    turns = angles * np.arange(ports) + delays * np.arange(subcarriers)[:, None] / 8
    return (np.exp(2j * np.pi * turns) * noise(count, 2, 1, 1, seed=seed)).astype(np.complex64)


def test_one_command_trains_for_another_panel(tmp_path):
    np.save(tmp_path / "csi.npy", one_path(300, 6, 4, seed=0))
    small = {"width": 8, "hidden": 8, "heads": 1, "layer_bits": 32, "epochs": 12, "batch": 64}
    small |= {"prior_width": 16, "layers": 1}
    manifest = train_precoder(
        PrecoderRecipe(out=tmp_path / "own", data=tmp_path / "csi.npy", axes=AXES, **small)
    )
    assert manifest.training.kept_step > 0
    assert list(manifest.validation) == list(manifest.baseline) == [1, 2]
    codec, fresh = mimolink.codec("own", tmp_path), one_path(100, 6, 4, seed=1)
    precoders = codec.decode(codec.encode(fresh, 64, rank=2, axes=AXES))
    error = 1 - mimolink.sgcs(mimolink.eigenvectors(fresh, 2, axes=AXES), precoders)
    assert 10 * np.log10(error) == pytest.approx(-24.1, abs=0.5)
    assert manifest.validation[2][64] < manifest.baseline[2][64] - 3
    with pytest.raises(InvalidInputError, match="trained up to rank 2"):
        codec.encode(noise(2, 3, 4, 6), rank=3, axes=AXES)


def test_other_channels_are_mixed_into_training_alone(tmp_path):
    np.save(tmp_path / "csi.npy", one_path(100, 6, 4, seed=0))
    given = {"data": tmp_path / "csi.npy", "axes": AXES, "layer_bits": 32}
    stopped = patch("trainer.precoder.train.train", side_effect=StopIteration)
    with stopped as train, pytest.raises(StopIteration):
        train_precoder(PrecoderRecipe(out=tmp_path / "own", mix="multipath", **given))
    task = train.call_args.args[0]
    assert (task.samples, len(task.validation.tokens)) == (90 + 50, 10)


def test_the_shipped_network_loads_with_gradients_and_matches_its_codec(catalogue):
    network = load_network("transnet-uma")
    csi = draw_multipath(Panel(2, 8, 2), 13, 64, np.random.default_rng(2))
    ideal = mimolink.eigenvectors(csi, 1, axes=AXES)
    tokens = LayerData.of(ideal, network.spec).tokens[:, 0]
    layer, bits = torch.eye(4)[[0] * 64], torch.full((64,), 117.0)
    torch.manual_seed(0)
    draws = torch.randn(64, network.spec.quantised_values)
    score = sgcs(tokens, network.reconstruct(tokens, layer, bits, draws)).mean()
    score.backward()
    assert all(weight.grad.any() for weight in network.encoder.fully_connected.parameters())
    codec = Local(catalogue.codecs_named("transnet-uma")[0])
    served = codec.decode(codec.encode(csi, 128, rank=1, axes=AXES))
    assert 1 - mimolink.sgcs(ideal, served) == pytest.approx(1 - score.item(), rel=0.06)
    assert load_network(SHIPPED / "transnet-indoor-64").spec.values == 32


def test_training_splits_off_the_gain_as_the_codec_does():
    rng = np.random.default_rng(0)
    values = (
        rng.standard_cauchy((6, 20)).astype(np.float32) * np.logspace(-3, 2, 6, dtype="f")[:, None]
    )
    fidelities = rng.uniform(0.1, 1, (6, 21)).astype(np.float32)
    trained = split_gain(torch.tensor(values), torch.tensor(fidelities))
    np.testing.assert_allclose(gain_shape.split_gain(values, fidelities), trained, rtol=1e-5)


def test_each_side_has_under_a_million_weights_and_ten_mflops():
    network = load_network("transnet-uma")
    inputs = LayerData.of(np.ones((1, 13, 32, 1), np.complex64), network.spec).batch(
        np.zeros(1, int), np.random.default_rng(0)
    )
    with FlopCounterMode(display=False) as counter:
        network(*inputs)
    flops = {name: sum(counts.values()) for name, counts in counter.get_flop_counts().items()}
    for side, other in (("encoder", "decoder"), ("decoder", "encoder")):
        weights = [*getattr(network, side).parameters(), *network.prior.parameters()]
        assert sum(weight.numel() for weight in weights) < 10**6
        assert 10**6 < flops["Global"] - flops[f"PrecoderNet.{other}"] < 10**7


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"panel": "2x16x4", "layer_bits": 16}, "--layer-bits 17 or more"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_training(tmp_path, given, cause):
    recipe = PrecoderRecipe(out=tmp_path / "own", scenario="multipath", samples=12, **given)
    with pytest.raises(InvalidInputError, match=cause):
        train_precoder(recipe)


def test_fitted_priors_make_the_same_channels_cheaper(monkeypatch):
    monkeypatch.setattr(priors, "SAMPLES", 12)
    monkeypatch.setattr(priors, "REPORTS", [(1, 90)])
    ideal, flat = (
        mimolink.eigenvectors(one_path(12, 32, 13, 3), axes=AXES),
        0 * np.load(KERNELS_FILE),
    )
    coder, errors = priors.Coder(priors.PANEL, 13), []
    for knots in (flat, priors.fit_kernels([ideal], flat, rounds=2)):
        coder.kernels = priors.priors.kernel_table(16 * knots, tuple(coder.dictionary.sizes))
        errors.append(1 - mimolink.sgcs(ideal, coder.decode(coder.encode(ideal, 90), 1)))
    assert errors[1] < 0.9 * errors[0]

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from support import nmse_db, noise

import mimolink
from trainer.autoencoder.channels import Autoencoder
from trainer.autoencoder.recipe import AutoencoderRecipe
from trainer.autoencoder.train import train_autoencoder
from trainer.engine.loop import DIVERGED_DB

PANEL = {"precoders": True, "panel": "2x3x1"}
SHORT = {"network": "csinet", "batch": 64, "rate": 0.03}


def beams(count, seed, subbands=2, columns=3):
    """(count, subbands, 2 * columns): one direction, and a phase between the polarisations."""
    across, between = np.random.default_rng(seed).random((2, count, 1, 1, 1))
    turns = across * np.arange(columns) + between * np.arange(2)[:, None]
    ports = np.exp(2j * np.pi * turns).reshape(count, 1, -1) / (2 * columns) ** 0.5
    return (ports * np.sign(noise(count, subbands, 1, seed=seed))).astype(np.complex64)


def sgcs(name, models, layers, bits=None, **options):
    codec = mimolink.codec(name, models)
    return mimolink.sgcs(layers, codec.decode(codec.encode(layers, bits, **PANEL | options)))


@pytest.mark.parametrize(
    ("network", "tokens", "millions"),
    [
        ("csinet", 0, 2.10),
        ("crnet", 0, 2.10),
        ("transnet", 64, 35.72),
        ("transnet-plus", 32, 35.65),
    ],
)
def test_each_network_has_its_published_size_at_a_quarter(network, tokens, millions):
    """A CNN's weights, or the multiply-adds of a transformer's linear layers but for attention."""
    torch.manual_seed(0)
    model = Autoencoder(network, 32, 32, 512)
    size = sum(
        weight.numel() * (tokens if ".linear" in name else 1)
        for name, weight in model.named_parameters()
        if weight.ndim > 1 and "attn" not in name
    )
    assert size / 1e6 == pytest.approx(millions, rel=0.003)
    one_path = 0.5 * torch.eye(4, 2048).view(4, 2, 32, 32)
    assert model(one_path) < DIVERGED_DB


def test_a_network_of_channels_is_served_as_an_imported_one(tmp_path):
    csi = (noise(700, 2) @ noise(2, 16, seed=1)).reshape(-1, 4, 4)
    np.save(data := tmp_path / "csi.npy", csi[100:])
    given = {"data": data, "domain": "angle-delay", "ratio": "1/4", "epochs": 10}
    manifest = train_autoencoder(AutoencoderRecipe(out=tmp_path / "own", **SHORT, **given))
    assert (manifest.kind, manifest.spec.values) == ("imported", 8)
    codec = mimolink.codec("own", tmp_path)
    assert nmse_db(csi[:100], codec.decode(codec.encode(csi[:100], domain="angle-delay"))) < -8


def test_two_more_vendors_train_encoders_for_the_firsts_decoder(tmp_path):
    models, fresh = tmp_path / "models", beams(200, seed=1)
    np.save(data := tmp_path / "layers.npy", beams(1280, seed=0))

    def train(name, **given):
        return train_autoencoder(AutoencoderRecipe(out=models / name, epochs=8, **SHORT, **given))

    first = train("a", data=data, payload="8x1,16x2", **PANEL)
    matched = sgcs("a", models, fresh)
    assert matched > 0.9
    assert matched > sgcs("a", models, fresh, 31) > 0.6
    assert sgcs("a", models, beams(200, 1, subbands=1, columns=2), panel="2x2x1") > 0.8

    mimolink.write_dataset(np.load(data), "a", tmp_path / "a.h5", models=models, **PANEL)
    for name, given in {
        "b": {"from_dataset": tmp_path / "a.h5"},
        "c": {"decoder": models / "a/decoder.onnx", "data": data, **PANEL},
    }.items():
        assert train(name, **given).spec.pairing_id == first.id
        assert sgcs(name, models, fresh) > matched - 0.05


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "nothing to train on"),
        ({"scenario": "uma", "rank": 2}, "--rank has no use without --payload"),
        ({"scenario": "uma", "payload": "all", "ratio": "1/4"}, "--ratio has no use"),
        ({"from_dataset": "a.h5", "mirror": True}, "--mirror has no use"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        AutoencoderRecipe(out="own", **given)

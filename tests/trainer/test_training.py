import csv
import json
import os
import re
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import copy_model, eventually, nmse_db, run, serve_pair, to_frequency

import mimolink
from mimolink.client.processes import free_ports
from mimolink.errors import InvalidInputError
from mimolink.image.tiling import to_tiles
from mimolink.registry import SHIPPED
from mimolink.runtime.folder import ModelFolder
from trainer.csi import train as csi_training
from trainer.csi.recipe import CsiRecipe
from trainer.engine.checkpoint import read_history
from trainer.engine.loop import DivergedError
from trainer.image.network import VitMimo
from trainer.image.recipe import ImageRecipe
from trainer.image.settings import Snrs, VitMimoSettings
from trainer.image.task import ImageTask
from trainer.image.train import start_from, train_image

CHECKPOINT = "training/checkpoint.safetensors"
pytestmark = pytest.mark.usefixtures("catalogue")


class TrainedError(Exception):
    """Ends a run before its export, which takes longer than its training."""


@pytest.fixture
def train_only(monkeypatch):
    def train(**settings):
        with pytest.raises(TrainedError):
            csi_training.train_csi(CsiRecipe(**settings))
        return read_history(settings["out"] / CHECKPOINT)

    monkeypatch.setattr(csi_training, "_export", Mock(side_effect=TrainedError))
    return train


@pytest.fixture
def data(tmp_path, indoor):
    np.save(tmp_path / "data.npy", indoor[:, ::4, :6])
    return tmp_path / "data.npy"


def test_tiny_models_are_trained_exported_and_served_at_their_accuracy(tmp_path, photograph):
    csi = to_frequency(mimolink.generate("indoor", 1200, seed=9), 48)[..., :12]
    np.save(tmp_path / "train.npy", csi[:1000])
    np.save(tmp_path / "test.npy", csi[1000:])
    done = run(
        "trainer",
        "csi",
        "--data",
        tmp_path / "train.npy",
        "--test",
        tmp_path / "test.npy",
        "--taps",
        10,
        "--ratio",
        "1/8",
        "--epochs",
        6,
        "--batch",
        64,
        "--hidden",
        32,
        "--out",
        tmp_path / "models/tiny",
    )
    assert done.returncode == 0, done.stderr
    manifest = json.loads(done.stdout)
    assert re.search(r"model gives -1[23]\.\d dB, and paths -1", done.stderr)
    with (tmp_path / "models/tiny/training/curve.csv").open() as file:
        curve = [float(row["validation_db"]) for row in csv.DictReader(file)]
    assert min(curve) < curve[0] - 0.02
    assert (tmp_path / "models/tiny/training/curve.png").stat().st_size > 10_000
    assert (manifest["training"]["samples"], manifest["training"]["steps"]) == (900, 84)

    np.save(tmp_path / "tiles.npy", tiles := to_tiles(photograph))
    sizes = {"width": 18, "hidden": 16, "layers": 1, "antennas": 3, "svd": False, "ratio": "1/48"}
    image = train_image(
        ImageRecipe(
            data=tmp_path / "tiles.npy",
            test=tmp_path / "tiles.npy",
            out=tmp_path / "models/small",
            snr_db=10,
            carrier_share=0.12,
            epochs=8,
            batch=32,
            **sizes,
        )
    )

    with (
        serve_pair(f"--models={tmp_path / 'models'}") as (ue, _),
        mimolink.Link(ue.address) as link,
    ):
        result, unnamed = (link.feedback(csi[1000:], name) for name in ("tiny", None))
        assert (unnamed.codec, unnamed.bits_per_sample) == ("paths", 1024)  # it is no default
        assert manifest["baseline"]["228"] == pytest.approx(-17.5, abs=0.5)  # on other samples
        assert (result.codec, result.bits_per_sample) == ("tiny", 240)
        assert nmse_db(csi[1000:], result.csi) == pytest.approx(manifest["test"]["228"], abs=0.002)
        assert result.nmse_db == pytest.approx(-12.6, abs=0.5)
        received = link.send_image(tiles, 10, "1/48", seed=1)
        assert received.model == "small"
        assert received.psnr_db == pytest.approx(image.test[10], abs=0.7)
        assert received.psnr_db > 17


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, data, train_only):
    settings = {"data": data, "epochs": 8, "batch": 32, "hidden": 16, "seed": 3}
    flags = [
        f"--{name}={value}" for name, value in (settings | {"out": tmp_path / "killed"}).items()
    ]
    with subprocess.Popen([sys.executable, "-m", "trainer", "csi", *flags]) as process:
        path = tmp_path / "killed" / CHECKPOINT
        eventually(lambda: path.exists() and read_history(path).step > 0, 90)
        process.kill()
    assert 0 < read_history(path).step < 112
    for name in ("killed", "unbroken"):
        assert train_only(**settings, out=tmp_path / name).step == 112
    torch.testing.assert_close(
        load_file(path), load_file(tmp_path / "unbroken" / CHECKPOINT), atol=0, rtol=0
    )
    with pytest.raises(InvalidInputError, match=r"other settings \(seed\)"):
        train_only(**settings | {"seed": 4}, out=tmp_path / "killed")


def test_a_full_disk_ends_a_run_with_one_line(tmp_path, data):
    flags = f"csi --data {data} --epochs 1 --out {tmp_path}/model".split()
    command = ["prlimit", "--fsize=20000", sys.executable, "-m", "trainer", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1] == "error: [Errno 27] File too large"
    assert done.returncode == 1 and "Traceback" not in done.stderr


def test_minutes_bound_a_run(tmp_path, data, train_only):
    assert 0.6 <= train_only(data=data, minutes=0.01, out=tmp_path / "a").curve[-1].seconds < 5


def test_compiling_takes_none_of_those_minutes(tmp_path, data, train_only, monkeypatch):
    def slow_to_compile(network):
        waits = iter([1])
        return lambda *batch: time.sleep(next(waits, 0)) or network(*batch)

    monkeypatch.setattr(torch, "compile", slow_to_compile)
    assert train_only(data=data, minutes=0.01, compile=True, out=tmp_path / "a").step > 1


def test_divergence_stops_with_the_last_good_checkpoint(tmp_path, data, train_only):
    with pytest.raises(DivergedError, match="lower --rate"):
        train_only(data=data, rate=1e4, out=tmp_path / "a")
    assert all(
        tensor.isfinite().all() for tensor in load_file(tmp_path / "a" / CHECKPOINT).values()
    )
    assert read_history(tmp_path / "a" / CHECKPOINT).curve[-1].validation_db < 0


def test_fine_tuning_starts_at_the_parents_accuracy(tmp_path, train_only):
    settings = {"scenario": "indoor", "samples": 2000, "epochs": 0.1}
    tuned = train_only(**settings, start_from="transnet-indoor-64", out=tmp_path / "a")
    fresh = train_only(**settings, preset="transnet-indoor-64", out=tmp_path / "b")
    assert tuned.curve[0].validation_db == pytest.approx(-16.1, abs=0.7)
    assert tuned.curve[0].validation_db < fresh.curve[0].validation_db - 0.7


def test_an_image_model_starts_at_its_parents_accuracy(photograph, catalogue):
    start_from(ModelFolder.open(SHIPPED / "vit-mimo-12"), network := VitMimo(VitMimoSettings()))
    tiles = to_tiles(photograph)
    (batch,) = ImageTask(network, tiles, tiles, Snrs(10, 10)).validation_batches()
    served = catalogue.images.models()[0].mean_psnr_db(tiles, 10)
    assert -network(*batch).item() == pytest.approx(served, abs=0.5)


def test_fine_tuning_does_not_first_undo_an_image_model(tmp_path, photograph, monkeypatch):
    monkeypatch.setattr("trainer.image.train._export", Mock(side_effect=TrainedError))
    np.save(tmp_path / "tiles.npy", to_tiles(photograph))
    settings = {"start_from": "vit-mimo-12", "epochs": 1, "batch": 32}
    with pytest.raises(TrainedError):
        train_image(ImageRecipe(data=tmp_path / "tiles.npy", out=tmp_path / "a", **settings))
    curve = read_history(tmp_path / "a" / CHECKPOINT).curve
    assert max(point.validation_db for point in curve) < curve[0].validation_db + 0.3


def test_a_run_that_gains_nothing_says_so(tmp_path, data, train_only, capsys):
    assert train_only(data=data, epochs=1, rate=0.1, out=tmp_path / "a").best_step == 0
    assert "keeps its starting weights" in capsys.readouterr().err


@pytest.mark.parametrize("change", [{"carrier_share": 0}, {"ratio": "1/8"}])
def test_another_code_keeps_the_parents_layers_and_starts_as_its_own_pca(photograph, change):
    tiles, parent = to_tiles(photograph)[::4], ModelFolder.open(SHIPPED / "vit-mimo-12")
    same, other = VitMimo(VitMimoSettings()), VitMimo(VitMimoSettings(**change))
    other.start_as_pca(torch.tensor(tiles) / 255)
    (batch,) = ImageTask(other, tiles, tiles, Snrs(10, 10)).validation_batches()
    alone = other(*batch).item()
    for network in (same, other):
        start_from(parent, network)
    assert other(*batch).item() == pytest.approx(alone, abs=0.01)
    torch.testing.assert_close(
        *(network.decoder.transformer.layers.state_dict() for network in (same, other))
    )


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "heads": 8, "rate": 2e-3}])
def test_training_learns_a_curve_that_no_linear_code_can(tmp_path, train_only, settings):
    delays = np.random.default_rng(0).uniform(0, 7, (2000, 1, 1))
    np.save(tmp_path / "a.npy", np.sinc(np.arange(8) - delays) * np.ones((2, 1), np.complex64))
    small = {"beams": 0, "ratio": "1/8", "hidden": 32, "epochs": 4, "batch": 64}
    curve = train_only(
        data=tmp_path / "a.npy", domain="angle-delay", out=tmp_path / "a", **small | settings
    ).curve
    assert curve[-1].validation_db < curve[0].validation_db - 3


def test_two_processes_train_as_one_does(tmp_path, data, train_only):
    settings = {"data": data, "epochs": 2, "batch": 64, "hidden": 16}
    flags = [f"--{name}={value}" for name, value in (settings | {"out": tmp_path / "two"}).items()]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_ports(1)[0]}"]
    done = run(
        "torch.distributed.run",
        *launch,
        "-m",
        "--",
        "trainer",
        "csi",
        *flags,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["training"]["steps"] == 14
    two, one = (
        read_history(tmp_path / "two" / CHECKPOINT),
        train_only(**settings, out=tmp_path / "one"),
    )
    np.testing.assert_allclose(
        [p.validation_db for p in two.curve], [p.validation_db for p in one.curve], atol=0.02
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "nothing to train on"),
        ({"scenario": "indoor", "samples": 5}, "at least 10 samples"),
        ({"scenario": "indoor", "start_from": "vit-mimo-12"}, "no csi model"),
        (
            {"scenario": "indoor", "start_from": "transnet-indoor-16", "ratio": "1/4"},
            "settles ratio",
        ),
    ],
)
def test_bad_recipes_are_refused(tmp_path, settings, cause):
    with pytest.raises(InvalidInputError, match=cause):
        csi_training.train_csi(CsiRecipe(out=tmp_path / "a", **settings))


def test_a_model_that_is_not_this_runs_is_never_overwritten(tmp_path):
    with pytest.raises(InvalidInputError, match="already holds a model"):
        csi_training.train_csi(
            CsiRecipe(scenario="indoor", out=copy_model("transnet-indoor-64", tmp_path / "a"))
        )

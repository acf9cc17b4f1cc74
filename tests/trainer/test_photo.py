from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from mimolink.image.photo.transform import lapped_dct
from mimolink.image.photo.variances import Codebook
from mimolink.registry import SHIPPED
from mimolink.runtime.folder import ModelFolder
from trainer.engine.checkpoint import read_history
from trainer.image.photo import train
from trainer.image.photo.network import PhotoNetwork, line_transform
from trainer.image.photo.recipe import PhotoRecipe
from trainer.image.photo.screens import render_screen
from trainer.image.photo.settings import PhotoSettings
from trainer.image.photo.task import PhotoTask
from trainer.image.recipe import ImageRecipe
from trainer.image.train import train_image


@pytest.fixture
def folder(tmp_path):
    """Text, on which a denoiser gains soonest."""
    (folder := tmp_path / "photographs").mkdir()
    for number in range(4):
        Image.fromarray(render_screen(np.random.default_rng(number))).save(folder / f"{number}.png")
    return folder


def test_the_networks_transform_is_the_codecs():
    plane, matrix = np.random.default_rng(0).random((48, 48), np.float32), line_transform(3).numpy()
    expected = lapped_dct(plane[None])[0, 1, 2].reshape(16, 16)
    np.testing.assert_allclose((matrix @ plane @ matrix.T)[16:32, 32:], expected, atol=1e-5)


def test_fine_tuning_starts_from_the_shipped_denoiser(photograph, monkeypatch):
    monkeypatch.setattr("trainer.image.photo.task.VALIDATION_BATCHES", 2)
    parent, settings = ModelFolder.open(SHIPPED / "vit-mimo-photo"), PhotoSettings()
    codebook = train._start_from(parent, network := PhotoNetwork(settings), settings)
    images = [photograph, render_screen(np.random.default_rng(99))]
    batches = PhotoTask(network, Codebook.from_bytes(codebook), images, images).validation_batches()
    with torch.no_grad():
        assert np.mean([network(*batch) for batch in batches]) == pytest.approx(-2.77, abs=0.2)


def test_a_short_run_learns(tmp_path, folder, monkeypatch):
    monkeypatch.setattr("trainer.image.photo.task.VALIDATION_BATCHES", 4)
    monkeypatch.setattr("trainer.engine.loop.VALIDATIONS", 1)
    monkeypatch.setattr(train, "_export", Mock(side_effect=InterruptedError))
    sizes = {"spectra": 8, "width": 16, "heads": 1, "hidden": 16, "filters": 32, "stages": 1}
    schedule = {"layers": 1, "epochs": 4, "batch": 1, "rate": 0.015}
    with pytest.raises(InterruptedError):
        train.train_photo(PhotoRecipe(data=folder, out=tmp_path / "a", **sizes, **schedule))
    curve = read_history(tmp_path / "a/training/checkpoint.safetensors").curve
    assert curve[0].validation_db == 0 and curve[-1].validation_db < -0.2


def test_the_tile_trainer_holds_out_whole_photographs(tmp_path, monkeypatch):
    shades = np.arange(12, dtype=np.uint8)[:, None, None, None] * np.ones((64, 96, 3), np.uint8)
    np.save(tmp_path / "photographs.npy", shades)
    monkeypatch.setattr("trainer.image.train.ImageTask", task := Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        train_image(
            ImageRecipe(data=tmp_path / "photographs.npy", out=tmp_path / "a", bypass=False)
        )
    _, training, validation, _ = task.call_args.args
    assert len(validation) == 6 and not np.isin(validation, training).any()

"""Training on an uncalibrated radio's reports."""

from dataclasses import replace

import numpy as np
import pytest
from support import Local, nmse_db, to_frequency

from mimolink.channels.impairments import Impairments, Radio
from mimolink.csi.compose.calibrated import CalibratedCodec
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Panel
from mimolink.registry.catalogue import Catalogue
from trainer.csi.calibration import calibration_for
from trainer.csi.recipe import CsiRecipe
from trainer.csi.train import train_csi

AXES = {"axes": "sample,subcarrier,antenna"}


@pytest.fixture(scope="module")
def shipped(catalogue):
    return Local(catalogue.codecs_named("transnet-indoor-16")[0])


def error_db(codec, observed, truth):
    return nmse_db(truth, codec.decode(codec.encode(observed, **AXES)))


def test_a_testbeds_model_is_calibrated_fine_tuned_and_served(tmp_path, indoor, shipped):
    radio = Radio(Impairments.parse("all"), 64, 32, 1, 1)
    observed, truth = radio.observe(to_frequency(indoor[:432], 64))
    np.save(tmp_path / "reports.npy", observed[:400])
    recipe = CsiRecipe(
        out=tmp_path / "models/roof",
        data=tmp_path / "reports.npy",
        panel="1x32x1",
        epochs=1,
        batch=64,
    )
    assert train_csi(recipe).training.started_from.startswith(shipped.name)
    codec = Local(Catalogue(tmp_path / "models").codecs_named("roof")[0])
    assert error_db(codec, observed[400:], truth[400:]) == pytest.approx(-24.7, abs=0.5)
    assert error_db(shipped, observed[400:], truth[400:]) > -6


def test_a_perfect_line_is_left_alone(indoor, shipped):
    source = CsiSource.of(to_frequency(indoor[:24], 32), panel="1x32x1", **AXES)
    assert calibration_for(source.read(), source.layout, shipped.spec) is None


def test_a_dual_polarised_panel_is_mixed_into_a_line(shipped):
    rng, (rows, _, column, row) = np.random.default_rng(0), np.indices((32, 2, 8, 2), sparse=True)
    delays, across, down = rng.random((3, 60, 2, 1, 1, 1, 1))
    waves = np.exp(2j * np.pi * (across * column + down * row - delays * rows / 8))
    gains = (
        rng.normal(size=(60, 2, 1, 2, 1, 1, 2)) @ [1, 1j] * np.reshape([1, 0.3], (2, 1, 1, 1, 1))
    )
    radio = Radio(Impairments.parse("gain,phase"), 32, 32, 1, 1)
    csi = radio.observe((gains * waves).sum(1).reshape(60, 32, 32))[0]
    layout = CsiSource.of(csi, panel="2x8x2", **AXES).layout
    calibration = calibration_for(csi[:40], layout, shipped.spec)
    assert calibration.panel == Panel(2, 8, 2)
    mixed, unmixed = (
        error_db(Local(CalibratedCodec(shipped.codec, each)), csi[40:], csi[40:])
        for each in (calibration, replace(calibration, mixing=None))
    )
    assert mixed < unmixed - 3

import json

import numpy as np
import pytest
from support import noise, psnr_db
from typer.testing import CliRunner

from mimolink.__main__ import app
from mimolink.image.tiling import to_tiles
from mimolink.report import coded_link, photographs, separate
from mimolink.report.coded_link import CodedLink
from mimolink.report.rows import flattened


def test_linear_fit_scores_the_components_of_its_own_tiles(tmp_path, photograph, monkeypatch):
    monkeypatch.setattr("mimolink.report.images.REPORTED_SNRS_DB", (5, 10))
    monkeypatch.setattr("mimolink.report.images.find_spec", lambda _: None)
    monkeypatch.setattr("mimolink.report.page._write_figures", lambda *_: [])
    monkeypatch.setattr(
        "mimolink.report.contents.joint_section", lambda *_: photographs.Section("joint", "", "")
    )
    windows = np.lib.stride_tricks.sliding_window_view(photograph[:, 64:], (32, 32, 3))
    np.save(tmp_path / "fit.npy", windows[::6, ::6].reshape(-1, 32, 32, 3))
    np.save(tmp_path / "test.npy", to_tiles(photograph[:, :64]))
    flags = f"--images {tmp_path}/test.npy --linear-fit {tmp_path}/fit.npy --out {tmp_path}"
    CliRunner().invoke(app, f"report {flags}", catch_exceptions=False)
    rows = json.loads((tmp_path / "report.json").read_text())["images"]["psnr"]
    figures = [row["linear_psnr_db"] for row in rows if row["snr_db"] == 10]
    assert figures == pytest.approx([27.04, 29.78, 33.75], abs=0.3)


def test_the_search_of_qualities_finds_what_a_scan_does(photograph):
    pytest.importorskip("av", reason="needs mimolink[hevc]")
    image, budgets = photograph[100:132, 200:232], np.array([0, 90, 60, 200])
    (ladder,) = separate.Ladder.hevc(image)
    scanned = separate.best_psnr_db(image[None], budgets[:, None])[:, 0]
    assert list(map(ladder.best_psnr_db, budgets)) == pytest.approx(scanned, abs=0.3)


@pytest.mark.parametrize("snr_db", [1, 10, 19])
def test_the_real_code_comes_within_a_quarter_of_capacity(snr_db):
    channel = noise(1, 2, 2)
    link = CodedLink.choose(channel[0], snr_db, 100_000)
    assert 0.75 < 8 * link.payload_bytes / 100_000 / separate.capacity(channel, snr_db)[0] < 0.95
    gains = np.linalg.svdvals(channel[0]) ** 2 / (2 * 10 ** (-snr_db / 10))
    assert np.sum(10 ** (np.array(link.snrs_db) / 10) / gains) == pytest.approx(2, rel=1e-4)


def test_the_real_code_has_a_cliff_and_the_model_has_none(catalogue, photograph, monkeypatch):
    pytest.importorskip("sionna", reason="needs mimolink[sionna]")
    monkeypatch.setattr(photographs, "REPORTED_SNRS_DB", (10,))
    monkeypatch.setattr(photographs, "TRUE_SNRS_DB", (7, 10))
    monkeypatch.setattr(coded_link, "ITERATIONS", (30,))
    image = photograph[100:196, 200:296]
    model = catalogue.images.find("1/12", "vit-mimo-photo")
    section = photographs.photographs_section([image], "one", [model])
    (row,), (worse, right) = map(flattened, section.tables.values())
    assert right["psnr_db"] == row["psnr_db"] > worse["psnr_db"] > row["psnr_db"] - 3
    assert row["psnr_db"] > right["jpeg_ldpc_psnr_db"] > row["psnr_db"] - 6
    mean_colour = psnr_db(image, np.rint(image.mean((0, 1))))
    assert worse["jpeg_ldpc_psnr_db"] == pytest.approx(mean_colour)

import json
import re

import numpy as np
import pytest
from support import cli, nmse_db, psnr_db

import mimolink
from mimolink.image.model import reporting_channels
from mimolink.image.tiling import to_tiles
from mimolink.report import separate
from mimolink.report.intervals import mean
from mimolink.report.linear import LinearScheme
from mimolink.report.precoding import _savings


@pytest.mark.parametrize(("snr_db", "bits"), [(1, 2.35), (10, 5.73), (19, 10.72)])
def test_mean_capacity_of_two_by_two_rayleigh(snr_db, bits):
    assert separate.capacity(reporting_channels(20_000, 2), snr_db).mean() == pytest.approx(
        bits, abs=0.04
    )


def test_water_filling_leaves_a_weak_stream_empty():
    assert separate.capacity(np.diag([1, 0.1])[None], 0) == pytest.approx([np.log2(1 + 2 / 2)])


def test_hevc_gains_with_its_budget_from_the_mean_colour(photograph):
    pytest.importorskip("av", reason="needs mimolink[hevc]")
    tiles = to_tiles(photograph)[100:103]
    nothing, little, much = separate.best_psnr_db(tiles, np.array([[0], [60], [600]]).repeat(3, 1))
    assert nothing == pytest.approx([psnr_db(tile, np.rint(tile.mean((0, 1)))) for tile in tiles])
    assert (nothing + 3 < little).all() and (little + 5 < much).all()


def test_the_linear_scheme_matches_theory_on_white_noise():
    tiles = np.random.default_rng(0).normal(128, 30, (200, 32, 32, 3)).round().astype(np.uint8)
    scheme = LinearScheme.__new__(LinearScheme)
    scheme._mean, scheme._variances, scheme._components = 128.0, np.full(3072, 900.0), np.eye(3072)
    error = 900 * (2 / 3 + 1 / 3 / (1 + 10 / 2))  # a third is sent, at an SNR of 5 on each stream
    figure = scheme.psnrs_db(tiles, np.tile(np.eye(2), (200, 1, 1)), 256, 10).mean()
    assert figure == pytest.approx(10 * np.log10(255**2 / error), abs=0.03)


def test_savings_are_against_the_baselines_best_combinations():
    points = [
        ("etype2", 100, 0.8),
        ("etype2", 200, 0.7),
        ("etype2", 300, 0.99),
        ("a", 40, 0.7),
        ("a", 80, 0.9),
    ]
    easy = np.linspace(-0.005, 0.005, 10)  # a sample that is easy for one codec is so for all
    rows = [{"codec": c, "bits_per_sample": b, "sgcs": mean(s + easy)} for c, b, s in points]
    first, last = _savings(rows)
    assert (first["etype2_bits"], last["etype2_bits"], last["a_saving_percent"]) == (100, 300, None)
    assert first["a_saving_percent"].interval == pytest.approx((40, 40))


def test_the_whole_report(tmp_path, indoor, photograph):
    np.save(tmp_path / "csi.npy", indoor[:6])
    np.save(tmp_path / "tiles.npy", to_tiles(photograph)[100:106])
    flags = {
        "indoor": "csi.npy",
        "precoding": "csi.npy",
        "images": "tiles.npy",
        "out": ".",
    }
    names = ("transnet-indoor-16", "transnet-indoor-64", "etype2", "vit-mimo-24", "vit-mimo-12")
    files = (f"--{flag}={tmp_path / name}" for flag, name in flags.items())
    cli("report", *files, *(f"--codec={name}" for name in names))
    results = json.loads((tmp_path / "report.json").read_text())
    assert list(results) == ["csi_indoor", "precoding", "images", "joint"]
    codec, row = (
        mimolink.codec("transnet-indoor-16"),
        results["csi_indoor"]["by_ratio"][0],
    )
    assert row["nmse_db"] == pytest.approx(
        nmse_db(indoor[:6], codec.decode(codec.encode(indoor[:6]))), abs=1e-3
    )
    assert (row["ratio"], row["published_nmse_db"]) == ("1/16", -15.70)
    *limited, perfect = results["joint"]["psnr"]
    assert min(row["downlink_psnr_db"] for row in limited) < perfect["downlink_psnr_db"] - 0.5
    page = (tmp_path / "report.html").read_text()
    plots = {path.stem for path in tmp_path.glob("*.png")}
    assert page.count("<img") == len(plots) == 13
    for suffix in ("pdf", "csv"):
        assert set(re.findall(rf'href="(\S+)\.{suffix}"', page)) == plots
        assert {path.stem for path in tmp_path.glob(f"*.{suffix}")} == plots

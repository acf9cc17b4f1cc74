"""Which curves a report has, and on which samples."""

import numpy as np
import pytest
from support import ROOT, Local, copy_model, nmse_db, noise

import mimolink
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.signal.throughput import single_user_rates
from mimolink.csi.signal.transforms import unit_response
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.image.tiling import to_tiles
from mimolink.report import csi_sets, joint, page
from mimolink.report.csi import csi_section
from mimolink.report.csi_sets import CsiSet
from mimolink.report.precoding import _throughput_rows, precoding_section

IN_FREQUENCY = {"axes": "sample,subcarrier,antenna"}


def test_codec_chooses_the_curves_among_a_users_models_and_ours(tmp_path, indoor):
    copy_model("transnet-indoor-64", tmp_path / "models" / "a", tweak=1, name="1e5")
    file = tmp_path / "<i>$a$.npy"
    np.save(file, np.concatenate([indoor[:5], np.zeros_like(indoor[:1])]))
    tables = mimolink.write_report(
        tmp_path,
        data=file,
        precoding=indoor[:3],
        codec=["1e5", "etype2"],
        models=tmp_path / "models",
    )
    own, codebook = tables["csi_data"]["full_budget"]
    codec = mimolink.codec("transnet-indoor-64")
    expected = nmse_db(indoor[:5], codec.decode(codec.encode(indoor[:5])))
    assert own["nmse_db_low"] < own["nmse_db"] == pytest.approx(expected, abs=1e-3)
    assert (own["codec"], codebook["codec"], codebook["nmse_db"]) == ("1e5", "etype2", None)
    assert [(row["codec"], row["ratio"]) for row in tables["csi_data"]["by_ratio"]] == [
        ("1e5", "1/64")
    ]
    assert "1e5_saving_percent" in tables["precoding"]["savings"][0]
    lines = (tmp_path / "precoding-sgcs-rank-1.csv").read_text().splitlines()
    assert {line.split(",")[0] for line in lines} == {"curve", "'1e5", "etype2"}
    html = (tmp_path / "report.html").read_text()
    assert "bits_<wbr>per_<wbr>sample" in html
    assert "&lt;i&gt;$a$.npy" in html and "<i>" not in html


@pytest.mark.parametrize(
    ("codec", "error", "message"),
    [
        ("pahts", UnknownModelError, "no codec is named 'pahts'. There are .*paths.*--models"),
        ("etype2", InvalidInputError, "fits --data. etype2 is defined for .* has 3"),
        (["paths", "etype2"], InvalidInputError, "can show etype2. .* has 3"),
        ("vit-mimo-photo", InvalidInputError, "can show vit-mimo-photo. .*--photos"),
    ],
)
def test_a_codec_that_cannot_be_shown_is_refused_at_once(tmp_path, codec, error, message):
    with pytest.raises(error, match=message):
        mimolink.write_report(tmp_path / "out", data=noise(4, 8, 3), codec=codec, **IN_FREQUENCY)
    assert not (tmp_path / "out").exists()


def test_drawn_baselines_are_fitted_alike_whatever_is_scored(monkeypatch):
    monkeypatch.setattr(csi_sets, "FITTING_SAMPLES", 100)
    (few,), (many,) = (CsiSet.of_scenario("indoor", None, count).folds() for count in (2, 20))
    assert (len(few.scored), len(many.scored), len(few.fitting)) == (2, 20, 100)
    assert np.array_equal(few.fitting, many.fitting)


@pytest.mark.parametrize("samples", [2, 30, None])
def test_a_files_baselines_are_fitted_on_all_the_other_halfs_ues(samples):
    csi = noise(7, 10, 4, 2)
    data = CsiSet.read(mimolink.CsiSource.of(csi, axes="sample,time,subcarrier,antenna"), samples)
    first, second = data.folds()
    assert np.array_equal(first.fitting, csi[3:].reshape(-1, 4, 2))
    assert np.array_equal(second.fitting, csi[:3].reshape(-1, 4, 2))
    assert np.array_equal(first.scored, data.csi[data.ues < 3])
    assert np.array_equal(second.scored, data.csi[data.ues >= 3])


def test_a_few_samples_of_a_file_still_meet_both_transform_coders(catalogue):
    data = CsiSet.read(mimolink.CsiSource.of(noise(64, 4, 2), **IN_FREQUENCY), 4)
    rows = csi_section(data, [catalogue.fallback]).tables["by_bits"]
    assert {row["codec"] for row in rows} == {
        "paths",
        "plain transform coder",
        "fitted transform coder",
    }


def test_paths_is_not_scored_on_noise_that_it_would_leave_out(catalogue):
    csi = 1 + 0.1 * noise(4, 16, 8)  # one path, at an SNR of 20 dB
    data = CsiSet.read(mimolink.CsiSource.of(csi, **IN_FREQUENCY))
    (row,) = csi_section(data, [catalogue.fallback]).tables["full_budget"]
    assert row["nmse_db"].value < -30


def test_no_ue_is_served_beside_its_later_self(catalogue):
    still = noise(4, 1, 13, 8)

    def sum_rates(csi):
        data = CsiSet.read(mimolink.CsiSource.of(csi, axes="sample,time,subcarrier,antenna"))
        rows = precoding_section(data, [catalogue.registered["type1"]]).tables["throughput"]
        return [row["4_ues"].value for row in rows]

    assert sum_rates(still.repeat(4, 1)) == pytest.approx(sum_rates(still))


def test_fed_back_csi_meets_the_draws_of_perfect_csi(catalogue, photograph):
    codecs = catalogue.codecs_named("transnet-indoor-8")
    section = joint.joint_section(to_tiles(photograph), catalogue.images.models()[0], codecs)
    best, _, worst, _ = section.tables["psnr"]
    for way in joint.DIRECTIONS:
        assert best[f"{way}_change_db"].interval == pytest.approx((0, 0), abs=0.008)
    assert worst["uplink_change_db"].value < -0.05


def test_one_ues_throughput_is_that_of_rank_auto(catalogue):
    csi = mimolink.generate("outdoor", 3, seed=2, ue_antennas=2)
    data, codec = CsiSet.read(mimolink.CsiSource.of(csi)), catalogue.fallback
    *_, row = _throughput_rows(data, Precoders("auto").ideal(csi, data.layout), [codec])
    precoders = Local(codec).decode(
        Local(codec).encode(csi, 176, rank="auto", snr_db=row["snr_db"])
    )
    rates = single_user_rates(unit_response(csi, data.layout), precoders, row["snr_db"])
    assert row["one_ue"].value == pytest.approx(rates.mean())


def test_an_imported_network_is_in_every_table_that_its_shape_suits(tmp_path, monkeypatch):
    monkeypatch.setattr("mimolink.report.page._write_figures", lambda *_: [])
    source = mimolink.CsiSource.of(noise(64, 8, 4), axes="sample,angle,delay")
    models = ROOT / "tests" / "stored" / "format-2" / "imported" / "models"
    tables = mimolink.write_report(
        tmp_path, data=source, precoding=source, codec="floats", models=models, samples=4
    )
    for section in tables.values():
        for name in section.keys() - {"about", "left_out", "panel", "subbands"}:
            assert "floats" in {row["codec"] for row in section[name]}
    (row,) = tables["csi_data"]["by_ratio"]
    assert row["ratio"] == "3/16"
    assert row["pca_nmse_db"] == pytest.approx(10 * np.log10(1 - 6 / 32), abs=0.6)  # white noise


def test_precoding_states_its_panel_and_subbands_and_what_it_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_write_figures", lambda *_: [])
    csi = noise(2, 32, 32)

    def section(csi, **flags):
        return mimolink.write_report(tmp_path, precoding=csi, **flags, **IN_FREQUENCY)["precoding"]

    with pytest.raises(InvalidInputError, match="Give --subbands 13"):
        section(csi, codec="transnet-uma", panel="2x8x2")
    stated = section(csi, codec="transnet-uma", panel="2x8x2", subbands=13)
    assert (stated["panel"], stated["subbands"]) == ("2x8x2", 13)
    assert stated["by_bits"] and stated["throughput"][-1]["codec"] == "transnet-uma"
    assert "The panel is 2x8x2" in (tmp_path / "report.html").read_text()
    assumed = section(csi[:, :8, :4])
    assert assumed["panel"] is None and "a linear array of 4 antennas" in assumed["about"]
    assert "is for a 2x8x2 panel" in assumed["left_out"]["transnet-uma"]
    assert "--codec" in assumed["left_out"]["transnet-indoor-*"]

"""Collecting CSI, and new models arriving at running services."""

import numpy as np
import pytest
from support import copy_model, eventually, serve_pair, to_frequency

import mimolink
from mimolink.csi.io.source import CsiSource
from mimolink.csi.io.stored import find_csi_files

pytestmark = pytest.mark.usefixtures("catalogue")


def collected(folder):
    return np.concatenate([CsiSource.open(file).read() for file in find_csi_files(folder)])


def test_either_side_may_get_a_new_model_first(tmp_path, outdoor):
    ue_models, bs_models, csi = tmp_path / "ue", tmp_path / "bs", outdoor[:4]
    ue_models.mkdir()
    bs_models.mkdir()
    flags = [f"--models={ue_models}", "--max-nmse-db=-3"]

    def roll_out(service, folder, shipped, tweak):
        copy_model(shipped, folder / "site", tweak, name="site", default=True)
        model_id = mimolink.codec("site", folder).id
        eventually(lambda: service.metric("mimolink_model_info", id=model_id) == 1)

    with (
        serve_pair(ue=flags, bs=[f"--models={bs_models}"]) as (ue, bs),
        mimolink.Link(bs.address) as bs_link,
        mimolink.Link(ue.address) as link,
    ):

        def used(codec=None):
            result, codewords = link.feedback(csi, codec), link.encode(csi, codec)
            np.testing.assert_array_equal(bs_link.decode(codewords), result.csi)
            return result.codec, result.bits_per_sample

        roll_out(ue, ue_models, "transnet-outdoor-32", 1)
        assert used() == ("transnet-indoor-16", 1024)
        roll_out(bs, bs_models, "transnet-outdoor-32", 1)
        assert "site" in link.encode(csi).header.codec
        roll_out(bs, bs_models, "transnet-outdoor-16", 2)
        assert used("site") == ("site", 512)
        roll_out(ue, ue_models, "transnet-outdoor-8", 3)
        assert used("site") == ("site", 512)
        roll_out(bs, bs_models, "transnet-outdoor-8", 3)
        assert used() == ("site", 1024)

        (bs_models / "site/decoder.onnx").write_bytes(b"half")
        eventually(lambda: "damaged or half copied" in bs.log())
        assert bs.metric("mimolink_model_reload_failures_total") >= 1
        assert used() == ("site", 1024)


def test_collection_keeps_the_monitored_share_within_its_size(tmp_path, indoor):
    (tmp_path / "32x32").mkdir()
    np.save(users_own := tmp_path / "32x32/a.npy", indoor[:1])
    flags = {"ue": ["--monitor-share=0.5"], "bs": [f"--collect={tmp_path}", "--collect-mib=2"]}
    with serve_pair(**flags) as (ue, bs), mimolink.Link(ue.address) as link:
        for part in np.split(indoor[:40], 4):
            link.feedback(part, "transnet-indoor-16")
        eventually(lambda: len(collected(tmp_path)) == 21)
        np.testing.assert_array_equal(collected(tmp_path)[1:], indoor[np.r_[:10, 20:30]])
        assert bs.metric("mimolink_nmse_samples_total") == 20

        for scale in (2, 3, 4):
            link.feedback(indoor * scale, "transnet-indoor-16")
        response = to_frequency(indoor[:2], 32)
        for _ in range(2):
            link.feedback(response, "paths", domain="frequency")
    files = find_csi_files(tmp_path)
    assert users_own in files
    assert (
        1.2 * 2**20 < sum(file.stat().st_size for file in files if file != users_own) <= 2 * 2**20
    )
    (last,) = (source for file in files if (source := CsiSource.open(file)).layout.in_frequency)
    np.testing.assert_array_equal(last.read(), response)


def test_a_downlink_image_uses_the_version_that_both_ends_have(tmp_path, photograph):
    copy_model("vit-mimo-12", tmp_path / "newer", tweak=1)
    channel = mimolink.FedBack(mimolink.generate("indoor", 1, seed=8, ue_antennas=2), "downlink")
    with serve_pair(bs=[f"--models={tmp_path}"]) as (ue, _), mimolink.Link(ue.address) as link:
        assert link.send_image(photograph[:32, :64], seed=1, channel=channel).psnr_db > 28


def test_each_codec_is_monitored_and_a_panels_geometry_is_collected(tmp_path, indoor, outdoor):
    flags = {"ue": ["--monitor-share=0.5"], "bs": [f"--collect={tmp_path}"]}
    with serve_pair(**flags) as (ue, bs), mimolink.Link(ue.address) as link:
        used = [link.feedback(sample).codec for sample in [indoor[0], outdoor[0]] * 4]
        assert used[:2] == ["transnet-indoor-16", "paths"]
        assert [bs.metric("mimolink_nmse_samples_total", codec=name) for name in used[:2]] == [2, 2]
        geometry = {"panel": "2x8x2", "subcarriers": "-20..-5,5..20", "domain": "frequency"}
        sent = CsiSource.of(to_frequency(indoor[:2], 32), **geometry)
        link.feedback(sent, "etype2")
    (folder,) = tmp_path.glob("32x32-2x8x2-*")
    assert CsiSource.open(folder).layout == sent.layout

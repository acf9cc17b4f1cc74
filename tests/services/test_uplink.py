"""Reports as symbols, and with check bits, through real services and the commands."""

from dataclasses import replace

import numpy as np
import pytest
from support import cli, nmse_db

import mimolink
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.uplink.channel import cross

PATHS = mimolink.codec("paths", device="cpu")
AIR = {"uplink_symbols": 48, "uplink_snr_db": 6, "uplink": "fading"}
SIMULATED = {"uplink_true_snr_db": 2, "seed": 7}


@pytest.fixture(scope="module")
def walks():
    return mimolink.generate("outdoor", 2, 5, steps=36, speed_kmh=3)


@pytest.mark.parametrize(("scheme", "track"), [("separate", False), ("joint", True)])
def test_the_services_and_the_halves_agree(pair, link, bs_link, walks, scheme, track):
    options = AIR | {"uplink_scheme": scheme, "track": track, "rank": 1}
    options["axes"] = "sample,time,angle,delay"
    names = ("mimolink_checked_reports_total", "mimolink_failed_reports_total")
    before = [pair[1].metric(name, scheme=scheme) for name in names]
    whole = link.feedback(walks, "paths", **options, **SIMULATED)
    after = [pair[1].metric(name, scheme=scheme) for name in names]
    assert np.subtract(after, before).tolist() == [72, whole.failed.sum()]
    assert 5 < whole.failed.sum() < 65
    ideal = mimolink.eigenvectors(walks, axes=options["axes"])
    assert whole.sgcs == pytest.approx(mimolink.sgcs(ideal, whole.csi), abs=1e-5)

    sent = link.transmit(walks, "paths", **options)
    np.testing.assert_allclose(sent.symbols, PATHS.transmit(walks, **options).symbols, atol=1e-4)
    arrived = cross(sent.symbols, Uplink(48, 2, "fading", seed=7))
    for receiver in (bs_link, PATHS):
        csi, failed = receiver.receive(sent, *arrived)
        np.testing.assert_array_equal(failed, whole.failed)
        np.testing.assert_allclose(csi, whole.csi, atol=1e-4)


def test_one_ues_stream_holds_its_csi_over_a_loss(link, bs_link, walks):
    with link.track("paths", rank=1, **AIR) as ue, bs_link.track() as bs:
        first, second = (ue.transmit(csi) for csi in walks[0, :2])
        good, lost = bs.receive(first, first.symbols, 0), bs.receive(second, 0 * second.symbols, 1)
    assert (good.failed[0], lost.failed[0]) == (False, True)
    np.testing.assert_array_equal(good.csi, lost.csi)
    with link.track("paths", rank=1, **AIR, **SIMULATED) as track:
        failed = [track.feedback(csi).failed[0] for csi in walks[0, :12]]
    assert track.outcome.failed.tolist() == failed and 0 < sum(failed) < 12


def test_the_bs_refuses_symbols_that_no_ue_sends(bs_link, walks):
    sent = PATHS.transmit(walks[0, :1], **AIR)
    for change, error in [
        ({"scheme": "joint-9"}, UnknownModelError),
        ({"scheme": "joint-1"}, InvalidInputError),
        ({"scheme": "latent-1"}, InvalidInputError),
        ({"digital_bits": 13}, InvalidInputError),
    ]:
        with pytest.raises(error):
            bs_link.receive(replace(sent, format=replace(sent.format, **change)), sent.symbols, 1)


def test_the_commands(pair, walks, tmp_path):
    np.save(source := tmp_path / "a.npy", csi := walks[0, :16])
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (AIR | SIMULATED).items()]
    out = tmp_path / "b.npy"
    results = cli("feedback", source, *flags, f"--out={out}", f"--ue={pair[0].address}")
    assert results["failed_samples"] == (~np.load(out).any((1, 2))).sum() > 0
    assert results["nmse_db"] == pytest.approx(nmse_db(csi, np.load(out)), abs=0.01)


def test_the_bs_counts_codewords_that_fail_their_check_bits(pair, link, bs_link, walks):
    codewords = link.encode(walks[0, :3], "paths", 96, check_bits=11)
    codewords.packed[2, 3] ^= 1
    before = pair[1].metric("mimolink_failed_reports_total", scheme="check-bits")
    assert bs_link.decode(codewords).any((1, 2)).tolist() == [True, True, False]
    assert pair[1].metric("mimolink_failed_reports_total", scheme="check-bits") == before + 1


def test_check_bits_do_not_hide_which_codec_the_default_used(pair, link, indoor, outdoor):
    csi, model = np.concatenate([indoor[:4], outdoor[:2]]), "transnet-indoor-16"
    bare = link.feedback(csi, bits=500, max_nmse_db=-10)
    before = pair[1].metric("mimolink_feedback_bits_total", codec="paths")
    checked = link.feedback(csi, bits=516, max_nmse_db=-10, check_bits=16)
    assert 0 < checked.fallback_samples == bare.fallback_samples < len(csi)
    assert (checked.fell_back_from, checked.model_ids) == (model, bare.model_ids)
    assert checked.bits_per_sample == 516
    sent = pair[1].metric("mimolink_feedback_bits_total", codec="paths") - before
    assert sent == 516 * checked.fallback_samples
    plan = PATHS.catalogue.plan(Layout((32, 32)), Coding(check_bits=16))
    assert not plan.cost.inline, "paths would run on the UE's event loop"


def test_only_a_ue_that_cannot_hear_of_losses_starts_afresh(link):
    walk = mimolink.generate("outdoor", 1, 5, steps=130, speed_kmh=3)[0, ..., :8]
    options = {"track": True, "rank": 1, "domain": "angle-delay"}
    heard = link.feedback(walk, "paths", 48, **options).csi
    unheard = PATHS.decode(link.encode(walk, "paths", 48, **options))
    alone = PATHS.decode(PATHS.encode(walk[128:], 48, **options))
    np.testing.assert_allclose(unheard, [*heard[:128], *alone], atol=1e-5)
    assert not np.allclose(heard[128:], alone, atol=1e-2)

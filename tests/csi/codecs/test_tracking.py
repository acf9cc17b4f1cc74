"""The tracker and the predictor, with both ends in this process."""

import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from support import Local, nmse_db, noise, with_noise

import mimolink
from mimolink.channels.cost2100 import generate_blocks
from mimolink.channels.motion import Motion
from mimolink.csi.codecs.codeword_file import write_codewords
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.tracking.ends import Receiver, Reporter
from mimolink.csi.compose.tracking.fixed_point import UNITS
from mimolink.csi.compose.tracking.syntax import MOST_RINGS, RING_POINTS
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError, OutOfStepError

AXES = "time,ue,subcarrier,antenna"
CODEC = Local(PathCodec())


def moving(steps, doppler, antennas=16, paths=30, seed=0):
    """(time, 2, 24, antennas): plane waves, with up to `doppler` turns a period."""
    rng = np.random.default_rng(seed)
    turns = (
        doppler
        * np.cos(2 * np.pi * rng.random(paths))
        * np.arange(steps)[:, None, None, None, None]
    )
    turns = turns - rng.exponential(0.05, paths) * np.arange(24)[:, None, None]
    turns = turns + rng.normal(0.1, 0.06, paths) * np.arange(antennas)[:, None]
    return (noise(2, 1, 1, paths, seed=seed) * np.exp(2j * np.pi * turns)).sum(-1).astype("c8")


def sent(csi, bits, axes=AXES, **options):
    return CODEC.decode(CODEC.encode(csi, bits, axes=axes, **options))


def ends(csi, bits, rank=None):
    coding = Coding(None, bits, precoders=rank and Precoders(rank), track=True)
    plan = CODEC.catalogue.plan(Layout(csi.shape[1:], Domain.FREQUENCY), coding)
    return Reporter(plan), Receiver(plan)


def sgcs(csi, precoders):
    bands = (
        csi.reshape(len(csi), 2, -1, 2, csi.shape[-1]).swapaxes(1, 2).reshape(-1, 4, csi.shape[-1])
    )
    best = np.linalg.svd(bands)[2][:, 0]
    return float((abs((best * precoders[..., 0].reshape(best.shape)).sum(1)) ** 2).mean())


def test_tracking_gains_on_a_slow_channel_and_on_its_precoders():
    csi = moving(60, 0.02)
    figures = [nmse_db(csi[12:], sent(csi, 128, track=track)[12:]) for track in (False, True)]
    assert figures == pytest.approx([-5.5, -17.1], abs=0.5)
    precoders = sent(csi, 48, rank=1, subbands=12, track=True)[0]
    assert sgcs(csi[12:], precoders[12:]) == pytest.approx(0.92, abs=0.009)


def test_each_packet_may_have_its_own_gain_timing_and_phases():
    csi, rng = moving(60, 0.001, antennas=3), np.random.default_rng(1)
    turns = rng.random((60, 1, 1, 3)) + rng.normal(0, 0.01, (60, 1, 1, 1)) * np.arange(24)[:, None]
    csi = (csi * rng.lognormal(size=(60, 1, 1, 1)) * np.exp(2j * np.pi * turns)).astype("c8")
    figures = [nmse_db(csi[30:], sent(csi, 128, track=track)[30:]) for track in (False, True)]
    assert figures == pytest.approx([-10.7, -26.9], abs=0.5)


def test_channels_that_jump_cost_only_the_four_bits_of_the_prefix():
    csi = np.concatenate([moving(1 + 8 * (seed == 3), 0, seed=seed) for seed in range(24)])
    assert (
        nmse_db(csi[12:], sent(csi, 128, track=True)[12:])
        < nmse_db(csi[12:], sent(csi, 124)[12:]) + 0.01
    )


@pytest.mark.parametrize(("snr_db", "stated"), [(0, True), (0, False), (10, False), (20, True)])
def test_updates_do_not_send_the_noise(snr_db, stated):
    clean = mimolink.generate("indoor", 1, seed=3, steps=10, speed_kmh=3)[0]
    options = {"axes": "time,angle,delay", "snr_db": snr_db if stated else None}
    untracked, tracked = (
        nmse_db(clean, sent(with_noise(clean, snr_db), 512, track=track, **options).squeeze())
        for track in (False, True)
    )
    assert tracked < untracked + 0.3


def test_a_short_time_axis_is_not_taken_for_ue_antennas():
    walks = np.stack([moving(12, 0.01, seed=seed)[:, 0] for seed in (0, 1)])
    with pytest.raises(InvalidInputError, match="with time for the axis"):
        CODEC.encode(walks, 128, track=True, domain="frequency")


def test_lost_late_and_repeated_reports_are_noticed():
    csi = moving(12, 0.02)
    reporter, receiver = ends(csi, 64, 1)
    packed, expected = reporter.encode(csi)
    receiver.decode(packed[:4])
    with pytest.raises(OutOfStepError, match="repeats"):
        receiver.decode(packed[3:4])
    np.testing.assert_array_equal(receiver.decode(packed[4:5]), expected[4:5])
    for report in (6, 5, 7):  # one too early, and then even the one that was due
        with pytest.raises(OutOfStepError, match="restart"):
            receiver.decode(packed[report, None])
    reporter.restart()
    packed, expected = reporter.encode(csi[8:])
    np.testing.assert_array_equal(receiver.decode(packed), expected)


@pytest.mark.parametrize(("bits", "lost", "most_missed"), [(48, 7, 0), (48, 14, 8), (128, 105, 0)])
def test_a_loss_of_whole_rounds_of_the_number_is_noticed(bits, lost, most_missed):
    csi = moving(lost + 81, 0.02)
    (codec, header), steps = ends(csi, bits, 1)[0].plan, []
    for one in csi:
        steps.append(codec.pack_next(one[None], header, steps[-1].state if steps else None))
    updates = [
        (a, b) for a, b in zip(steps, steps[lost + 1 :], strict=False) if b.packed[0, 0] > 127
    ]
    missed = 0
    for before, after in updates:
        with suppress(OutOfStepError):
            codec.unpack_next(after.packed, header, before.state)
            missed += 1
    assert len(updates) > 70
    assert missed <= most_missed


def test_a_tenth_of_reports_may_be_lost_if_the_ue_is_told():
    csi, scores = moving(100, 0.02), []
    for lost in ((), (0, 14, 15, 31, 40, 58, 62, 77, 85, 93)):
        reporter, receiver = ends(csi, 48, 1)
        reporter.restart(
            CODEC.catalogue.plan(
                reporter.plan.header.layout, Coding(None, 48, None, None, Precoders(1, 12), True)
            )
        )
        receiver, held = Receiver(reporter.plan), [np.zeros((1, 12, 16, 1))]
        for time in range(len(csi)):
            packed, _ = reporter.encode(csi[time, None])
            held.append(held[-1] if time in lost else receiver.decode(packed))
            if time in lost:
                reporter.lost()
        scores.append(sgcs(csi[12:], np.concatenate(held[13:])))
    assert scores[0] - 0.02 < scores[1] < scores[0]


@pytest.mark.parametrize("rank", [None, 2])
def test_damaged_reports_and_extreme_inputs_give_finite_results(rank):
    csi, rng = moving(6, 0.02, antennas=3), np.random.default_rng(0)
    csi *= np.array([1, 1, 0, 1e-30, 1e30, 1], "f4")[:, None, None, None]
    (reporter, _), state = ends(csi, 31, rank), None
    assert np.isfinite(reporter.encode(csi)[1]).all()
    codec, header = reporter.plan
    while not state or state.memory.reports < 40:
        report = rng.integers(256, size=(1, 4), dtype=np.uint8)
        number = 8 + (state.memory.reports - 1) % 7 + 1 if state else 0  # an update, in its turn
        report[0, 0] = report[0, 0] & 15 | number << 4
        with suppress(OutOfStepError):
            _, recovered, state = codec.unpack_next(report, header, state)
            assert np.isfinite(recovered).all()


def test_another_cpu_decodes_the_same_sequence(tmp_path):
    (csi,) = generate_blocks("outdoor", 1, 0, 1, Motion(60, 5, 30))
    codewords = CODEC.encode(csi, 96, track=True, axes="sample,time,angle,delay")
    write_codewords(tmp_path / "a.cw", [codewords])
    plain = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "AVX2 FMA3 X86_V3"}
    command = [sys.executable, "-m", "mimolink", "decode", "a.cw", "--out=a.npy"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | plain | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
    assert nmse_db(CODEC.decode(codewords)[0], np.load(tmp_path / "a.npy")[0]) < -100


def test_no_point_of_the_lattice_lies_near_a_tie():
    angles = np.concatenate([np.arange(n) / n for n in RING_POINTS * np.arange(1, MOST_RINGS + 1)])
    assert abs(np.exp(2j * np.pi * angles).view(float) * UNITS % 1 - 0.5).min() > 1e-7


@pytest.mark.parametrize(("periods", "expected_db"), [(1, -13.8), (3, -12.1)])
def test_prediction_beats_holding_and_holds_when_nothing_can_be_predicted(periods, expected_db):
    csi = moving(40, 0.2 / periods)
    noisy = csi + 0.1 * csi.std() * noise(*csi.shape)
    plan = ends(csi, 64)[0].plan
    predicted = Reporter(plan, periods).targets(noisy)
    later = csi[12 + periods :]
    assert nmse_db(later, noisy[12:-periods]) > -1.5
    assert nmse_db(later, predicted[12:-periods]) == pytest.approx(expected_db, abs=0.5)
    jittered = moving(40, 0.01) * np.exp(
        2j * np.pi * np.random.default_rng(0).random((40, 1, 1, 1))
    ).astype("c8")
    np.testing.assert_array_equal(Reporter(plan, periods).targets(jittered), jittered)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bits": 4}, "more than 4 bits"),
        ({"bits": 13}, "Tracking takes 4"),
        ({"target_nmse_db": -10}, "no target"),
        ({"rank": "auto", "snr_db": 10}, "fixed --rank"),
        ({"predict": 17}, "up to 16"),
    ],
)
def test_what_cannot_be_tracked_is_refused(options, words):
    with pytest.raises(InvalidInputError, match=words):
        mimolink.codec("paths").encode(moving(2, 0), track=True, axes=AXES, **options)

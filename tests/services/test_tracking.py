"""Tracked UEs through real services."""

import asyncio
import time

import grpc
import numpy as np
import pytest
from support import cli, eventually, nmse_db, serve, serve_pair

import mimolink
from mimolink.channels.cost2100 import generate_blocks
from mimolink.channels.motion import Motion
from mimolink.rpc.server.allowances import IDLE_SECONDS, MOST_STREAMS

AXES = "sample,time,angle,delay"


@pytest.fixture(scope="module")
def walks():
    return np.concatenate(list(generate_blocks("outdoor", 2, 3, 1, Motion(40, 5, 30))))


@pytest.mark.parametrize("options", [{}, {"rank": 1, "predict": 2}])
def test_a_stream_a_batch_and_the_halves_agree(link, bs_link, walks, options):
    whole = link.feedback(walks, "paths", 96, track=True, axes=AXES, **options)
    assert whole.bits_per_sample == 96
    codewords = link.encode(walks, "paths", 96, track=True, axes=AXES, **options)
    np.testing.assert_array_equal(bs_link.decode(codewords), whole.csi)
    with link.track("paths", 96, **options) as track:
        each = np.stack([track.feedback(csi).csi for csi in walks[1]])
    np.testing.assert_array_equal(each.reshape(whole.csi[1].shape), whole.csi[1])
    assert track.outcome.errors.count == 40 - options.get("predict", 0)


def test_files_hold_sequences_and_predictions_are_scored_later(pair, walks, tmp_path):
    np.save(source := tmp_path / "walks.npy", walks)
    flags = [source, f"--axes={AXES}", "--bits=260", "--track", "--predict=1"]
    encoded = cli("encode", *flags, f"--out={tmp_path / 'a.cw'}")
    cli("decode", tmp_path / "a.cw", f"--out={tmp_path / 'a.npy'}")
    recovered = np.load(tmp_path / "a.npy")
    expected = nmse_db(np.concatenate(walks[:, 1:]), np.concatenate(recovered[:, :-1]))
    served = cli("feedback", *flags, f"--ue={pair[0].address}")
    assert [encoded["nmse_db"], served["nmse_db"]] == pytest.approx([expected] * 2, abs=0.01)


def test_the_halves_work_around_a_lossy_air_interface(link, bs_link, walks):
    with link.track("paths", 96) as ue, bs_link.track() as bs:
        bs.decode(ue.encode(walks[0, 0]))
        ue.encode(walks[0, 1])
        ue.lost()
        bs.decode(ue.encode(walks[0, 2]))
        ue.encode(walks[0, 3])  # lost, and the UE is not told
        with pytest.raises(mimolink.OutOfStepError):
            bs.decode(ue.encode(walks[0, 4]))
        ue.restart()
        assert nmse_db(walks[0, 5:6], bs.decode(ue.encode(walks[0, 5]))[None]) < -4.4


def test_ten_ues_are_named_and_state_is_freed(pair, link, walks):
    ue, bs = pair
    ages = bs.metric("mimolink_report_age_seconds_count")
    tracks = [link.track("paths", 32 + 32 * number, ue=f"ue{number}") for number in range(12)]
    for track in tracks:
        track.feedback(walks[0, 0], time=time.time())

    def named():
        return {s.labels["ue"] for s in ue.scrape() if s.name == "mimolink_worst_ue_error"}

    eventually(lambda: named() == {f"ue{number}" for number in range(10)})
    assert bs.metric("mimolink_report_age_seconds_count") == ages + 12
    assert bs.metric("mimolink_tracked_streams") == 12
    for track in tracks:
        track.close()
    eventually(lambda: not named() and not any(s.metric("mimolink_tracked_bytes") for s in pair))


def test_long_names_that_start_alike_are_told_apart(pair, link, walks):
    with link.track("paths", 64, ue="u" * 64 + "a") as a, link.track("paths", 64, ue="u" * 65) as b:
        a.feedback(walks[0, 0])
        b.feedback(walks[1, 0])
        eventually(lambda: sum(s.name == "mimolink_worst_ue_error" for s in pair[0].scrape()) == 2)


def test_idle_streams_give_way_to_a_new_ue_and_their_clients_start_afresh(pair, link, walks):
    async def crowd_out_the_first():
        async with grpc.aio.insecure_channel(pair[0].address) as channel:
            method = channel.stream_stream("/mimolink.v1.UeTrackingService/StreamTrackCsi")
            await asyncio.sleep(IDLE_SECONDS)
            streams = [method() for _ in range(MOST_STREAMS)]
            await asyncio.to_thread(eventually, lambda: not tracked())
            await asyncio.sleep(IDLE_SECONDS)
            again = await asyncio.to_thread(track.feedback, walks[0, 0])
            await asyncio.to_thread(eventually, lambda: any(each.done() for each in streams))
            ended = [await each.code() for each in streams if each.done()]
            assert ended == [grpc.StatusCode.UNAVAILABLE]
            return again

    def tracked():
        return pair[0].metric("mimolink_tracked_streams")

    with link.track("paths", 96) as track:
        first = track.feedback(walks[0, 0])
        assert tracked()
        np.testing.assert_array_equal(asyncio.run(crowd_out_the_first()).csi, first.csi)


def test_no_report_fails_when_the_bs_dies(walks):
    with serve_pair() as (ue, bs), mimolink.Link(ue.address) as link, link.track("paths") as track:
        before = [track.feedback(csi).nmse_db for csi in walks[0, :4]]
        bs.process.kill()
        bs.process.wait()
        with serve("bs", port=int(bs.address.rpartition(":")[2])):
            after = [track.feedback(csi).nmse_db for csi in walks[0, :4]]
        assert after == before
        assert ue.metric("mimolink_tracking_restarts_total", cause="bs") >= 1


def test_precoders_are_tracked_through_a_model_of_channels(link, walks):
    alone, tracked = (
        link.feedback(walks[:1], "transnet-outdoor-64", 128, rank=1, track=track, axes=AXES).sgcs
        for track in (False, True)
    )
    assert (alone, tracked) == pytest.approx((0.70, 0.925), abs=0.02)


def test_a_misused_track_says_so_and_goes_on(link, walks):
    with link.track("paths", 96) as track:
        with pytest.raises(mimolink.MimolinkError, match="the reference has the shape"):
            track.feedback(walks[0, 0], reference=walks[0, :2])
        track.lost()
        with pytest.raises(mimolink.MimolinkError, match="can be lost"):
            track.feedback(walks[0, 0])
        assert track.feedback(walks[0, 0]).bits_per_sample == 96

"""Subcarriers as radios give them, through the services."""

import pickle

import grpc
import numpy as np
import pytest
from captures import FFT, GUARDS, PILOTS, WIFI, rays, with_junk
from support import nmse_db, noise, report, to_frequency, with_noise

import mimolink
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.rpc.transport import connect
from mimolink.v1 import (
    common_pb2,
    csi_pb2,
    ue_pb2,
    ue_pb2_grpc,
    ue_tracking_pb2,
    ue_tracking_pb2_grpc,
)

FFT_GRID = "0..31,-32..-1;null=0,29..35;dead=9"


@pytest.fixture(scope="module")
def clean(indoor):
    return to_frequency(indoor[:72], 64).astype(np.complex64)


@pytest.fixture(scope="module")
def as_given(clean):
    csi = np.fft.ifftshift(clean, axes=1).copy()
    csi[:, [0, *range(29, 36)]] = csi[:, :, 9] = 0
    return csi


@pytest.fixture(scope="module")
def ue(pair):
    with connect(pair[0].address) as channel:
        yield ue_pb2_grpc.UeServiceStub(channel)


def test_a_raw_client_of_int16_needs_no_flag(ue, link, clean, as_given):
    parts = (as_given[:16] * (2000 / abs(as_given[:16]).max())).view("f4").round().astype("<i2")
    tensor = common_pb2.Tensor(
        dtype=common_pb2.D_TYPE_COMPLEX_INT16, shape=(16, 64, 32), data=parts.tobytes()
    )
    sent = csi_pb2.CsiReport(csi=tensor, domain=csi_pb2.DOMAIN_FREQUENCY)
    reply = ue.EncodeCsi(ue_pb2.EncodeCsiRequest(report=sent))
    assert reply.codewords.grid == FFT_GRID
    assert reply.outcome.nmse_db < link.feedback(clean[:16], domain="frequency").nmse_db + 1


def test_values_at_stated_nulls_are_left_out(ue, clean):
    def encoded(csi, **stated):
        sent = report(csi, domain=csi_pb2.DOMAIN_FREQUENCY, codec="paths", bits=128, **stated)
        return ue.EncodeCsi(ue_pb2.EncodeCsiRequest(report=sent))

    by_hand = encoded(clean[:2] * (np.arange(64) != 32)[:, None])
    assert encoded(clean[:2], grid="-32..31;null=32") == encoded(clean[:2], nulls="32") == by_hand
    with pytest.raises(grpc.RpcError, match="no grid beside them"):
        encoded(clean[:2], grid="-32..31", nulls="32")


def test_a_raw_client_needs_no_flag_for_junk_a_panel_or_much_noise(ue):
    def encoded(csi):
        sent = report(csi, domain=csi_pb2.DOMAIN_FREQUENCY, codec="paths", bits=256)
        return ue.EncodeCsi(ue_pb2.EncodeCsiRequest(report=sent))

    csi, truth = with_junk(rays(16, FFT, (2, 4, 2)), GUARDS, 9 * noise(64, 16))
    assert (reply := encoded(csi)) == encoded(truth)
    assert (reply.codewords.grid, reply.codewords.panel) == ("0..31,-32..-1;null=0,29..35", "2x4x2")
    outcome = encoded(rays(16, 64, 32, -15)).outcome
    assert outcome.unused_bits_per_sample > 32
    assert outcome.snr_db == pytest.approx(-15, abs=2)


def test_a_stream_restarts_once_when_it_has_found_its_layout(pair, link):
    still = rays(1, FFT, 2, np.inf) * np.exp(2j * np.arange(20))[:, None, None]
    csi, truth = with_junk(with_noise(still, 35), GUARDS, 9 * noise(64, 2))
    fields = {"domain": csi_pb2.DOMAIN_FREQUENCY, "codec": "paths", "bits": 128}
    requests = [{"report": report(each[None], **fields), "track": True} for each in csi]
    with connect(pair[0].address) as channel:
        replies = ue_tracking_pb2_grpc.UeTrackingServiceStub(channel).StreamTrackCsi(
            ue_tracking_pb2.StreamTrackCsiRequest(request=request) for request in requests
        )
        grids = [reply.response.codewords.grid for reply in replies]
    assert grids == [grids[0]] * 15 + ["0..31,-32..-1;null=0,29..35"] * 5
    with link.track("paths", 128, axes="subcarrier,antenna") as track:
        results = [track.feedback(each) for each in csi]
    assert [result.findings.grid or "" for result in results] == grids
    assert nmse_db(truth[-1:], results[-1].csi[None]) == pytest.approx(results[-1].nmse_db, abs=0.1)
    assert results[-1].nmse_db < -25


def test_a_reference_is_scored_without_the_nulls_of_the_input(link):
    channels = rays(16, WIFI, 2, np.inf)
    csi, truth = with_junk(channels, PILOTS, noise(56, 2))
    result = link.feedback(csi, "paths", 256, reference=channels, subcarriers="-28:-1,1:28")
    assert result.nmse_db == pytest.approx(nmse_db(truth, result.csi), abs=0.1)
    assert result.nmse_db < -35
    assert "rows 7,21,34,48" in result.notes[0]
    assert pickle.loads(pickle.dumps(result)).notes == result.notes


def test_the_requests_of_one_array_join_though_an_antenna_wakes_late(link, bs_link, clean):
    csi = clean.copy()
    csi[:64, :, 9] = 0  # all of the first request
    recovered = bs_link.decode(link.encode(csi, "transnet-indoor-16", domain="frequency"))
    assert nmse_db(csi[64:, :, 9], recovered[64:, :, 9]) < -26.9


def test_nulls_come_back_as_zeros_and_stay_out_of_the_sgcs(link, as_given):
    source = mimolink.CsiSource.of(as_given[:8], domain="frequency")
    recovered = link.feedback(source).csi
    assert not recovered[as_given[:8] == 0].any()
    assert CHANNEL.sgcs(as_given[:8], recovered, source.layout).mean() > 0.998

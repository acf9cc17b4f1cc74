"""Subcarriers as radios give them, through the services."""

import grpc
import numpy as np
import pytest
from support import nmse_db, report, to_frequency

import mimolink
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.rpc.transport import connect
from mimolink.v1 import common_pb2, csi_pb2, ue_pb2, ue_pb2_grpc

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


def test_values_at_stated_nulls_are_refused(ue, clean):
    sent = report(clean[:2], domain=csi_pb2.DOMAIN_FREQUENCY, grid="-32..31;null=32")
    with pytest.raises(grpc.RpcError, match="sample 0 is not zero"):
        ue.EncodeCsi(ue_pb2.EncodeCsiRequest(report=sent))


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

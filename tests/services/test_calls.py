"""The calls of a running UE and BS."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import eventually, nmse_db, noise, program, report, to_frequency, with_noise

import mimolink
from mimolink.client.processes import free_ports
from mimolink.core import limits
from mimolink.csi.codecs.nesting import Named
from mimolink.errors import InvalidInputError, UnavailableError, UnknownModelError
from mimolink.rpc.transport import connect
from mimolink.v1 import bs_pb2, bs_pb2_grpc, common_pb2, csi_pb2, ue_pb2, ue_pb2_grpc

Status = grpc.StatusCode


@pytest.fixture(scope="module")
def ue(pair):
    with connect(pair[0].address) as channel:
        yield ue_pb2_grpc.UeServiceStub(channel)


@pytest.fixture(scope="module")
def bs(pair):
    with connect(pair[1].address) as channel:
        yield bs_pb2_grpc.BsServiceStub(channel)


def test_feedback_gives_the_offline_result_and_says_its_error(link, indoor):
    result = link.feedback(indoor, "transnet-indoor-16")
    codec = mimolink.codec("transnet-indoor-16")  # on the device that the services chose
    np.testing.assert_array_equal(result.csi, codec.decode(codec.encode(indoor)))
    assert (result.codec, result.samples, result.bits_per_sample) == (codec.name, 512, 1024)
    assert result.nmse_db == pytest.approx(nmse_db(indoor, result.csi), abs=1e-4)
    assert result.nmse_db == pytest.approx(-26.8, abs=0.5)


@pytest.mark.parametrize("codec", ["transnet-outdoor-16", "paths", "etype2"])
def test_the_two_halves_equal_the_whole(link, bs_link, outdoor, codec):
    codewords, whole = link.encode(outdoor[:9], codec, 300), link.feedback(outdoor[:9], codec, 300)
    np.testing.assert_array_equal(bs_link.decode(codewords), whole.csi)
    assert codewords.nmse_db == pytest.approx(whole.nmse_db, abs=1e-4)
    assert codewords.bits_per_sample == whole.bits_per_sample
    assert whole.csi.shape == ((9, 13, 32) if codec == "etype2" else (9, 32, 32))


def test_csi_comes_back_in_the_shape_and_domain_that_it_was_sent_in(link, indoor):
    for sent, error_db in (
        (indoor[0], -31.3),
        (to_frequency(indoor[:2], 1024), -29.6),
        (indoor[:4].reshape(2, 2, 32, 32), -25.3),
    ):
        recovered = link.feedback(sent, max_nmse_db=-10).csi
        assert (recovered.shape, recovered.dtype) == (sent.shape, np.complex64)
        assert nmse_db([sent], [recovered]) == pytest.approx(error_db, abs=0.5)


def test_metrics_count_what_was_sent_and_nmse_equals_the_offline_figure(
    pair, link, outdoor, catalogue
):
    ue, bs = pair
    codec = {"codec": "transnet-outdoor-8"}  # which no other test sends
    csi = np.concatenate([outdoor[:100], np.zeros((1, 32, 32), np.complex64)])
    calls = ue.metric("mimolink_requests_total", method="FeedbackCsi", status="OK")
    recovered = np.concatenate([link.feedback(part, **codec).csi for part in (csi[:1], csi[1:])])
    assert not recovered[-1].any()
    assert bs.metric("mimolink_nmse_db", **codec) == pytest.approx(
        nmse_db(csi[:-1], recovered[:-1]), abs=1e-5
    )
    assert bs.metric("mimolink_nmse_samples_total", **codec) == 100
    assert ue.metric("mimolink_requests_total", method="FeedbackCsi", status="OK") == calls + 2
    for service in pair:
        assert service.metric("mimolink_feedback_bits_total", **codec) == 101 * 2048
        assert service.metric("mimolink_batch_size_bucket", le="1.0", **codec) == 1
        assert service.metric("mimolink_device_info", device=catalogue.runtime.device) == 1
        assert any(sample.labels.get("le") == "0.00025" for sample in service.scrape())


def test_a_sample_that_falls_back_is_sent_counted_and_scored_once(pair, link, bs_link, outdoor):
    counters = [
        (pair[0], "mimolink_fallbacks_total"),
        (pair[1], "mimolink_nmse_samples_total"),
        *((service, "mimolink_feedback_bits_total") for service in pair),
    ]
    before = [service.metric(name) for service, name in counters]
    result = link.feedback(outdoor[:16], bits=400)
    gains = [
        service.metric(name) - old for (service, name), old in zip(counters, before, strict=True)
    ]
    assert gains == [result.fallback_samples, 16, 16 * 400, 16 * 400]
    named = link.feedback(outdoor[:16], "transnet-indoor-16", 400)
    assert (named.fallback_samples, named.bits_per_sample) == (0, 400)
    assert result.fallback_samples >= 11 and result.nmse_db < named.nmse_db - 5
    codewords = link.encode(outdoor[:16], bits=400)
    assert (codewords.codec, codewords.fell_back_from) == (result.codec, "transnet-indoor-16")
    np.testing.assert_array_equal(bs_link.decode(codewords), result.csi)
    assert nmse_db(result.csi, mimolink.codec().decode(codewords)) < -80


def test_noise_is_scored_against_a_reference_and_is_no_drift_at_the_bs(pair, link, indoor):
    codec = {"codec": "transnet-indoor-32"}

    def totals():
        names = "mimolink_nmse_ratio_total", "mimolink_validated_error_total"
        return np.array([pair[1].metric(name, **codec) for name in names])

    before = totals()
    result = link.feedback(with_noise(indoor, 10), reference=indoor, **codec)
    assert result.nmse_db == pytest.approx(nmse_db(indoor, result.csi), abs=1e-3)
    measured, validated = totals() - before
    assert measured / 512 == pytest.approx(0.094, rel=0.05)
    assert measured == pytest.approx(validated, rel=0.15)
    with pytest.raises(InvalidInputError, match="the reference has 3 samples"):
        link.feedback(indoor[:2], reference=indoor[:3])


@pytest.mark.parametrize(("name", "dtype"), [("INT16", "<i2"), ("FLOAT16", "<f2")])
def test_a_radios_pairs_give_what_complex64_gives(ue, link, indoor, name, dtype):
    pairs = (4000 * indoor[:3]).view(np.float32).astype(dtype)
    sent = {"dtype": f"D_TYPE_COMPLEX_{name}", "shape": (3, 32, 32), "data": pairs.tobytes()}
    reply = ue.FeedbackCsi(ue_pb2.FeedbackCsiRequest(report={"csi": sent}))
    assert reply.csi.data == link.feedback(pairs.astype(np.float32).view("c8")).csi.tobytes()


def test_a_reply_that_cannot_fit_is_refused_before_the_work(pair, ue):
    before = pair[0].metric("mimolink_feedback_bits_total")
    small = report(noise(4096, 256, 1), codec="paths", rank=1)  # 13 subbands from each tap
    call = ue.FeedbackCsi.future(ue_pb2.FeedbackCsiRequest(report=small))
    assert (call.code(), "recovered CSI" in call.details()) == (Status.RESOURCE_EXHAUSTED, True)
    assert pair[0].metric("mimolink_feedback_bits_total") == before


def test_a_links_stream_gives_what_its_calls_give(pair, link, bs_link, indoor):
    before = pair[0].metric("mimolink_requests_total", method="StreamFeedbackCsi")
    with link.stream() as stream, bs_link.stream() as bs_stream:
        with pytest.raises(UnknownModelError):
            stream.feedback(indoor[0], "none")
        for sample in indoor[:3]:
            expected = link.feedback(sample, "transnet-indoor-16").csi
            codewords = stream.encode(sample, "transnet-indoor-16", scored=False)
            assert codewords.nmse_db is None
            np.testing.assert_array_equal(bs_stream.decode(codewords), expected)
            np.testing.assert_array_equal(stream.feedback(sample, codewords.codec).csi, expected)
    assert pair[0].metric("mimolink_requests_total", method="StreamFeedbackCsi") == before + 4


def test_clients_batched_together_get_their_own_results_despite_a_bad_neighbour(
    pair, ue, link, indoor
):
    expected = link.feedback(indoor[:96], "transnet-indoor-16").csi
    samples = indoor[:96].copy()
    samples[::7, 0, 0] = np.nan
    before = pair[1].metric("mimolink_batch_size_count")
    pair[0].process.send_signal(signal.SIGSTOP)  # so that all the calls are waiting
    calls = [
        ue.FeedbackCsi.future(
            ue_pb2.FeedbackCsiRequest(report=report(sample[None], codec="transnet-indoor-16"))
        )
        for sample in samples
    ]
    pair[0].process.send_signal(signal.SIGCONT)
    for index, call in enumerate(calls):
        assert call.code() == (Status.OK if index % 7 else Status.INVALID_ARGUMENT)
        if index % 7:
            assert nmse_db([expected[index]], [np.frombuffer(call.result().csi.data, "c8")]) < -40
    # Unbatched, there would be 82. Up to 16 go alone before the UE looks for others again.
    assert pair[1].metric("mimolink_batch_size_count") - before <= 16 + 96 / 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this scheduling policy")
def test_grpcs_threads_wait_their_turn_only_while_there_is_a_crowd(pair, ue, indoor):
    request = ue_pb2.EncodeCsiRequest(report=report(indoor[:1]))

    def policies():
        threads = psutil.Process(pair[0].process.pid).threads()
        return {os.sched_getscheduler(thread.id) for thread in threads}

    def policies_in_a_crowd():
        assert all(call.result() for call in [ue.EncodeCsi.future(request) for _ in range(64)])
        return policies()

    eventually(lambda: policies_in_a_crowd() == {os.SCHED_OTHER, os.SCHED_BATCH})
    eventually(lambda: ue.EncodeCsi(request) and policies() == {os.SCHED_OTHER})


def test_a_stream_answers_in_order_outlives_a_bad_message_and_stalls_no_one(ue, link, indoor):
    with ThreadPoolExecutor(1) as pool:
        reports = [report(indoor[:2]), report(indoor[:1], codec="none"), report(indoor[:5])]

        def requests():
            for each in reports:
                yield ue_pb2.StreamEncodeCsiRequest(request={"report": each})
                pool.submit(link.feedback, indoor[:1]).result(10)

        replies = list(ue.StreamEncodeCsi(requests()))
    assert [reply.response.codewords.samples for reply in replies] == [2, 0, 5]
    assert replies[1].failure.code == Status.NOT_FOUND.value[0]


def tensor(shape, data=None, dtype=common_pb2.D_TYPE_COMPLEX64):
    return {
        "csi": {
            "dtype": dtype,
            "shape": shape,
            "data": bytes(8 * int(np.prod(shape))) if data is None else data,
        }
    }


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        (
            tensor([1, 16, 16]) | {"codec": "transnet-indoor-16"},
            Status.INVALID_ARGUMENT,
            "32 angles",
        ),
        (tensor([32, 32]), Status.INVALID_ARGUMENT, "not CSI"),
        (tensor([1, 32, 32], dtype=common_pb2.D_TYPE_UINT8), Status.INVALID_ARGUMENT, "dtype"),
        (tensor([1, 32, 32], b"short"), Status.INVALID_ARGUMENT, "8192 bytes"),
        (tensor([1, 1, 1], np.complex64(np.nan).tobytes()), Status.INVALID_ARGUMENT, "NaN"),
        (tensor([0, 32, 32]), Status.INVALID_ARGUMENT, "empty"),
        (tensor([limits.BATCH + 1, 2, 2]), Status.RESOURCE_EXHAUSTED, "limit of 4096"),
        (tensor([2**31, 2**31, 9], b""), Status.RESOURCE_EXHAUSTED, "limit"),
        (
            tensor([1, 32, 32]) | {"codec": "paths", "bits": 2**20},
            Status.RESOURCE_EXHAUSTED,
            "limit",
        ),
        (tensor([1, 32, 32]) | {"codec": "../x"}, Status.NOT_FOUND, "transnet-indoor-16"),
        (tensor([1, 32, 32]) | {"panel": "2x4x2"}, Status.INVALID_ARGUMENT, "32 antennas"),
        (tensor([1, 32, 32]) | {"target_nmse_db": np.nan}, Status.INVALID_ARGUMENT, "negative"),
    ],
)
def test_bad_csi_gets_a_fitting_status_and_no_label(pair, ue, fields, status, cause):
    call = ue.FeedbackCsi.future(ue_pb2.FeedbackCsiRequest(report=fields))
    assert call.code() == status
    assert cause in call.details()
    assert pair[0].metric("mimolink_requests_total", method="FeedbackCsi", status=status.name) > 0
    assert not any("../x" in sample.labels.values() for sample in pair[0].scrape())


def test_the_bs_refuses_cut_codewords_and_other_models(ue, bs, link, bs_link, indoor):
    message = ue.EncodeCsi(ue_pb2.EncodeCsiRequest(report=report(indoor[:2]))).codewords
    message.packed = message.packed[:-1]
    call = bs.DecodeCsi.future(bs_pb2.DecodeCsiRequest(codewords=message))
    assert (call.code(), "cut" in call.details()) == (Status.INVALID_ARGUMENT, True)
    codewords = link.encode(indoor[:2], "transnet-indoor-16")
    with pytest.raises(
        UnknownModelError, match=r"no decoder for model 3f9a1c07 \(transnet-indoor-16\)"
    ):
        bs_link.decode(
            replace(
                codewords,
                header=replace(codewords.header, nesting=Named("transnet-indoor-16", "3f9a1c07")),
            )
        )
    with pytest.raises(InvalidInputError, match="true CSI"):
        bs_link.decode(codewords, indoor[:3])
    with pytest.raises(UnavailableError, match="swapped"):
        link.decode(codewords)


@given(
    codec=st.sampled_from(["transnet-indoor-64", "paths", "etype2"]),
    shape=st.sampled_from([[32, 32], [2, 32, 32], [64, 32]])
    | st.lists(st.integers(0, 40), max_size=5),
    domain=st.integers(0, 3),
    panel=st.sampled_from(["", "", "2x8x2", "x"]),
    bits=st.sampled_from([64, 282]) | st.integers(0, 300),
    target=st.none() | st.floats(),
    content=st.binary(min_size=40, max_size=40),
)
def test_any_codewords_get_csi_or_a_clear_refusal(
    bs, catalogue, codec, shape, domain, panel, bits, target, content
):
    codewords = csi_pb2.Codewords(
        codec=codec,
        model_id=catalogue.codecs_named(codec)[0].id,
        sample_shape=shape,
        domain=domain,
        panel=panel,
        bits=bits,
        target_nmse_db=target,
        samples=1,
        packed=content[: -(-bits // 8)],
    )
    call = bs.DecodeCsi.future(bs_pb2.DecodeCsiRequest(codewords=codewords), timeout=20)
    assert call.code() in (Status.OK, Status.INVALID_ARGUMENT, Status.RESOURCE_EXHAUSTED)
    if call.code() == Status.OK:
        assert np.isfinite(np.frombuffer(call.result().csi.data, "f4")).all()


@given(
    codec=st.sampled_from(["", "paths", "etype2"]),
    exponent=st.integers(-45, 38),
    domain=st.integers(1, 2),
    taps=st.sampled_from([32, 64]),
)
def test_csi_at_the_edges_of_float32_gets_a_finite_answer(ue, codec, exponent, domain, taps):
    csi = (noise(1, taps, 32).astype(complex) * 10.0**exponent / 2).astype(np.complex64)
    call = ue.FeedbackCsi.future(
        ue_pb2.FeedbackCsiRequest(report=report(csi, codec=codec, domain=domain, bits=128))
    )
    assert np.isfinite(np.frombuffer(call.result().csi.data, "f4")).all()


def test_health_reflection_and_the_model_list(pair, link, bs_link):
    assert link.is_serving()
    assert link.models() == bs_link.models()
    for service in pair:
        command = [
            program("grpcurl"),
            "-plaintext",
            service.address,
            "mimolink.v1.ModelService/ListModels",
        ]
        listed = json.loads(subprocess.check_output(command))
        assert {"transnet-indoor-16", "paths", "vit-mimo-12"} <= {
            model["name"] for model in listed["models"]
        }
        assert f"with the networks on {listed['device']}" in service.log()
    assert not mimolink.Link(f"127.0.0.1:{free_ports(1)[0]}", timeout=0.2).is_serving()


def test_one_wild_sample_does_not_swamp_the_nmse(pair, link, bs_link, indoor):
    codec = {"codec": "transnet-indoor-8"}  # which no other test sends
    bs_link.decode(link.encode(indoor[:1], **codec), indoor[:1] * 1e-20)
    assert pair[1].metric("mimolink_nmse_db", **codec) == pytest.approx(30)


def test_a_clients_name_for_a_codec_is_never_a_label(pair, link, bs_link, indoor):
    codewords = link.encode(indoor[:1], "transnet-indoor-16")
    renamed = replace(codewords.header, nesting=Named("mine", codewords.header.model_id))
    bs_link.decode(replace(codewords, header=renamed), indoor[:1])
    assert not any("mine" in sample.labels.values() for sample in pair[1].scrape())

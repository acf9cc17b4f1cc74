"""Loads several times what the services can take. Each is on loopback, and ends by itself."""

import asyncio
import ctypes
import gc
import queue
import resource
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
import uvloop
from support import eventually, noise, report, serve, serve_pair

import mimolink
from mimolink.errors import OverloadedError
from mimolink.rpc.server.allowances import MOST_CALLS, MOST_SLOW_READS
from mimolink.rpc.transport import MESSAGE_OPTIONS, connect
from mimolink.v1 import ue_pb2, ue_pb2_grpc

Status = grpc.StatusCode
MODEL = "transnet-indoor-16"
pytestmark = pytest.mark.load


@pytest.fixture(scope="module")
def services():
    with serve_pair("--warm") as services:
        yield services


@pytest.fixture(scope="module", autouse=True)
def _grown_heap():
    """gRPC copies each request, and our page faults for those would count against the service."""
    trim_threshold, mmap_threshold = -1, -3  # see mallopt(3)
    ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
    assert [b"1" * 2**22 for _ in range(100)]


def offer(address, method, request, times_capacity, seconds=3, most=10_000):
    """An open loop at so many times the measured capacity: (status, latency) of each call."""
    payload = request.SerializeToString()

    async def run():
        async with grpc.aio.insecure_channel(address, MESSAGE_OPTIONS) as channel:
            method_of = channel.unary_unary(f"/mimolink.v1.UeService/{method}")

            async def call():
                started, reply = time.monotonic(), method_of(payload, timeout=60)
                return await reply.code(), time.monotonic() - started

            async def back_to_back():
                done = 0
                while time.monotonic() < started + 1:
                    done += (await call())[0] == Status.OK
                return done

            await call()
            started = time.monotonic()
            done = sum(await asyncio.gather(back_to_back(), back_to_back()))
            rate = times_capacity * done / (time.monotonic() - started)
            calls, started = [], time.monotonic()
            for number in range(min(int(rate * seconds), most)):
                if (wait := started + number / rate - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                calls.append(asyncio.create_task(call()))
            return await asyncio.gather(*calls)

    gc.freeze()  # a full collection here would count against the service
    return uvloop.run(run())


def latencies(calls, status):
    return [seconds for code, seconds in calls if code == status]


@contextmanager
def single_samples(address, sample):
    """Another client, whose calls must all succeed: their starts and latencies."""
    stop, timed = threading.Event(), []

    def send():
        with mimolink.Link(address, timeout=10) as link:
            while not stop.wait(0.01):
                started = time.monotonic()
                link.feedback(sample, MODEL)
                timed.append((started, time.monotonic() - started))

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield timed
        finally:
            stop.set()
        sender.result()


def peak_mb(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1e3


def seconds_until_idle(process):
    process, started = psutil.Process(process.pid), time.monotonic()
    eventually(lambda: process.cpu_percent(0.1) < 30)
    return time.monotonic() - started - 0.1


@pytest.mark.parametrize(
    ("samples", "codec"), [(256, None), (64, "transnet-indoor-linear")]
)  # in threads, and on the event loop
def test_large_batches_are_refused_quickly_in_bounded_memory_and_others_go_on(
    indoor, samples, codec
):
    request = ue_pb2.FeedbackCsiRequest(report=report(indoor[:samples], codec=codec))
    with serve_pair("--warm") as (ue, _), single_samples(ue.address, indoor[0]) as singles:
        resource.prlimit(ue.process.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        calls = offer(ue.address, "FeedbackCsi", request, 5)
        assert peak_mb(ue.process) < 700
    assert {code for code, _ in calls} == {Status.OK, Status.RESOURCE_EXHAUSTED}
    assert np.quantile(latencies(calls, Status.RESOURCE_EXHAUSTED), 0.99) < 0.2
    assert np.quantile([seconds for _, seconds in singles], 0.99) < 0.25


def test_large_messages_on_many_streams_wait_at_their_clients(indoor):
    message = ue_pb2.StreamEncodeCsiRequest(request={"report": report(indoor)}).SerializeToString()

    async def flood(address):
        async with grpc.aio.insecure_channel(address, MESSAGE_OPTIONS) as channel:
            method, senders = channel.stream_stream("/mimolink.v1.UeService/StreamEncodeCsi"), []

            async def back_to_back(answered):
                stream = method(timeout=60)
                while not answered.is_set() or len(senders) < 64:
                    await stream.write(message)
                    assert await stream.read()
                    answered.set()

            while len(senders) < 64:  # a few at a time, since a first message is read at once
                events = [asyncio.Event() for _ in range(8)]
                senders += [asyncio.create_task(back_to_back(event)) for event in events]
                await asyncio.gather(*(event.wait() for event in events))
            await asyncio.gather(*senders)

    with serve("ue", "--warm", "--max-queue=1") as ue:
        before = peak_mb(ue.process)
        uvloop.run(flood(ue.address))
        assert peak_mb(ue.process) - before < 200  # one message on each stream is 270 MB


def test_a_flood_of_single_calls_is_answered_or_refused_and_all_are_counted(services, indoor):
    ue, request = services[0], ue_pb2.FeedbackCsiRequest(report=report(indoor[:1]))
    before = ue.metric("mimolink_requests_total", status="RESOURCE_EXHAUSTED")
    codes = Counter(code for code, _ in offer(ue.address, "FeedbackCsi", request, 1000, most=8000))
    refused = ue.metric("mimolink_requests_total", status="RESOURCE_EXHAUSTED") - before
    assert (codes[Status.OK] + refused, codes[Status.RESOURCE_EXHAUSTED]) == (8000, refused)


def test_calls_past_the_limit_are_refused_and_counted_while_the_bs_stalls(indoor):
    with (
        socket.create_server(("127.0.0.1", 0)) as stalled,  # it accepts, and never answers
        serve("ue", "--warm", f"--bs=127.0.0.1:{stalled.getsockname()[1]}") as ue,
        grpc.insecure_channel(ue.address) as channel,
    ):
        stub = ue_pb2_grpc.UeServiceStub(channel)
        request = ue_pb2.FeedbackCsiRequest(report=report(indoor[:1]))
        calls = [stub.FeedbackCsi.future(request) for _ in range(MOST_CALLS + 100)]
        eventually(lambda: sum(call.done() for call in calls) == 100)
        assert {call.code() for call in calls if call.done()} == {Status.RESOURCE_EXHAUSTED}
        assert ue.metric("mimolink_requests_total", status="RESOURCE_EXHAUSTED") == 100
        for call in calls:
            call.cancel()
        encode = ue_pb2.EncodeCsiRequest(report=report(indoor[:1]))
        eventually(lambda: stub.EncodeCsi.future(encode).code() == Status.OK)


@pytest.mark.parametrize("kind", ["paths", "photographs"])
def test_slow_work_is_accepted_only_if_it_can_start_soon(services, photograph, kind):
    if kind == "paths":
        large = report(noise(2, 2, 256, 64), codec="paths", bits=2048, domain="DOMAIN_FREQUENCY")
        method, request = "EncodeCsi", ue_pb2.EncodeCsiRequest(report=large)
    else:
        image = {"dtype": "D_TYPE_UINT8", "shape": photograph.shape, "data": photograph.tobytes()}
        method, request = "SendImage", ue_pb2.SendImageRequest(image=image, snr_db=10)
    (_, alone), *_ = offer(services[0].address, method, request, 1, most=1)
    calls = offer(services[0].address, method, request, 5)
    assert {code for code, _ in calls} == {Status.OK, Status.RESOURCE_EXHAUSTED}
    assert max(latencies(calls, Status.OK)) < 2 + alone


@pytest.mark.parametrize("kind", ["paths", "photographs"])
@pytest.mark.parametrize("ending", ["deadline", "cancellation"])
def test_long_work_stops_with_its_request(services, kind, ending):
    ue, stub = services[0], ue_pb2_grpc.UeServiceStub(connect(services[0].address))
    if kind == "paths":
        huge = report(noise(2, 16, 256, 256), codec="paths", bits=2**15, domain="DOMAIN_FREQUENCY")
        method, request = stub.EncodeCsi, ue_pb2.EncodeCsiRequest(report=huge)
    else:
        pixels = np.random.default_rng(0).bytes(1024 * 2048 * 3)
        image = {"dtype": "D_TYPE_UINT8", "shape": (1024, 2048, 3), "data": pixels}
        method, request = stub.SendImage, ue_pb2.SendImageRequest(image=image, snr_db=10)
    call = method.future(request, timeout=0.4 if ending == "deadline" else 60)
    time.sleep(0.4)
    if ending == "cancellation":
        assert call.cancel()
    else:
        assert call.code() == Status.DEADLINE_EXCEEDED
    assert max(seconds_until_idle(service.process) for service in services) < 0.5
    assert ending != "deadline" or ue.metric("mimolink_requests_total", status="DEADLINE_EXCEEDED")


def test_an_overloaded_paths_refuses_only_the_requests_that_need_it(services, indoor, outdoor):
    huge = report(noise(4, 16, 256, 256), codec="paths", bits=2**15, domain="DOMAIN_FREQUENCY")
    ue = services[0]
    with connect(ue.address) as channel, mimolink.Link(ue.address) as link:
        hog = ue_pb2_grpc.UeServiceStub(channel).EncodeCsi.future(
            ue_pb2.EncodeCsiRequest(report=huge), timeout=5
        )
        process = psutil.Process(ue.process.pid)
        eventually(lambda: process.cpu_percent(0.3) > 30)
        with pytest.raises(OverloadedError):
            link.feedback(outdoor[:8])
        assert link.feedback(indoor[:8], max_nmse_db=-10).codec == MODEL
        assert hog.cancel()


def test_a_large_input_waits_for_room_where_one_request_is_refused(indoor):
    with serve("ue", "--warm", "--max-queue=1") as ue, mimolink.Link(ue.address) as link:
        assert len(link.encode(indoor, "paths", 128)) == len(indoor)
        assert ue.metric("mimolink_requests_total", status="RESOURCE_EXHAUSTED") > 0


def test_stalled_senders_hold_up_no_one_and_are_refused_past_a_limit(services, indoor):
    ue, silence = services[0], queue.Queue()
    with connect(ue.address) as channel, mimolink.Link(ue.address, timeout=10) as link:
        method = channel.stream_unary("/mimolink.v1.UeService/EncodeCsi")
        calls = [method.future(iter(silence.get, None)) for _ in range(MOST_SLOW_READS + 3)]
        eventually(lambda: sum(call.done() for call in calls) == 3)
        assert {call.code() for call in calls if call.done()} == {Status.RESOURCE_EXHAUSTED}
        assert len(link.encode(indoor[0])) == 1
        for call in calls:
            call.cancel()
            silence.put(None)


def test_stalled_calls_behind_large_ones_keep_no_room(services, indoor):
    ue, silence = services[0], queue.Queue()
    with connect(ue.address) as channel:
        method, calls = channel.stream_unary("/mimolink.v1.UeService/EncodeCsi"), []
        for _ in range(20):  # each stalled one arrives among others of 8 MiB
            large = [method.future(iter([bytes(2**23)])) for _ in range(6)]
            large[1].exception()
            calls.append(method.future(iter(silence.get, None)))
            assert all(call.exception() for call in large)
        time.sleep(0.5)
        full = ue_pb2.EncodeCsiRequest(report=report(np.tile(indoor, (8, 1, 1))))
        assert ue_pb2_grpc.UeServiceStub(channel).EncodeCsi(full).codewords.samples == 4096
        for call in calls:
            call.cancel()
            silence.put(None)


def test_small_requests_are_not_refused_for_the_large_ones_before_them(services, indoor):
    small, large = (ue_pb2.EncodeCsiRequest(report=report(csi)) for csi in (indoor[:1], indoor))
    with connect(services[0].address) as channel:
        method = ue_pb2_grpc.UeServiceStub(channel).EncodeCsi
        for request, count in ((large, 4), (small, 64)):
            calls = [method.future(request) for _ in range(count)]
            assert {call.code() for call in calls} == {Status.OK}


def test_calls_avoid_a_frozen_replica(indoor):
    with (
        serve("bs", "--warm", wait=False) as frozen,
        serve("bs", "--warm") as sound,
        serve("ue", "--warm", f"--bs={frozen.address},{sound.address}") as ue,
        single_samples(ue.address, indoor[0]) as small,
        single_samples(ue.address, indoor[:80]) as large,
    ):
        eventually(lambda: frozen.metric("mimolink_requests_total", status="OK") > 20)
        frozen.process.send_signal(signal.SIGSTOP)
        avoided_by = time.monotonic() + 3
        time.sleep(4.5)
        frozen.process.kill()
    for timed in (small, large):
        assert max(seconds for _, seconds in timed) < 3
        late = [seconds for started, seconds in timed if started > avoided_by]
        assert len(late) > 10 and max(late) < 0.5

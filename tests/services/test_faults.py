"""Start-up, shutdown, overload and lost peers, on processes of each test's own."""

import json
import queue
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support import copy_model, eventually, report, run, serve, serve_pair

import mimolink
from mimolink.client.processes import free_ports
from mimolink.errors import DeadlineExceededError, UnavailableError
from mimolink.rpc.server.serve import DRAIN_SECONDS
from mimolink.rpc.transport import connect
from mimolink.v1 import bs_pb2, bs_pb2_grpc, ue_pb2, ue_pb2_grpc

Status = grpc.StatusCode


@contextmanager
def traffic(address, csi):
    """Steady feedback from another thread, none of which may fail."""
    stop = threading.Event()

    def send():
        with mimolink.Link(address) as link:
            while not stop.is_set():
                assert link.feedback(csi, "transnet-indoor-16").nmse_db < -27.9

    with ThreadPoolExecutor(32) as pool:
        senders = [pool.submit(send) for _ in range(32)]
        try:
            yield
        finally:
            stop.set()
        for sender in senders:
            sender.result()


@pytest.mark.parametrize(
    "flags", [["--port={busy}"], ["--port={busy}", "--workers=2"], ["--metrics-port={busy}"]]
)
def test_a_port_in_use_stops_start_up(flags):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as busy:
        flags = [flag.format(busy=busy.getsockname()[1]) for flag in flags]
        done = run("bs_service", "--port=0", *flags)
    assert done.returncode == 1
    assert done.stderr.startswith("error: cannot ") and "in use" in done.stderr


def test_cuda_that_is_absent_or_a_damaged_model_stops_start_up(tmp_path, catalogue):
    (copy_model("transnet-indoor-64", tmp_path / "a", name="a") / "decoder.onnx").write_bytes(b"")
    cases = [(f"--models={tmp_path}", "damaged or half copied"), ("--port=65536", "port")]
    if catalogue.runtime.cuda_installed is False:
        cases.append(("--device=cuda", "mimolink[gpu]"))
    for flag, cause in cases:
        done = run("ue_service", "--port=0", "--metrics-port=0", flag)
        assert done.returncode == 1
        assert cause in done.stderr and "Traceback" not in done.stderr


def test_the_ue_outlives_its_bs_and_finds_it_again_at_once(indoor):
    (port,) = free_ports(1)
    with (
        serve("ue", env={"MIMOLINK_BS": f"127.0.0.1:{port}"}) as ue,
        mimolink.Link(ue.address) as link,
    ):
        for _ in range(2):
            with pytest.raises(UnavailableError, match="the BS cannot be reached"):
                link.feedback(indoor[:1])
            assert link.encode(indoor[:1]).bits_per_sample == 1024
            with serve("bs", port=port) as bs:
                assert link.feedback(indoor[:1]).nmse_db < -25.6
                bs.process.kill()
        assert ue.metric("mimolink_requests_total", status="UNAVAILABLE") == 2


def test_replicas_share_the_calls_and_losing_them_fails_none(indoor):
    with (
        serve("bs", wait=False) as killed,
        serve("bs", wait=False) as stopped,
        serve("bs") as survivor,
        serve("ue", f"--bs={killed.address},{stopped.address},{survivor.address}") as ue,
        traffic(ue.address, indoor[:40]),
    ):
        for bs in (killed, stopped, survivor):
            bs.service.wait_until_serving()
            eventually(lambda bs=bs: bs.metric("mimolink_requests_total", status="OK") > 5)
        killed.process.kill()
        stopped.process.terminate()
        assert stopped.process.wait(20) == 0
        served = survivor.metric("mimolink_requests_total")
        eventually(lambda: survivor.metric("mimolink_requests_total") > served + 10)


def test_sigterm_finishes_the_work_in_hand_and_ends_idle_streams(outdoor):
    with serve("ue") as ue, connect(ue.address) as channel:
        stub, messages = ue_pb2_grpc.UeServiceStub(channel), queue.Queue()
        stream = stub.StreamEncodeCsi(iter(messages.get, None))
        slow = stub.EncodeCsi.future(
            ue_pb2.EncodeCsiRequest(report=report(outdoor, codec="paths", bits=1024))
        )
        for _ in range(20):  # each round trip lets more of the large request arrive
            messages.put(
                ue_pb2.StreamEncodeCsiRequest(
                    request={"report": report(outdoor[:1], codec="transnet-outdoor-64")}
                )
            )
            assert next(stream).HasField("response")
        assert not slow.done()
        ue.process.terminate()
        assert slow.result().codewords.samples == len(outdoor)
        assert stream.code() == Status.UNAVAILABLE
        assert ue.process.wait(10) == 0
        messages.put(None)
        assert [json.loads(line)["level"] for line in ue.log().splitlines()] == ["info", "info"]


def test_sigterm_during_start_up_is_never_lost():
    with serve("bs", wait=False) as bs:
        process = psutil.Process(bs.process.pid)
        eventually(lambda: any("llvmlite" in mapped.path for mapped in process.memory_maps()))
        bs.process.terminate()
        assert bs.process.wait(10) == 0


def test_deadlines_and_cancellation_reach_the_bs(indoor):
    seen = queue.Queue()

    class StalledBs(bs_pb2_grpc.BsServiceServicer):
        def DecodeCsi(self, request, context):
            ended = threading.Event()
            context.add_callback(ended.set)
            seen.put((context.time_remaining(), ended))
            ended.wait(30)

        StreamDecodeCsi = DecodeCsi

    server = grpc.server(ThreadPoolExecutor(2))
    bs_pb2_grpc.add_BsServiceServicer_to_server(StalledBs(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with serve("ue", f"--bs=127.0.0.1:{port}") as ue, connect(ue.address) as channel:
        for samples in (1, 100):
            request = ue_pb2.FeedbackCsiRequest(report=report(indoor[:samples]))
            call = ue_pb2_grpc.UeServiceStub(channel).FeedbackCsi.future(request, timeout=50)
            remaining, ended = seen.get(timeout=20)
            assert 30 < remaining < (122 if samples == 1 else 51)  # a stream is cancelled instead
            call.cancel()
            assert ended.wait(10)
    server.stop(0)


def test_a_stream_times_each_reply_and_then_works_again(indoor):
    threads = threading.active_count()
    with serve("ue") as ue, mimolink.Link(ue.address, timeout=2) as link:
        stream = link.stream()
        first = stream.encode(indoor[0]).packed
        ue.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(DeadlineExceededError):
                stream.encode(indoor[1])
        finally:
            ue.process.send_signal(signal.SIGCONT)
        assert (stream.encode(indoor[0]).packed == first).all()
        stream.close()
        eventually(lambda: threading.active_count() <= threads)


def test_one_link_and_one_ue_reach_every_worker_and_the_metrics_add_up(indoor):
    def workers_reached(service):
        children = psutil.Process(service.process.pid).children()
        ports = ([c.laddr.port for c in child.net_connections() if c.raddr] for child in children)
        return sum(service.service.port in each for each in ports)

    with serve_pair("--workers=2") as (ue, bs):
        eventually(lambda: ue.log().count("serving on") == bs.log().count("serving on") == 2, 60)
        with mimolink.Link(ue.address) as link, mimolink.Link(ue.address) as other:
            for each in [link, other] * 16:  # the kernel shares out 16 connections at random
                each.feedback(indoor[:80], "transnet-indoor-16")  # too many for a lasting stream
            assert workers_reached(ue) == workers_reached(bs) == 2
        assert ue.metric("mimolink_requests_total", status="OK") == 32
        assert ue.metric("mimolink_feedback_bits_total") == 32 * 80 * 1024
        children = psutil.Process(ue.process.pid).children()
        ue.process.terminate()
        assert ue.process.wait(20) == 0
        eventually(
            lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
        )


def test_services_listen_on_loopback_alone_and_without_torch(pair):
    for service in pair:
        process = psutil.Process(service.process.pid)
        listening = [
            c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN
        ]
        assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
        assert not any("torch" in mapped.path for mapped in process.memory_maps())


def test_an_open_health_watch_does_not_delay_a_stop():
    with serve("bs") as bs, grpc.insecure_channel(bs.address) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        bs.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert bs.process.wait(DRAIN_SECONDS / 2) == 0


def test_a_reply_that_is_cut_off_is_asked_for_again(indoor):
    calls = []

    def decode(request, context):
        calls.append(request)
        if len(calls) == 1:
            context.send_initial_metadata([("begun", "1")])  # after which gRPC retries nothing
            context.abort(Status.UNAVAILABLE, "")
        return bs_pb2.DecodeCsiResponse(csi=report(indoor[:40])["csi"]).SerializeToString()

    bs = grpc.server(ThreadPoolExecutor(1))
    methods = {"DecodeCsi": grpc.unary_unary_rpc_method_handler(decode)}
    bs.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("mimolink.v1.BsService", methods)]
    )
    port = bs.add_insecure_port("127.0.0.1:0")
    bs.start()
    with serve("ue", f"--bs=127.0.0.1:{port}") as ue, mimolink.Link(ue.address) as link:
        assert (link.feedback(indoor[:40], "transnet-indoor-16").csi == indoor[:40]).all()
    bs.stop(0)
    assert len(calls) == 2

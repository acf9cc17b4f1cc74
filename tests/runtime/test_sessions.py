import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import nmse_db

from mimolink.errors import SetupError
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime import sessions

SMALL_GRAPH = (SHIPPED / "transnet-outdoor-64/encoder.onnx").read_bytes()

needs_cuda = pytest.mark.skipif(
    sessions.CUDA not in sessions.ort.get_available_providers(),
    reason="needs onnxruntime-gpu and a GPU",
)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("graph", ["transnet-indoor-4/encoder.onnx", "vit-mimo-12/decoder.onnx"])
def test_bound_buckets_agree_with_the_plain_session(device, graph):
    Catalogue(device=device)
    content = (SHIPPED / graph).read_bytes()
    plain, bound = sessions.CpuNetwork(content), sessions.BoundNetwork(content, device, (1, 8))
    for batch in (1, 3, 14):
        inputs = [values[::-1].copy() for values in plain.example(batch)]
        assert nmse_db(plain(*inputs), bound(*inputs)) < -80


def test_no_graph_or_size_waits_for_another_and_sixteen_rows_are_not_padded(monkeypatch):
    busy, other = (sessions.BoundNetwork(SMALL_GRAPH, "cpu", (1, 16, 16, 64)) for _ in range(2))
    (rows,), run, sizes = sessions.CpuNetwork(SMALL_GRAPH).example(16), sessions._Bucket._run, []
    started, released = threading.Event(), threading.Event()
    busy.load(), other.load()

    def held(bucket, *arguments):
        sizes.append(bucket.size)
        if not started.is_set():
            started.set()
            assert released.wait(20)
        return run(bucket, *arguments)

    monkeypatch.setattr(sessions._Bucket, "_run", held)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(busy, rows)
        assert started.wait(20)
        results = [busy(rows), other(rows)]
        busy(rows[:1])
        released.set()
        assert (waiting.result() == results).all() and sizes == [16, 16, 16, 1]


def test_a_device_that_replays_a_stale_result_is_refused(monkeypatch):
    run = sessions._Bucket._run

    def stale(bucket, *arguments):
        return vars(bucket).setdefault("first", run(bucket, *arguments))

    monkeypatch.setattr(sessions._Bucket, "_run", stale)
    with pytest.raises(SetupError, match="results differ from the CPU's"):
        sessions.BoundNetwork(SMALL_GRAPH, "cpu", [1]).load()


def test_cuda_that_is_listed_but_does_not_work(monkeypatch):
    if Catalogue(device="auto").runtime.device == "cuda":
        pytest.skip("CUDA works here")
    monkeypatch.setattr(sessions.ort, "get_available_providers", lambda: [sessions.CUDA])
    assert Catalogue(device="auto").runtime.device == "cpu"
    with pytest.raises(SetupError, match="CUDA fails"):
        Catalogue(device="cuda")


def test_without_a_runtime_the_error_names_the_extra_and_the_client_still_imports():
    script = "import sys; sys.modules['onnxruntime'] = None\n"
    script += "import mimolink; mimolink.Link; print('client'); mimolink.codec()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "client\n"
    assert "Install mimolink[cpu] or mimolink[gpu]" in done.stderr

import ctypes
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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


@pytest.mark.parametrize("graph", ["transnet-outdoor-64/encoder.onnx", "transnet-uma/decoder.onnx"])
def test_arrays_on_the_device_are_copied_straight_to_and_from_the_buckets(monkeypatch, graph):
    """The host's memory stands in for the GPU's."""

    class OnDevice(np.ndarray):
        device_ctypes_pointer = property(lambda self: ctypes.c_void_p(self.ctypes.data))

    monkeypatch.setattr(sessions, "_copy_on_gpu", ctypes.memmove)
    content = (SHIPPED / graph).read_bytes()
    plain, bound = sessions.CpuNetwork(content), sessions.BoundNetwork(content, "cpu", (1, 8))
    for batch in (1, 3, 17):
        inputs = plain.example(batch)
        results = np.full((batch + 1, *bound.output_shape), np.nan, np.float32)
        bound.run_on_gpu([rows.view(OnDevice) for rows in inputs], results[:-1].view(OnDevice))
        assert nmse_db(plain(*inputs), results[:-1]) < -80 and np.isnan(results[-1]).all()


def test_a_network_waits_for_no_other_and_sixteen_rows_are_not_padded(monkeypatch):
    busy, other = (sessions.BoundNetwork(SMALL_GRAPH, "cpu") for _ in range(2))
    (rows,), run, sizes = sessions.CpuNetwork(SMALL_GRAPH).example(16), sessions._Bucket.run, []
    started, released = threading.Event(), threading.Event()

    def held(bucket, inputs):
        sizes.append(bucket.size)
        if not started.is_set():
            started.set()
            assert released.wait(20)
        return run(bucket, inputs)

    monkeypatch.setattr(sessions._Bucket, "run", held)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(busy, rows)
        assert started.wait(20)
        result = other(rows)
        released.set()
        assert (waiting.result() == result).all() and sizes == [16, 16]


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

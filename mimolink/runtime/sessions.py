"""ONNX Runtime sessions, on the CPU or on CUDA."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mimolink.core.arrays import Floats
from mimolink.core.parallel import cut
from mimolink.errors import SetupError, require

require("onnxruntime", "cpu", "gpu")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime as ort  # noqa: E402

from mimolink.runtime.fusion import fused  # noqa: E402

CUDA = "CUDAExecutionProvider"
CUDA_BUCKETS = (1, 4, 16, 64)  # the batch sizes that a graph is captured at, by default
RELAXED_CAPTURE = 2  # CU_STREAM_CAPTURE_MODE_RELAXED
OWN_STREAM = ctypes.c_void_p(2)  # CU_STREAM_PER_THREAD
WARMING_RUNS = 4  # the first runs, the capture, and a replay
CHECKED_ROWS = 5
CUDA_TOLERANCE = 1e-3

Network = Callable[..., Floats]

log = logging.getLogger(__name__)


def agree(result: Any, expected: Any, tolerance: float = CUDA_TOLERANCE) -> bool:
    """Whether two arrays are the same, to within this share of the expected one's norm."""
    if result.shape != expected.shape:
        return False
    return bool(np.linalg.norm(result - expected) <= tolerance * np.linalg.norm(expected))


def ignore_captures() -> None:
    """Let this thread use CUDA while another captures a graph, as one does when a model loads.

    ONNX Runtime captures in the global mode, which bars other threads unless they opt out.
    """
    _driver().cuThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(RELAXED_CAPTURE)))


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


class Span(NamedTuple):
    """Bytes in the GPU's memory."""

    address: int
    size: int

    @classmethod
    def of(cls, array: Any, start: int, rows: int) -> Self:
        row_bytes = array.nbytes // len(array)
        return cls(array.device_ctypes_pointer.value + start * row_bytes, rows * row_bytes)


def _copy_on_gpu(target: int, source: int, size: int) -> None:
    """Between addresses in the GPU's memory. size: in bytes."""
    driver, arguments = _driver(), map(ctypes.c_uint64, (target, source, size))
    status = driver.cuMemcpyDtoDAsync_v2(*arguments, OWN_STREAM)
    if status := status or driver.cuStreamSynchronize(OWN_STREAM):
        raise RuntimeError(f"a copy on the GPU failed, with CUDA error {status}")


def _session(graph: bytes, provider: Any, batch: int | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # callers spread chunks over the cores; no pool, no spinning
    options.enable_cpu_mem_arena = False  # each of many sessions would keep its own peak
    options.enable_mem_pattern = False  # it keeps a plan for every batch size seen
    options.log_severity_level = 3
    if batch:
        options.add_free_dimension_override_by_name("batch", batch)
    session = ort.InferenceSession(graph, options, providers=[provider], enable_fallback=0)
    session._model_bytes = None  # a copy of the file, kept only for a fallback that we forbid
    return session


class CpuNetwork:
    """A graph with one output, whose inputs share a free batch axis."""

    def __init__(self, graph: bytes) -> None:
        self._session = _session(graph, "CPUExecutionProvider")
        self._names = [port.name for port in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]

    def __call__(self, *inputs: Floats) -> Floats:
        output: Floats = self._session.run(
            self._outputs, dict(zip(self._names, inputs, strict=True))
        )[0]
        return output

    def example(self, batch: int) -> list[Floats]:
        rng = np.random.default_rng(0)
        shapes = [(batch, *port.shape[1:]) for port in self._session.get_inputs()]
        return [rng.random(shape, np.float32) for shape in shapes]


class _Bucket:
    """A session of one batch size, bound to fixed buffers as a CUDA graph needs."""

    def __init__(self, graph: bytes, size: int, device: str) -> None:
        # TF32 keeps ten bits of mantissa, which is too near the error of the finest codecs.
        cuda = (CUDA, {"enable_cuda_graph": "1", "use_tf32": "0"})
        self._session = _session(graph, cuda if device == "cuda" else "CPUExecutionProvider", size)
        if device == "cuda" and CUDA not in self._session.get_providers():
            raise SetupError("its CUDA and cuDNN libraries did not load")
        self.size, self._binding = size, self._session.io_binding()

        def buffer(port: Any) -> ort.OrtValue:
            zeros = np.zeros((size, *port.shape[1:]), np.float32)
            return ort.OrtValue.ortvalue_from_numpy(zeros, device, 0)

        self._inputs = {port.name: buffer(port) for port in self._session.get_inputs()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        (output,) = self._session.get_outputs()
        self._output, self.output_shape = buffer(output), tuple(output.shape[1:])
        self._binding.bind_ortvalue_output(output.name, self._output)

    def run(self, inputs: list[Floats]) -> Floats:
        for value, rows in zip(self._inputs.values(), inputs, strict=True):
            value.update_inplace(_repeated(rows, self.size))
        self._session.run_with_iobinding(self._binding)
        return np.array(self._output.numpy()[: len(inputs[0])])

    def run_on_gpu(self, sources: Sequence[Span], target: Span) -> None:
        """The rows past those given keep what they held, and their results are not read."""
        for value, source in zip(self._inputs.values(), sources, strict=True):
            _copy_on_gpu(value.data_ptr(), source.address, source.size)
        self._session.run_with_iobinding(self._binding)
        _copy_on_gpu(target.address, self._output.data_ptr(), target.size)


def _repeated(rows: Floats, count: int) -> Floats:
    if len(rows) == count:
        return np.ascontiguousarray(rows)
    return np.resize(rows, (count, *rows.shape[1:]))


class BoundNetwork:
    """A graph run at the next larger of a few batch sizes, checked against the CPU as it warms.

    A CUDA graph belongs to the thread that captured it. Each network has a thread of its own, so
    that it waits for no other, and its copies overlap the others' work.
    """

    def __init__(
        self, graph: bytes, device: str = "cuda", sizes: Sequence[int] = CUDA_BUCKETS
    ) -> None:
        self._thread = ThreadPoolExecutor(1, "device")
        if device == "cuda":
            self._thread.submit(ignore_captures).result()
        self._buckets = [
            self._thread.submit(_Bucket, graph, size, device).result() for size in sizes
        ]
        self.output_shape, reference = self._buckets[0].output_shape, CpuNetwork(graph)
        example = reference.example(CHECKED_ROWS)
        expected = reference(*example)
        for run, size in product(range(WARMING_RUNS), sizes):
            rows = (run + np.arange(size)) % CHECKED_ROWS  # new each time, to catch a stale replay
            if not agree(self(*(part[rows] for part in example)), expected[rows]):
                raise SetupError("its results differ from the CPU's")

    def __call__(self, *inputs: Floats) -> Floats:
        runs = [
            self._thread.submit(self._bucket_for(len(rows[0])).run, rows)
            for rows in cut(self._buckets[-1].size, *inputs)
        ]
        return np.concatenate([run.result() for run in runs])

    def run_on_gpu(self, inputs: Sequence[Any], output: Any) -> None:
        """Between Numba's device arrays, all contiguous and free of other work."""
        largest = self._buckets[-1].size
        for start in range(0, len(output), largest):
            rows = min(len(output) - start, largest)
            *sources, target = (Span.of(array, start, rows) for array in (*inputs, output))
            self._thread.submit(self._bucket_for(rows).run_on_gpu, sources, target).result()

    def _bucket_for(self, rows: int) -> _Bucket:
        return next(bucket for bucket in self._buckets if bucket.size >= rows)


class Runtime:
    """Loads graphs on the device that was asked for: auto, cpu or cuda."""

    def __init__(self, wanted: str, probe: Path | None = None) -> None:
        """probe: a graph that CUDA must run rightly to be chosen."""
        if wanted not in ("auto", "cpu", "cuda"):
            raise SetupError(f"the device must be auto, cpu or cuda, not {wanted!r}.")
        self.device = "cpu"
        self.cuda_kernels = False  # whether codecs may run their own kernels there too
        self.failed_kernels: set[type] = set()  # the kinds of codec whose kernels then did not work
        # A GPU build lists CUDA only once its libraries have been found.
        listed = CUDA in ort.get_available_providers()
        self.cuda_installed = listed or getattr(ort, "package_name", "") == "onnxruntime-gpu"
        if wanted == "cuda" and not self.cuda_installed:
            raise SetupError(
                "--device cuda was given, but this ONNX Runtime has no CUDA. "
                "Uninstall onnxruntime, and install mimolink[gpu]."
            )
        if wanted != "cpu" and self.cuda_installed:
            try:
                with redirect_stdout(sys.stderr):
                    ort.preload_dlls()  # finds the CUDA and cuDNN that pip installed
                if probe:
                    BoundNetwork(probe.read_bytes())
                self.device, self.cuda_kernels = "cuda", True
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if wanted == "cuda":
                    raise SetupError(f"--device cuda was given, but CUDA fails: {error}") from error
                log.warning("CUDA does not work here, so the CPU is used: %s", error)

    def load(self, graph: bytes, cuda_batches: Sequence[int] = CUDA_BUCKETS) -> Network:
        """A warm network. cuda_batches: the sizes that a batch is padded to on a GPU."""
        try:
            if self.device == "cuda":
                return BoundNetwork(graph, "cuda", cuda_batches)
            network = CpuNetwork(fused(graph))
            network(*network.example(1))
        except Exception as error:
            raise SetupError(f"ONNX Runtime cannot run a model: {error}") from error
        return network

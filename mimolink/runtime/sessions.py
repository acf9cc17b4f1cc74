"""ONNX Runtime sessions, on the CPU or on CUDA."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Float32Array
from mimolink.core.parallel import cut
from mimolink.errors import SetupError, require
from mimolink.runtime.cpu_only import is_cpu_only

require("onnxruntime", "cpu", "gpu")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime as ort  # noqa: E402

CUDA = "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "enable_cuda_graph": "1",
    "use_tf32": "0",  # its ten bits of mantissa are too near the error of the finest codecs
    "arena_extend_strategy": "kSameAsRequested",  # shapes are fixed, so no room is kept to grow
}
DEVICES = ("auto", "cpu", "cuda", "cpu-graphs")
CUDA_BATCHES = (1, 4, 16, 64)  # the sizes that a graph is captured at, by default
RELAXED_CAPTURE = 2  # CU_STREAM_CAPTURE_MODE_RELAXED
WARMING_RUNS = 4  # the first runs, the capture, and a replay
CHECKED_ROWS = 5
TOLERANCE = 1e-3  # between devices, as a share of the norm
LEAST_EQUAL_BYTES = 0.85  # rounding may move a finely quantised value by one cell

Array = NDArray[Any]
Network = Callable[..., Float32Array]
Tables = dict[str, Array]  # inputs with no batch axis, by name

log = logging.getLogger(__name__)
_capturing = Lock()


def _session(graph: bytes, device: str, batch: int | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # callers spread chunks over the cores; no pool, no spinning
    options.enable_cpu_mem_arena = False  # each of many sessions would keep its own peak
    options.enable_mem_pattern = False  # it keeps a plan for every batch size seen
    options.log_severity_level = 3
    if batch:
        options.add_free_dimension_override_by_name("batch", batch)
    if device == "cuda":  # or it would use the CPU, with only a log line
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = (CUDA, CUDA_OPTIONS) if device == "cuda" else "CPUExecutionProvider"
    session = ort.InferenceSession(graph, options, providers=[provider], enable_fallback=0)
    if device == "cuda" and CUDA not in session.get_providers():
        raise SetupError("its CUDA and cuDNN libraries did not load")
    session._model_bytes = None  # a copy of the file, kept only for a fallback that we forbid
    return session


class CpuNetwork:
    """A graph with one output. Its inputs share a free batch axis, but for any tables."""

    def __init__(self, graph: bytes) -> None:
        self._session = _session(graph, "cpu")
        self._names = [port.name for port in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]

    def __call__(self, *inputs: Array, **tables: Array) -> Array:
        named = dict(zip(self._names, inputs, strict=False), **tables)
        return self._session.run(self._outputs, named)[0]

    def example(self, batch: int) -> list[Float32Array]:
        rng = np.random.default_rng(0)
        shapes = [(batch, *port.shape[1:]) for port in self._session.get_inputs()]
        return [rng.random(shape, np.float32) for shape in shapes]


class Example(NamedTuple):
    """A few rows of a graph's inputs, on which the devices must agree."""

    inputs: Sequence[Array]
    tables: Tables


class _Bucket:
    """A session of one batch size, bound to fixed buffers as a CUDA graph needs.

    A CUDA graph belongs to the thread that captured it, so each bucket has a thread of its own.
    """

    def __init__(self, graph: bytes, device: str, size: int, example: Example, like: Array) -> None:
        """like: rows of its output."""
        self.size, self._tables = size, Tables()
        self._thread = ThreadPoolExecutor(1, "device")
        self._thread.submit(self._open, graph, device, example, like).result()

    def submit(self, inputs: Sequence[Array], tables: Tables) -> Future[Array]:
        return self._thread.submit(self._run, inputs, tables)

    def _open(self, graph: bytes, device: str, example: Example, like: Array) -> None:
        if device == "cuda":
            _ignore_other_captures()
        self._session = _session(graph, device, self.size)
        self._binding = self._session.io_binding()

        def buffer(array: Array) -> ort.OrtValue:
            return ort.OrtValue.ortvalue_from_numpy(np.zeros_like(array), device, 0)

        names = [port.name for port in self._session.get_inputs()]
        arrays = dict(zip(names, map(self._padded, example.inputs), strict=False), **example.tables)
        self._inputs = {name: buffer(array) for name, array in arrays.items()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        self._output = buffer(self._padded(like))
        self._binding.bind_ortvalue_output(self._session.get_outputs()[0].name, self._output)

    def _run(self, inputs: Sequence[Array], tables: Tables) -> Array:
        for name, table in tables.items():
            if table is not self._tables.get(name):
                self._inputs[name].update_inplace(table)
                self._tables[name] = table
        for value, rows in zip(self._inputs.values(), inputs, strict=False):
            value.update_inplace(self._padded(rows))
        self._session.run_with_iobinding(self._binding)
        return np.array(self._output.numpy()[: len(inputs[0])])

    def _padded(self, rows: Array) -> Array:
        if len(rows) == self.size:
            return np.ascontiguousarray(rows)
        return np.resize(rows, (self.size, *rows.shape[1:]))


def _ignore_other_captures() -> None:
    """ONNX Runtime captures in CUDA's global mode, which bars other threads unless they opt out."""
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(RELAXED_CAPTURE)))


class BoundNetwork:
    """A graph run at the next larger of a few batch sizes. Buckets of one size take turns.

    It takes memory on its device only from its first use, when it is also checked against the CPU.
    """

    def __init__(
        self, graph: bytes, device: str, sizes: Sequence[int], example: Example | None = None
    ) -> None:
        """example: by default, random floats."""
        self._graph, self._device, self._sizes, self._example = graph, device, sizes, example
        self._buckets: list[_Bucket] = []
        self._turns = count()

    def __call__(self, *inputs: Array, **tables: Array) -> Array:
        if not self._buckets:
            self.load()
        runs = [
            self._bucket_for(len(rows[0])).submit(rows, tables)
            for rows in cut(max(self._sizes), *inputs)
        ]
        return np.concatenate([run.result() for run in runs]) if runs[1:] else runs[0].result()

    def load(self) -> None:
        with _capturing:
            try:
                self._buckets = self._buckets or list(self._checked_buckets())
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                raise SetupError(f"a graph fails on {self._device}: {error}") from error

    def _checked_buckets(self) -> Iterator[_Bucket]:
        reference = CpuNetwork(self._graph)
        inputs, tables = example = self._example or Example(reference.example(CHECKED_ROWS), {})
        expected = reference(*inputs, **tables)
        for size in self._sizes:
            bucket = _Bucket(self._graph, self._device, size, example, expected)
            # The rows are new each time, to catch a stale replay.
            rows = np.add.outer(np.arange(WARMING_RUNS), np.arange(size)) % len(expected)
            runs = [bucket.submit([part[each] for part in inputs], tables) for each in rows]
            if not _agree(np.stack([run.result() for run in runs]), expected[rows]):
                raise SetupError("its results differ from the CPU's")
            yield bucket

    def _bucket_for(self, rows: int) -> _Bucket:
        size = min(size for size in self._sizes if size >= rows)
        fitting = [bucket for bucket in self._buckets if bucket.size == size]
        return fitting[next(self._turns) % len(fitting)]


def _agree(result: Array, expected: Array) -> bool:
    if expected.dtype == np.uint8:
        return bool((result == expected).mean() >= LEAST_EQUAL_BYTES)
    return bool(np.linalg.norm(result - expected) <= TOLERANCE * np.linalg.norm(expected))


class Runtime:
    """Loads graphs on the device that was asked for.

    cpu-graphs is for tests with no GPU: the graphs, buffers and threads of cuda, on the CPU.
    """

    def __init__(self, wanted: str, probe: Path | None = None) -> None:
        """probe: a graph that CUDA must run rightly to be chosen."""
        if wanted not in DEVICES:
            raise SetupError(f"the device must be one of {', '.join(DEVICES)}, not {wanted!r}.")
        self.device = "cpu-graphs" if wanted == "cpu-graphs" else "cpu"
        # A GPU build lists CUDA only once its libraries have been found.
        listed = CUDA in ort.get_available_providers()
        self.cuda_installed = listed or getattr(ort, "package_name", "") == "onnxruntime-gpu"
        if wanted == "cuda" and not self.cuda_installed:
            raise SetupError(
                "--device cuda was given, but this ONNX Runtime has no CUDA. "
                "Uninstall onnxruntime, and install mimolink[gpu]."
            )
        if wanted in ("auto", "cuda") and self.cuda_installed:
            try:
                with redirect_stdout(sys.stderr):
                    ort.preload_dlls()  # finds the CUDA and cuDNN that pip installed
                if probe:
                    BoundNetwork(probe.read_bytes(), "cuda", [1]).load()
                self.device = "cuda"
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if wanted == "cuda":
                    raise SetupError(f"--device cuda was given, but CUDA fails: {error}") from error
                log.warning("CUDA does not work here, so the CPU is used: %s", error)

    @property
    def is_bound(self) -> bool:
        """Whether graphs run on bound buffers, in threads that an event loop must not wait for."""
        return self.device != "cpu"

    @property
    def is_bound_here(self) -> bool:
        """Whether they do for this caller, who may be within `on_cpu`."""
        return self.is_bound and not is_cpu_only.get()

    def load(self, graph: bytes, cuda_batches: Sequence[int] = CUDA_BATCHES) -> Network:
        """A network, warm on the CPU. cuda_batches: the sizes that a GPU pads a batch to."""
        try:
            network = CpuNetwork(_fused(graph))
            network(*network.example(1))
        except Exception as error:
            raise SetupError(f"ONNX Runtime cannot run a model: {error}") from error
        if not self.is_bound:
            return network
        bound = self.bind(graph, cuda_batches)
        return lambda *inputs: (bound if self.is_bound_here else network)(*inputs)

    def bind(
        self, graph: bytes, sizes: Sequence[int], example: Example | None = None
    ) -> BoundNetwork:
        return BoundNetwork(graph, "cuda" if self.device == "cuda" else "cpu", sizes, example)


def _fused(graph: bytes) -> bytes:
    if b"Softmax" not in graph:  # with no attention to fuse, onnx's slow import is saved
        return graph
    from mimolink.runtime.fusion import fused  # noqa: PLC0415

    return fused(graph)

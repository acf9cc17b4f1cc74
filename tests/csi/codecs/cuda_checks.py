"""Checks of the CUDA path that need no GPU. test_kernels.py gives each a process of its own."""

import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from numba import cuda as numba_cuda

from mimolink.csi.codecs import kernel_codec
from mimolink.csi.codecs.precoder_net.codec import PrecoderNetCodec
from mimolink.csi.codecs.precoder_net.prior import Prior
from mimolink.csi.codecs.precoder_net.trellis import LEVELS
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.compose.calibrated import CalibratedCodec
from mimolink.csi.signal import cuda, devices
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.manifests.precoder import PrecoderSpec
from mimolink.runtime.sessions import Runtime

MODEL = ModelFolder.open(Path(__file__).parents[2] / "stored/format-1/models/site")
SPEC = MODEL.manifest.spec
SHAPE = 3, SPEC.antennas, 2 * SPEC.taps
CSI = np.random.default_rng(5).standard_normal(SHAPE, np.float32).view(np.complex64)
REPORTS = np.fft.fft(CSI, 8).mT.astype(np.complex64)
RESPONSE = Layout(REPORTS.shape[1:], Domain.FREQUENCY)
CALIBRATION = Calibration(
    Grid.ascending(8), None, 1 + REPORTS[0] / 20, np.linalg.qr(REPORTS[1] + np.eye(8, dtype="F"))[0]
)


def load(cuda_kernels):
    runtime = Runtime("cpu")
    runtime.cuda_kernels = cuda_kernels
    return TransNetCodec("small", SPEC, MODEL.read(), runtime, {})


def load_for_precoders(cuda_kernels):
    """A tiny model of random weights, whose networks only pass their cells on."""
    spec = PrecoderSpec(panel=(2, 2, 1), subbands=2, values=3, layer_bits=16)
    weights = {"share": (2,), "summary_log_variances": (4, 3), "log_variances": (4, 9)}
    dense = {"input": (5, 8), "layers.0": (5, 5), "layers.1": (5, 5), "variances": (9, 5)}
    for name, shape in (dense | {"means": (16, 5), "fully_connected": (16, 2)}).items():
        weights |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.2, shape) for name, shape in weights.items()}
    networks = {
        b"e": lambda tokens, _: np.hstack([tokens[:, 0, 2:4], tokens.reshape(len(tokens), -1)]),
        b"d": lambda cells, *_: cells.reshape(len(cells), 2, 8),
    }
    prior = Prior(weights, rng.standard_normal(LEVELS)).to_bytes()
    files = {"encoder.onnx": b"e", "decoder.onnx": b"d", "quantiser.npz": prior}
    runtime = SimpleNamespace(load=networks.get, cuda_kernels=cuda_kernels, failed_kernels=set())
    return PrecoderNetCodec("tiny", spec, files, runtime).at(Precoders(2, 2))


@contextmanager
def simulated_gpu():
    """Numba's simulator runs each lane in a thread. Two teams share three samples."""
    simplified = {"LANES": 3, "MOST_TEAMS": 2, "KERNEL_OPTIONS": {}}
    with (
        patch.multiple(cuda, **simplified, ignore_captures=lambda: None),
        patch.object(cuda.CudaStream, "through", devices.Stream.through),
    ):
        yield


def simulate_precoders():
    with simulated_gpu(), patch.object(kernel_codec, "CHECKED_SAMPLES", 1):
        here, there = load_for_precoders(False), load_for_precoders(True)
        assert isinstance(there.device, cuda.Gpu)
        csi = np.random.default_rng(6).standard_normal((5, 2, 2, 8), np.float32).view(np.complex64)
        header = here.header(Layout(csi.shape[1:], Domain.FREQUENCY), 21)
        np.testing.assert_array_equal(packed := there.pack(csi, header), here.pack(csi, header))
        np.testing.assert_allclose(
            there.unpack(packed, header), here.unpack(packed, header), atol=1e-5
        )


def simulate_channels():
    with simulated_gpu():
        here, there = load(False), load(True)
        assert isinstance(there.device, cuda.Gpu)
        header = here.header(Layout(CSI.shape[1:]), 150)
        assert there.cost(header).chunk > here.cost(header).chunk
        (packed, errors, _), simulated = (
            here.pack_scored(CSI, header),
            there.pack_scored(CSI, header),
        )
        np.testing.assert_array_equal(simulated[0], packed)
        np.testing.assert_allclose(simulated[1], errors, rtol=1e-4)
        recovered = there.unpack(packed[:1], header)
        np.testing.assert_allclose(recovered, here.unpack(packed[:1], header), atol=1e-4)

        here, there = (CalibratedCodec(each, CALIBRATION) for each in (here, there))
        header = here.header(RESPONSE, 150)
        np.testing.assert_array_equal(
            packed := there.pack(REPORTS, header), here.pack(REPORTS, header)
        )
        np.testing.assert_allclose(
            there.unpack(packed, header), here.unpack(packed, header), atol=1e-4
        )


def compile_for_an_h100():
    """Every kernel, as a launch would compile and link it, for the arguments that it is given."""
    launches, run = {}, devices.Stream.run

    def record(stream, kernel, scratch, *arguments):
        launches[kernel] = np.empty((2, scratch[0]), scratch[1]), *arguments
        run(stream, kernel, scratch, *arguments)

    with patch.object(devices.Stream, "run", record):
        load(False).warm()
        load_for_precoders(False).warm()
    assert len(launches) == 21
    h100 = SimpleNamespace(compute_capability=(9, 0))
    with (
        patch.object(numba_cuda.dispatcher, "get_current_device", return_value=h100),
        patch.object(numba_cuda.codegen.CUDACodeLibrary, "_ensure_cc", return_value=(9, 0)),
        patch.object(numba_cuda.dispatcher._Kernel, "bind"),
    ):
        for kernel, arguments in launches.items():
            dispatcher = cuda._kernel(kernel)
            writable = (a.copy() if isinstance(a, np.ndarray) else a for a in arguments)
            compiled = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, writable)))
            cubin = compiled.library.get_cubin()
            assert bytes(cubin.code).startswith(b"\x7fELF")


globals()[sys.argv[1]]()

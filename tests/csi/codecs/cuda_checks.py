"""Checks of the CUDA path that need no GPU. test_kernels.py gives each a process of its own."""

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from numba import cuda as numba_cuda

from mimolink.csi import cuda, devices
from mimolink.csi.codecs.site.calibration import Calibration
from mimolink.csi.codecs.site.codec import CalibratedTransNet
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.grid import Grid
from mimolink.csi.layout import Domain, Layout
from mimolink.runtime.folder import ModelFolder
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
    return TransNetCodec("small", SPEC, MODEL.read(), runtime, {}, {})


def simulate():
    """Numba's simulator runs each lane in a thread. Two teams share three samples."""
    simplified = {"LANES": 3, "MOST_TEAMS": 2, "KERNEL_OPTIONS": {}}
    with (
        patch.multiple(cuda, **simplified, ignore_captures=lambda: None),
        patch.object(cuda.CudaStream, "through", devices.Stream.through),
    ):
        here, there = load(False), load(True)
        assert isinstance(there.device, cuda.Gpu)
        header = here.header(Layout(CSI.shape[1:]), 150)
        assert there.chunk(header) > here.chunk(header)
        (packed, errors), simulated = here.pack_scored(CSI, header), there.pack_scored(CSI, header)
        np.testing.assert_array_equal(simulated[0], packed)
        np.testing.assert_allclose(simulated[1], errors, rtol=1e-4)
        recovered = there.unpack(packed[:1], header)
        np.testing.assert_allclose(recovered, here.unpack(packed[:1], header), atol=1e-4)

        here, there = (CalibratedTransNet(each, CALIBRATION) for each in (here, there))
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

    codec = load(False)
    with patch.object(devices.Stream, "run", record):
        codec.warm()
    assert len(launches) == 11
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

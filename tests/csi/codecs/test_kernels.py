import os
import subprocess
import sys
from copy import copy
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from support import Local, nmse_db, noise, to_frequency

import mimolink
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.coding.bitstream import BitFields
from mimolink.csi.coding.fields import RowFields
from mimolink.csi.signal.devices import CPU, Stream
from mimolink.csi.signal.layout import Layout
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.folder import ModelFolder
from mimolink.runtime.sessions import BoundNetwork, Runtime

SMALL = Path(__file__).parents[2] / "stored/format-1/models"


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_kernels_pack_fields_as_every_other_codec_does():
    rng = np.random.default_rng(0)
    for start in range(20):
        widths = rng.integers(15, size=9) * rng.integers(2, size=9)
        fields, bits = rng.integers(2**widths, size=(6, 9)), start + 2 * widths.sum() + start % 11
        ours = RowFields(widths, 2, start, bits, CPU)
        rows = np.insert(fields.reshape(3, -1), 0, 0, axis=1)
        packed = BitFields([start, *widths, *widths], bits).pack(rows)
        np.testing.assert_array_equal(ours.pack_on(Stream(), fields), packed)
        np.testing.assert_array_equal(ours.unpack_on(Stream(), packed), fields)


def test_kernels_that_fail_on_cuda_stay_on_the_cpu_and_the_networks_on_the_gpu(monkeypatch, caplog):
    folder, runtime = ModelFolder.open(SMALL / "site"), Runtime("cpu")
    runtime.device, runtime.cuda_kernels = "cuda", True
    monkeypatch.setattr(runtime, "load", lambda graph, _: BoundNetwork(graph, "cpu"))
    monkeypatch.setattr(TransNetCodec, "_agrees_with", lambda *_: False)
    for _ in range(2):
        codec = Local(TransNetCodec("small", folder.manifest.spec, folder.read(), runtime, {}))
    assert caplog.text.count("the kernels fail on CUDA") == 1
    assert runtime.cuda_kernels and runtime.failed_kernels == {TransNetCodec}
    header, csi = codec.header(Layout((8, 6))), noise(3, 8, 6)
    assert codec.device is CPU and codec.cost(header).batchable and not codec.cost(header).inline
    plain = mimolink.codec(folder.manifest.name, SMALL, "cpu")
    packed = codec.pack(csi, header)
    assert nmse_db(plain.unpack(packed, header), codec.unpack(packed, header)) < -80


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("transnet-uma", "_lag_phases"),
        ("transnet-uma", "_smoothers"),
        ("transnet-indoor-16", "_directions"),
    ],
)
def test_the_check_at_the_start_catches_an_encoder_that_searches_wrongly(catalogue, name, table):
    sound = Local(catalogue.codecs_named(name)[0])
    other = copy(sound)
    other._run_kernels_on(CPU)
    assert other._agrees_with(sound)
    tables = getattr(other.aligner, table)
    (tables[-1] if isinstance(tables, tuple) else tables)[::2] = 0
    assert not other._agrees_with(sound)


@pytest.mark.parametrize("check", ["simulate_channels", "simulate_precoders"])
def test_simulated_cuda_gives_the_cpus_bits(check):
    python(Path(__file__).with_name("cuda_checks.py"), check, NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda[cu13], but no GPU")
def test_every_kernel_compiles_for_an_h100():
    python(Path(__file__).with_name("cuda_checks.py"), "compile_for_an_h100")


def test_a_gpu_gives_the_cpus_results(catalogue, indoor):
    there, here = (
        mimolink.codec("transnet-indoor-16"),
        Local(catalogue.codecs_named("transnet-indoor-16")[0]),
    )
    if there.device is CPU:
        pytest.skip("needs a GPU")
    csi = np.tile(indoor, (10, 1, 1))  # several chunks, on several streams
    for count in (1, 17, 257, 1025):  # each size of graph, and more than the largest
        header = here.header(Layout(csi.shape[1:]))
        packed = there.pack(csi[:count], header)
        assert nmse_db(here.unpack(packed, header), there.unpack(packed, header)) < -80
    for codewords in (there.encode(csi), here.encode(csi)):
        assert nmse_db(here.decode(codewords), there.decode(codewords)) < -80
        assert nmse_db(csi, there.decode(codewords)) == pytest.approx(-27.13, abs=0.3)
    response = to_frequency(indoor, 52)
    recovered = there.decode(codewords := there.encode(response))
    assert nmse_db(here.decode(codewords), recovered) < -80
    assert nmse_db(response, recovered) == pytest.approx(-27.13, abs=0.3)


def test_a_gpu_gives_the_cpus_precoders(catalogue):
    there, here = mimolink.codec("transnet-uma"), Local(catalogue.codecs_named("transnet-uma")[0])
    if there.device is CPU:
        pytest.skip("needs a GPU")
    csi, axes = noise(50, 4, 52, 32), "sample,ue,subcarrier,antenna"
    for rank in (1, 3):
        both = [codec.encode(csi, 300, rank=rank, axes=axes) for codec in (there, here)]
        assert (both[0].packed == both[1].packed).all(1).mean() > 0.8
        for codewords in both:
            assert nmse_db(here.decode(codewords), there.decode(codewords)) < -80


def test_the_kernels_run_as_plain_python(tmp_path, indoor):
    codec = Local(Catalogue(device="cpu").codecs_named("transnet-indoor-64")[0])
    np.save(tmp_path / "csi.npy", indoor[:1])
    script = dedent("""
        import sys, numpy as np, mimolink
        codec = Local(Catalogue(device="cpu").codecs_named("transnet-indoor-64")[0])
        np.save(sys.argv[1], codec.decode(codec.encode(np.load(sys.argv[1]))))
    """)
    python("-c", script, tmp_path / "csi.npy", NUMBA_DISABLE_JIT="1")
    assert nmse_db(codec.decode(codec.encode(indoor[:1])), np.load(tmp_path / "csi.npy")) < -80

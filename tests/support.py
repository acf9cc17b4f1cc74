"""What tests share: real service processes, their metrics, and the commands."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from types import SimpleNamespace
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mimolink.client.local import LocalCodec
from mimolink.client.processes import Service, running
from mimolink.registry import SHIPPED
from mimolink.registry.nesting import plan_decoding, plan_named
from mimolink.runtime.folder import ModelFolder, content_id

ROOT = Path(__file__).parents[1]


def nmse_db(true, recovered):
    """The benchmark's formula, written apart from the product's."""
    true, recovered = (np.asarray(x, complex).reshape(len(x), -1) for x in (true, recovered))
    ratios = (abs(true - recovered) ** 2).sum(1) / (abs(true) ** 2).sum(1)
    return 10 * np.log10(ratios.mean() + 1e-30)


def psnr_db(sent, received):
    return 10 * np.log10(255**2 / np.mean((sent.astype(float) - received) ** 2))


def to_frequency(csi, subcarriers):
    """(..., angles, taps) to (..., subcarriers, antennas), as the benchmark does it."""
    antennas = np.fft.ifft(np.fft.ifftshift(csi, axes=-2), axis=-2)
    return np.fft.fft(antennas, subcarriers).swapaxes(-1, -2).astype(np.complex64)


def noise(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return ((rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5).astype(np.complex64)


def with_noise(csi, snr_db):
    power = (abs(csi) ** 2).mean(tuple(range(1, csi.ndim)), keepdims=True)
    return (csi + np.sqrt(power / 10 ** (snr_db / 10)) * noise(*csi.shape)).astype(np.complex64)


class Local(LocalCodec):
    """Any codec, with `encode` and `decode` as from `mimolink.codec`, beside its own members."""

    def __init__(self, codec):
        self.codec = codec
        self.catalogue = SimpleNamespace(
            plan=partial(plan_named, codec), decoding=partial(plan_decoding, find=lambda *_: codec)
        )

    def __getattr__(self, name):
        return getattr(self.codec, name)


def copy_model(shipped, folder, tweak=0, **changes):
    """A shipped model as a user's own. A tweak gives it an id that nothing shipped has."""
    original = ModelFolder.open(SHIPPED / shipped)
    files = original.read()
    files["encoder.onnx"] += bytes([0x32, 1, 64 + tweak]) if tweak else b""  # a doc_string field
    changes["id"] = content_id(original.manifest.spec, files)
    folder.mkdir(parents=True, exist_ok=True)
    ModelFolder(folder, original.manifest.model_copy(update=changes)).write(files)
    return folder


def report(csi, **fields):
    """A CsiReport's fields, as a client with only the stubs would fill them."""
    return {
        "csi": {"dtype": "D_TYPE_COMPLEX64", "shape": csi.shape, "data": csi.tobytes()}
    } | fields


def program(name):
    """The path of a system program. Its test is skipped without it, except in CI."""
    path = shutil.which(name, path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if path is None:
        missing = f"{name} is not installed: .ci/run shows where it comes from"
        pytest.fail(missing) if os.environ.get("CI") else pytest.skip(missing)
    return path


def eventually(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def run(module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def peak_bytes(module, *arguments):
    """A command's peak memory, asked of a small parent: a child's count starts at its parent's."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True)\n"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", script, sys.executable, "-m", module, *map(str, arguments)]
    return 1024 * int(subprocess.check_output(command).split()[-1])


def cli(*arguments, **options):
    """The JSON results of a command that must succeed."""
    done = run("mimolink", *arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@dataclass
class Prometheus:
    address: str

    def ask(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}"
        with urlopen(url) as reply:  # a query that does not parse gets status 400
            return json.load(reply)["data"]

    def query(self, expression):
        return [float(row["value"][1]) for row in self.ask("query", query=expression)["result"]]


@dataclass
class Served:
    service: Service

    @property
    def metrics_port(self):
        return self.service.metrics_port

    @property
    def address(self):
        return self.service.address

    @property
    def process(self):
        return self.service.process

    def log(self):
        return self.service.logged()

    def scrape(self):
        with urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics") as reply:
            families = text_string_to_metric_families(reply.read().decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, /, **labels):
        """The sum of the series with these labels."""
        return sum(
            sample.value
            for sample in self.scrape()
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def serve(role, *flags, port=0, wait=True, env=None):
    """A real "ue" or "bs" process, on free ports. Without --warm, it loads what is used."""
    flags = ["--metrics-port=any", "--no-warm", *map(str, flags)]
    with (
        TemporaryFile("a+b") as log,
        running(f"{role}_service", port, flags, os.environ | (env or {}), log) as service,
    ):
        if wait:
            service.wait_until_serving()
        yield Served(service)


@contextmanager
def serve_pair(*both, ue=(), bs=(), env=None):
    with (
        serve("bs", *both, *bs, wait=False, env=env) as station,
        serve("ue", f"--bs={station.address}", *both, *ue, env=env) as equipment,
    ):
        station.service.wait_until_serving()
        yield equipment, station

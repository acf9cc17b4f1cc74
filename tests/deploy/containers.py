"""The Compose stack in real containers. `make test-containers` runs this, and `make test` does not.

The tests are the steps of one story, in order, on a copy of the checkout.
"""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from support import ROOT, Prometheus, eventually, nmse_db, noise, psnr_db

import mimolink
from mimolink.client.processes import free_ports

ENGINE = os.environ.get("CONTAINER_ENGINE", "docker")
CODEC = "transnet-indoor-16"
LEFT_OUT = [".git", ".peers", ".tools", ".venv", "build", "data", "models"]


class Project:
    """With a name, ports and folders of its own, so that a user's stack is left alone."""

    def __init__(self, folder):
        shutil.copytree(ROOT, folder, ignore=lambda at, _: LEFT_OUT if at == str(ROOT) else [])
        self.folder, self.models = folder, folder / "models"
        for mounted in (self.models, folder / "data"):
            mounted.mkdir()
            mounted.chmod(0o755)
        if os.getuid() == 0:
            os.chown(self.models, 1234, 1234)  # as in a user's clone
        ue, prometheus, grafana = map(str, free_ports(3))
        self.ue, self.prometheus = f"127.0.0.1:{ue}", Prometheus(f"127.0.0.1:{prometheus}")
        self.environment = os.environ | {
            "COMPOSE_PROJECT_NAME": "mimolink-test",
            "SCENARIO": "indoor",
            "UE_PORT": ue,
            "BS_PORT": "",
            "PROMETHEUS_PORT": prometheus,
            "GRAFANA_PORT": grafana,
        }

    def engine(self, *arguments):
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        done = subprocess.run([ENGINE, *arguments], stdout=subprocess.PIPE, text=True, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def compose(self, *arguments):
        return self.engine("compose", *arguments)

    def run_trainer(self, *arguments):
        output = self.compose("run", "--rm", "--no-TTY", "trainer", *arguments)
        return json.loads("{" + f"\n{output}".rpartition("\n{")[2])  # after the build's lines

    def replicas(self):
        return self.compose("ps", "--quiet", "bs").split()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("containers") / "mimolink")
    try:
        project.compose("up", "--wait")
        yield project
    finally:
        print(project.compose("logs", "--tail=50"))
        project.compose("--profile=trainer", "down", "--volumes")


@pytest.fixture
def link(project):
    with mimolink.Link(project.ue) as link:
        yield link


def test_csi_and_a_photograph_cross_from_outside(link, indoor, photograph):
    assert nmse_db(indoor, link.feedback(indoor, CODEC).csi) < -26
    assert nmse_db(indoor[:16], link.feedback(indoor[:16], "paths", 256).csi) < -23
    assert psnr_db(photograph, link.send_image(photograph, seed=0).image) > 34


def test_the_services_compile_nothing(project, link, indoor):
    link.feedback(noise(4, 2, 13, 32), rank=2, domain="frequency")
    with link.track(bits=128) as track:
        for sample in indoor[:3]:
            track.feedback(sample)
    for name in ("ue", "bs", "traffic"):
        built, since = (
            project.compose("exec", "--no-TTY", name, "find", folder, "-name", "*.loop")
            for folder in ("/opt/mimolink", "/tmp")
        )
        assert built and not since


def test_prometheus_answers_for_latency_and_nmse(project):
    query = project.prometheus.query
    eventually(lambda: query("sum(increase(mimolink_nmse_samples_total[1m])) > 300"), 120)
    (nmse,) = eventually(lambda: query(f'codec:mimolink_nmse_db:rate1m{{codec="{CODEC}"}}'))
    (p99,) = query('job_method:mimolink_request_duration_seconds:p99_1m{method="FeedbackCsi"}')
    assert -34 < nmse < -25  # -31 for the traffic that the model keeps, -27 for calls that name it
    assert 1e-4 < p99 < 10


def test_the_ue_and_prometheus_find_new_replicas(project, indoor):
    project.compose("up", "--wait", "--no-recreate", "--scale=bs=3", "bs")
    decoding = 'count(mimolink_batch_size_sum{job="bs"} > 0) by (instance)'
    eventually(lambda: len(project.prometheus.query(decoding)) == 3, 120)

    codewords = mimolink.codec(CODEC).encode(indoor)
    with mimolink.Link(project.compose("port", "--index=3", "bs", "50052").strip()) as bs:
        assert nmse_db(indoor, bs.decode(codewords)) < -26


def test_no_call_fails_when_a_replica_is_killed(project, link, indoor):
    enough = Event()

    def keep_calling():
        errors = []
        while not enough.wait(0.02):
            errors.append(nmse_db(indoor[:8], link.feedback(indoor[:8], CODEC).csi))
        return errors

    first, *others = project.replicas()
    with ThreadPoolExecutor() as pool:
        calls = pool.submit(keep_calling)
        try:
            project.engine("kill", first)
            eventually(lambda: project.prometheus.query('up{job="bs"}') == [1, 1], 120)
        finally:
            enough.set()
    assert project.replicas() == others
    assert len(calls.result()) > 10 and max(calls.result()) < -24


@pytest.mark.parametrize("name", ["plain", "compiled"])
def test_the_trainer_writes_a_model_that_the_services_load(project, link, indoor, name):
    project.compose("stop", "traffic")  # leave the cores to the trainer
    flags = ["--preset=transnet-indoor-64", "--samples=256", "--epochs=1", f"--out=models/{name}"]
    trained = project.run_trainer("csi", *flags, *(["--compile"] if name == "compiled" else []))
    assert (project.models / name).stat().st_uid == project.models.stat().st_uid
    loaded = f'mimolink_model_info{{name="{name}",id="{trained["id"]}"}}'
    eventually(lambda: project.prometheus.query(loaded) == [1, 1, 1], 60)
    assert link.feedback(indoor[:4], trained["name"]).csi.shape == indoor[:4].shape


def test_the_services_stop_cleanly(project):
    containers = project.compose("ps", "--quiet", "ue", "bs").split()
    project.compose("stop")
    codes = project.engine("inspect", "--format={{.State.ExitCode}}", *containers)
    assert codes.split() == ["0"] * len(containers)

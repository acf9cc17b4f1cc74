"""The Compose stack with no container engine: a folder is the image, and each service a process."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import ExitStack, contextmanager
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest
import yaml
from llvmlite.binding import get_host_cpu_name
from numpy._core._multiarray_umath import __cpu_features__
from packaging.requirements import Requirement
from support import ROOT, Prometheus, eventually, noise, program

import mimolink
from mimolink.client.processes import free_ports
from mimolink.core.compiled.cache import writable_folder
from mimolink.rpc.server.serve import DRAIN_SECONDS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the entry point is for Linux")

DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/mimolink.json").read_text())
THIS_CPU = {"NUMBA_CPU_NAME": get_host_cpu_name()}  # so that the checkout can lend its loops
DOCKERFILE = re.findall(
    r"^([A-Z]+) (.*)", (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE
)


def instructions(name):
    return [text for instruction, text in DOCKERFILE if instruction == name]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compiled_files(folder):
    return {path.relative_to(folder): hash(path.read_bytes()) for path in folder.rglob("*.loop")}


def read_compose(*overrides, **variables):
    files = [f"--file={name}" for name in ("docker-compose.yml", *overrides)]
    command = [program("docker-compose"), *files, "--profile=trainer", "config", "--format=json"]
    return json.loads(output(*command, cwd=ROOT, env=variables))["services"]


def borrow(requires, extra, folder):
    """Link in what these requirements would install, and no more: an undeclared import fails."""
    folder.mkdir(exist_ok=True)
    waiting, seen = [(text, extra) for text in requires], set()
    while waiting:
        text, extra = item = waiting.pop()
        needed = Requirement(text)
        if item in seen or (needed.marker and not needed.marker.evaluate({"extra": extra})):
            continue
        seen.add(item)
        theirs = requires
        if needed.name != "mimolink":
            lender = distribution(needed.name)
            theirs = lender.requires or []
            for name in {file.parts[0] for file in lender.files} - {"..", "__pycache__"}:
                if not (folder / name).is_symlink():
                    (folder / name).symlink_to(lender.locate_file(name))
        waiting += [(text, extra) for text in theirs for extra in ("", *needed.extras)]


class Stack(Prometheus):
    """The Dockerfile and the Compose file, with their paths under `root` and on free ports."""

    def __init__(self, root, services):
        self.root, self.services = root, services
        ports = ["50051", "50052", "9464", "9465", "9090"]
        self.ports = dict(zip(ports, map(str, free_ports(len(ports))), strict=True))
        super().__init__(self.local("127.0.0.1:9090"))
        self.environment = {
            name: value.replace("${PATH}", os.defpath)
            for text in instructions("ENV")
            for name, value in (pair.split("=", 1) for pair in text.split())
        }
        self.workdir = Path(self.local(instructions("WORKDIR")[-1]))
        for folder in (self.workdir, *(root / "tmp" / name for name in services)):
            folder.mkdir(parents=True)

    def local(self, text, service=""):
        text = re.sub(r"^/tmp", f"/tmp/{service}", text)  # each container has its own
        text = re.sub(r"\b(ue|bs)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\b\d+$", lambda port: self.ports.get(port[0], port[0]), text)
        folders = r"(?<![\w/])/(opt|app|tmp|source|etc|prometheus)\b"
        return re.sub(folders, lambda path: f"{self.root}{path[0]}", text)

    def build(self):
        source = Path(self.local(instructions("WORKDIR")[0]))
        source.mkdir()
        for instruction, text in DOCKERFILE:
            if instruction == "COPY" and "--from" not in text:
                *names, target = text.split()
                for name in names:
                    copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                    copy(ROOT / name, source / self.local(target))
            elif instruction == "RUN" and "pip install" in text:
                self._install(source, Path(self.local(re.search(r"-m venv (\S+)", text)[1])))
            elif instruction == "RUN":
                environment = {"PATH": os.defpath, "PYTHONPATH": str(self.root / "cpu")}
                output("sh", "-c", self.local(text), cwd=source, env=environment | THIS_CPU)
        shutil.rmtree(source)
        self.compiled_in_build = compiled_files(self.root)

    def _install(self, source, prefix):
        """As the Dockerfile's pip would, but with nothing downloaded."""
        output(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=source)
        venv.create(prefix, symlinks=True)
        pip = [sys.executable, "-m", "pip", f"--python={prefix}/bin/python", "install"]
        output(*pip, "--no-deps", "--no-index", *source.glob("dist/*.whl"), env={}, cwd=self.root)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
        (installed,) = distributions(name="mimolink", path=[str(self.site)])
        for extra in ("cpu", "train"):
            borrow(installed.requires, extra, self.root / extra)
        shutil.copytree(writable_folder(), self.site / "mimolink/__pycache__/loops")

    def options(self, name):
        """Those of a process inside this service's container."""
        service = self.services[name]
        given = (self.environment if "build" in service else {}) | service.get("environment", {})
        environment = {key: self.local(value, name) for key, value in given.items()}
        if "build" in service:
            environment["PYTHONPATH"] = str(self.root / service["build"]["args"]["EXTRAS"])
            environment |= THIS_CPU
        else:
            environment["PATH"] = str(Path(program(name)).parent)
        return {"cwd": self.workdir, "env": environment}

    def command(self, name, *arguments):
        service = self.services[name]
        default = json.loads(instructions("ENTRYPOINT")[0]) if "build" in service else [name]
        command = [*(service["entrypoint"] or default), *service["command"], *arguments]
        for volume in service.get("volumes", []):
            Path(self.local(volume["target"])).mkdir(parents=True, exist_ok=True)
        return [self.local(word) for word in command]

    @contextmanager
    def running(self, name, *arguments):
        with subprocess.Popen(self.command(name, *arguments), **self.options(name)) as process:
            try:
                yield process
            finally:
                process.terminate()

    def is_healthy(self, name):
        _, *command = map(self.local, self.services[name]["healthcheck"]["test"])
        return not subprocess.run(command, capture_output=True, **self.options(name)).returncode

    def wait_until_healthy(self, name, process):
        deadline = time.monotonic() + 120
        while not self.is_healthy(name):
            assert process.poll() is None, f"{name} has ended"
            assert time.monotonic() < deadline, f"{name} never became healthy"
            time.sleep(1)

    def mount_prometheus_files(self):
        """Ours, but quicker, and with the address that each DNS name would give."""
        mount = self.services["prometheus"]["volumes"][0]
        path = shutil.copytree(mount["source"], Path(self.local(mount["target"])))
        config = yaml.safe_load((path / "prometheus.yml").read_text())
        config["global"] |= {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        for job in config["scrape_configs"]:
            (dns,) = job.pop("dns_sd_configs")
            assert dns["names"] == [job["job_name"]]
            job["static_configs"] = [{"targets": [self.local(f"{job['job_name']}:{dns['port']}")]}]
        (path / "prometheus.yml").write_text(yaml.safe_dump(config))


@pytest.fixture(scope="module")
def services():
    return read_compose()


@pytest.fixture(scope="module")
def image(services, tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("image"), services)
    stack.build()
    return stack


@pytest.fixture(scope="module")
def stack(image):
    """docker compose up, but for Grafana."""
    image.mount_prometheus_files()
    assert not image.is_healthy("prometheus") and not image.is_healthy("bs")
    with ExitStack() as started:
        processes = {
            name: started.enter_context(image.running(name)) for name in ("prometheus", "bs", "ue")
        }
        for name, process in processes.items():
            image.wait_until_healthy(name, process)
        image.compiled_at_start = compiled_files(image.root)
        processes["traffic"] = started.enter_context(image.running("traffic"))
        yield image
    assert {name: process.returncode for name, process in processes.items() if process.poll()} == {}


def test_ports_are_on_loopback_and_leave_room_for_replicas(services):
    ports = {name: port for name, service in services.items() for port in service.get("ports", [])}
    hosts = {port["host_ip"] for service in services.values() for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}
    for name in ("ue", "bs"):
        assert str(ports[name]["target"]) == services[name]["environment"]["MIMOLINK_PORT"]
    assert not ports["bs"].get("published")
    assert services["ue"]["environment"]["MIMOLINK_BS"] == f"dns:///bs:{ports['bs']['target']}"


def test_variables_move_the_published_ports():
    ports = {"ue": "6001", "bs": "6002", "prometheus": "6003", "grafana": "6004"}
    services = read_compose(**{f"{name.upper()}_PORT": port for name, port in ports.items()})
    assert {name: services[name]["ports"][0]["published"] for name in ports} == ports


def test_the_services_are_not_root_and_have_time_to_drain(services):
    assert int(instructions("USER")[-1].split(":")[0]) > 0
    for service in (services["ue"], services["bs"]):
        assert "user" not in service
        assert int(service["stop_grace_period"].removesuffix("s")) > DRAIN_SECONDS


def test_mounts_exist_and_only_the_trainer_writes_to_one(services):
    mounts = [
        (name, Path(volume["source"]), volume.get("read_only"))
        for name, service in services.items()
        for volume in service.get("volumes", [])
        if volume["type"] == "bind"
    ]
    assert [path for _, path, _ in mounts if not path.is_dir()] == []  # Docker would make root's
    assert [(name, path.name) for name, path, ro in mounts if not ro] == [("trainer", "models")]


def test_the_build_context_is_what_the_dockerfile_copies():
    copied = [text.split()[:-1] for text in instructions("COPY") if "--from" not in text]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(allowed) == {name for names in copied for name in names}


def test_the_cuda_override_keeps_the_rest_of_each_service(services):
    cuda = read_compose("docker-compose.cuda.yml")
    for name in ("ue", "bs"):
        assert cuda[name]["build"] == services[name]["build"] | {"args": {"EXTRAS": "gpu"}}
        device = {"MIMOLINK_DEVICE": "cuda"}
        assert cuda[name]["environment"] == services[name]["environment"] | device
        assert cuda[name]["deploy"]["resources"]["reservations"]["devices"]


def test_grafana_finds_its_dashboard_and_its_data(services):
    def on_host(path):
        mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
        return Path(mounts[str(path)])

    def provisioned(kind):
        (path,) = on_host(f"/etc/grafana/provisioning/{kind}").iterdir()
        return yaml.safe_load(path.read_text())

    (source,) = provisioned("datasources")["datasources"]
    (provider,) = provisioned("dashboards")["providers"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {source["uid"]}
    assert on_host(provider["options"]["path"]) == on_host(home.parent)
    assert json.loads((on_host(home.parent) / home.name).read_text()) == DASHBOARD


def test_the_image_runs_its_own_copy_and_has_no_torch(image):
    names = ["mimolink", "ue_service", "bs_service", "torch"]
    script = f"""if True:
        from importlib.util import find_spec
        for spec in map(find_spec, {names}):
            print(spec and spec.origin)
    """
    found = output("python", "-c", script, **image.options("ue")).splitlines()
    assert found == [*(str(image.site / name / "__init__.py") for name in names[:-1]), "None"]


def test_the_wheel_carries_its_protos_and_types_and_runs_the_demo(image):
    assert (image.site / "mimolink/proto/mimolink/v1/ue.proto").exists()
    assert (image.site / "mimolink/py.typed").exists()
    results = json.loads(
        output("entrypoint", "mimolink", "demo", "--json", **image.options("traffic"))
    )
    assert (results["codec"], results["bits_per_sample"]) == ("transnet-indoor-16", 1024)
    assert results["nmse_db"] == pytest.approx(-26.7, abs=0.5)
    assert results["psnr_db"] == pytest.approx(35.7, abs=0.5)


def test_prometheus_answers_for_latency_and_nmse(stack):
    codec = "transnet-indoor-16"
    eventually(lambda: stack.query("sum(increase(mimolink_nmse_samples_total[1m])) > 300"), 60)
    (nmse_db,) = stack.query(f'codec:mimolink_nmse_db:rate1m{{codec="{codec}"}}')
    (p99,) = stack.query(
        'job_method:mimolink_request_duration_seconds:p99_1m{method="FeedbackCsi"}'
    )
    assert nmse_db == pytest.approx(-31.2, abs=3)  # of the samples that the default model kept
    assert 1e-4 < p99 < 10
    assert stack.query("up") == [1, 1]


def test_every_dashboard_query_has_data(stack, outdoor):
    with mimolink.Link(stack.local("ue:50051")) as link:
        for count in (1, 2):  # a rate needs to see its counter twice
            link.feedback(noise(2, 13, 32), "transnet-uma", rank=1, domain="frequency")
            link.feedback(outdoor[:4])  # the indoor model falls back
            scored = f'mimolink_sgcs_samples_total{{codec="transnet-uma"}} >= {2 * count}'
            eventually(lambda query=scored: stack.query(query))
    (stack.workdir / "models/damaged").mkdir()
    (stack.workdir / "models/damaged/manifest.json").write_text("{")  # so that an alert fires

    waiting = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    deadline = time.monotonic() + 30
    while waiting := [query for query in waiting if not any(map(abs, stack.query(query)))]:
        assert time.monotonic() < deadline, f"no data for {waiting}"
        time.sleep(0.2)


def test_the_rules_name_only_metrics_that_exist(stack, outdoor):
    rules = [rule for group in stack.ask("rules")["groups"] for rule in group["rules"]]
    named = {name for rule in rules for name in re.findall(r"(?<!:)mimolink_\w+", rule["query"])}
    with mimolink.Link(stack.local("ue:50051")) as link:
        link.feedback(noise(2, 13, 32), "transnet-uma", rank=1, domain="frequency")
        link.feedback(outdoor[:4])  # the first fallback makes its counter
    for name in named:
        eventually(lambda name=name: stack.query(name))
    assert [rule["lastError"] for rule in rules if rule["health"] == "err"] == []


def test_the_services_start_from_the_codecs_compiled_at_build_time(stack):
    assert stack.compiled_in_build and stack.compiled_at_start == stack.compiled_in_build


@pytest.mark.skipif(not __cpu_features__.get("AVX2"), reason="it needs a CPU with AVX2")
def test_a_containers_loops_are_for_any_cpu_with_avx2():
    script = "from mimolink.core.compiled.program import target; print(*target()[0][1:])"
    said = output("sh", ROOT / "deploy/entrypoint.sh", sys.executable, "-c", script)
    assert said == "x86-64-v3 +avx2\n"


def test_the_trainer_writes_a_model_that_both_services_load(stack):
    small = ["--samples=256", "--epochs=1"]
    trained = json.loads(output(*stack.command("trainer", *small), **stack.options("trainer")))
    eventually(lambda: stack.query(f'mimolink_model_info{{id="{trained["id"]}"}}') == [1, 1])

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, cli, program, run

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.usefixtures("catalogue")


def test_raw_grpc_needs_no_more_than_grpcio(pair):
    script = "import runpy, sys; sys.modules['numpy'] = None; runpy.run_path(sys.argv.pop(1))"
    output = subprocess.check_output(
        [sys.executable, "-c", script, EXAMPLES / "raw_grpc.py", pair[0].address], text=True
    )
    assert output.startswith("1024 bits")
    assert float(output.split()[-1]) == pytest.approx(1, abs=0.1)


def test_node(pair, tmp_path):
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "examples/node")
    subprocess.run([program("npm"), "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
    output = subprocess.check_output(
        [program("node"), "feedback.js", pair[0].address], cwd=folder, text=True
    )
    assert re.fullmatch(r"\S+: 1024 bits, NMSE -\d\d+\.\d dB\n", output)


def test_ones_own_codec_reaches_the_services_and_the_report(tmp_path, indoor):
    np.save(data := tmp_path / "<i>$a.npy", csi := indoor[:16, :, :8])
    env = os.environ | {
        "PYTHONPATH": str(EXAMPLES),
        "MIMOLINK_CODECS": "largest_entries:LargestEntries",
    }
    results = cli("feedback", data, "--codec", "largest", "--bits", 1024, env=env)
    power = np.sort(abs(csi.reshape(16, -1)) ** 2)
    assert results["bits_per_sample"] == 960
    assert results["nmse_db"] == pytest.approx(
        10 * np.log10(np.mean(power[:, :-12].sum(1) / power.sum(1))), abs=1e-3
    )
    cli("report", "--data", data, "--out", tmp_path, env=env)
    rows = json.loads((tmp_path / "report.json").read_text())["csi_data"]["full_budget"]
    assert {row["codec"]: row["nmse_db"] for row in rows}["largest"] == pytest.approx(
        results["nmse_db"]
    )
    assert "&lt;i&gt;$a.npy" in (tmp_path / "report.html").read_text()


def test_adaptation(tmp_path):
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "adaptation.py", tmp_path], text=True, timeout=400
    )
    phases = re.findall(r"(\w+) channels, (\w+) model: NMSE (\S+) dB, (\d+)% fall back", output)
    assert [phase[:2] for phase in phases] == [
        ("indoor", "shipped"),
        ("outdoor", "shipped"),
        ("outdoor", "adapted"),
    ]
    indoor, drifted, adapted = (int(phase[3]) for phase in phases)
    assert indoor < 2 and adapted < drifted - 10
    assert float(phases[2][2]) < -13
    assert (tmp_path / "adaptation.png").exists()


def test_a_short_soak():
    # With photographs, the BS's memory swings by 70 MB, which so short a run cannot average out.
    flags = ["--requests=8000", "--fault-seconds=2", "--most-growth-mb=100", "--json"]
    done = run("benchmarks.soak", *flags, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads(done.stdout)
    assert (results["requests"], results["wrong"], results["failed"]) == (8000, 0, 0)
    assert results["faults"] >= 1 and results["tracked"] == 320


def test_own_network(tmp_path):
    command = [sys.executable, EXAMPLES / "own_network.py", tmp_path, "200"]
    output = subprocess.check_output(command, text=True, timeout=300)
    assert re.search(r"network_axes +part,angle,delay\n(.*\n)*offset +0.5\n", output)
    quantised, floats = map(float, re.search(r"\n2060 +(\S+) +(\S+)", output).groups())
    assert quantised == pytest.approx(floats, abs=0.05) and floats < -4
    assert re.search(r"codec +csinet\n(.*\n)*bits_per_sample +512\n", output)

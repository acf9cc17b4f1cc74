"""Machines unlike this one."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from scipy.io import loadmat
from support import ROOT, nmse_db, psnr_db

from mimolink.image.files import read_image

LINUX = {"system": "Linux", "machine": "x86_64", "libc_ver": ("glibc", "2.28")}
MAC = {"system": "Darwin", "machine": "arm64", "mac_ver": ("14.0",)}


@pytest.mark.parametrize(
    ("answers", "python", "said"),
    [
        (LINUX, (3, 11, 0), ""),
        (LINUX | {"machine": "aarch64"}, (3, 14, 2), ""),
        (MAC, (3, 12, 0), ""),
        (LINUX, (3, 10, 9), "error: mimolink needs Python 3.11"),
        (LINUX, (3, 15, 0), "warning: some dependencies"),
        (LINUX | {"machine": "armv7l"}, (3, 11, 0), "error: mimolink needs an x86-64"),
        (LINUX | {"libc_ver": ("glibc", "2.17")}, (3, 11, 0), "error: mimolink needs glibc"),
        (LINUX | {"libc_ver": ("", "")}, (3, 11, 0), "error: mimolink needs glibc"),
        (MAC | {"machine": "x86_64"}, (3, 11, 0), "error: on a Mac"),
        (MAC | {"mac_ver": ("13.6.1",)}, (3, 11, 0), "error: on a Mac"),
        ({"system": "Windows"}, (3, 11, 0), "error: the services run on Linux and macOS"),
    ],
)
def test_make_says_where_pip_would_fail(answers, python, said):
    script = f"""if True:
        import platform, runpy, sys
        vars(platform).update({{name: lambda a=a: a for name, a in {answers}.items()}})
        sys.version_info = {python}
        runpy.run_path("deploy/check_system.py")
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.stderr.startswith(said) and len(done.stderr.splitlines()) == bool(said)
    assert done.returncode == said.startswith("error")


def test_windows_is_not_asked_to_install_uvloop():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (uvloop,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "uvloop")
    assert not uvloop.marker.evaluate({"sys_platform": "win32"})


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_client_and_the_codecs_need_nothing_that_windows_lacks(pair, tmp_path):
    script = Path(__file__).with_name("as_on_windows.py")
    subprocess.run([sys.executable, script, pair[0].address], cwd=tmp_path, check=True)
    sent, image = np.load(tmp_path / "sent.npy"), read_image(tmp_path / "sent.png")[0]
    assert nmse_db(sent, loadmat(tmp_path / "local.mat")["csi"]) < -26
    assert nmse_db(sent[[0, 0, 0]], np.load(tmp_path / "tracked.npy")) < -20
    for name in ("local", "served"):
        assert nmse_db(sent, np.load(tmp_path / f"{name}.npy")) < -26
        assert psnr_db(image, read_image(tmp_path / f"{name}.png")[0]) > 35

"""The cache of compiled loops, in an install that cannot be written to."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mimolink.core import compiled

HEADER = "from package.core.compiled import compiled\n"
SCRIPT = """if True:
    from package.caller import power
    print(flush=True)
    input()
    print(power(), len(power.stats.cache_misses))
"""


@pytest.fixture
def install(tmp_path):
    """A file stands where the cache would go, which stops root too."""
    package = tmp_path / "package"
    (package / "core").mkdir(parents=True)
    shutil.copy(compiled.__file__, package / "core")
    (package / "__pycache__").touch()
    (package / "constants.py").write_text("EXPONENT = 2")
    (package / "callee.py").write_text(f"{HEADER}@compiled\ndef gain(): return 2")
    (package / "caller.py").write_text(
        f"{HEADER}from package.callee import gain\nfrom package.constants import EXPONENT\n"
        "@compiled\ndef power(): return gain() ** EXPONENT"
    )
    return package


def power(install, home, processes=1, prefix=()):
    """From each of processes that call it at one moment: the result, and the times compiled."""
    command = [*prefix, sys.executable, "-c", SCRIPT]
    options = {"cwd": install.parent, "env": {"HOME": str(home)}, "bufsize": 0}
    started = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        for _ in range(processes)
    ]
    for process in started:
        process.stdout.readline()
    for process in started:
        process.stdin.write(b"\n")
    return sorted(tuple(map(int, process.communicate()[0].split())) for process in started)


def test_an_upgrade_does_not_run_what_the_home_folder_cached(install, tmp_path):
    assert power(install, tmp_path / "home") == [(4, 1)]
    assert list((tmp_path / "home").rglob("*.nbi"))
    (install / "callee.py").write_text(f"{HEADER}@compiled\ndef gain(): return 3")
    assert power(install, tmp_path / "home") == [(9, 1)]
    (install / "constants.py").write_text("EXPONENT = 3")
    assert power(install, tmp_path / "home") == [(27, 1)]


def test_of_two_that_start_together_only_one_compiles(install, tmp_path):
    assert power(install, tmp_path / "home", processes=2) == [(4, 0), (4, 1)]


def test_it_runs_with_no_folder_to_cache_in(install):
    assert power(install, Path("/dev/null")) == [(4, 1)]


def test_it_runs_with_no_room_to_cache_in(install, tmp_path):
    assert power(install, tmp_path / "home", prefix=["prlimit", "--fsize=100"]) == [(4, 1)]
    assert not list((tmp_path / "home").rglob("*.nbc"))

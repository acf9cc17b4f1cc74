"""The cache of compiled loops, in an install that cannot be written to."""

import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from mimolink.core import compiled, garbage
from mimolink.core.compiled.loop import COMPILING
from mimolink.csi.coding.arithmetic import edge, start

HEADER = "from package.core.compiled import compiled\n"
SCRIPT = """if True:
    from package.caller import power
    from package.core.compiled import program
    built, build = [], program.build
    program.build = lambda *arguments: built.append(1) or build(*arguments)
    print(flush=True)
    input()
    print(power(), len(built))
"""


@pytest.fixture
def install(tmp_path):
    """A file stands where the cache would go, which stops root too."""
    package = tmp_path / "package"
    (package / "core").mkdir(parents=True)
    shutil.copytree(
        Path(compiled.__file__).parent,
        package / "core/compiled",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    shutil.copy(garbage.__file__, package / "core")
    for module in package.rglob("*.py"):
        module.write_text(module.read_text().replace("from mimolink.", "from package."))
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
    command = [*prefix, sys.executable, "-B", "-c", SCRIPT]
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
    assert list((tmp_path / "home").rglob("*.loop"))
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
    assert power(install, tmp_path / "home") == [(4, 1)]


def test_a_damaged_file_is_compiled_again_and_only_that_is_announced(install, tmp_path, capfd):
    power(install, tmp_path / "home")
    (file,) = (tmp_path / "home").rglob("*.loop")
    sound = file.read_bytes()
    for damaged in (b"", sound[:900] + bytes([sound[900] ^ 1]) + sound[901:]):
        file.write_bytes(damaged)
        assert power(install, tmp_path / "home") == [(4, 1)]
    assert power(install, tmp_path / "home") == [(4, 0)]
    assert capfd.readouterr().err.splitlines() == [COMPILING] * 3


def test_a_helper_compiles_so_that_this_process_need_not(install, tmp_path):
    script = """if True:
        import subprocess, sys
        from package.caller import power
        from package.core.compiled import loop, program
        program.build = None
        child = [sys.executable, "-c", "from package.caller import power; power()"]
        with loop.compiling_with(lambda: subprocess.run(child)):
            print(power())
    """
    options = {"cwd": install.parent, "env": {"HOME": str(tmp_path / "home")}, "text": True}
    assert subprocess.check_output([sys.executable, "-c", script], **options) == "4\n"


def test_a_users_own_numba_code_can_call_our_loops():
    assert numba.njit(lambda: edge(1, 4) + len(start(np.zeros(0, np.uint8), False)))() == 2**29 + 6

"""The code blocks that the docs mark `run` must work as shown, and links must lead somewhere."""

import csv
import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from support import ROOT, program

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SHELLS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
WALKTHROUGHS = ROOT / "docs/walkthroughs.md"
BLOCK = re.compile(r"```(\w+) run\n(.*?)```", re.DOTALL)


def page_id(page):
    return str(page.relative_to(ROOT))


def run_blocks(text, folder):
    """In order, with neighbours of one language as one script. Returns what they print."""
    path, printed = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", ""
    for language, blocks in groupby(BLOCK.findall(text), key=lambda block: block[0]):
        command = [*SHELLS[language], "\n".join(code for _, code in blocks)]
        printed += subprocess.check_output(
            command, cwd=folder, env=os.environ | {"PATH": path}, text=True
        )
    return printed


def walk_through(topic, folder):
    (section,) = re.findall(rf"(?s)\n## [^\n]*{topic}.*?(?=\n## |$)", WALKTHROUGHS.read_text())
    return run_blocks(section, folder)


def figure(name, printed):
    return float(re.findall(rf"(?m)^{name} +(-?[\d.]+)$", printed)[-1])


@pytest.fixture
def folder(photograph, tmp_path):
    Image.fromarray(photograph[:70, :100]).save(tmp_path / "photo.jpg")
    return tmp_path


def test_from_sionna_to_a_plot(folder):
    pytest.importorskip("sionna")
    rows = csv.reader(walk_through("Sionna", folder).splitlines()[3:])
    sgcs = {(codec, round(float(bits), -1)): float(mean) for codec, bits, mean, *_ in rows}
    assert sgcs["paths", 60] > sgcs["etype2", 90] > 0.6  # on fresh draws
    assert (folder / "report/precoding-sgcs-rank-1.pdf").read_bytes().startswith(b"%PDF")


def test_from_a_capture_to_a_tracked_link(folder):
    assert figure("nmse_db", walk_through("int16", folder)) == pytest.approx(-21.3, abs=0.5)


def test_from_a_photograph_to_a_radio_and_back(folder):
    assert figure("psnr_db", walk_through("SDR", folder)) == pytest.approx(53.2, abs=0.5)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != WALKTHROUGHS and BLOCK.search(page.read_text())],
    ids=page_id,
)
def test_marked_blocks_run(pair, folder, page):
    text = page.read_text()
    for port, service in zip((50051, 50052), pair, strict=True):
        text = text.replace(f"127.0.0.1:{port}", service.address)
    if "\ngrpcurl" in text:
        text = text.replace("\ngrpcurl", f"\n{program('grpcurl')}")
    shutil.copytree(ROOT / "examples", folder / "examples")
    angles, delays = np.random.default_rng(0).random((2, 3, 1, 1, 100))
    turns = np.arange(64)[:, None] * angles - np.arange(64)[:, None, None] * delays / 8
    savemat(folder / "drive.mat", {"H": np.exp(2j * np.pi * turns).sum(0)})
    run_blocks(text, folder)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

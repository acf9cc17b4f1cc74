import os
import re
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from PIL import Image
from scipy.io import loadmat, savemat
from support import cli, copy_model, eventually, nmse_db, peak_bytes, psnr_db, run, to_frequency

import mimolink
from mimolink.client.processes import free_ports

pytestmark = pytest.mark.usefixtures("catalogue")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_generate_then_feedback_over_a_private_pair():
    cli("generate", "indoor", "--count", 300, "--seed", 4, "--out", "a.npy")
    results = cli("feedback", "a.npy", "--out", "b.npy", env=os.environ | {"MIMOLINK_PORT": "x"})
    np.testing.assert_array_equal(np.load("a.npy"), mimolink.generate("indoor", 300, 4))
    assert (results["samples"], results["codec"], results["bits_per_sample"]) == (
        300,
        "transnet-indoor-16+paths",
        1024,
    )
    assert results["nmse_db"] == pytest.approx(
        nmse_db(np.load("a.npy"), np.load("b.npy")), abs=1e-4
    )
    assert 0.998 < results["sgcs"] < 1 and not results["note"]


def test_a_matlab_file_of_a_new_shape_goes_to_paths_and_comes_back_as_it_was(
    pair, indoor, tmp_path
):
    sent = np.moveaxis(to_frequency(indoor[:20], 100)[..., :24], 0, -1) * 1e-6
    savemat("a.mat", {"H": sent})
    flags = ["a.mat", "--bits", 256, "--axes", "subcarrier,antenna,sample"]
    results = cli("feedback", *flags, "--ue", pair[0].address, "--out", "b.mat")
    assert results["codec"] == "paths"
    recovered = loadmat("b.mat")["csi"]
    assert nmse_db(sent.T, recovered.T) == pytest.approx(results["nmse_db"], abs=1e-4)
    cli("encode", *flags, "--out", "a.cw")
    cli("decode", "a.cw", "--out", "c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), recovered)
    assert (tmp_path / "a.cw").stat().st_size <= 20 * 256 / 8 + 256


def test_results_name_their_subbands_and_their_rank(pair):
    csi = mimolink.generate("indoor", 4, seed=5, ue_antennas=2)
    np.save("a.npy", csi)

    def results(*flags):
        return cli("feedback", "a.npy", "--ue", pair[0].address, *flags)

    assert results("--bits", 4096, "--max-nmse-db=-60")["bits_per_sample"] == 4096
    assert [results(*flags)["subbands"] for flags in (["--codec=etype2"], ["--rank=1"])] == [13, 17]
    ranks = [results("--rank=auto", f"--snr-db={snr}")["mean_rank"] for snr in (-40, 60)]
    assert ranks == [1, 2]
    assert "the input itself" in run("mimolink", "feedback", "a.npy", "--reference=a.npy").stderr


def test_a_files_name_or_a_quoted_number_is_refused_with_the_cause(indoor):
    with pytest.raises(mimolink.MimolinkError, match=r"CsiSource\.open"):
        mimolink.codec("paths").encode("a.npy")
    with pytest.raises(mimolink.MimolinkError, match="whole number"):
        mimolink.codec("paths").encode(indoor[0], "256")
    with pytest.raises(mimolink.MimolinkError, match="goes to receive"):
        mimolink.codec("paths").decode(indoor[0])


def test_encode_falls_back_unless_the_codec_is_named(outdoor):
    np.save("a.npy", outdoor[:8])
    named = cli("encode", "a.npy", "--out", "a.cw", "--codec", "transnet-indoor-16")
    unnamed = cli("encode", "a.npy", "--out", "a.cw")
    assert (named["codec"], named["fallback_samples"]) == ("transnet-indoor-16", 0)
    assert (unnamed["fallback_samples"] >= 6, unnamed["bits_per_sample"]) == (True, 1024)
    assert cli("decode", "a.cw", "--out", "b.npy")["codec"] == unnamed["codec"]
    assert nmse_db(outdoor[:8], np.load("b.npy")) == pytest.approx(unnamed["nmse_db"], abs=1e-4)


def test_send_image_writes_what_it_measured_and_draws_a_figure(pair, photograph, tmp_path):
    Image.fromarray(photograph[:45, :70]).save("$a$.png")
    command = ["send-image", "$a$.png", "--seed", 1, "--ue", pair[0].address]
    results = cli(*command, "--snr-db", 10, "--ratio", "1/12", "--out", "b.png")
    assert results["psnr_db"] == pytest.approx(
        psnr_db(photograph[:45, :70], np.asarray(Image.open("b.png")))
    )
    Image.fromarray(photograph[:200, :200]).save("$a$.png")
    several = ["--snr-db", -5, "--snr-db", 15, "--out", "b.png", "--figure", "c.pdf"]
    low, high = cli(*command, *several, "--csi", "indoor")["results"]
    assert low["psnr_db"] < high["psnr_db"]
    for name, results in (("b_-5dB.png", low), ("b_15dB.png", high)):
        written = np.asarray(Image.open(name))
        assert results["psnr_db"] == pytest.approx(psnr_db(photograph[:200, :200], written))
    figure = (tmp_path / "c.pdf").read_bytes()
    assert figure.startswith(b"%PDF")
    assert figure.count(b"/Subtype /Image") >= 6 and b"/Type3" not in figure


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["feedback", "nan.npy", "--ue", "UE"], "sample 400 of nan.npy holds NaN"),
        (["feedback", "good.npy", "--ue", "UE", "--codec", "zip"], "no codec is named 'zip'"),
        (["feedback", "good.npy", "--ue", "NOBODY"], "cannot be reached"),
        (["feedback", "good.npy", "--models", "absent"], "absent does not exist"),
        (["encode", "nan.npy"], "sample 400"),
        (["encode", "absent.npy"], "not a file"),
        (["decode", "good.npy"], "not a codeword file"),
        (["generate", "moon"], "indoor, outdoor"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_output_as_it_was(
    pair, indoor, tmp_path, arguments, cause
):
    np.save("good.npy", indoor[:2])
    np.save("nan.npy", np.where(np.arange(512)[:, None, None] == 400, np.nan, indoor))
    (tmp_path / "out.npy").write_text("precious")
    addresses = {"UE": pair[0].address, "NOBODY": f"127.0.0.1:{free_ports(1)[0]}"}
    done = run("mimolink", *(addresses.get(word, word) for word in arguments), "--out", "out.npy")
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr.startswith("error: ") and cause in done.stderr and done.stderr.count("\n") == 1
    )
    assert (tmp_path / "out.npy").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 3


def test_memory_does_not_grow_with_the_file(indoor):
    peaks = []
    for copies in (3, 30):
        np.save("a.npy", np.tile(indoor, (copies, 1, 1)))
        peaks.append(
            [
                peak_bytes(
                    "mimolink", "encode", "a.npy", "--codec=transnet-indoor-64", "--out=a.cw"
                ),
                peak_bytes("mimolink", "decode", "a.cw", "--out=b.npy"),
            ]
        )
    assert np.diff(peaks, axis=0).max() < 30e6  # the larger file has 113 MB more


def test_models_lists_accuracy_and_training_data(pair):
    listed = cli("models")
    assert listed == cli("models", "--ue", pair[0].address)
    default = next(model for model in listed["models"] if model["name"] == "transnet-indoor-16")
    assert default["nmse_db"]["1024"] == pytest.approx(-26.7, abs=0.5)
    assert "COST 2100 indoor" in default["trained_on"]


def test_models_leads_with_the_users_own_and_lists_each_once(tmp_path):
    copy_model("transnet-indoor-64", tmp_path / "own" / "a", tweak=1, name="roof")
    groups = [
        [line.split()[0] for line in group.splitlines()[2:]]
        for group in run("mimolink", "models", "--models", "own").stdout.split("\n\n")
    ]
    assert groups[:2] == [["roof"], ["paths", "transnet-indoor-16", "vit-mimo-photo"]]
    names = [name for group in groups for name in group]
    assert len(names) == len(set(names)) == len(cli("models", "--models", "own")["models"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_up_serves_until_interrupted_and_leaves_nothing_running(indoor, number):
    flags = [f"--{name}=0" for name in ("port", "bs-port", "metrics-port", "bs-metrics-port")]
    command = [sys.executable, "-m", "mimolink", "up", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            ports = re.findall(r"port (\d+)", process.stdout.readline())
            ue, bs = (mimolink.Link(f"127.0.0.1:{port}") for port in ports)
            eventually(lambda: ue.is_serving() and bs.is_serving(), 60)
            assert ue.feedback(indoor[:2]).nmse_db < -15
            children = psutil.Process(process.pid).children()
        finally:
            process.send_signal(number)
    assert process.returncode == (0 if number == signal.SIGINT else -number)
    eventually(
        lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    )


@pytest.mark.parametrize("module", ["mimolink", "trainer", "ue_service"])
def test_help_imports_nothing_heavy(module):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", module, "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert not {"numpy", "torch", "grpc"} & {
        line.split("|")[-1].strip() for line in done.stderr.splitlines()
    }

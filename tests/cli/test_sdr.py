"""A photograph in the modem's burst, from encode-image to decode-image."""

import json
from pathlib import Path

import numpy as np
import pytest
import sigmf
from air import EVERYTHING, over_the_air
from PIL import Image
from support import noise, psnr_db
from typer.testing import CliRunner

from mimolink.__main__ import app
from mimolink.errors import InvalidInputError, LimitExceededError

ENCODE = "encode-image sent.png --snr-db 15 --samples-per-symbol 4"
DECODE = "decode-image --header tx.json --reference sent.png --out a.png"


@pytest.fixture(autouse=True)
def image(photograph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(image := photograph[100:228, 200:392]).save("sent.png")
    return image


def command(line):
    return json.loads(CliRunner().invoke(app, f"{line} --json", catch_exceptions=False).output)


def decoded(heard, flags=""):
    np.save("rx.npy", heard)
    return command(f"{DECODE} rx.npy {flags}")


@pytest.mark.parametrize("channel", [[[1]], [[1, 0.3j], [-0.4, 0.8]], [[0.6, 0.8j]]])
def test_every_fault_together_costs_little_at_the_same_ratio(channel):
    np.save("h.npy", channel := np.array(channel))
    plain = command("encode-image sent.png --snr-db 15 --channel h.npy --out tx.npy")
    heard = channel @ np.load("tx.npy")
    clean = decoded(heard + np.sqrt(len(channel) * 10**-1.8) * noise(*heard.shape))
    burst = command(f"{ENCODE} --channel h.npy --out tx.npy")
    sent = np.load("tx.npy")
    assert len(sent) == 4 * burst["channel_uses"] == 4 * plain["channel_uses"]
    assert np.mean(abs(sent) ** 2) * sent.shape[1] == pytest.approx(len(channel), rel=0.01)
    got = decoded(over_the_air(sent, 4, mixing=channel, **EVERYTHING))
    assert 0 < clean["psnr_db"] - got["psnr_db"] < 1.5
    assert clean["snr_db"] == pytest.approx(18, abs=1)
    assert got["snr_db"] == pytest.approx(17.3, abs=1)
    assert got["frequency_offset"] == pytest.approx(0.05, abs=1e-4)
    assert got["clock_error_ppm"] == pytest.approx(50, abs=10)


@pytest.mark.parametrize(
    ("suffix", "dtype", "full_scale", "zero"),
    [("sc16", "int16", 2**15, 0), ("cs8", "int8", 128, 0), ("cu8", "uint8", 128, 127.5)],
)
def test_radios_sample_formats(suffix, dtype, full_scale, zero):
    for out in ("tx.npy", f"tx.{suffix}"):
        command(f"{ENCODE} --antennas 1 --out {out}")
    parts = np.fromfile(f"tx.{suffix}", dtype) - zero
    expected = np.load("tx.npy").view(np.float32).ravel() * full_scale / 4
    np.testing.assert_allclose(parts, expected, atol=0.51)
    named = command(f"{DECODE} tx.{suffix}")
    Path(f"tx.{suffix}").rename("samples.dat")
    with pytest.raises(InvalidInputError, match="give the --dtype"):
        command(f"{DECODE} samples.dat")
    assert command(f"{DECODE} samples.dat --dtype {dtype}") == named
    assert named["snr_db"] > 34


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: over_the_air(x, 4, 4), r"SNR is [34]\.\d dB.* for 22 dB.* --snr-db [34]"),
        (lambda x: x[: len(x) // 2], r"(49|50)\.\d% of the burst is missing"),
        (lambda x: x.view(np.float32).clip(-0.01, 0.01).view(np.complex64), "is clipped"),
        (lambda x: over_the_air(x, 4, mixing=np.diag([0.05, 1])), "Stream 1 is 2. dB further"),
    ],
    ids=["noise", "cut", "clipped", "antenna"],
)
def test_a_thumbnail_fails_with_its_cause_and_leaves_the_output_alone(image, spoil, cause):
    command(f"{ENCODE} --snr-db 22 --out tx.npy")
    Path("a.png").write_text("earlier")
    with pytest.raises(InvalidInputError, match=rf"thumbnail.*a\.thumbnail\.png.*{cause}"):
        decoded(spoil(np.load("tx.npy")))
    assert Path("a.png").read_text() == "earlier"
    assert np.asarray(Image.open("a.thumbnail.png")).shape == image.shape


def test_the_figure_is_drawn_and_a_gap_is_noted(image):
    command(f"{ENCODE} --antennas 1 --out tx.npy")
    got = decoded(over_the_air(np.load("tx.npy"), 4)[500:], "--figure seen.pdf")
    assert "of the burst is missing" in got["note"]
    assert got["psnr_db"] == pytest.approx(psnr_db(image, np.asarray(Image.open("a.png"))))
    assert Path("seen.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InvalidInputError, match="no burst of 24,576 samples"):
        decoded(noise(30_000))
    Path("rx.cfile").touch()
    with pytest.raises(InvalidInputError, match="is empty"):
        command(f"{DECODE} rx.cfile")


@pytest.mark.parametrize(
    ("flags", "error", "cause"),
    [
        ("--model vit-mimo-12", InvalidInputError, "tile model"),
        ("--channel h.npy", InvalidInputError, "one channel matrix"),
        ("--samples-per-symbol 65", LimitExceededError, "65 samples a symbol"),
        ("--antennas 9", LimitExceededError, "9 antennas"),
    ],
)
def test_what_the_modem_cannot_send_is_refused(flags, error, cause):
    np.save("h.npy", noise(24, 2, 2))
    with pytest.raises(error, match=cause):
        command(f"{ENCODE} {flags} --out tx.cfile")


def test_a_header_is_read_under_any_case_or_in_an_archive_and_bad_json_is_named():
    for out in ("tx.cfile", "b.sigmf-data"):
        command(f"{ENCODE} --out {out}")
    sigmf.fromfile("b.sigmf-meta").tofile("c.sigmf.gz")
    header = Path("tx.json").rename("tx.JSON")
    first = command("decode-image tx.cfile --header tx.JSON --out a.png")
    assert command("decode-image c.sigmf.gz --out a.png") == first
    header.write_text(header.read_text().replace("}", ",}"))
    with pytest.raises(InvalidInputError, match=r"tx.JSON is not valid JSON.*line 1 column"):
        command("decode-image tx.cfile --header tx.JSON --out a.png")


def test_ten_bit_values_in_a_sixteen_bit_file_are_noted(image):
    assert command("encode-image sent.png --out tx.npy")["note"] is None
    Image.fromarray(4 * image[..., 0].astype(np.uint16)).save("dark.png")
    note = command("encode-image dark.png --out tx.npy")["note"]
    assert "1/64 of its range" in note and "10-bit" in note

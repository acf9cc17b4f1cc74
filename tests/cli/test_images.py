import numpy as np
import pytest
import sigmf
from PIL import Image
from support import noise, psnr_db
from typer.testing import CliRunner

from mimolink.__main__ import app
from mimolink.errors import InvalidInputError


@pytest.fixture
def image(photograph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(image := photograph[100:190, 200:330]).save("sent.png")
    return image


def command(line):
    return CliRunner().invoke(app, line, catch_exceptions=False).output


def test_symbols_cross_a_radio_of_unknown_gain_as_npy(image):
    command("encode-image sent.png --snr-db 20 --ratio 1/8 --out sent.npy")
    symbols = np.load("sent.npy")
    assert symbols.shape == (15, 2, 384) and (abs(symbols) ** 2).max() < 20
    heard = np.array([[1j, 0.2], [-0.1, -1]]) @ symbols + 0.02**0.5 * noise(*symbols.shape)
    np.save("heard.npy", 3000 * np.hstack(heard))
    with pytest.raises(InvalidInputError, match="Give --header"):
        command("decode-image heard.npy --out a.png")
    printed = command("decode-image heard.npy --header sent.json --reference sent.png --out a.png")
    figure = psnr_db(image, np.asarray(Image.open("a.png")))
    assert f"{figure:.2f}" in printed and figure == pytest.approx(48.62, abs=0.4)
    np.save("heard.npy", heard[1:])
    with pytest.raises(InvalidInputError, match="needs 5,760"):
        command("decode-image heard.npy --header sent.json --out a.png")


def test_sigmf_is_valid_and_holds_the_same_symbols(image):
    for out in ("a.npy", "b.sigmf-data"):
        command(f"encode-image sent.png --antennas 4 --out {out}")
        command(f"decode-image {out} --out {out[0]}.png")
    recording = sigmf.fromfile("b.sigmf-meta")
    recording.validate()
    np.testing.assert_array_equal(4 * recording.read_samples().T, np.hstack(np.load("a.npy")))
    np.testing.assert_array_equal(Image.open("a.png"), Image.open("b.png"))


@pytest.mark.parametrize(("suffix", "antennas"), [("sc16", 1), ("cfile", 2)])
def test_a_burst_is_found_in_a_longer_recording_off_frequency(image, suffix, antennas):
    command(f"encode-image sent.png --snr-db 15 --antennas {antennas} --out tx.{suffix}")
    part, full_scale = ("<i2", 2**15) if suffix == "sc16" else ("<f4", 1)
    sent = (np.fromfile(f"tx.{suffix}", part).reshape(-1, antennas, 2) @ [1, 1j]) / full_scale
    assert abs(sent.view(float)).max() < 0.99
    figures = []
    for silence, turns in ((0, 0), (7001, 0.003)):
        heard = np.pad(sent, [(silence, silence), (0, 0)])
        heard = heard @ np.array([[0.6j, 0.8], [0.8, 0.6j]])[:antennas, :antennas]
        heard = heard * np.exp(2j * np.pi * turns * np.arange(len(heard)))[:, None]
        heard = 0.1 * full_scale * (heard + 0.025 * noise(*heard.shape))
        heard.view(float).astype(part).tofile(f"rx.{suffix}")
        command(f"decode-image rx.{suffix} --header tx.json --out a.png")
        figures.append(psnr_db(image, np.asarray(Image.open("a.png"))))
    assert figures[0] > 36 and figures[1] == pytest.approx(figures[0], abs=0.3)


def test_a_tile_model_reads_its_own_int16_at_its_own_scale(image):
    for out in ("a.npy", "b.sc16"):
        command(f"encode-image sent.png --model vit-mimo-12 --out {out}")
        command(f"decode-image {out} --out {out[0]}.png")
    assert psnr_db(*(np.asarray(Image.open(name)) for name in ("a.png", "b.png"))) > 55


def test_a_mistyped_scenario_is_offered_the_names(image):
    with pytest.raises(InvalidInputError, match="indoor, outdoor or a CSI file"):
        command("send-image sent.png --csi indor")


def test_send_image_says_what_the_user_would_not_expect(pair, image):
    tile = Image.fromarray(image[:32, :32])
    tile.save("pages.tif", save_all=True, append_images=[tile, tile])
    np.save("channel.npy", 1e-5 * np.eye(4) * 2)
    printed = command(f"send-image pages.tif --channel channel.npy --ue {pair[0].address}")
    for note in ("first of 3 frames", "SNR near -90 dB", "strongest 2 of 4"):
        assert note in printed


def test_a_recording_with_no_pilots_is_refused_but_a_weak_one_gives_a_thumbnail(image):
    command("encode-image sent.png --snr-db 20 --antennas 1 --out tx.cfile")
    sent = np.pad(4 * np.fromfile("tx.cfile", np.complex64), 100)

    def decoded(heard):
        heard.astype(np.complex64).tofile("rx.cfile")
        return command("decode-image rx.cfile --header tx.json --out a.png")

    for heard in (noise(len(sent)), np.repeat(sent, 2), sent.conj(), 0 * sent):
        with pytest.raises(InvalidInputError, match=r"no pilots.*noise.*each symbol.*conjugated"):
            decoded(heard)
    with pytest.raises(InvalidInputError, match=r"only a thumbnail.*SNR is -?[01]\.\d dB"):
        decoded(sent + noise(len(sent)))
    thumbnail = np.asarray(Image.open("a.thumbnail.png"))
    assert psnr_db(image, thumbnail) > psnr_db(image, 0 * image + 128)

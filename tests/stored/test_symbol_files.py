"""Symbol files and headers that a release wrote, beside the pictures that it decoded from them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mimolink.__main__ import app
from mimolink.errors import UnknownModelError
from mimolink.image.symbol_files import open_recording, read_header

STORED = Path(__file__).parent
PICTURES = {  # a large one has only every few pixels
    path.with_name(name): picture
    for path in sorted(STORED.rglob("pictures.npz"))
    for name, picture in np.load(path).items()
}


def decode(recording, header, out):
    arguments = ["decode-image", str(recording), "--header", str(header), "--out", str(out)]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    return np.asarray(Image.open(out))


@pytest.mark.parametrize("path", PICTURES, ids=lambda path: path.name)
def test_symbol_files_decode_as_they_did(path, tmp_path):
    channel = read_header(path)[0].channel[0]
    sent = open_recording(path, channel.shape[1], amplitude=1)[:]
    np.save(tmp_path / "heard.npy", sent @ channel.T)
    picture = decode(tmp_path / "heard.npy", path, tmp_path / "picture.png")
    step = 1 + len(picture) // 64
    np.testing.assert_allclose(picture[::step, ::step], PICTURES[path].astype(int), atol=1)


def test_a_later_waveform_is_refused_by_name(tmp_path):
    header = json.loads((STORED / "format-2/images/tiles-6.json").read_text()) | {"waveform": 99}
    (tmp_path / "later.json").write_text(json.dumps(header))
    with pytest.raises(UnknownModelError, match="vit-mimo-6 are of waveform 99"):
        decode(
            STORED / "format-2/images/tiles-6.sc16",
            tmp_path / "later.json",
            tmp_path / "picture.png",
        )

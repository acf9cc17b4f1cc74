"""Models that `calibrate` and `import-model` once wrote decode their codewords as they did."""

from pathlib import Path

import numpy as np
import pytest
from support import nmse_db

from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.codeword_file import CodewordFile
from mimolink.csi.codecs.codewords import Codewords
from mimolink.registry.catalogue import Catalogue

STORED = Path(__file__).parent / "format-2"


@pytest.mark.parametrize(
    "model", ["site/roof", "site/roof-rank-1", "site/link", "imported/floats", "imported/signs"]
)
def test_codewords_decode_as_they_did(model):
    folder, name = (STORED / model).parent, Path(model).name
    codewords = Codewords.join(list(CodewordFile.open(folder / f"{name}.cw").blocks()))
    decoded = LocalCodec(Catalogue(folder / "models"), None).decode(codewords)
    with np.load(folder / "results.npz") as expected:
        assert nmse_db(expected[name], decoded) < -80

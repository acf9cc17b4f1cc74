"""What users stored with a release opens, whole. Each folder here was written by that release."""

import csv
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from support import nmse_db

import mimolink
from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.codeword_file import CodewordFile
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.io.source import CsiSource
from mimolink.csi.io.stored import find_csi_files
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.folder import ModelFolder, content_id
from mimolink.runtime.manifests.transnet import CsiSpec
from trainer.csi.recipe import CsiRecipe
from trainer.csi.train import train_csi
from trainer.engine.checkpoint import read_history
from trainer.image.recipe import ImageRecipe
from trainer.image.train import train_image

STORED = Path(__file__).parent
FORMAT_1 = STORED / "format-1"
RUNS = {
    "csi": {
        "data": FORMAT_1 / "collected/8x6",
        "epochs": 8,
        "batch": 16,
        "hidden": 8,
        "ratio": "1/4",
    },
    "image": {"data": FORMAT_1 / "tiles.npy", "epochs": 10, "batch": 6, "ratio": "1/48"}
    | {"width": 6, "hidden": 4, "layers": 1, "patch": 8}
    | {"bypass": False, "local": False, "carrier_share": 0},
}


def read(path):
    return Codewords.join(list(CodewordFile.open(path).blocks()))


@pytest.mark.parametrize(
    "results", sorted(STORED.rglob("*decoded.npz")), ids=lambda path: str(path.relative_to(STORED))
)
def test_codeword_files_decode_as_they_did(results):
    catalogue = Catalogue(FORMAT_1 / "models")
    with np.load(results) as expected:
        for name in expected:
            codewords = read(results.with_name(f"{name}.cw"))
            decoded = LocalCodec(catalogue, None).decode(codewords)
            assert nmse_db(expected[name], decoded) < -80, name


def test_every_nesting_of_codecs_decodes_as_it_did(stored_models):
    decoder, nested = mimolink.codec(models=stored_models), STORED / "format-2/nested"
    with np.load(nested / "results.npz") as expected:
        assert set(expected) == {path.stem for path in nested.glob("*.cw")}
        for name in expected:
            assert nmse_db(expected[name], decoder.decode(read(nested / f"{name}.cw"))) < -80, name


def test_a_two_sided_model_and_an_encoder_alone_code_as_they_did():
    folder = STORED / "format-2/two-sided"
    codec, codewords = mimolink.codec("for-a", folder / "vendors"), read(folder / "for-a.cw")
    with np.load(folder / "results.npz") as expected:
        assert nmse_db(expected["recovered"], codec.decode(codewords)) < -80
        assert (codec.encode(expected["layers"], precoders=True).packed == codewords.packed).all()


def test_every_shipped_codec_has_a_stored_file(catalogue):
    stored = {read(path).codec for path in STORED.rglob("*.cw")}
    assert stored >= {*catalogue.names("csi"), *catalogue.registered}


def test_an_image_model_scores_as_it_did():
    model = mimolink.image_model(name="tiles", models=FORMAT_1 / "models")
    held_out = np.load(FORMAT_1 / "tiles.npy")[
        np.sort(np.random.default_rng(0).permutation(20)[:2])
    ]
    validated = ModelFolder.open(FORMAT_1 / "models/tiles").manifest.validation
    assert model.mean_psnr_db(held_out, 10) == pytest.approx(validated[10], abs=0.1)


def test_a_new_field_changes_an_id_only_where_it_is_used():
    class LaterSpec(CsiSpec):
        rank: int = 1

    folder = ModelFolder.open(SHIPPED / "transnet-indoor-16")
    fields, files = folder.manifest.spec.model_dump(), folder.read()
    assert content_id(LaterSpec(**fields), files) == "4402e2f47cb258b5"
    assert content_id(LaterSpec(**fields, rank=2), files) != "4402e2f47cb258b5"


def test_collected_csi_is_read_whole():
    files = find_csi_files(FORMAT_1 / "collected")
    for file, domain in zip(files, ("frequency", "angle-delay", "angle-delay"), strict=True):
        source = CsiSource.open(file)
        assert source.layout.domain == domain
        np.testing.assert_array_equal(source.read(), np.load(file))


@pytest.mark.parametrize(
    ("kind", "train", "recipe"),
    [("csi", train_csi, CsiRecipe), ("image", train_image, ImageRecipe)],
)
def test_a_killed_run_resumes_and_ends_where_it_would_have(
    tmp_path, monkeypatch, capsys, kind, train, recipe
):
    out = shutil.copytree(FORMAT_1 / "runs" / kind, tmp_path / "run")
    monkeypatch.setattr(f"{train.__module__}._export", Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        train(recipe(out=out, **RUNS[kind]))
    assert "resuming at step" in capsys.readouterr().err
    with (out / "unbroken.csv").open() as file:
        expected = [(int(row["step"]), float(row["validation_db"])) for row in csv.DictReader(file)]
    curve = read_history(out / "training/checkpoint.safetensors").curve
    np.testing.assert_allclose([(p.step, p.validation_db) for p in curve], expected, atol=0.1)

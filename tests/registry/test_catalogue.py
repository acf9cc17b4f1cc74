import json
import shutil

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import copy_model, nmse_db

import mimolink
from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import SetupError, UnknownModelError
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.folder import ModelFolder, content_id


def test_the_shipped_models_fit_in_40_mb_and_name_no_paths():
    files = [path.read_bytes() for path in SHIPPED.glob("*/*")]
    assert sum(map(len, files)) < 40e6
    assert not any(b"site-packages" in content or b'.py"' in content for content in files)


@pytest.mark.parametrize(
    "name", ["../shipped/transnet-indoor-16", str(SHIPPED / "transnet-indoor-16"), "vit-mimo-12"]
)
def test_a_name_is_never_a_path(name):
    with pytest.raises(UnknownModelError, match="transnet-indoor-16, "):
        mimolink.codec(name)


@pytest.mark.parametrize("file", ["manifest.json", "encoder.onnx", "quantiser.npz"])
@pytest.mark.parametrize("cut", [True, False])
def test_a_half_copied_model_is_refused(tmp_path, file, cut):
    path = copy_model("transnet-indoor-64", tmp_path / "half", name="half") / file
    path.write_bytes(path.read_bytes()[:-9]) if cut else path.unlink()
    with pytest.raises(SetupError, match="damaged or half copied"):
        mimolink.codec("half", tmp_path)


@given(data=st.data())
def test_a_changed_manifest_gives_an_error_or_the_same_model(tmp_path_factory, data):
    original = ModelFolder.open(SHIPPED / "transnet-indoor-64")
    folder, manifest = tmp_path_factory.mktemp("model"), original.manifest.model_dump(mode="json")
    shutil.copytree(original.path, folder, dirs_exist_ok=True)
    part = data.draw(st.sampled_from([manifest, manifest["spec"], manifest["training"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(
        st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers())
    )
    (folder / "manifest.json").write_text(json.dumps(manifest))
    try:
        changed = ModelFolder.open(folder)
        assert changed.read() == original.read()
        assert changed.manifest.spec == original.manifest.spec
    except SetupError as error:
        assert "damaged" in str(error)


def test_a_replaced_model_still_decodes_and_a_damaged_one_changes_nothing(tmp_path, indoor):
    folder = copy_model("transnet-indoor-64", tmp_path / "site", name="site", tweak=1)
    catalogue = Catalogue(tmp_path)
    old = LocalCodec(catalogue, "site").encode(indoor[:8])
    (folder / "decoder.onnx").write_bytes(b"half")
    assert [len(catalogue.refresh()) for _ in range(3)] == [0, 1, 0]
    assert catalogue.codecs_named("site")[0].id == old.header.model_id
    copy_model("transnet-indoor-32", folder, name="site")
    assert catalogue.refresh() + catalogue.refresh() == []
    assert catalogue.codecs_named("site")[0].spec.values == 64
    shutil.rmtree(folder)
    assert catalogue.refresh() + catalogue.refresh() == []
    assert "site" not in catalogue.names("csi")
    assert nmse_db(indoor[:8], LocalCodec(catalogue, None).decode(old)) < -12


def test_a_model_whose_graph_names_another_file_is_refused(tmp_path, monkeypatch):
    original = ModelFolder.open(SHIPPED / "transnet-indoor-64")
    files = original.read()
    model = onnx.load_from_string(files["decoder.onnx"])
    onnx.save(model, tmp_path / "graph", save_as_external_data=True, location="private")
    files["decoder.onnx"] = (tmp_path / "graph").read_bytes()
    changes = {"id": content_id(original.manifest.spec, files), "name": "prying"}
    ModelFolder(tmp_path / "prying", original.manifest.model_copy(update=changes)).write(files)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match="names other files"):
        Catalogue(tmp_path).codecs_named("prying")


def test_a_default_model_does_not_cap_the_rank_that_auto_may_choose(tmp_path):
    figures = {rank: {64: -9.0} for rank in (1, 2)}
    copy_model("transnet-uma", tmp_path / "own", 1, name="own", default=True, validation=figures)
    catalogue, auto = Catalogue(tmp_path, "cpu"), Coding(precoders=Precoders("auto"), snr_db=30)
    two, four = (Layout((n, 52, 32), Domain.FREQUENCY, Panel(2, 8, 2)) for n in (2, 4))
    assert catalogue.plan(two, auto).header.codec == "own+paths"
    assert catalogue.plan(four, auto).header.codec == "paths"

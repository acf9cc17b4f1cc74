"""What every codec must do, alone and in every nesting that the registry can build."""

import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import ROOT, nmse_db, noise

from mimolink.csi.codecs.codeword_file import CodewordFile, write_codewords
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.nesting import Named, Nested, Tracked
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.tracking.codec import TRACKER
from mimolink.csi.compose.tracking.ends import Reporter, decoding
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.registry.catalogue import Catalogue

SMALL = Layout((2, 16, 8), Domain.FREQUENCY)
LINE = Layout((2, 32, 32), Domain.FREQUENCY)
# Ours, and then users' models of every kind, by the layout that each takes.
LAYOUTS = {
    "paths": SMALL,
    "etype2": SMALL,
    "type1": SMALL,
    "transnet-indoor-64": LINE,
    "transnet-uma": Layout((2, 13, 32), Domain.FREQUENCY, Panel(2, 8, 2)),
    "floats": SMALL,
    "eigen": SMALL,
    "calibrated": Layout((2, 12, 8), Domain.FREQUENCY),
    "roof": Layout((2, 32, 16), Domain.FREQUENCY),
    "link": Layout((12, 3), Domain.FREQUENCY, grid=Grid.parse("-12..-2:2,1..11:2")),
}
RANKS = {"calibrated": [None], "link": [None, 1]}
DEFAULTS = {"floats": [None], "roof": [None, 2, "auto"], "link": [None], "eigen": [2]}
NESTINGS = [
    (name, default, rank, track)
    for name in LAYOUTS
    for default in (False, True)
    for rank in (DEFAULTS.get(name, []) if default else RANKS.get(name, [None, 2, "auto"]))
    for track in (False, True)
    if not (track and rank == "auto")
]


@pytest.fixture(scope="module")
def catalogue_for(stored_models, tmp_path_factory):
    @cache
    def with_default(name):
        if not name:
            return Catalogue(stored_models, "cpu")
        folder = shutil.copytree(stored_models / name, tmp_path_factory.mktemp("default") / name)
        manifest = json.loads((folder / "manifest.json").read_text()) | {"default": True}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return Catalogue(folder, "cpu")

    return with_default


def slow_waves(layout, steps=4):
    rng, (rows, antennas) = np.random.default_rng(0), np.indices(layout.shape[-2:])
    delays, angles, dopplers = rng.random((3, 5, 1, 1, 1, 1))
    times = np.arange(steps)[:, None, None, None]
    waves = np.exp(2j * np.pi * (angles * antennas - delays * rows / 8 + dopplers * times / 200))
    csi = (noise(5, 1, layout.ue_antennas, 1, 1) * waves).sum(0)
    return csi.reshape(steps, *layout.shape).astype(np.complex64)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "default", "rank", "track"), NESTINGS)
def test_the_contract(catalogue_for, tmp_path, name, default, rank, track):
    catalogue, layout = catalogue_for(default and name), LAYOUTS[name]
    precoders = rank and Precoders(rank, 13 if name == "transnet-uma" else 8)
    coding = Coding(None if default else name, 203, None, 20, precoders, track)
    codec, header = plan = catalogue.plan(layout, coding)
    csi = slow_waves(layout)
    assert header.bits <= 203 and header.codec == name + "+paths" * default

    # What the UE foresees is what a BS recovers, from nothing but the file.
    packed, foreseen = Reporter(plan).encode(csi)
    assert not np.unpackbits(packed, axis=1)[:, header.bits :].any()
    write_codewords(tmp_path / "a.cw", [codewords := Codewords(header, packed)])
    assert (tmp_path / "a.cw").stat().st_size < codewords.total_bits / 8 + 256
    (stored,) = CodewordFile.open(tmp_path / "a.cw").blocks()
    recovered = decoding(catalogue.decoding(stored.header))(stored.packed)
    assert (recovered.shape, recovered.dtype) == ((4, *codec.quantity.shape(layout)), np.complex64)
    assert nmse_db(foreseen, recovered) < -80
    if track:
        return

    # A batch gives each sample's own result, and its true error. Silence has none.
    scored = plan.encode_scored(np.concatenate([csi, 0 * csi[:1]]))
    assert nmse_db(recovered, plan.decode(scored.packed)[:4]) < -40
    expected = codec.quantity.errors(csi, recovered, layout)
    np.testing.assert_allclose(scored.errors, [*expected, np.nan], rtol=0.02, atol=1e-5)
    assert (scored.passed[:4] >= 0).all() and (scored.passed[:4] <= 1).all()

    junk = np.random.default_rng(0).integers(256, size=(8, header.row_bytes), dtype=np.uint8)
    junk[0], junk[1] = 0, 255
    assert np.isfinite(plan.decode(junk)).all()


def test_a_tracker_outlives_the_paths_that_it_was_made_on(catalogue):
    file = ROOT / "tests/stored/format-1/codewords/paths.cw"
    old = next(CodewordFile.open(file).blocks())[:1]
    intra = Nested(Named("paths", "paths-1"), old.header.bits)
    header = replace(old.header, nesting=Tracked(TRACKER, intra), bits=intra.bits + 4)
    first = np.packbits(np.hstack([[[0] * 4], np.unpackbits(old.packed, 1, intra.bits)]), 1)
    expected = catalogue.decoding(old.header).decode(old.packed)
    np.testing.assert_array_equal(decoding(catalogue.decoding(header))(first), expected)

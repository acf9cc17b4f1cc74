import pytest

import mimolink
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.io.source import CsiSource
from mimolink.report import uplink
from mimolink.report.csi_sets import CsiSet


def test_its_figures_are_those_of_the_halves(catalogue, indoor, monkeypatch):
    monkeypatch.setattr(uplink, "SNRS_DB", [-5, 0, 5, 10, 15])
    data = CsiSet.read(CsiSource.of(csi := indoor[:8]))
    codecs = [catalogue.codecs_named(name)[0] for name in ("paths", "type1")]
    section = uplink.uplink_section(data, 32, Precoders(1), codecs)
    rows = {(r["sweep"], r["method"], r["snr_db"]): r for r in section.tables["scores"]}
    row, codec = rows["AWGN", "paths", 15], mimolink.codec("paths", device="cpu")
    precoders = codec.decode(codec.encode(csi, row["bits"], rank=1))
    assert row["sgcs"].value == pytest.approx(mimolink.sgcs(mimolink.eigenvectors(csi), precoders))
    assert 2 < rows["AWGN", "paths", 0]["papr_db"] < rows["AWGN", "paths", 0]["ofdm_papr_db"]
    assert section.tables["snr_saved"][0]["at_15_db"].value > 5
    for name in ("Rank 1, fading, sum rate", "Rank 1, fading at 10 dB"):
        assert set(section.figures[name].curves) == {"paths", "paths, joint", "type1"}

from importlib.util import find_spec

import numpy as np
import pytest

import mimolink
from mimolink.channels import tr38901
from mimolink.errors import InvalidInputError, SetupError

needs_sionna = pytest.mark.skipif(not find_spec("sionna"), reason="needs mimolink[sionna]")


def generate(*arguments):
    return np.concatenate(list(tr38901.generate_blocks(*arguments)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("rma", 1, 0), "no scenario is named 'rma'"),
        (("uma", 0, 0), "count"),
        (("uma", 1, -1), "seed"),
        (("uma", 1, 0, 17), "UE antennas"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        generate(*arguments)


@pytest.mark.parametrize(
    ("scenario", "options", "cause"),
    [
        ("uma", {"panel": "2x16x16"}, "limit of 256 ports"),
        ("uma", {"carrier_ghz": 3.5e9}, "0.5 to 100 GHz"),
        ("indoor", {"panel": "2x8x2"}, "of its own"),
    ],
)
def test_other_panels_and_carriers_are_refused(scenario, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        mimolink.generate(scenario, 1, 0, **options)


def test_without_sionna_the_extra_is_named(monkeypatch):
    monkeypatch.setattr("mimolink.errors.find_spec", lambda module: None)
    with pytest.raises(SetupError, match=r"mimolink\[sionna\]"):
        generate("uma", 1, 0)


@needs_sionna
def test_every_scenario_draws_its_own_channels(monkeypatch):
    monkeypatch.setattr(tr38901, "BLOCK", 2)
    drawn = np.stack([generate(scenario, 3, 0) for scenario in tr38901.SCENARIOS])
    assert (drawn.shape, drawn.dtype) == ((7, 3, 52, 32), np.complex64)
    assert np.isfinite(drawn).all()
    assert len(np.unique(drawn[:, :, 0, 0])) == 7 * 3


@needs_sionna
@pytest.mark.parametrize("ue_antennas", [2, 3])
def test_a_seed_repeats_and_a_larger_count_extends(monkeypatch, ue_antennas):
    monkeypatch.setattr(tr38901, "BLOCK", 2)
    drawn = generate("uma", 5, 7, ue_antennas)
    assert drawn.shape == (5, ue_antennas, 52, 32)
    assert not np.allclose(generate("uma", 1, 8, ue_antennas), drawn[:1])
    np.testing.assert_array_equal(generate("uma", 3, 7, ue_antennas), drawn[:3])


@needs_sionna
def test_ports_count_rows_then_columns_then_polarisations():
    array = tr38901.bs_array()
    wavelengths = array.ant_pos.numpy() * 2e9 / 299_792_458
    _, column, row = np.unravel_index(np.arange(32), tr38901.PANEL)
    expected = np.column_stack([0 * row, 0.5 * column, -0.8 * row])
    np.testing.assert_allclose(wavelengths - wavelengths[0], expected, atol=1e-5)
    assert array.ant_ind_pol2.tolist() == list(range(16, 32))


@needs_sionna
@pytest.mark.parametrize(("panel", "carrier_ghz"), [("2x8x2", None), ("1x3x4", 28)])
def test_the_direct_path_of_cdl_d_has_the_phases_of_its_direction(panel, carrier_ghz):
    # Table 7.7.1-4: it leaves at azimuth 0 and zenith 98.5 degrees, with most of the power.
    drawn = mimolink.generate("cdl-d", 64, 0, panel=panel, carrier_ghz=carrier_ghz)
    ports = drawn.reshape(64 * 52, *map(int, panel.split("x")))
    along_row = np.vdot(ports[:, :, :-1], ports[:, :, 1:])
    down_column = np.vdot(ports[..., 0], ports[..., 1])
    assert np.angle(along_row) == pytest.approx(0, abs=0.1)
    assert np.angle(down_column) == pytest.approx(-1.6 * np.pi * np.cos(np.radians(98.5)), abs=0.1)


@needs_sionna
def test_subcarriers_are_a_resource_block_apart():
    # Table 7.7.1-1: CDL-A's strongest cluster is at 0.3819 delay spreads.
    taps = np.fft.ifft(generate("cdl-a", 64, 0), 1024, axis=1)
    delay = (abs(taps) ** 2).sum((0, 2)).argmax() / (1024 * 180e3)
    assert delay == pytest.approx(0.3819 * 300e-9, rel=0.1)

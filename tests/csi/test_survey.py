"""What is found of an input's layout: its nulls, dead antennas, order of rows and panel."""

from itertools import permutations

import numpy as np
import pytest
from captures import FFT, GUARDS, JUNK, WIFI, rays, with_junk
from support import noise, to_frequency, with_noise

from mimolink.csi.compose.site.autofocus import calibrate
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.grid import Grid, parse_subcarriers
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.csi.signal.survey import Survey
from mimolink.csi.signal.transforms import to_angle_delay


def layout_of(csi, panel=None, domain=Domain.FREQUENCY, **stated):
    csi = np.ascontiguousarray(csi, np.complex64)
    survey = Survey(Layout(csi.shape[1:], domain, panel), **stated)
    return survey.read_all(lambda start, stop: csi[start:stop], len(csi))


def grid_of(csi, **stated):
    return str(layout_of(csi, **stated).grid or "")


@pytest.mark.parametrize("rows", [32, 63, 256])
@pytest.mark.parametrize("samples", [1, 16])
def test_fft_order_is_evident_with_no_nulls(rows, samples):
    csi = rays(samples, rows, 8, np.inf, 6 / rows)
    assert layout_of(csi).grid is None
    assert layout_of(np.fft.ifftshift(csi, axes=1)).grid == Grid(parse_subcarriers("fft", rows))


@pytest.mark.parametrize("found", ["-28..-1,1..28", "-29..-2,2..29"])
def test_a_dc_that_is_cut_out_is_found(found):
    tones = np.array(parse_subcarriers(found, 56))
    csi = rays(16, tones, 2) * np.exp(0.5j * tones)[:, None]
    assert grid_of(csi) == found
    assert grid_of(csi * np.where(tones > 0, -1j, 1)[:, None]) != found  # no gap explains a turn


def test_zeros_and_their_order_are_evident():
    csi = rays(16, 64, 8)
    csi[:, [0, 1, 2, 32, 62, 63]] = csi[:, :, 5] = 0
    assert grid_of(csi) == grid_of(csi[:1]) == "-32..31;null=0..2,32,62,63;dead=5"
    assert grid_of(np.fft.ifftshift(csi, axes=1)) == "0..31,-32..-1;null=0,30..34;dead=5"
    assert grid_of(csi, subcarriers="fft").startswith("0..31")
    assert grid_of(csi * 0) == ""


@pytest.mark.parametrize("name", JUNK)
def test_junk_gives_the_layout_of_the_same_rows_zeroed_by_hand(name):
    csi, truth = JUNK[name]()
    layout = layout_of(csi)
    assert layout == layout_of(truth)
    assert layout.grid.null_rows == tuple(np.flatnonzero(~truth.any((0, 2))))
    assert (layout.grid.subcarriers[0] == 0) == (len(truth[0]) == 64 and name != "rounded guards")


@pytest.mark.parametrize("snr_db", [0, 25])
def test_an_antenna_that_holds_only_noise_is_dead(snr_db):
    csi = rays(32, 64, 8, np.inf) * (np.arange(8) != 5)
    assert grid_of(with_noise(csi, snr_db)) == "-32..31;dead=5"


def test_a_weak_antenna_or_polarisation_is_not_dead():
    csi = rays(32, 64, (2, 4, 2), np.inf)
    assert grid_of(with_noise(csi * np.where(np.arange(16) == 5, 0.1, 1), 10)) == ""
    assert grid_of(with_noise(csi * np.repeat([1, 0.01], 8), 10)) == ""


def test_stated_nulls_are_taken_as_they_are():
    csi, truth = JUNK["status word"]()
    assert grid_of(csi, nulls="0,1") == grid_of(csi[:1], nulls="1,0") == grid_of(truth)
    assert grid_of(csi, nulls="5", subcarriers="fft") == "0..31,-32..-1;null=5,27..37"
    assert grid_of(truth, nulls="none", subcarriers="fft") == "0..31,-32..-1"


def true_channels(indoor, outdoor):
    tones = np.arange(64)[:, None]
    yield to_frequency(indoor[:64], 64)
    yield to_frequency(outdoor[:64], 64)  # cut to 32 taps, so its first row follows neither side
    yield rays(64, 64, 4, np.inf, 0.2)
    yield (csi := rays(64, 64, 4, np.inf)) / csi[:, 20:21]  # with one row as the reference
    yield noise(64, 64, 4)
    for period in (5.3, 12, 40):  # two equal echoes, which cancel exactly at some rows
        yield noise(64, 1, 4) * (1 - np.exp(2j * np.pi * (tones - 20) / period))


@pytest.mark.parametrize("snr_db", [30, 5])
def test_no_row_of_a_true_channel_is_dropped(indoor, outdoor, snr_db):
    for number, channels in enumerate(true_channels(indoor, outdoor)):
        for samples in (1, 8, 16, 64):
            at_rest = np.repeat(channels[samples - 1 : samples], samples, 0)
            for csi in (channels[:samples], channels[:samples, :, :1], at_rest):
                grid = grid_of(with_noise(csi, snr_db), subcarriers="ascending")
                assert grid == "", (number, csi.shape)


def test_a_sharp_fade_in_a_few_samples_at_rest_is_kept():
    csi = rays(1, 52, 2, np.inf, 0.02)
    csi[:, 30] *= [0.1j, -0.1j]
    assert grid_of(with_noise(np.repeat(csi, 8, 0), 40), subcarriers="ascending") == ""


def test_a_reference_row_is_not_taken_for_a_stuck_one():
    csi = rays(64, 64, 2)
    assert grid_of(csi / csi[:, 20:21], subcarriers="ascending") == ""


@pytest.mark.parametrize("junk", [0, 0.02 * noise(700, 64, 2, seed=7), 9 * noise(64, 2)])
def test_what_holds_a_channel_in_one_late_sample_is_never_lost(junk):
    channels = rays(700, FFT, 2)
    csi, _ = with_junk(channels, GUARDS, junk)
    assert grid_of(csi).endswith("null=0,29..35")
    csi[651, 29] = channels[651, 29]  # a packet of a wider format
    assert grid_of(csi).endswith("null=0,30..35")


def test_an_antenna_that_is_mended_late_is_never_lost():
    channels = rays(300, 64, 4)
    csi = with_noise(channels * [1, 1, 0, 1], 30)
    assert grid_of(csi) == "-32..31;dead=2"
    csi[287] = channels[287]
    assert grid_of(csi) == ""


@pytest.mark.parametrize(
    "panel", [(2, 8, 2), (2, 16, 1), (2, 4, 4), (1, 8, 8), (1, 8, 4), (2, 2, 2)]
)
def test_the_panel_is_found_from_16_samples(panel):
    csi = rays(16, 52, panel, 15)
    assert layout_of(csi).panel == panel
    assert layout_of(to_angle_delay(csi, 32), domain=Domain.ANGLE_DELAY).panel == panel
    csi[..., 3] = 0
    assert layout_of(csi).panel == panel


def test_a_line_is_never_taken_for_a_panel(indoor, outdoor):
    chains = np.exp(2j * np.pi * np.random.default_rng(0).random(32))
    for csi in (to_frequency(indoor[:96], 32), to_frequency(outdoor[:96], 32), rays(96, 32, 32)):
        for part in np.split(csi, 6):
            at_rest = with_noise(np.repeat(part[:1], 16, 0), 20)
            for each in (part, part[..., :8], part[..., :16], part * chains, at_rest):
                assert layout_of(each).panel is None


def test_a_stated_panel_or_line_wins():
    csi = rays(16, 52, (2, 8, 2))
    assert layout_of(csi, Panel(2, 4, 4)).panel == (2, 4, 4)
    assert layout_of(csi, Panel(1, 32, 1)).panel is None


def test_a_stream_changes_its_layout_once_at_its_16th_report():
    csi, truth = with_junk(rays(50, FFT, (2, 4, 2)), GUARDS, 9 * noise(64, 16))
    survey = Survey(Layout(csi.shape[1:], Domain.FREQUENCY))
    layouts = [survey.add(report[None]) for report in csi]
    assert set(layouts[:15]) == {layouts[0]} != {layouts[15]} == set(layouts[15:])
    assert layouts[-1] == layout_of(truth)
    assert layouts[-1].panel == (2, 4, 2)


@pytest.mark.parametrize("panel", [(1, 8, 1), (2, 4, 2)])
def test_a_calibration_finds_the_panel_behind_unknown_phases(panel):
    chains = np.exp(2j * np.pi * np.random.default_rng(1).random(np.prod(panel)))
    csi = (rays(48, 100, panel, 25, 0.02) * chains).astype(np.complex64)
    assert (calibrate(csi, layout_of(csi)).panel or (1, 8, 1)) == panel


def test_a_calibration_takes_its_own_reports_whatever_was_found_of_them():
    csi, _ = JUNK["status word"]()
    rows = Calibration.ideal(layout_of(csi)).for_layout(layout_of(csi[:1])).rows
    assert rows.tolist() == [*range(64)]
    csi = rays(16, WIFI, 2) * np.exp(0.5j * WIFI)[:, None]
    for site, reports in permutations([layout_of(csi), layout_of(csi[:1])]):
        assert site != reports
        assert Calibration.ideal(site).for_layout(reports).rows.tolist() == [*range(56)]

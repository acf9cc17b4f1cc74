"""TransNet+ on subcarriers as radios give them, against the same channels on a full grid."""

from dataclasses import replace

import numpy as np
import pytest
from support import Local, noise

from mimolink import CsiSource
from mimolink.channels.cost2100 import generate
from mimolink.csi.signal.filling import extrapolate_guards, interpolate_antennas
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.csi.signal.nmse import nmse_db
from mimolink.csi.signal.transforms import to_frequency
from mimolink.csi.signal.window import cut_windows, spread_windows
from mimolink.registry.catalogue import Catalogue

INDICES = np.arange(-32, 32)
USED = (INDICES != 0) & (abs(INDICES) <= 26)
UNEVEN = (abs(INDICES) <= 28) & (INDICES % 4 != 1)


def plane_waves(rows, antennas=32, samples=24):
    """Four clustered paths, whole: unlike the benchmark's, never cut to a window of taps."""
    rng = np.random.default_rng(0)
    delays = rng.uniform(2, 4, (samples, 1, 4))
    angles = rng.random((samples, 1, 1)) + rng.normal(0, 0.02, (samples, 4, 1))
    gains = rng.normal(size=(samples, 4, 1, 2)) @ [1, 1j] * 0.5 ** np.arange(4)[:, None]
    profiles = np.exp(-2j * np.pi * np.arange(rows)[:, None] * delays / rows)
    return (profiles @ (gains * np.exp(2j * np.pi * angles * np.arange(antennas)))).astype("F")


@pytest.fixture(scope="module")
def error_db():
    codec = Local(Catalogue(device="cpu").codecs_named("transnet-indoor-16")[0])

    def measure(csi, subcarriers=None):
        csi = np.ascontiguousarray(csi)
        source = CsiSource.of(csi, axes="sample,subcarrier,antenna", subcarriers=subcarriers)
        header = codec.header(source.layout)
        recovered = codec.unpack(codec.pack(csi, header), header)
        assert not recovered[csi == 0].any()
        return nmse_db(csi, recovered)

    return measure


@pytest.mark.parametrize("whole", [False, True])
def test_nulls_and_order_cost_under_a_decibel(error_db, whole):
    csi = plane_waves(64) if whole else to_frequency(generate("indoor", 24, 3), 64)
    clean, nulled = error_db(csi), csi * USED[:, None] * (np.arange(32) != 9)
    assert error_db(np.fft.ifftshift(csi, axes=1)) == pytest.approx(clean, abs=0.01)
    assert error_db(nulled) < clean + 1
    assert error_db(np.fft.ifftshift(nulled, axes=1)) < clean + 1
    for kept in (USED, UNEVEN):
        assert error_db(csi[:, kept], ",".join(map(str, INDICES[kept]))) < clean + 1


@pytest.mark.parametrize("rows", [64, 512])
def test_guards_are_predicted(rows):
    csi, guard = plane_waves(rows), rows // 16
    nulled = csi.copy()
    nulled[:, :guard] = nulled[:, -guard:] = 0
    assert nmse_db(csi, extrapolate_guards(nulled, guard, rows - guard)) < -40


def test_a_dead_port_is_predicted_on_its_panel():
    ports = plane_waves(16, 8)[..., None] * np.exp(1j * np.arange(2))
    csi = np.concatenate([ports, 1j * ports], axis=2).reshape(-1, 16, 32).astype("F")
    filled = interpolate_antennas(csi * (np.arange(32) != 7), (7,), Panel(2, 8, 2))
    assert nmse_db(csi[..., 7], filled[..., 7]) < -20


@pytest.mark.parametrize(
    "text", ["0..63;null=1..63;dead=1..3", "0..31,90..121", "63..0;null=5..60", "63..0"]
)
@pytest.mark.parametrize("scale", [0, 1e-30, 1e37])
def test_any_grid_and_scale_gives_finite_values(text, scale):
    layout = replace(Layout((2, 64, 4), Domain.FREQUENCY), grid=Grid.parse(text))
    csi = plane_waves(64, 4, 4).reshape(2, 2, 64, 4) * np.float32(scale) * layout.grid.live(4)
    assert np.isfinite(spread_windows(*cut_windows(csi, layout, 32), layout)).all()


def dft_windows(csi, offsets, taps):
    """By the definition: (samples, offsets, UE antennas, angles, taps)."""
    length = csi.shape[-2]
    delays = np.add.outer(offsets / 64, np.arange(taps))
    atoms = np.exp(2j * np.pi * delays[..., None] * np.arange(length) / length) / length**0.5
    profiles = np.einsum("otk,suka->souat", atoms, csi.astype(complex))
    return np.fft.fftshift(np.fft.fft(profiles, axis=-2, norm="ortho"), -2)


@pytest.mark.parametrize(
    ("shape", "taps"), [((1, 52, 4), 32), ((2, 33, 3), 7), ((3, 16, 35), 8), ((1, 2, 1), 1)]
)
def test_the_window_holds_the_most_that_any_does_and_is_a_projection(shape, taps):
    csi, layout = noise(3, *shape), Layout(shape, Domain.FREQUENCY)
    every = dft_windows(csi, np.arange(64 * shape[1]), taps)
    offsets, windows = cut_windows(csi, layout, taps)
    np.testing.assert_allclose(windows, every[np.arange(3), offsets], atol=1e-5)
    most = (abs(every) ** 2).sum((2, 3, 4)).max(1)
    np.testing.assert_allclose((abs(windows) ** 2).sum((1, 2, 3)), most, rtol=1e-4)
    lost = (abs(csi - spread_windows(offsets, windows, layout)) ** 2).sum((1, 2, 3))
    np.testing.assert_allclose(lost, (abs(csi) ** 2).sum((1, 2, 3)) - most, rtol=2e-3, atol=1e-3)

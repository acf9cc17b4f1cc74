"""Axes are read as named, in the documented order, or not at all."""

import re

import numpy as np
import pytest
from scipy.io import savemat
from support import noise

from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError, LimitExceededError


def waves(samples, ue, subcarriers, antennas, paths=8):
    """(samples, UE antennas, subcarriers, antennas): plane waves, each a little delayed."""
    rng = np.random.default_rng(0)

    def ramp(low, high, size):
        return np.exp(-2j * np.pi * rng.uniform(low, high, (samples, paths, 1)) * np.arange(size))

    ramps = ramp(-0.5, 0.5, ue), ramp(0, 0.08, subcarriers), ramp(-0.4, 0.4, antennas)
    return np.einsum("np,npu,npk,npa->nuka", noise(samples, paths), *ramps).astype(np.complex64)


def with_noise(csi):
    """At an SNR of 0 dB."""
    return csi + noise(*csi.shape) * np.sqrt((abs(csi) ** 2).mean((1, 2), keepdims=True))


RESPONSE = waves(40, 1, 64, 32)[:, 0]
STATIC = waves(1, 1, 64, 32)[0] * np.exp(0.01j * np.arange(40))[:, None, None]
DOCUMENTED = {
    "plain": RESPONSE,
    "one sample": RESPONSE[0],
    "UE antennas": waves(8, 4, 52, 32),
    "32 by 32": waves(40, 1, 32, 32)[:, 0],
    "fewer subcarriers than antennas": waves(40, 1, 24, 64)[:, 0],
    "two antennas": RESPONSE[..., :2],
    "blocked users first": np.concatenate([np.zeros((300, 64, 32), np.complex64), RESPONSE[:2]]),
    "flat": np.ones((4, 64, 32), np.complex64),
    "uncalibrated": RESPONSE * np.exp(2j * np.pi * np.random.default_rng(1).random(32)),
    "timing offset": RESPONSE * np.exp(2.5j * np.arange(64))[:, None],
    "null subcarriers": RESPONSE * (abs(np.arange(64) - 32) % 27 > 0)[:, None],
    "noisy": with_noise(RESPONSE),
    "tiny": RESPONSE * 1e-30,
    "static": STATIC,
}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_frequency_response_in_the_documented_order_needs_no_flag(name):
    csi = DOCUMENTED[name].astype(np.complex64)
    for values in (csi, np.stack([csi.real, csi.imag], -1)):
        if values.shape.count(2) < 2:
            source = CsiSource.of(values)
            assert source.axes[-2:] == ("subcarrier", "antenna")
            np.testing.assert_array_equal(source.read().reshape(csi.shape), csi)


@pytest.mark.parametrize("scenario", ["indoor", "outdoor"])
def test_taps_need_no_flag(request, tmp_path, scenario):
    clean = request.getfixturevalue(scenario)[:40]
    for csi in (clean, with_noise(clean), noise(*clean.shape), clean * 0, clean[..., :24]):
        np.save(tmp_path / "a.npy", np.repeat(csi[:1], 5, 0) if csi is clean else csi)
        sources = [CsiSource.open(tmp_path / "a.npy"), *map(CsiSource.of, [csi, *csi[:20]])]
        assert all(source.axes[-2:] == ("angle", "delay") for source in sources)


FOUR_AXES = waves(16, 2, 52, 32)
GRID = np.repeat(waves(1, 2, 624, 8), 14, 0)
# What was saved, the flag that it needs, and the batch that it holds.
OTHER_ORDERS = {
    "Sionna's, squeezed": (FOUR_AXES.mT, "deepmimo", FOUR_AXES),
    "DeepMIMO's": (RESPONSE[:, None].mT, "deepmimo", RESPONSE[:, None]),
    "with 24 subcarriers": (RESPONSE[:, :24].mT, "sample,antenna,subcarrier", RESPONSE[:, :24]),
    "with 32": (RESPONSE[:, :32].mT, "sample,antenna,subcarrier", RESPONSE[:, :32]),
    "one sample": (FOUR_AXES[0, 0].T, "antenna,subcarrier", FOUR_AXES[:1, 0]),
    "the 5G Toolbox's": (GRID.transpose(2, 0, 1, 3), "nr-toolbox", GRID),
    "samples last": (RESPONSE.transpose(1, 2, 0), "subcarrier,antenna,sample", RESPONSE),
    "32 samples last": (
        RESPONSE[:32].transpose(1, 2, 0),
        "subcarrier,antenna,sample",
        RESPONSE[:32],
    ),
    "three last": (RESPONSE[:3].transpose(1, 2, 0), "subcarrier,antenna,sample", RESPONSE[:3]),
    "one antenna": (RESPONSE[..., 0], "sample,subcarrier", RESPONSE[..., :1]),
    "Wi-Fi tools'": (
        FOUR_AXES[..., :3].swapaxes(1, 2),
        "sample,subcarrier,ue,antenna",
        FOUR_AXES[..., :3],
    ),
    "Sionna RT's": (FOUR_AXES.mT[:, :, None, :, None], "sionna", FOUR_AXES),
    "pairs": (
        np.stack([RESPONSE.mT.real, RESPONSE.mT.imag], -1),
        "sample,antenna,subcarrier,part",
        RESPONSE,
    ),
}


@pytest.mark.parametrize("name", OTHER_ORDERS)
def test_another_order_is_refused_with_flags_that_all_work(name):
    saved, flag, batch = OTHER_ORDERS[name]
    with pytest.raises(InvalidInputError) as refusal:
        CsiSource.of(saved)
    sources = {
        axes: CsiSource.of(saved, axes=axes)
        for axes in re.findall(r"--axes (\S+)", str(refusal.value))
    }
    assert len({source.read().size for source in sources.values()}) == 1
    np.testing.assert_array_equal(sources[flag].read(), batch)
    if np.iscomplexobj(saved):
        np.testing.assert_array_equal(sources[flag].arrangement.restore(batch), saved)


@pytest.mark.parametrize(("angles", "taps"), [(32, 32), (32, 24), (8, 32)])
def test_taps_with_their_samples_last_are_refused(indoor, angles, taps):
    csi = np.fft.fft(np.fft.ifft(indoor[:40, :, :taps], axis=1)[:, :angles], axis=1)
    with pytest.raises(InvalidInputError, match="--axes angle,delay,sample"):
        CsiSource.of(np.moveaxis(csi, 0, -1))


@pytest.mark.parametrize("scenario", ["indoor", "outdoor"])
def test_taps_before_angles_are_refused(request, scenario):
    csi = request.getfixturevalue(scenario)[:40]
    for saved in (csi.mT, csi.mT + 0.1 * (with_noise(csi) - csi), csi[..., :16].mT):
        with pytest.raises(InvalidInputError, match="--axes sample,delay,angle"):
            CsiSource.of(saved)
    np.testing.assert_array_equal(CsiSource.of(csi.mT, axes="sample,delay,angle").read(), csi)


@pytest.mark.parametrize("subbands", [12, 13])
def test_subbands_after_antennas_are_refused(outdoor, subbands):
    response = np.fft.fft(np.fft.ifft(outdoor[:40], axis=1), 64)  # neighbours differ much
    with pytest.raises(InvalidInputError, match="--axes sample,antenna,subcarrier"):
        CsiSource.of(response[..., : 4 * subbands : 4])


def test_sionnas_seven_axes_need_no_flag_and_time_runs_fastest():
    saved = noise(3, 2, 4, 2, 8, 5, 12)
    batch = saved.transpose(0, 1, 3, 5, 2, 6, 4).reshape(-1, 4, 12, 8)
    source = CsiSource.of(saved)
    for start, stop in ((0, 60), (0, 1), (3, 4), (7, 53), (20, 40), (59, 99)):
        np.testing.assert_array_equal(source.read(start, stop), batch[start:stop])
    np.testing.assert_array_equal(source.arrangement.restore(batch), saved)
    assert source.arrangement.restore_precoders(np.zeros((60, 3, 8, 1))).shape == (12, 5, 3, 8, 1)
    assert list(source.summary.values())[:4] == [60, 4, 12, 8]


def test_a_panel_settles_which_axis_is_antennas():
    np.testing.assert_array_equal(CsiSource.of(FOUR_AXES.mT, panel="2x8x2").read(), FOUR_AXES)
    with pytest.raises(InvalidInputError, match="2x4x2 panel"):
        CsiSource.of(FOUR_AXES, panel="2x4x2")


def test_a_stated_domain_wins_but_does_not_hide_another_order(indoor):
    for csi in (noise(9, 13, 32), indoor[:9], STATIC * np.exp(2.5j * np.arange(64))[:, None]):
        assert CsiSource.of(csi, domain="frequency").layout.in_frequency
    assert not CsiSource.of(RESPONSE, domain="angle-delay").layout.in_frequency
    with pytest.raises(InvalidInputError, match="--axes deepmimo"):
        CsiSource.of(FOUR_AXES.mT, domain="frequency")


@pytest.mark.parametrize(
    ("shape", "axes", "samples", "sample_shape"),
    [
        ((4, 27, 8), "ue,subcarrier,antenna", 1, (4, 27, 8)),
        ((27, 8), "subcarrier,antenna,sample", 1, (27, 8)),
        ((27, 8), "sample,time,ue,subcarrier,antenna", 1, (27, 8)),
        ((4, 27, 8), "sample,ue,subcarrier,antenna", 4, (27, 8)),
        ((4, 1, 27, 1, 8), "sample,subcarrier,antenna", 4, (27, 8)),
        ((4, 1, 27, 1), "sample,subcarrier,antenna", 4, (27, 1)),
        ((1, 8, 1, 27), "sample,antenna,subcarrier", 1, (27, 8)),
        ((4, 3, 27, 8), "sample,sample,subcarrier,antenna", 12, (27, 8)),
        ((4, 2, 8, 27), "sionna", 4, (2, 27, 8)),
        ((4, 2, 8, 27, 3), "deepmimo", 12, (2, 27, 8)),
        ((27, 14, 2), "nr-toolbox", 14, (2, 27, 1)),
    ],
)
def test_axes_of_size_one_may_be_unnamed_or_absent(shape, axes, samples, sample_shape):
    saved = noise(*shape)
    source = CsiSource.of(saved, axes=axes)
    assert (len(source), source.layout.shape) == (samples, sample_shape)
    np.testing.assert_array_equal(source.arrangement.restore(source.read()), saved)
    text = str(source.arrangement)
    assert Arrangement.parse(text, source.layout, samples) == source.arrangement


def test_matlab_drops_the_last_axes(tmp_path):
    savemat(tmp_path / "a.mat", {"H": noise(40, 64)})
    assert CsiSource.open(tmp_path / "a.mat", axes="sample,subcarrier,antenna").read().shape == (
        40,
        64,
        1,
    )


def test_rows_columns_and_polarisations_state_the_panel():
    saved = noise(3, 4, 8, 2, 12)
    source = CsiSource.of(saved, axes="sample,row,column,polarisation,subcarrier")
    assert source.layout.panel == (2, 8, 4)
    row, column, polarisation = 3, 5, 1
    port = (polarisation * 8 + column) * 4 + row
    np.testing.assert_array_equal(source.read()[..., port], saved[:, row, column, polarisation])
    np.testing.assert_array_equal(source.arrangement.restore(source.read()), saved)
    with pytest.raises(InvalidInputError, match="not of 2x4x8"):
        CsiSource.of(saved, axes="sample,row,column,polarisation,subcarrier", panel="2x4x8")


@pytest.mark.parametrize(
    ("samples", "shape"), [(6, (8, 2, 3, 4)), (12, (8, 4, 3, 4)), (5, (8, 5, 4))]
)
def test_an_arrangement_serves_another_count(samples, shape):
    arrangement = Arrangement(("subcarrier", "sample", "time", "antenna"), (8, 2, 3, 4))
    assert arrangement.restore(noise(samples, 8, 4)).shape == shape


def test_names_alone_take_their_sizes_from_the_layout():
    layout = Layout((8, 4), Domain.FREQUENCY)
    assert Arrangement.parse("antenna,subcarrier,sample", layout, 5).shape == (4, 8, 5)
    for text in ("antenna,subcarrier", "sample,angle,delay", "sample=4,subcarrier,antenna", ""):
        with pytest.raises(InvalidInputError):
            Arrangement.parse(text, layout, 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axes": "sample,subcarrier"}, "do not describe"),
        ({"axes": "sample,antenna,delay"}, "not the axes of CSI"),
        ({"axes": "sample,antenna,antenna"}, "not the axes of CSI"),
        ({"axes": "part,angle,delay"}, "complex values have none"),
        ({"axes": "sample,angle,delay", "domain": "frequency"}, "not frequency"),
        ({"domain": "time"}, "angle-delay or frequency"),
        ({"axes": ["sample", "angle", "delay"]}, "as text"),
        ({"axis": "sionna"}, "axis is not an option"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        CsiSource.of(noise(2, 8, 8), **options)


def test_too_many_antennas_are_refused():
    with pytest.raises(LimitExceededError, match="300 antennas"):
        CsiSource.of(noise(1, 300, 4), axes="sample,angle,delay")
    with pytest.raises(InvalidInputError, match="300 antennas"):
        CsiSource.of(noise(9, 300, 32))


def test_more_csi_takes_the_axes_of_the_first(indoor):
    csi, axes = indoor[:3], ("sample", "angle", "delay")
    planes = np.stack([csi.real, csi.imag], 1)
    for form in (csi, planes, planes.reshape(3, 2048), CsiSource.of(csi)):
        np.testing.assert_array_equal(CsiSource.like(form, axes).read(), csi)


def offered_first(csi):
    with pytest.raises(InvalidInputError, match=r"seem to come before|could be the sub") as refusal:
        CsiSource.of(csi)
    return re.findall(r"--axes (\S+)", str(refusal.value))[0]


def test_swapped_axes_are_refused_flat_or_not_and_the_first_offer_reads_them(indoor):
    taps, response = indoor[:32], waves(8, 1, 125, 32)[:, 0]
    planes = np.stack([taps.real, taps.imag], 1).mT / abs(taps).max() / 2 + 0.5
    scaled = taps / abs(taps).max() / 2
    for swapped, right in (
        (planes.reshape(-1, 2048), scaled),
        (planes, scaled),
        (taps.mT, taps),
        (response.reshape(-1, 4000), response),
        (RESPONSE.mT, RESPONSE),
    ):
        source = CsiSource.of(swapped, axes=offered_first(swapped))
        np.testing.assert_allclose(source.read(), right, atol=1e-6)
    more = CsiSource.like(planes.reshape(-1, 2048), ("sample", "delay", "angle"))
    np.testing.assert_allclose(more.read(), scaled, atol=1e-6)


def test_stated_axes_past_a_limit_are_not_asked_for_again():
    with pytest.raises(LimitExceededError, match=r"56 UE antennas.*order of its shape") as refusal:
        CsiSource.of(noise(9, 56, 3, 2), axes="sample,ue,subcarrier,antenna")
    assert "give its domain" not in str(refusal.value)

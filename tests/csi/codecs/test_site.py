"""Self-calibration and the fitted basis, on radios whose errors are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import Local, nmse_db, noise

import mimolink
from mimolink.channels.impairments import Impairments, Radio
from mimolink.cli.calibrate import calibrate
from mimolink.csi.codecs.nesting import Named
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.site.autofocus import calibrate as self_calibrate
from mimolink.csi.compose.site.fitting import fit_site
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import InvalidInputError
from mimolink.registry.catalogue import Catalogue
from mimolink.registry.nesting import plan_named
from mimolink.report.calibration import RadioErrors
from mimolink.runtime.folder import ModelFolder, content_id

ROWS, LINE = 32, Panel(1, 16, 1)
AXES = {"axes": "sample,subcarrier,antenna"}
LINK_AXES = {"axes": "sample,ue,subcarrier,antenna", "subcarriers": "-12..-1,1..12"}


def plane_waves(samples, panel=LINE, seed=0):
    """Four paths, 6 dB apart, from anywhere."""
    rng = np.random.default_rng(seed)
    delays, across, down = rng.random((3, samples, 4, 1, 1, 1, 1))
    rows, _, column, row = np.indices((ROWS, *panel), sparse=True)
    waves = np.exp(2j * np.pi * (across * column + down * row - 5 * delays * rows / ROWS))
    gains = rng.normal(size=(samples, 4, 1, panel.polarisations, 1, 1, 2)) @ [1, 1j]
    return np.einsum("npfxcr,p->nfxcr", gains * waves, 0.5 ** np.arange(4)).reshape(
        samples, ROWS, -1
    )


def radio(seed=0):
    return Radio(Impairments.parse("all"), ROWS, 16, 1, seed)


def fixed_link(samples, seed=0, shape_seed=0):
    """Packets of one channel that varies a little, with a new gain and phase on every antenna."""
    rng, subcarriers = np.random.default_rng(seed), np.r_[-12:0, 1:13][:, None]
    shapes = noise(5, 2, 24, 3, seed=shape_seed)
    csi = shapes[0] + 0.05 * np.tensordot(noise(samples, 4, seed=seed + 1), shapes[1:], 1)
    turns = rng.random((samples, 1, 1, 3)) + rng.normal(0, 0.02, (samples, 1, 1, 1)) * subcarriers
    csi = csi * np.exp(rng.normal(0, 0.2, (samples, 1, 1, 3)) + 2j * np.pi * turns)
    return (csi + 0.01 * noise(*csi.shape, seed=seed + 2)).astype(np.complex64)


def through(codec, csi, bits, **options):
    return codec.decode(codec.encode(csi, bits, **options))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    np.save(folder / "reports.npy", radio().observe(plane_waves(90))[0])
    calibrate(folder / "reports.npy", folder / "models" / "roof", default=True, **AXES)
    return folder / "models"


@pytest.fixture(scope="module")
def site(models):
    return Local(Catalogue(models, "cpu").codecs_named("roof")[0])


@pytest.fixture(scope="module")
def unseen():
    return radio(seed=1).observe(plane_waves(32, seed=1))


@pytest.fixture(scope="module")
def basis():
    packets = fixed_link(90)
    return Local(fit_site("link", packets, CsiSource.of(packets, **LINK_AXES).layout).codec)


def test_calibration_undoes_the_radio(site, unseen):
    observed, truth = unseen
    recovered = through(site, observed, 256, **AXES)
    assert nmse_db(truth, recovered) == pytest.approx(-38.4, abs=0.5)
    assert not recovered[truth == 0].any()  # the dead antenna's noise too


def test_the_folder_serves_unnamed_requests_and_records_its_gain(models, site, unseen):
    manifest = json.loads((models / "roof" / "manifest.json").read_text())
    assert manifest["validation"]["256"] < manifest["baseline"]["256"] - 10
    assert (models / "roof" / "calibration.png").stat().st_size
    layout = CsiSource.of(unseen[0], **AXES).layout
    assert Catalogue(models, "cpu").plan(layout, Coding()).header.modes[0].model_id == site.id
    with pytest.raises(InvalidInputError, match="already holds a model"):
        calibrate(models.parent / "reports.npy", models / "roof", **AXES)


def test_rows_may_come_in_another_order_or_without_their_nulls(site, unseen):
    observed = unseen[0][:4]
    expected, used = through(site, observed, 256, **AXES), observed[0].any(1)
    shifted = through(site, np.fft.ifftshift(observed, axes=1), 256, **AXES)
    assert nmse_db(expected, np.fft.fftshift(shifted, axes=1)) < -60
    indices = ",".join(map(str, np.arange(-16, 16)[used]))
    cut = through(site, observed[:, used], 256, subcarriers=indices, **AXES)
    assert nmse_db(expected[:, used], cut) < -60
    with pytest.raises(InvalidInputError, match="calibrated for 16 antennas"):
        site.encode(observed[..., :8], **AXES)


def test_the_panel_is_found():
    observed = radio().observe(plane_waves(32, Panel(2, 4, 2)))[0]
    assert self_calibrate(observed, CsiSource.of(observed, **AXES).layout).panel == (2, 4, 2)


def test_the_findings_are_the_radios_own_errors():
    faulty = radio()
    observed = faulty.observe(plane_waves(96))[0]
    observed[-24:, :, 5] *= np.exp(0.4j)
    layout = CsiSource.of(observed, **AXES).layout
    found = RadioErrors.of(self_calibrate(observed[:64], layout), observed, layout)
    response, live = faulty.response, faulty.response.any(0)
    assert (found.dead, found.drifting) == (np.flatnonzero(~live).tolist(), [5])
    gain_db = 20 * np.log10(abs(response[8, live]))
    timing = -np.angle(response[9, live] / response[8, live]) * ROWS / (2 * np.pi)
    assert np.ptp(found.gain_db[live] - gain_db) < 0.2
    assert np.ptp(found.timing_taps[live] - timing) < 0.03
    assert found.filter_db[17] - found.filter_db[2] == pytest.approx(3 * (7 / 8) ** 2, abs=0.2)


def test_a_fixed_link_gets_a_basis_at_any_scale(basis):
    packets = fixed_link(32, seed=10)
    assert basis.basis.chains == 3
    assert nmse_db(packets, through(basis, packets, 128, **LINK_AXES)) == pytest.approx(
        -34.1, abs=0.5
    )
    for scale in np.float32([1e-30, 1e30]):
        recovered = through(basis, packets * scale, 140, **LINK_AXES)
        assert nmse_db(packets, recovered / scale) < -33


def test_a_sample_does_not_depend_on_its_batch_and_silence_stays_silent(basis):
    packets = fixed_link(6, seed=10)
    packets[2] = 0
    together = through(basis, packets, 256, **LINK_AXES)
    assert not together[2].any()
    assert nmse_db(together[4:5], through(basis, packets[4:5], 256, **LINK_AXES)) < -80


def test_a_channel_unlike_the_basis_goes_through_paths(basis):
    waves = plane_waves(4, Panel(1, 3, 1))[:, :24].reshape(2, 2, 24, 3)
    unlike = (basis.calibration.gains * waves).astype(np.complex64)
    codewords = basis.encode(unlike, 512, **LINK_AXES)
    assert not (codewords.packed[:, 0] >> 7).any()
    assert nmse_db(unlike, basis.decode(codewords)) < -15


@pytest.mark.parametrize("bits", [14, 64, 2048])
def test_any_bits_decode_to_finite_values(basis, bits):
    layout = Layout((2, 24, 3), Domain.FREQUENCY, grid=Grid.parse(LINK_AXES["subcarriers"]))
    header = basis.header(layout, bits)
    packed = np.random.default_rng(0).integers(0, 256, (64, header.row_bytes), np.uint8)
    assert np.isfinite(basis.unpack(packed, header)).all()


@pytest.mark.parametrize("rank", [None, 1])
def test_another_radios_reports_cost_only_the_mode_bit(site, rank):
    source = CsiSource.of(plane_waves(16, seed=5) * site.calibration.gains.any(1)[:, None], **AXES)

    def error(codec, bits):
        coding = Coding(None, bits, precoders=rank and Precoders(rank))
        return plan_named(codec, source.layout, coding).encode_scored(source.read()).errors.mean()

    for bits in (128, 512):
        assert error(site.codec, bits) < 1.01 * error(PathCodec(), bits - 1)


def test_a_site_outlives_the_paths_that_it_was_built_on(models, unseen, tmp_path):
    folder = ModelFolder.open(models / "roof")
    spec, files = folder.manifest.spec.model_copy(update={"paths": "paths-1"}), folder.read()
    old = folder.manifest.model_copy(update={"spec": spec, "id": content_id(spec, files)})
    ModelFolder(tmp_path / "roof", old).write(files)
    codec, (observed, truth) = mimolink.codec("roof", tmp_path), unseen
    codewords = codec.encode(observed[:8], 256, **AXES)
    assert codewords.header.model_id == folder.manifest.id != old.id
    assert nmse_db(truth[:8], codec.decode(codewords)) < -30
    stored = codec.catalogue.decoding(replace(codewords.header, nesting=Named("roof", old.id)))
    assert [mode.plan.codec.id for mode in stored.codec.modes(stored.header)] == ["paths-1"] * 2


def test_what_cannot_be_calibrated_is_refused():
    layout = Layout((8, 4), Domain.FREQUENCY)
    with pytest.raises(InvalidInputError, match="at least 10 samples"):
        fit_site("few", noise(9, 8, 4), layout)
    with pytest.raises(InvalidInputError, match="frequency responses"):
        fit_site("taps", noise(20, 8, 4), replace(layout, domain=Domain.ANGLE_DELAY))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 1), (1, 8)])
def test_the_smallest_arrays_and_fewest_reports_still_fit(shape):
    reports, layout = noise(10, *shape), Layout(shape, Domain.FREQUENCY)
    codec = fit_site("tiny", reports, layout).codec
    assert (codec.pack_scored(reports, codec.header(layout))[1] < 0.01).all()
    RadioErrors.of(codec.calibration, reports, layout)


def test_a_default_site_serves_precoders_too(models, unseen):
    catalogue, (reports, truth) = Catalogue(models, "cpu"), unseen
    source, scores = CsiSource.of(reports, **AXES), []
    for name in (None, "paths"):
        codec, header = catalogue.plan(source.layout, Coding(name, 64, precoders=Precoders(1)))
        packed = codec.pack(source.read(), header)
        precoders = catalogue.decoding(header).decode(packed)
        scores.append(header.quantity.sgcs(truth, precoders, source.layout).mean())
    assert scores == pytest.approx([0.962, 0.556], abs=0.01)

import os
import subprocess
import sys
import threading
import time
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, Local, nmse_db, noise, to_frequency

from mimolink.core import cancellation
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.coding import arithmetic
from mimolink.csi.signal.layout import Domain, Layout

paths = Local(PathCodec())
INTEL = np.r_[-28:-1:2, -1, 1:28:2, 28]  # the subcarriers that an Intel 5300 reports
BAND = np.arange(-32, 32)
FAULTS = ["nulls", "cut out", "fft order", "dead antennas"]


def through(csi, bits=None, **options):
    return paths.decode(paths.encode(csi, bits, **options))


def measured(db):
    return pytest.approx(db, abs=0.5)


def with_noise(csi, snr_db):
    power = (abs(csi) ** 2).mean((1, 2), keepdims=True)
    return csi + np.sqrt(power * 10 ** (-snr_db / 10)) * noise(*csi.shape)


def clusters(subcarriers, count=24, antennas=32):
    """(count, subcarriers, antennas): four clusters of five plane waves, on a 64-point grid."""
    rng, fading = np.random.default_rng(1), 0.6 ** np.arange(20)
    delays = np.tile(rng.uniform(0, 12, (count, 4)), 5) + rng.normal(0, 0.3, (count, 20))
    angles = np.tile(rng.random((count, 4)), 5) + rng.normal(0, 0.02, (count, 20))
    ramps = np.exp(-2j * np.pi * subcarriers[:, None] * delays[:, None] / 64)
    vectors = np.exp(2j * np.pi * angles[..., None] * np.arange(antennas))
    return (ramps * (fading * noise(count, 20))[:, None] @ vectors).astype(np.complex64)


@pytest.mark.parametrize(
    ("scenario", "bits", "count", "expected"),
    [
        ("indoor", 64, 512, -7.2),
        ("indoor", 128, 512, -15.2),
        ("indoor", 256, 256, -26.1),
        ("indoor", 512, 128, -39.3),
        ("indoor", 1024, 128, -54.0),
        ("outdoor", 128, 128, -8.4),
        ("outdoor", 256, 64, -12.1),
        ("outdoor", 512, 32, -18.2),
        ("outdoor", 1024, 32, -25.5),
    ],
)
def test_accuracy_is_as_measured(request, scenario, bits, count, expected):
    csi = request.getfixturevalue(scenario)[:count]
    assert nmse_db(csi, through(csi, bits)) == measured(expected)


def test_with_a_target_each_sample_spends_only_what_it_needs(indoor):
    csi = indoor[:64]
    codewords = paths.encode(csi, target_nmse_db=-28.6)
    assert codewords.bits_per_sample == pytest.approx(277.5, abs=6)
    assert np.ptp(codewords.lengths) > 100
    bits = np.unpackbits(codewords.packed, axis=1)
    assert not (bits & (np.arange(bits.shape[1]) >= codewords.lengths[:, None])).any()
    errors = [
        nmse_db([true], [got]) for true, got in zip(csi, paths.decode(codewords), strict=True)
    ]
    assert max(errors) <= -28.6
    assert np.mean(errors) > -29.4


def test_a_target_never_overruns_the_budget(outdoor):
    codewords = paths.encode(outdoor[:8], 150, target_nmse_db=-40)
    assert 140 < codewords.lengths.mean() <= codewords.lengths.max() <= 150
    assert nmse_db(outdoor[:8], paths.decode(codewords)) == measured(-9.0)


@pytest.mark.parametrize(
    ("scenario", "snr_db", "expected"),
    [
        ("indoor", 0, -15.7),
        ("indoor", 10, -24.5),
        ("indoor", 20, -32.7),
        ("outdoor", 0, -10.8),
        ("outdoor", 20, -26.3),
        ("frequency", 0, -19.3),
        ("frequency", 20, -37.8),
    ],
)
def test_more_bits_never_fit_the_noise(request, scenario, snr_db, expected):
    clean = clusters(BAND) if scenario == "frequency" else request.getfixturevalue(scenario)[:24]
    noisy = with_noise(clean, snr_db)
    errors = [nmse_db(clean, through(noisy, bits)) for bits in (128, 256, 1024, 4096)]
    assert errors[-1] == measured(expected)
    assert (errors - np.minimum.accumulate(errors)).max() < 0.3
    assert nmse_db(clean, through(noisy, 4096, snr_db=snr_db)) == measured(expected)


def test_an_exact_input_is_sent_noise_and_all(indoor):
    noisy = with_noise(indoor[:4], 10)
    assert nmse_db(noisy, through(noisy, 2048)) == measured(-10.5)
    assert nmse_db(noisy, through(noisy, 2048, snr_db=np.inf)) == measured(-12.9)
    assert nmse_db(noisy, through(noisy, target_nmse_db=-13)) <= -13


def test_a_clean_channel_loses_nothing_to_the_noise_floor(outdoor):
    csi = outdoor[:6]
    assert nmse_db(csi, through(csi, 3000)) < nmse_db(csi, through(csi, 3000, snr_db=np.inf)) + 0.05


def test_a_pessimistic_snr_costs_little(indoor):
    noisy = with_noise(indoor[:24], 20)
    told, estimated = (nmse_db(indoor[:24], through(noisy, 1024, snr_db=snr)) for snr in (5, None))
    assert told < estimated + 0.5


@pytest.mark.parametrize("bits", [256, 512])
@pytest.mark.parametrize(
    ("source", "fault"),  # 30 uneven subcarriers cannot show a window of 32 taps
    [*product(["clusters", "window"], FAULTS), ("clusters", "uneven")],
)
def test_subcarriers_as_radios_give_them_cost_under_a_db(indoor, fault, source, bits):
    clean = clusters(BAND, 32) if source == "clusters" else to_frequency(indoor[:32], 64)
    used = (BAND != 0) & (abs(BAND) <= 28)
    csi, options = {
        "nulls": (clean * used[:, None], {}),
        "cut out": (clean[:, used], {"subcarriers": "-28..-1,1..28"}),
        "fft order": (np.fft.ifftshift(clean, 1), {"subcarriers": "fft"}),
        "dead antennas": (clean * ~np.isin(np.arange(32), [3, 4, 20]), {}),
        "uneven": (clean[:, INTEL + 32], {"subcarriers": ",".join(map(str, INTEL))}),
    }[fault]
    recovered = through(csi, bits, domain="frequency", **options)
    assert nmse_db(csi, recovered) < nmse_db(clean, through(clean, bits)) + 1
    assert not recovered[csi == 0].any()


def test_the_unquantised_fit_keeps_to_its_count_of_paths():
    csi = clusters(BAND, 8)
    paths_of = multipath_of(Layout(csi.shape[1:], Domain.FREQUENCY))
    assert (np.linalg.matrix_rank(paths_of.fit(csi, 3), rtol=1e-4) <= 3).all()
    assert nmse_db(csi, paths_of.fit(csi, 3)) == measured(-12.8)
    assert nmse_db(csi, paths_of.fit(csi, 40)) < -60


@pytest.mark.parametrize("after_seconds", [0.1, 0.4, 1.0])
def test_a_huge_search_stops_soon_after_it_is_cancelled(catalogue, after_seconds):
    csi, job, times = noise(4, 16, 256, 256), cancellation.Cancellation(), []
    csi[1:] += np.roll(csi[1:], 1, -1)  # with neighbours alike, every mode searches to the end
    header = paths.header(Layout(csi.shape[1:], Domain.FREQUENCY), 32768)
    clock = time.pthread_getcpuclockid(threading.get_ident())  # wall time depends on the load
    deadline = time.clock_gettime(clock) + after_seconds

    def cancel():
        while time.clock_gettime(clock) < deadline:
            time.sleep(0.005)
        times.append(time.clock_gettime(clock))
        job.cancel(TimeoutError())

    threading.Thread(target=cancel, daemon=True).start()
    token = cancellation.current.set(job)
    try:
        with pytest.raises(TimeoutError):
            paths.pack(csi, header)
    finally:
        cancellation.current.reset(token)
    assert time.clock_gettime(clock) - times[0] < 0.2


def test_every_mode_runs_without_the_compiler():
    script = """
import sys
from pathlib import Path
import numpy as np
from mimolink import nmse_db
from mimolink.csi.codecs.codeword_file import CodewordFile
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.retired.paths_1 import FirstPathDecoder

stored = Path(sys.argv[1])
files = [*stored.glob("format-1/codewords/paths*.cw"), *stored.glob("format-2/paths-2/*.cw")]
assert len(files) == 9
for file in files:
    codewords = next(CodewordFile.open(file).blocks())[:1]
    codec = PathCodec() if file.parent.name == "paths-2" else FirstPathDecoder()
    csi = codec.unpack(codewords.packed, codewords.header)
    assert nmse_db(np.load(file.with_name("decoded.npz"))[file.stem][:1], csi) < -80, file
    if file.stem in ("grid", "fixed-rate"):
        again = codec.unpack(codec.pack(csi, codewords.header), codewords.header)
        assert nmse_db(csi, again) < -10, file
"""
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script, ROOT / "tests/stored"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


@pytest.mark.parametrize("shape", [(32, 32), (1, 1), (1, 9), (5, 1), (3, 2), (3, 7, 5), (4, 300)])
@pytest.mark.parametrize("domain", ["angle-delay", "frequency"])
def test_noise_of_any_shape_comes_back_no_worse_than_zeros(shape, domain):
    csi = noise(3, *shape[:: 1 if domain == "angle-delay" or len(shape) > 2 else -1])
    few, many = (through(csi, bits, domain=domain) for bits in (32, 600))
    assert nmse_db(csi, many) < nmse_db(csi, few) <= 1e-6


def test_a_dual_polarised_panel_with_two_ue_antennas():
    rng = np.random.default_rng(0)
    column, row, delay = rng.uniform(0, 1, (3, 4))

    def ramps(count, rates):
        return np.exp(2j * np.pi * np.outer(np.arange(count), rates))

    response = np.einsum(
        "uqp,fp,cp,rp->ufqcr", noise(2, 2, 4), ramps(52, -delay), ramps(4, column), ramps(4, row)
    ).reshape(1, 2, 52, 32)
    on_panel = nmse_db(response, through(response, 400, domain="frequency", panel="2x4x4"))
    assert on_panel == measured(-40.4)
    assert on_panel < nmse_db(response, through(response, 400, domain="frequency")) - 10


def test_a_long_response_of_whole_paths_that_wrap_around():
    delays, angles = np.array([-3.3, 0.4, 700.2]), np.array([0.11, 0.52, 0.87])
    response = np.exp(-2j * np.pi * np.outer(np.arange(1024), delays) / 1024) @ np.exp(
        2j * np.pi * np.outer(angles, np.arange(64))
    )
    assert nmse_db([response], [through(response, 256)]) == measured(-60.5)


@given(st.lists(st.tuples(st.integers(1, 2**20), st.floats(0, 1, exclude_max=True)), max_size=12))
def test_the_arithmetic_coder_is_lossless_within_two_bits_of_the_entropy(draws):
    symbols = [(cells, int(share * cells)) for cells, share in draws]
    bits, flat = np.zeros(300, np.uint8), np.zeros((0, 3), np.int64)
    state = arithmetic.start(bits, False)
    for cells, symbol in symbols:
        arithmetic.code(state, bits, symbol, cells, 1, flat)
    length = arithmetic.finish(state, bits)
    assert length <= sum(np.log2(cells) for cells, _ in symbols) + 2
    state = arithmetic.start(bits[:length], True)
    read = [
        (cells, arithmetic.code(state, bits[:length], 0, cells, 1, flat)) for cells, _ in symbols
    ]
    assert read == symbols


@given(st.lists(st.integers(0, 3), max_size=40))
def test_a_table_of_counts_costs_its_entropy_and_both_ends_count_alike(symbols):
    counts = np.array([900, 1, 60, 39])
    cumulative, bits, used = np.r_[0, counts.cumsum()], np.zeros(500, np.uint8), []
    state = arithmetic.start(bits, False)
    for symbol in symbols:
        arithmetic.code_by_table(state, bits, symbol, cumulative)
        arithmetic.code_uniform(state, bits, symbol, 7)
        used.append(arithmetic.bits_used(state))
    assert arithmetic.finish(state, bits) <= np.log2(7000 / counts[symbols]).sum() + 2
    state = arithmetic.start(bits, True)
    for symbol, count in zip(symbols, used, strict=True):
        assert arithmetic.code_by_table(state, bits, 0, cumulative) == symbol
        assert arithmetic.code_uniform(state, bits, 0, 7) == symbol
        assert arithmetic.bits_used(state) == count


def test_decoding_a_sample_is_untouched_by_the_one_before(indoor):
    codewords = paths.encode(indoor[:2], 300)
    np.testing.assert_array_equal(
        paths.decode(Codewords(codewords.header, codewords.packed[1:]))[0],
        paths.decode(codewords)[1],
    )

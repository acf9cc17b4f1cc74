"""What every codec that returns the channel must do."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Local, cli, nmse_db, to_frequency

import mimolink
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.nesting import Named
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError, UnknownModelError


@pytest.fixture(params=["transnet-indoor-16", "paths"], scope="module")
def codec(request, catalogue):
    return Local(catalogue.codecs_named(request.param)[0])


def through(codec, csi, bits=None, **meaning):
    return codec.decode(codec.encode(csi, bits, **meaning))


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e4, 1e30])
def test_any_scale_comes_back_at_that_scale(codec, indoor, scale):
    csi = indoor[:64]
    expected = nmse_db(csi, through(codec, csi, 384))
    assert nmse_db(csi * scale, through(codec, csi * scale, 384)) == pytest.approx(
        expected, abs=0.4
    )


def test_a_sample_does_not_depend_on_its_batch(codec, indoor):
    together = through(codec, indoor[:70])
    for index in (0, 33, 69):
        assert nmse_db(together[index : index + 1], through(codec, indoor[index])[None]) < -50


def test_silence_comes_back_as_zeros(codec, indoor):
    recovered = through(codec, indoor[:3] * np.array([1, 0, 1])[:, None, None])
    assert not recovered[1].any()
    assert nmse_db(indoor[:3:2], recovered[::2]) < -15


@pytest.mark.parametrize("bits", [*range(40, 48), 101, 256, 777, 1024])
def test_the_decoder_reads_the_bits_that_are_counted_and_no_others(codec, indoor, bits):
    codewords = codec.encode(indoor[:1], bits)
    assert codewords.bits_per_sample == bits
    assert codewords.packed.shape == (1, -(-bits // 8))
    one_flip_each = codewords.packed ^ np.packbits(np.eye(8 * codewords.packed.size, dtype=bool), 1)
    changed = codec.decode(Codewords(codewords.header, one_flip_each)) - codec.decode(codewords)
    matters = np.linalg.norm(changed.astype(complex), axis=(1, 2)) > 1e-5
    assert not matters[bits:].any()
    assert matters[:bits].mean() > 0.5


def test_more_bits_give_less_error(codec, indoor):
    figures = [
        nmse_db(indoor[:64], through(codec, indoor[:64], bits))
        for bits in (48, 128, 256, 512, 1024)
    ]
    assert (np.diff([0, *figures]) < 0).all()


@pytest.mark.parametrize("offset_taps", [0, 100, -7, 511.37])
def test_a_timing_offset_costs_nothing(codec, indoor, offset_taps):
    csi = indoor[:24]
    response = (
        to_frequency(csi, 1024)
        * np.exp(-2j * np.pi * offset_taps * np.arange(1024) / 1024)[:, None]
    )
    recovered = through(codec, response, 512)
    assert recovered.shape == (24, 1024, 32)
    assert nmse_db(response, recovered) < nmse_db(csi, through(codec, csi, 512)) + 2


def test_ue_antennas_share_the_budget(codec):
    csi = mimolink.generate("indoor", 16, seed=3, ue_antennas=2)
    codewords = codec.encode(csi, 1500)
    assert codewords.bits_per_sample == 1500
    assert nmse_db(csi, codec.decode(codewords)) < -20


@given(seed=st.integers(0, 2**32), in_frequency=st.booleans(), fill=st.sampled_from([None, 0, 255]))
def test_any_bits_at_all_decode_to_finite_csi(codec, seed, in_frequency, fill):
    header = codec.header(
        Layout((100, 32), Domain.FREQUENCY) if in_frequency else Layout((32, 32)), 400
    )
    packed = np.random.default_rng(seed).integers(0, 256, (4, 50), np.uint8)
    if fill is not None:
        packed[:, seed % 50 :] = fill
    assert np.isfinite(codec.decode(Codewords(header, packed))).all()


def test_codewords_of_a_model_that_is_not_there_are_refused(codec, catalogue, indoor):
    codewords = codec.encode(indoor[:1])
    with pytest.raises(UnknownModelError, match="3f9a1c07"):
        catalogue.decoding(replace(codewords.header, nesting=Named(codec.name, "3f9a1c07")))


@pytest.mark.parametrize("bits", [-1, 0, 8])
def test_too_few_bits_are_refused(codec, indoor, bits):
    with pytest.raises(InvalidInputError, match="needs at least"):
        codec.encode(indoor[:1], bits)


def test_single_samples_join_into_a_batch(codec, indoor):
    parts = [codec.encode(sample, 300) for sample in indoor[:3]]
    assert nmse_db(indoor[:3], codec.decode(Codewords.join(parts))) < -10
    with pytest.raises(InvalidInputError, match="joined"):
        Codewords.join([parts[0], codec.encode(indoor[0], 299)])


def test_the_loops_run_as_plain_python_for_debugging(codec, indoor, tmp_path):
    np.save(tmp_path / "a.npy", indoor[:1])
    flags = ["encode", tmp_path / "a.npy", "--codec", codec.name, "--bits", 96, "--out"]
    results = cli(*flags, tmp_path / "a.cw", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    expected = nmse_db(indoor[:1], through(codec, indoor[:1], 96))
    assert results["nmse_db"] == pytest.approx(expected, abs=0.5)

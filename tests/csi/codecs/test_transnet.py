import os
import subprocess
import sys

import numpy as np
import pytest
from support import Local, nmse_db, noise, to_frequency, with_noise

import mimolink
from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.coding.bitstream import BitFields
from mimolink.csi.signal.layout import Domain, Layout
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.transnet import CsiSpec

RATIOS = (4, 8, 16, 32, 64)
PAPER = dict(zip(RATIOS, (-33.12, -23.47, -15.70, -11.98, -7.99), strict=True))
# NMSE in dB on the tests' own channels, at eight bits a value, and indoors at four (six at 1/4).
MEASURED = {
    "indoor": dict(zip(RATIOS, (-50.50, -38.36, -27.13, -21.22, -16.34), strict=True)),
    "outdoor": dict(zip(RATIOS, (-23.66, -17.89, -13.90, -10.70, -8.27), strict=True)),
}
MEASURED_WITH_FEW_BITS = dict(zip(RATIOS, (-45.91, -28.67, -22.28, -16.86, -11.36), strict=True))
SLACK_DB = 0.3
MISSES = {("indoor", 4): 0.7, ("indoor", 8): 0.15}  # of 0.1 dB: see docs/reference/results.md


def shipped(catalogue, scenario, ratio):
    return Local(catalogue.codecs_named(f"transnet-{scenario}-{ratio}")[0])


@pytest.mark.parametrize("ratio", RATIOS)
@pytest.mark.parametrize("scenario", MEASURED)
def test_shipped_models_keep_their_accuracy_at_eight_bits_a_value(
    catalogue, request, scenario, ratio
):
    csi, codec = request.getfixturevalue(scenario), shipped(catalogue, scenario, ratio)
    codewords = codec.encode(csi)
    assert codewords.packed.shape == (len(csi), 2048 // ratio)
    assert codewords.header.bits == 8 * 2048 // ratio
    measured = nmse_db(csi, codec.decode(codewords))
    assert measured == pytest.approx(MEASURED[scenario][ratio], abs=SLACK_DB)


@pytest.mark.parametrize("ratio", RATIOS)
def test_few_bits_still_beat_the_papers_floats(catalogue, indoor, ratio):
    codec = shipped(catalogue, "indoor", ratio)
    codewords = codec.encode(indoor, (6 if ratio == 4 else 4) * 2048 // ratio)
    measured = nmse_db(indoor, codec.decode(codewords))
    assert measured == pytest.approx(MEASURED_WITH_FEW_BITS[ratio], abs=SLACK_DB)
    assert measured < PAPER[ratio]


@pytest.mark.parametrize("ratio", RATIOS)
@pytest.mark.parametrize("scenario", MEASURED)
def test_quantising_costs_little_against_floats(catalogue, request, scenario, ratio):
    csi, codec = request.getfixturevalue(scenario), shipped(catalogue, scenario, ratio)
    tokens, side = codec.aligner.align(csi)
    values = codec.encoder(tokens)
    floats = codec.aligner.restore(codec.decoder(values), side, codec.spec.beams)
    assert values.shape[1] + side.any(0).sum() <= 2048 // ratio
    cost = nmse_db(csi, codec.decode(codec.encode(csi))) - nmse_db(csi, floats)
    assert cost < MISSES.get((scenario, ratio), 0.1)


def test_the_linear_model_is_as_accurate_as_the_one_that_it_stands_in_for(catalogue, indoor):
    codec = Local(catalogue.codecs_named("transnet-indoor-linear")[0])
    measured = nmse_db(indoor, codec.decode(codec.encode(indoor, 1024)))
    assert measured == pytest.approx(MEASURED["indoor"][16], abs=SLACK_DB)


def aligner_for(taps, beams):
    return Aligner(CsiSpec(antennas=32, taps=taps, values=128, beams=beams))


def steering(directions):
    """(antennas, directions), of unit length."""
    return np.exp(2j * np.pi * np.outer(np.arange(32), directions) / 512) / 32**0.5


def to_angles(channel):
    return np.fft.fftshift(np.fft.fft(channel, axis=-2, norm="ortho"), -2).astype(np.complex64)


def test_the_strongest_beam_comes_first_and_each_holds_what_gram_schmidt_gives_it():
    directions = np.array([40, 300, 171])
    channel = steering(directions) * [1, 0.3, 0.1] @ noise(3, 8)
    (tokens,), (side,) = aligner_for(8, 3).align(to_angles(channel)[None])
    np.testing.assert_allclose(side[1::3], directions, atol=1)
    profiles = abs(np.linalg.qr(steering(side[1::3])).Q.conj().T @ channel)
    rolled = np.array([np.roll(profile, -profile.argmax()) for profile in profiles])
    taps = tokens.view(np.complex64)
    np.testing.assert_allclose(abs(taps) / abs(taps[0, 0]), rolled / rolled[0, 0], atol=1e-5)
    assert abs(np.angle(taps[:, 0])).max() <= np.pi / 128


def test_a_long_chain_of_close_beams_stays_orthonormal():
    directions = [254, 207, 267, 287, 269, 205, 278, 293, 302, 244, 349, 316]
    directions += [326, 356, 196, 187, 176, 366, 163, 380, 148, 136, 116, 510]
    side = np.zeros((1, 1 + 3 * 24), int)
    side[0, 0], side[0, 1::3] = 2148, directions  # a scale of one
    tokens = 16 * np.eye(24, dtype=np.complex64).view(np.float32)  # a tap for each beam
    (basis,) = aligner_for(24, 24).restore(tokens[None], side, 24)
    np.testing.assert_allclose(basis.conj().T @ basis, np.eye(24), atol=1e-6)


def test_each_beam_takes_nearly_the_most_that_any_could_far_below_the_first(indoor):
    everywhere, shares = to_angles(steering(np.arange(512))).astype(complex), []
    for csi, tokens, side in zip(indoor[:8], *aligner_for(32, 22).align(indoor[:8]), strict=True):
        energies, found = (tokens**2).sum(1), side[1::3]
        assert energies[-1] < 1e-3 * energies[0]
        for beam in range(1, len(found)):
            earlier = np.linalg.qr(everywhere[:, found[:beam]]).Q
            new = everywhere - earlier @ (earlier.conj().T @ everywhere)
            sizes = np.linalg.norm(new, axis=0)
            gains = np.linalg.norm(new.conj().T @ csi, axis=1) / np.maximum(sizes, 0.1)
            shares.append((gains[found[beam]] / gains[sizes > 0.1].max()) ** 2)
    assert np.quantile(shares, 0.25) > 0.99


@pytest.mark.parametrize("bits", [100, 2048])
@pytest.mark.parametrize("domain", [Domain.ANGLE_DELAY, Domain.FREQUENCY])
def test_errors_found_among_the_tokens_are_the_decoders(catalogue, indoor, outdoor, bits, domain):
    csi = np.stack([indoor[:6], 0.5 * outdoor[:6]], axis=1)  # two UE antennas
    csi *= np.float32([1, 1e-30, 1e30, 1, 1, 0])[:, None, None, None]
    csi[3, 1], csi[4] = 0, noise(2, 32, 32)
    if domain is Domain.FREQUENCY:
        csi = to_frequency(csi, 52)
        csi[:1] = with_noise(csi[:1], 10)  # partly outside the window
    codec = shipped(catalogue, "indoor", 16)
    header = codec.header(Layout(csi.shape[1:], domain), bits)
    packed, errors, _ = codec.pack_scored(csi, header)
    np.testing.assert_array_equal(packed, codec.pack(csi, header))
    pairs = zip(csi[:5, None], codec.unpack(packed, header)[:5, None], strict=True)
    np.testing.assert_allclose(10 * np.log10(errors[:5]), [nmse_db(*p) for p in pairs], atol=0.05)
    assert np.isnan(errors[5])


@pytest.mark.parametrize(
    ("antennas", "taps", "beams"), [(8, 5, 8), (7, 3, 7), (12, 16, 0), (1, 7, 1)]
)
def test_alignment_with_every_beam_loses_nothing(antennas, taps, beams):
    aligner, csi = (
        Aligner(CsiSpec(antennas=antennas, taps=taps, values=64, beams=beams)),
        noise(5, antennas, taps),
    )
    assert nmse_db(csi, aligner.restore(*aligner.align(csi), beams)) < -100


def test_energy_outside_the_window_counts_as_error(catalogue, indoor):
    response = to_frequency(indoor[:8], 256)
    echoed = response * (1 + 0.5 * (-1.0) ** np.arange(256))[:, None]  # 128 taps later
    codec = shipped(catalogue, "indoor", 16)
    assert nmse_db(echoed, codec.decode(codec.encode(echoed))) == pytest.approx(
        10 * np.log10(0.25 / 1.25), abs=0.2
    )


def test_another_shape_is_refused_with_advice(catalogue):
    with pytest.raises(InvalidInputError, match=r"32 angles by 32 taps.*paths"):
        shipped(catalogue, "indoor", 16).encode(noise(2, 16, 16))


def test_fields_are_packed_most_significant_bit_first():
    fields, values = BitFields([3, 0, 9, 1], 15), np.array([[0b101, 0, 0b100000011, 1]])
    assert fields.pack(values).tolist() == [[0b10110000, 0b00111000]]
    np.testing.assert_array_equal(fields.unpack(fields.pack(values)), values)


def test_many_ue_antennas_stay_within_the_limit_on_bits(catalogue, indoor):
    assert shipped(catalogue, "indoor", 4).encode(indoor[None, :16]).bits_per_sample == 2**15


def test_the_compiled_loops_are_given_only_what_they_expect(catalogue, indoor):
    with pytest.raises(InvalidInputError):
        shipped(catalogue, "indoor", 16).aligner.align(indoor[:1, :, :31])


def test_the_loops_run_as_plain_python(tmp_path, indoor):
    script = "import sys, numpy as np, mimolink; codec = mimolink.codec('transnet-indoor-64')\n"
    script += "np.save(sys.argv[1], codec.decode(codec.encode(np.load(sys.argv[1]))))"
    np.save(path := tmp_path / "csi.npy", indoor[:1])
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script, path], env=plain, check=True)
    codec = mimolink.codec("transnet-indoor-64")
    assert nmse_db(codec.decode(codec.encode(indoor[:1])), np.load(path)) < -80

from itertools import combinations

import numpy as np
import pytest
from support import Local

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.etype2 import EType2Codec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.csi.signal.metrics import sgcs
from mimolink.csi.signal.precoders import subband_precoders
from mimolink.errors import InvalidInputError

CODEC = Local(EType2Codec())
LAYOUT = Layout((13, 32), Domain.FREQUENCY, Panel(2, 8, 2))
# count + i11 + i12 + i16 + i17 + i18 + i23 + (3 + 4) * (K0 - 1), for 16 beams and 13 subbands
SIZES = {
    1: 2 + 4 + 7 + 8 + 16 + 2 + 4 + 7 * 3,
    2: 3 + 4 + 7 + 8 + 16 + 3 + 4 + 7 * 7,
    3: 3 + 4 + 11 + 8 + 32 + 3 + 4 + 7 * 7,
    4: 4 + 4 + 11 + 8 + 32 + 4 + 4 + 7 * 15,
    5: 5 + 4 + 11 + 8 + 32 + 5 + 4 + 7 * 23,
    6: 5 + 4 + 11 + 10 + 56 + 5 + 4 + 7 * 27,
    7: 5 + 4 + 13 + 8 + 48 + 5 + 4 + 7 * 23,
    8: 6 + 4 + 13 + 8 + 48 + 6 + 4 + 7 * 35,
}
BEAMS = dict(enumerate([2, 2, 4, 4, 4, 4, 6, 6], start=1))
TAPS = dict(enumerate([4, 4, 4, 4, 4, 7, 4, 4], start=1))
COEFFICIENTS = dict(enumerate([4, 8, 8, 16, 24, 28, 24, 36], start=1))


def spec_precoders(q1, q2, beams, references, terms):
    """TS 38.214 Table 5.2.2.2.5-5 for (8, 2). A term is (i, tap, amplitude, phase index)."""
    precoders = np.zeros((13, 2, 16), complex)
    for i, tap, amplitude, phase in terms:
        polarisation, beam = divmod(i, len(beams))
        n2, n1 = divmod(beams[beam], 8)
        across = np.exp(2j * np.pi * (4 * n1 + q1) * np.arange(8) / 32)
        up = np.exp(2j * np.pi * (4 * n2 + q2) * np.arange(2) / 8)
        weights = np.exp(2j * np.pi * (np.arange(13) * tap / 13 + phase / 16))
        weights *= references[polarisation] * amplitude
        precoders[:, polarisation] += np.outer(weights, np.kron(across, up))
    precoders = precoders.reshape(13, 32)
    return precoders / np.linalg.norm(precoders, axis=1, keepdims=True)


def random_codebook_entry(combination, rng):
    beams = np.sort(rng.choice(16, BEAMS[combination], replace=False))
    taps = [0, *rng.choice(np.arange(1, 13), TAPS[combination] - 1, replace=False)]
    places = [(i, tap) for tap in taps for i in range(2 * len(beams))][1:]
    terms = [
        (*place, 2 ** (-rng.integers(1, 6) / 2), rng.integers(16))
        for place in rng.permutation(places)[: COEFFICIENTS[combination] - 1]
    ]
    references = 1, 2 ** (-rng.integers(4) / 4)
    return spec_precoders(*rng.integers(4, size=2), beams, references, [(0, 0, 1, 0), *terms])


def noise(*shape):
    parts = np.random.default_rng(0).standard_normal((*shape, 2), np.float32)
    return parts.view(np.complex64)[..., 0]


def round_trip(csi, layout=LAYOUT, bits=None):
    header = CODEC.header(layout, bits)
    packed = CODEC.pack(csi.astype(np.complex64), header)
    return CODEC.decode(Codewords(header, packed))


def test_sizes_are_those_of_the_specification():
    assert CODEC.sizes(LAYOUT) == SIZES


@pytest.mark.parametrize(
    ("rank", "sizes"),
    [
        (2, [116, 173, 211, 324, 437, 545, 473, 642]),
        (3, [103, 160, 191, 304, 477, 533]),
        (4, [114, 171, 211, 324, 517, 573]),
    ],
)
def test_sizes_above_rank_one(rank, sizes):
    layout = Layout((4, 13, 32), Domain.FREQUENCY, Panel(2, 8, 2))
    assert list(CODEC.for_quantity(Precoders(rank)).sizes(layout).values()) == sizes


def test_a_report_of_rank_three_decodes_by_the_formula():
    i12 = list(combinations(range(16), 2))[::-1].index((3, 12))
    i16 = "".join(f"{12 - tap:04b}" for tap in (1, 5, 12))
    bitmaps = "1010" + "0000" + "0100" + "0001" + "0001" + "1100"
    i18, i23 = "10" + "01" + "11", f"{13:04b}{15:04b}{11:04b}"
    amplitudes, phases = "110" + "100" + "001" + "111" + "000", "0011" + "1111" + "1000" + "0001"
    bits = f"110{3:02b}{1:02b}{i12:07b}{i16}{bitmaps}{i18}{i23}{amplitudes}{phases}0000"
    layers = [
        ((0.5**0.5, 1), [(2, 0, 1, 0), (0, 0, 0.5**0.5, 3)]),
        ((1, 1), [(1, 0, 1, 0), (3, 5, 8**-0.5, 15)]),
        ((0.5, 1), [(3, 0, 1, 0), (0, 12, 1 / 8, 8), (1, 12, 1, 1)]),
    ]
    codec = CODEC.for_quantity(Precoders(3))
    header = codec.header(Layout((4, 13, 32), Domain.FREQUENCY, Panel(2, 8, 2)), len(bits))
    decoded = codec.unpack(np.packbits([[int(bit) for bit in bits]], axis=1), header)
    expected = np.stack([spec_precoders(3, 1, (3, 12), *layer) for layer in layers], -1)
    np.testing.assert_allclose(decoded[0], expected, atol=1e-6)


def test_small_arrays_have_fewer_combinations_and_shorter_fields():
    # Two beams of two need no index, and one row needs no vertical rotation.
    four_ports = Layout((13, 4), Domain.FREQUENCY)
    assert CODEC.sizes(four_ports) == {1: SIZES[1] - 7 - 2, 2: SIZES[2] - 7 - 2}
    assert CODEC.budget(four_ports, None) == SIZES[2] - 7 - 2
    assert list(CODEC.sizes(Layout((13, 16), Domain.FREQUENCY))) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("most", "bits"), [(None, 284), (64, 64), (93, 64), (283, 248), (300, 284), (9999, 334)]
)
def test_budget_is_the_largest_size_that_fits(most, bits):
    assert CODEC.budget(LAYOUT, most) == bits


@pytest.mark.parametrize(
    ("layout", "bits", "cause"),
    [
        (LAYOUT, 63, "at least 64 bits"),
        (Layout((13, 7), Domain.FREQUENCY), None, "ports.* has 7"),
        (Layout((256, 32)), None, "ports.* has 256"),
        (Layout((13, 32), Domain.FREQUENCY, Panel(1, 8, 4)), None, "two polarisations"),
    ],
)
def test_what_cannot_be_coded_is_refused(layout, bits, cause):
    with pytest.raises(InvalidInputError, match=cause):
        CODEC.budget(layout, bits)


def test_a_report_written_out_field_by_field_decodes_by_the_formula():
    # The combinatorial index counts subsets in reverse lexicographic order.
    i12 = list(combinations(range(16), 2))[::-1].index((3, 12))
    i16 = list(combinations(range(1, 13), 3))[::-1].index((1, 5, 12))
    bitmap = "1010" + "0000" + "0001" + "0100"
    amplitudes, phases = "110" + "100" + "001", "0011" + "1111" + "1000"
    bits = f"11{3:02b}{1:02b}{i12:07b}{i16:08b}{bitmap}01{13:04b}{amplitudes}{phases}"
    packed = np.packbits([[int(bit) for bit in bits]], axis=1)

    terms = [(2, 0, 1, 0), (0, 0, 0.5**0.5, 3), (3, 5, 8**-0.5, 15), (1, 12, 1 / 8, 8)]
    expected = spec_precoders(3, 1, (3, 12), (0.5**0.5, 1), terms)
    decoded = CODEC.unpack(packed, CODEC.header(LAYOUT, 64))
    np.testing.assert_allclose(decoded[0], expected, atol=1e-6)


@pytest.mark.parametrize("combination", SIZES)
def test_entries_of_the_codebook_are_found_whatever_the_subbands_gains(combination):
    rng = np.random.default_rng(combination)
    precoders = np.stack([random_codebook_entry(combination, rng) for _ in range(16)])
    recovered = round_trip(precoders.conj() * noise(16, 13, 1), bits=SIZES[combination])
    scores = sgcs(precoders, recovered)
    assert np.median(scores) > 0.999
    assert scores.mean() > 0.99


def test_a_linear_array_in_the_angle_delay_domain_is_split_in_halves():
    csi, layout = np.zeros((1, 32, 32), np.complex64), Layout((32, 32))
    csi[0, 5, 0], csi[0, 21, 1] = 1, 0.5j
    precoders = CODEC.decode(CODEC.encode(csi))
    assert (precoders.shape, precoders.dtype) == ((1, 13, 32), np.complex64)
    assert sgcs(subband_precoders(csi, layout), precoders) > 0.98


@pytest.mark.parametrize("scale", [1e-9, 1e4])
def test_scale_does_not_matter(scale):
    csi = noise(4, 13, 32)
    assert sgcs(round_trip(csi), round_trip(scale * csi)).min() > 0.999


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 4), (2, 8), (3, 12), (2, 5, 24), (52, 32)])
def test_any_channel_and_any_bits_give_unit_precoders(shape):
    layout = Layout(shape, Domain.FREQUENCY)
    csi = noise(2, *shape)
    csi[0] = 0
    for bits in CODEC.sizes(layout).values():
        header = CODEC.header(layout, bits)
        junk = np.random.default_rng(bits).integers(256, size=(50, header.row_bytes), dtype="u1")
        junk[0], junk[1] = 0, 255
        precoders = CODEC.unpack(np.concatenate([CODEC.pack(csi, header), junk]), header)
        assert precoders.shape == (52, min(13, shape[-2]), shape[-1])
        np.testing.assert_allclose(np.linalg.norm(precoders, axis=-1), 1, rtol=1e-5)


def test_release_19_differs_only_in_the_beams_to_choose_from():
    layout = Layout((13, 128), Domain.FREQUENCY, Panel(2, 16, 4))
    assert CODEC.sizes(layout)[6] == SIZES[6] - 11 + 20  # 64 choose 4 is 635,376
    beam = np.exp(2j * np.pi * (np.arange(16)[:, None] * 45 / 64 + np.arange(4) * 7 / 16)).ravel()
    precoders = np.tile(np.concatenate([beam, 1j * beam]), (1, 13, 1)) / 128**0.5
    assert sgcs(precoders, round_trip(precoders.conj(), layout)) > 0.999


def test_a_report_is_charged_for_the_coefficients_that_it_has():
    bits = "01" + "0" * (4 + 7 + 8) + "1010".ljust(16, "0") + "0" * (2 + 4 + 21)
    packed = np.packbits([[int(bit) for bit in bits]], axis=1)
    # Two coefficients of four, and one bit to say which is the strongest, in place of two.
    assert CODEC.bits_used(packed, CODEC.header(LAYOUT, 64)) == 64 - 2 * 7 - 1


@pytest.mark.parametrize(("rank", "bits", "orthonormal"), [(2, 116, 1), (4, 114, 0), (4, 211, 1)])
def test_layers_are_made_orthonormal_unless_they_outnumber_the_beams(rank, bits, orthonormal):
    codec, layout = CODEC.at(Precoders(rank)), Layout((4, 13, 32), Domain.FREQUENCY)
    header = codec.header(layout, bits)
    precoders = codec.unpack(codec.pack(noise(2, 4, 13, 32), header), header)
    assert (abs(precoders.mT.conj() @ precoders - np.eye(rank)).max() < 1e-5) == orthonormal

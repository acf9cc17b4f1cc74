import numpy as np
import pytest
from scipy.optimize import minimize
from support import noise

from mimolink.core import cancellation
from mimolink.image.photo import allocation, binary_coder, digital, syntax, transform, trellis
from mimolink.image.photo.allocation import Planner, Stack, word_sinr
from mimolink.image.photo.denoiser import _spans
from mimolink.image.photo.drawing import find_drawn
from mimolink.image.photo.ldpc import RepeatAccumulate
from mimolink.image.photo.mixing import Mixer, code_mixed
from mimolink.image.photo.slots import Slots
from mimolink.image.photo.source import split_image
from mimolink.image.photo.transform import Pyramid
from mimolink.image.photo.variances import Codebook
from mimolink.image.streams import Streams
from mimolink.image.tiling import cut_into_parts, tile_count
from mimolink.registry import SHIPPED


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def codebook():
    return Codebook.from_bytes((SHIPPED / "vit-mimo-photo/codebook.npz").read_bytes())


@pytest.mark.parametrize("size", [(16, 16), (48, 304)])
def test_the_transform_is_orthonormal(rng, size):
    planes, pyramid = rng.standard_normal((3, *size), np.float32), Pyramid(3, *size)
    coefficients = pyramid.analyse(planes)
    assert np.square(coefficients).sum() == pytest.approx(np.square(planes).sum(), rel=1e-4)
    assert not coefficients[pyramid.fine_blocks :][pyramid.unused()].any()
    restored = transform.inverse_lapped_dct(pyramid.first_level(coefficients))
    np.testing.assert_allclose(restored, planes, atol=1e-4)


def test_one_colour_axis_holds_a_tinted_image(rng):
    pixels = np.uint8(rng.uniform(0, 250, (32, 32, 1)) * [1, 0.5, 0.1])
    angles = transform.colour_angles(pixels)
    planes = transform.to_planes(pixels, angles)
    assert planes[1:].var((1, 2)).sum() < 0.02 * planes[0].var()
    np.testing.assert_array_equal(transform.to_pixels(planes, angles), pixels)


def test_the_powers_are_those_that_a_general_optimiser_finds():
    variances, noises = np.float32([40, 9, 2, 0.1]), np.float32([0.05, 0.05, 0.4, 0.4])
    prices = np.float32([1, 2.3, 1, 1])
    water = allocation.water_level(variances, variances, noises, prices, 2)
    best = minimize(
        lambda powers: np.sum(variances * noises / (powers + noises)),
        np.full(4, 0.5),
        bounds=[(0, None)] * 4,
        constraints={"type": "eq", "fun": lambda powers: powers @ prices - 2},
    )
    found = allocation.powers(variances, noises, prices, water)
    np.testing.assert_allclose(found, best.x, atol=5e-3)


def test_the_mixer_finds_the_context_that_matters_and_other_bits_may_follow(rng):
    causes, others = rng.integers(2, size=(2, 4000))
    flips = rng.random(4000) < 0.05

    def code(state, bits, values):
        mixer = Mixer.create(1, 2, len(values))
        for at, contexts in enumerate(zip(causes, others, strict=True)):
            mixer.contexts[:] = contexts
            values[at] = code_mixed(state, bits, values[at], mixer, 0, 2)

    coded, share = binary_coder.write(code, 4000, causes ^ flips), flips.mean()
    entropy = -4000 * (share * np.log2(share) + (1 - share) * np.log2(1 - share))
    assert len(coded) == pytest.approx(entropy, rel=0.06)
    for following in ([0] * 40, [1] * 40):
        read = np.zeros(4000, int)
        rest = binary_coder.read(code, np.append(coded, np.uint8(following)), read)
        assert rest.tolist() == following and (read == causes ^ flips).all()


@pytest.mark.parametrize("variance", [4, 30, 3000])
def test_the_trellis_comes_nearer_the_gaussian_bound_than_any_scalar_quantiser(rng, variance):
    values, state, bits = rng.normal(7, variance**0.5, 5000), 0, 0
    expected = np.full(5000, 7.0), np.full(5000, variance - 1.0)
    multiples = trellis.quantise(values, *expected, cancellation.flag())
    for multiple in multiples.tolist():
        index, odd = int(np.sign(multiple)) * ((abs(multiple) + 1) // 2), state & 1
        assert trellis.multiple_of(index, odd) == multiple
        low, high = (trellis.mass_below(index + end, odd, 7.0, variance - 1.0) for end in (0, 1))
        bits, state = bits - np.log2((high - low) / trellis.MASS), trellis.next_state(state, index)
    bound = np.log2(values.var() / np.mean((values - trellis.STEP * multiples) ** 2)) / 2
    assert 0 < bits / 5000 - bound < 0.12  # a scalar quantiser loses 0.25 bits


def test_a_message_is_read_back_and_any_bits_are_some_message(page, codebook, rng):
    pyramid, noise = Pyramid(3, *page.shape[:2]), np.full(30_000, 0.02, np.float32)
    source = split_image(page, pyramid, codebook, Planner(noise, 4 * noise, 0, 15_000))
    sent, fields = source.description, syntax.write_fields(source.description, 5000)
    read, water = syntax.read(np.append(fields, source.coded), pyramid, codebook)
    assert (water, read.unit) == (syntax.WATERS[5000], sent.unit) and sent.multiples.any()
    np.testing.assert_array_equal(read.analogue_levels, sent.analogue_levels)
    np.testing.assert_array_equal(read.coarse_values, sent.coarse_values)
    np.testing.assert_equal(vars(read.drawing), vars(sent.drawing))
    for bits in (rng.integers(2, size=300, dtype=np.uint8), np.ones(43, np.uint8)):
        assert syntax.read(bits, pyramid, codebook)[0].levels.shape == sent.levels.shape


def test_text_is_found_to_be_drawn_and_a_photograph_is_not(page, photograph):
    mask = find_drawn(page)
    assert mask[:, :144].all() and mask[32:96, 176:240].mean() < 0.2
    assert find_drawn(photograph) is None


def test_the_ldpc_code_works_within_two_db_of_capacity_and_not_beyond_it(rng):
    code = RepeatAccumulate(4000, digital.DEGREES)
    message = rng.integers(2, size=4000, dtype=np.uint8)

    def errors(sinr):
        received = 1 - 2.0 * code.encode(message) + rng.standard_normal(8000) / np.sqrt(sinr)
        return np.sum(next(code.decode(np.float32(2 * sinr * received))) != message)

    assert word_sinr(4000) < 10**0.2  # half a bit a value needs an SINR of 1
    assert errors(word_sinr(4000)) == 0
    assert errors(0.9) > 100


@pytest.mark.parametrize("ends", [(15,), (24, 24, 20, 1)])
def test_the_words_are_found_read_and_taken_away(rng, ends):
    analogue, noise = rng.standard_normal(4000, np.float32), np.full(4000, 0.5, np.float32)
    stack, slots = Stack(allocation.LENGTHS[180], ends, 0), analogue.copy()
    message = rng.integers(2, size=660 * len(ends), dtype=np.uint8)
    energy = stack.prices(4000) @ (analogue**2 + noise) - noise.sum()
    digital.superpose(slots, message, stack, noise, energy)
    assert slots @ slots == pytest.approx(energy, rel=1e-4)
    preamble = digital.preamble(stack, 75) + analogue[:48]
    bits, found = digital.extract(preamble, slots, 0)
    assert found == stack and (bits[: len(message)] == message).all()
    assert np.square(slots - analogue).sum() < 20
    assert digital.extract(preamble, slots, 0) is None


@pytest.mark.parametrize("matrices", [1, 12])
def test_pilots_find_each_antennas_gain_and_the_noise(rng, matrices):
    channel = 2 * np.eye(2, dtype=np.complex64) + noise(matrices, 2, 2) / 2
    slots = Slots(Streams.plan(channel, 30, 2), 12, 512)
    values = rng.standard_normal(len(slots.noise), np.float32) * np.float32(0.5**0.5)
    heard = channel @ slots.modulate(values) + np.float32(0.008**0.5) * noise(12, 2, 512, seed=3)
    found, variances = slots.demodulate(heard * np.complex64([[3j], [-2 + 2j]]))
    assert variances.mean() == pytest.approx(4 * slots.noise.mean(), rel=0.3)
    assert np.square(found - values).mean() == pytest.approx(4 * slots.noise.mean(), rel=0.15)


@pytest.mark.parametrize("blocks", [1, 10, 11, 18, 19, 47])
def test_windows_correct_each_block_once_and_away_from_their_inner_edges(blocks):
    spans = _spans(blocks, 10)
    assert [b for _, first, end in spans for b in range(first, end)] == list(range(blocks))
    for start, first, end in spans:
        assert (first == 0 or first > start) and (end == blocks or end < start + 10)


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize("shape", [(100, 333, 3), (33, 900, 3), (900, 5, 3), (29, 32, 32, 3)])
def test_parts_cover_an_image_once(shape, upright):
    covered, blocks = np.zeros(shape[:2], int), []
    for part in cut_into_parts(shape, 9, upright):
        covered[part.rows, part.columns] += 1
        blocks += range(part.blocks.start, part.blocks.stop)
        assert tile_count(part.shape(shape)) == part.blocks.stop - part.blocks.start <= 9
    assert (covered == 1).all() and blocks == list(range(tile_count(shape)))

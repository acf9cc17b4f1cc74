import binascii

import numpy as np
import pytest
import torch
from sionna.phy.fec.polar import Polar5GDecoder, Polar5GEncoder
from sionna.phy.mapping import Demapper, Mapper

from mimolink.radio import polar, qam
from mimolink.radio.block_errors import block_error_rate
from mimolink.radio.crc import crc
from mimolink.radio.polar import PolarCode


def random_bits(*shape):
    return np.random.default_rng(0).integers(0, 2, shape, np.uint8)


def white_noise(shape):
    return np.random.default_rng(2).normal(0, 0.5**0.5, (*shape, 2)).astype("f4").view("c8")[..., 0]


def test_the_crc_of_16_bits_is_xmodems():
    data = b"123456789"
    remainder = np.packbits(crc(np.unpackbits(np.frombuffer(data, np.uint8)), 16))
    assert int.from_bytes(remainder) == binascii.crc_hqx(data, 0)


@pytest.mark.parametrize("symbol_bits", qam.MODULATIONS)
def test_qam_is_sionnas(symbol_bits):
    bits = random_bits(2, 600 * symbol_bits)
    symbols = qam.modulate(bits, symbol_bits)
    assert np.allclose(symbols, Mapper("qam", symbol_bits)(torch.tensor(bits)), atol=1e-6)
    assert np.array_equal(qam.demodulate(symbols, symbol_bits) < 0, bits)


# Whole, repeated, shortened, and punctured by under and over a quarter.
@pytest.mark.parametrize(
    "sizes", [(64, 128), (20, 600), (40, 136), (130, 192), (50, 200), (40, 160), (700, 1024)]
)
def test_the_encoder_is_sionnas(sizes):
    bits = random_bits(4, sizes[0])
    expected = Polar5GEncoder(*sizes)(torch.tensor(bits, dtype=torch.float32))
    assert np.array_equal(PolarCode(*sizes).encode(bits), expected)


def test_two_blocks_are_each_coded_as_one_after_a_filler_bit():
    bits = random_bits(3, 401)
    halves = np.pad(bits, [(0, 0), (1, 0)]).reshape(6, 201)
    expected = PolarCode(201, 600).encode(halves).reshape(3, 1200)
    assert np.array_equal(PolarCode(401, 1200).encode(bits), expected)


@pytest.mark.parametrize("size", [128, 256])
def test_parity_check_bits_follow_the_standards_shift_register(size):
    """Sionna has none. This is TS 38.212's own loop, for a code that needs no rate matching."""
    payload = random_bits(1, 17)
    used = [int(index) for index in polar._polar_sequence() if index < size][-26:]
    lightest = min(reversed(used[3:]), key=int.bit_count)
    parities = used[:3] if size - 23 + 3 <= 192 else [*used[:2], lightest]
    data, register, inputs = [*payload[0], *crc(payload, 6)[0]], [0] * 5, np.zeros(size, int)
    for place in range(size):
        register = register[1:] + register[:1]
        if place in parities:
            inputs[place] = register[0]
        elif place in used:
            inputs[place] = data.pop(0)
            register[0] ^= inputs[place]
    generator = np.ones((1, 1), int)
    while len(generator) < size:
        generator = np.kron(generator, [[1, 0], [1, 1]])
    code = PolarCode(17, size)
    assert np.array_equal(code.encode(payload)[0], (inputs @ generator % 2)[code._sent])


def test_every_size_that_fits_decodes():
    rng = np.random.default_rng(1)
    drawn = np.exp(rng.uniform(np.log([12, 11]), np.log([1706, 4096]), (150, 2))).astype(int)
    for sizes in [(12, 22), (19, 28), (1706, 1728), *(drawn * [1, 2]).tolist()]:
        if polar.fits(*sizes):
            code, bits = PolarCode(*sizes), random_bits(2, sizes[0])
            decoded, passed = code.decode(1 - 2 * code.encode(bits).astype(np.float32))
            assert passed.all() and np.array_equal(decoded, bits), sizes


def test_the_decoder_is_within_a_fifth_of_a_db_of_sionnas():
    code, bits, snr_db = PolarCode(64, 128), random_bits(1000, 64), 1.8
    symbols, variance = qam.modulate(code.encode(bits), 2), 10 ** (-snr_db / 10)
    noise = white_noise(symbols.shape) * variance**0.5
    llrs = Demapper("app", "qam", 2)(torch.tensor(symbols + noise), torch.tensor(variance))
    theirs = Polar5GDecoder(Polar5GEncoder(64, 128), "SCL", list_size=8)(llrs).numpy()
    ours, _ = code.decode(qam.demodulate(symbols + noise * 10 ** (-0.2 / 20), 2))
    assert 50 < (ours != bits).any(1).sum() < (theirs != bits).any(1).sum()


def test_a_masked_crc_passes_only_with_its_mask():
    code = PolarCode(40, 128)
    llrs = 1 - 2 * code.encode(random_bits(1, 40), 0x2A5).astype(np.float32)
    assert [code.decode(llrs, mask)[1][0] for mask in (0x2A5, 0x2A4, 0)] == [True, False, False]


@pytest.mark.parametrize(
    ("bits", "symbols", "symbol_bits", "snr_db"),
    [
        (19, 64, 2, -4.7),
        (64, 64, 2, 1.6),
        (80, 32, 4, 9.2),
        (260, 64, 6, 14.6),
        (800, 128, 8, 21.5),
    ],
)
def test_block_errors_are_as_the_model_says(bits, symbols, symbol_bits, snr_db):
    code, payloads = PolarCode(bits, symbols * symbol_bits), random_bits(600, bits)
    received = qam.modulate(code.encode(payloads), symbol_bits)
    received += white_noise(received.shape) * 10 ** (-snr_db / 20)
    decoded, _ = code.decode(qam.demodulate(received, symbol_bits))
    least, most = block_error_rate(bits, symbols, symbol_bits, snr_db + np.array([0.5, -0.5]))
    assert least < (decoded != payloads).any(1).mean() < most

import numpy as np
import pytest

import mimolink
from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.codeword_file import CodewordFile, write_codewords
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.etype2.codebook import Codebook
from mimolink.csi.codecs.etype2.syntax import read
from mimolink.errors import InvalidInputError, OutOfStepError

OPTIONS = {"axes": "sample,time,subcarrier,antenna", "panel": "2x8x2", "rank": 1, "track": True}


def beam(column, row):
    return np.exp(
        2j * np.pi * (np.arange(8)[:, None] * column / 8 + np.arange(2) * row / 2)
    ).ravel()


@pytest.fixture(scope="module")
def moving():
    """Two paths, of which one turns a quarter in each step, so that no one precoder serves."""
    turns = np.arange(24)[:, None, None] / 4 + np.arange(13)[:, None] * 2 / 13
    csi = np.tile(beam(1, 0), 2) + 0.7 * np.exp(2j * np.pi * turns) * np.tile(beam(5, 1), 2)
    return csi[None].astype(np.complex64)


@pytest.fixture(scope="module")
def codec(catalogue):
    return LocalCodec(catalogue, "etype2-doppler")


def test_a_report_written_out_field_by_field_decodes_by_the_formula():
    book = Codebook(1, 8, 2, 13, 1, slots=4)  # two beams, two taps and two shifts
    bitmap, amplitudes, phases = "00001000" + "00100000", "101" + "000" * 2, "0100" + "0000" * 2
    bits = f"01{0:04b}{119:07b}{12 - 5:04b}{bitmap}00{3 - 1:02b}{13:04b}{amplitudes}{phases}"
    assert len(bits) == book.bits
    report = read(np.packbits([[int(bit) for bit in bits]], axis=1), book)

    slots, subbands = np.indices((4, 13, 1))[:2]
    first = np.exp(2j * np.pi * 3 * slots / 4) * beam(0, 0)  # the strongest, on shift 3
    second = 0.5**0.5 * 0.5j * np.exp(2j * np.pi * 5 * subbands / 13) * beam(0, 0)
    expected = np.concatenate([first, second], -1) / (16 * (1 + 1 / 8)) ** 0.5
    np.testing.assert_allclose(book.precoders(report).reshape(4, 13, 32), expected, atol=1e-6)


def test_one_report_in_four_steps_follows_a_path_that_turns(codec, moving, tmp_path):
    codewords = codec.encode(moving, **OPTIONS)
    assert codewords.lengths.tolist() == [2 + 206, 2, 2, 2] * 6
    assert codewords.bits_per_sample == 2 + 206 / 4
    write_codewords(tmp_path / "sent.cw", [codewords])
    precoders = codec.decode(Codewords.join([*CodewordFile.open(tmp_path / "sent.cw").blocks()]))
    ideal = mimolink.eigenvectors(moving, axes=OPTIONS["axes"])
    assert mimolink.sgcs(ideal[:, 12:], precoders[:, 12:]) > 0.99
    assert mimolink.sgcs(ideal[:, :4], precoders[:, :4]) < 0.7  # nothing to predict from, yet


def test_a_slot_whose_report_was_lost_is_refused(codec, moving):
    codewords = codec.encode(moving[:, :8], **OPTIONS)
    with pytest.raises(OutOfStepError, match="lost"):
        codec.decode(Codewords(codewords.header, np.delete(codewords.packed, 4, 0)))
    with pytest.raises(InvalidInputError, match="--track"):
        codec.encode(moving, **OPTIONS | {"track": False})


def test_the_services_give_what_the_codec_does(link, codec, moving):
    served = link.feedback(moving[:, :6], "etype2-doppler", **OPTIONS)
    np.testing.assert_allclose(served.csi, codec.decode(codec.encode(moving[:, :6], **OPTIONS)))
    assert served.bits_per_sample == 2 + 2 * 206 / 6

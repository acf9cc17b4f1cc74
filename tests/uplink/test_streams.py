"""Streams that lose reports: as symbols, and as bits with a CRC."""

from dataclasses import replace

import numpy as np
import pytest
from support import nmse_db, noise

import mimolink
from mimolink.csi.compose.tracking.ends import REFRESH_REPORTS, Receiver
from mimolink.errors import InvalidInputError, OutOfStepError

PATHS = mimolink.codec("paths", device="cpu")
TRACKED = {"track": True, "axes": "sample,time,angle,delay"}


@pytest.fixture(scope="module")
def walks():
    return mimolink.generate("outdoor", 2, 5, steps=REFRESH_REPORTS + 4, speed_kmh=3)[..., :8]


@pytest.mark.parametrize("scheme", ["separate", "joint"])
def test_the_bs_holds_its_csi_from_a_loss_until_the_refresh(walks, scheme):
    air = {"uplink_symbols": 64, "uplink_snr_db": 27, "uplink": "fading", "uplink_scheme": scheme}
    sent = PATHS.transmit(walks[:, :24], rank=1, **air, **TRACKED)
    refresh, received = sent.format.refresh, sent.symbols.copy()
    whole = PATHS.receive(sent, received, 0.002)
    assert 2 < refresh < 24 and not whole.failed.any()
    received[[1, 24]] = noise(2, 64)
    csi, failed = PATHS.receive(sent, received, 0.002)
    assert np.flatnonzero(failed).tolist() == [*range(1, refresh), *range(24, 24 + refresh)]
    assert (csi[0, :refresh] == whole.csi[0, 0]).all()
    assert not csi[1, :refresh].any()  # and never the other UE's
    np.testing.assert_array_equal(csi[:, refresh:], whole.csi[:, refresh:])


def test_no_count_of_missing_symbols_or_checked_codewords_goes_unnoticed(walks):
    walk, options = walks[:1, :32], {"rank": 1, **TRACKED}
    sent = PATHS.transmit(walk, uplink_symbols=32, uplink_snr_db=7, **options)
    codewords = PATHS.encode(walk, 59, check_bits=11, **options)
    assert sent.format.refresh >= 32 and codewords.header.bits == 59
    for lost in range(1, 29):  # the tracker's own counter wraps after 14
        kept = [0, 1, 2, 3 + lost]
        assert PATHS.receive(sent, sent.symbols[kept], 0).failed.tolist() == [0, 0, 0, 1]
        with pytest.raises(OutOfStepError, match="fails its CRC"):
            PATHS.decode(replace(codewords, packed=codewords.packed[kept]))


def test_noise_seldom_passes_as_a_tracked_report(walks):
    """5G's CRC alone passes about 8 in 2,048, since the decoder tries a list of 8."""
    garbage, passed = noise(4000, 32), {}
    for track in (False, True):
        air = {"uplink_symbols": 32, "uplink_snr_db": 7, "track": track}
        sent = PATHS.transmit(walks[0, :1], rank=1, domain="angle-delay", **air)
        passed[track] = (~PATHS.receive(sent, garbage, 1).failed).sum()
    assert passed[True] <= 4 < passed[False] < 32


def test_a_sudden_scale_is_believed_only_if_it_lasts(walks):
    walk = walks[:1, :8] * np.array([1, 1, 1e9, 1, 1, 1e3, 1e3, 1e3], np.float32)[:, None, None]
    sent = PATHS.transmit(walk, uplink_symbols=64, uplink_snr_db=10, **TRACKED)
    csi, failed = PATHS.receive(sent, sent.symbols, 0)
    assert np.flatnonzero(failed).tolist() == [2, 5]
    assert nmse_db(walks[0, :5], csi[0, :5]) < -3 > nmse_db(walk[0, 6:], csi[0, 6:])


def test_a_stream_of_bits_heals_with_no_word_to_the_ue(walks):
    codewords = PATHS.encode(walks[:1], 48, rank=1, **TRACKED)
    receiver = Receiver(PATHS.catalogue.decoding(codewords.header))
    receiver.decode(codewords.packed[:3])
    for report in codewords.packed[4:REFRESH_REPORTS]:
        with pytest.raises(OutOfStepError):
            receiver.decode(report[None])
    healed = receiver.decode(codewords.packed[REFRESH_REPORTS:])
    np.testing.assert_array_equal(healed, PATHS.decode(codewords)[0, REFRESH_REPORTS:])


def test_check_bits_catch_every_flipped_bit_of_a_tracked_report(walks):
    codewords = PATHS.encode(walks[:1, :2], 64, check_bits=8, **TRACKED)
    for flip in np.packbits(np.eye(64, dtype=np.uint8), 1):
        with pytest.raises(OutOfStepError):
            PATHS.decode(replace(codewords, packed=codewords.packed ^ np.stack([0 * flip, flip])))


@pytest.mark.parametrize("name", [None, "transnet-indoor-16"])
def test_a_plain_codeword_that_fails_its_check_bits_is_marked_and_gives_zeros(indoor, name):
    codec = mimolink.codec(name, device="cpu")
    codewords, bare = codec.encode(indoor[:3], 131, check_bits=16), codec.encode(indoor[:3], 115)
    assert codewords.bits_per_sample == 131 and not codewords.failed.any()
    codewords.packed[1, 0] ^= 0x20
    csi, expected = codec.decode(codewords), codec.decode(bare)
    assert codewords.failed.tolist() == [False, True, False] and not csi[1].any()
    np.testing.assert_allclose(csi[::2], expected[::2], atol=1e-5 * abs(csi).max())
    with pytest.raises(InvalidInputError, match="The CRC takes 16"):
        codec.encode(indoor[:1], 20, check_bits=16)


def test_a_tracked_report_is_checked_off_its_stream_too(walks):
    codewords = PATHS.encode(walks[:1, :1], 64, check_bits=8, **TRACKED)
    plan = PATHS.catalogue.decoding(codewords.header)
    assert plan.decode(codewords.packed).any()
    with pytest.raises(OutOfStepError, match="fails its CRC"):
        plan.decode(codewords.packed ^ np.eye(1, 8, 3, np.uint8))

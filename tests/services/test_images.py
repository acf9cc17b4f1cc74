import asyncio
from dataclasses import replace

import grpc
import numpy as np
import pytest
from air import EVERYTHING, over_the_air
from support import noise, psnr_db

import mimolink
from mimolink.client.images import FedBack
from mimolink.errors import InvalidInputError, LimitExceededError, UnknownModelError
from mimolink.rpc.images.handlers import ImageHalves
from mimolink.rpc.images.messages import header_of
from mimolink.rpc.messages import put_tensor
from mimolink.rpc.server.admission import Queue
from mimolink.rpc.server.allowances import MOST_HELD_BYTES
from mimolink.rpc.transport import connect
from mimolink.v1 import image_pb2, ue_pb2, ue_pb2_grpc


def test_a_photograph_arrives_and_a_seed_repeats(link, photograph):
    photograph = photograph[:200, :300]
    first, again, other = (link.send_image(photograph, 10, "1/12", seed) for seed in (1, 1, 2))
    assert (first.image.shape, first.image.dtype) == (photograph.shape, np.uint8)
    assert first.psnr_db == pytest.approx(psnr_db(photograph, first.image))
    assert (first.model, first.streams, first.thumbnail_only) == ("vit-mimo-photo", 2, False)
    assert first.ratio == 7 * 10 * 256 / (200 * 300 * 3)
    np.testing.assert_array_equal(first.image, again.image)
    assert abs(first.psnr_db - other.psnr_db) > 0.05


def test_the_parts_of_a_photograph_share_one_draw_but_not_their_noise(link, photograph):
    """With 128 antennas, a part has 32 blocks at this ratio."""
    half = photograph[100:228, 200:456]
    received = link.send_image(np.tile(half, (1, 2, 1)), -15, "1/6", 5, channel=noise(2, 128))
    left, right = np.split(received.image, 2, axis=1)
    assert psnr_db(half, left) == pytest.approx(psnr_db(half, right), abs=0.2)
    assert psnr_db(half, left) < psnr_db(left, right) < 45


def test_ones_own_air_interface_in_either_direction(link, bs_link, photograph):
    image, channel = photograph[:70, :100], np.array([[1, 0.3j], [-0.4, 0.8]])
    expected = link.send_image(image, 15, seed=1, channel=channel).psnr_db
    for sender, receiver in ((link, bs_link), (bs_link, link)):
        encoded = sender.encode_image(image, channel, 15)
        received = channel @ encoded.symbols + np.sqrt(2 * 10**-1.5) * noise(*encoded.symbols.shape)
        assert psnr_db(image, receiver.decode_image(encoded, received)) == pytest.approx(
            expected, abs=0.4
        )
    with pytest.raises(InvalidInputError, match=r"need \(12, 2, 256\)"):
        bs_link.decode_image(encoded, received[..., :100])
    with pytest.raises(UnknownModelError, match="vit-mimo-photo are of waveform 99"):
        bs_link.decode_image(replace(encoded, waveform=99), received)


def test_a_burst_for_a_radio_and_its_raw_recording(link, bs_link, photograph):
    image = photograph[100:196, 200:328]
    encoded = link.encode_image(image, [[1]], 15, samples_per_symbol=4)
    assert encoded.samples.shape == (4 * 12 * 256, 1) and str(encoded.ratio) == "1/12"
    arrived = bs_link.decode_image(encoded, over_the_air(encoded.samples, 4, **EVERYTHING)[:, 0])
    ideal = link.send_image(image, 15, seed=1, channel=[[1]], true_snr_db=18).psnr_db
    assert 0 < ideal - psnr_db(image, arrived) < 2
    with pytest.warns(match=r"only a thumbnail.*measured SNR is [23]\."):
        bs_link.decode_image(encoded, over_the_air(encoded.samples, 4, snr_db=3))
    with pytest.raises(LimitExceededError, match="decode-image take more"):
        bs_link.decode_image(encoded, np.zeros(2**22 + 1, np.complex64))
    with pytest.raises(LimitExceededError, match="decode-image take more"):
        link.encode_image(photograph, np.eye(2), 15, "1/6", samples_per_symbol=64)


@pytest.mark.parametrize("direction", ["uplink", "downlink"])
def test_better_feedback_gives_a_better_image(link, photograph, direction):
    csi, image = mimolink.generate("indoor", 1, seed=8, ue_antennas=2), photograph[:128, :256]
    poor, good = (
        link.send_image(image, 10, seed=1, channel=FedBack(csi, direction, "paths", bits))
        for bits in (48, 1024)
    )
    assert good.feedback.bits_per_sample == 1024 + 8
    assert good.psnr_db > poor.psnr_db + 0.5 > 15
    response = np.fft.fft(np.fft.ifft(np.fft.ifftshift(csi[0], axes=1), axis=1), 257)
    matrices = (response / np.sqrt((abs(response) ** 2).mean())).transpose(2, 0, 1)[:32]
    perfect = link.send_image(
        image, 10, seed=1, channel=matrices if direction == "downlink" else matrices.mT
    )
    assert good.psnr_db == pytest.approx(perfect.psnr_db, abs=0.3)


def test_an_image_in_parts_sends_its_report_once(pair, link, photograph):
    """With 32 antennas, a part has 128 blocks at this ratio."""
    csi = mimolink.generate("indoor", 1, seed=8, ue_antennas=2)
    tiles = np.broadcast_to(photograph[:32, :32], (129, 32, 32, 3))
    link.feedback(csi, codec="paths", bits=512)
    before = pair[1].metric("mimolink_feedback_bits_total", codec="paths")
    received = link.send_image(tiles, 10, "1/6", 1, channel=FedBack(csi, "uplink", "paths", 512))
    assert pair[1].metric("mimolink_feedback_bits_total", codec="paths") == before + 512
    assert psnr_db(tiles[-60:], received.image[-60:]) > received.psnr_db - 3


def test_the_channel_sets_the_streams_and_more_of_them_help(link, photograph):
    image = photograph[100:228, 200:360]
    one, two, four = (
        link.send_image(image, 20, seed=1, fading="awgn", antennas=n) for n in (1, 2, 4)
    )
    assert [each.streams for each in (one, two, four)] == [1, 2, 4]
    assert one.psnr_db + 2 < two.psnr_db < four.psnr_db - 1
    assert link.send_image(image[:32, :32], channel=noise(4, 4)).streams == 2


def test_faults_reach_the_air(link, photograph):
    def send(**faults):
        return link.send_image(photograph[100:196, 200:328], 20, seed=2, fading="ofdm", **faults)

    clean = send().psnr_db
    for fault in ({"clip_db": 3}, {"true_snr_db": 16}, {"channel_error_db": -20}):
        assert clean - 8 < send(**fault).psnr_db < clean - 0.7, fault
    assert send(true_snr_db=5).thumbnail_only


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"snr_db": np.nan}, InvalidInputError, "SNR"),
        ({"ratio": "1/5"}, UnknownModelError, r"vit-mimo-photo \(1/48 to 1/6\)"),
        ({"model": "vit-mimo-photo", "ratio": "1/5"}, InvalidInputError, "ratios 1/48 to 1/6"),
        ({"streams": 4}, InvalidInputError, "vit-mimo-12 sends 2 streams, not 4"),
        ({"antennas": 257}, LimitExceededError, "257 antennas"),
        ({"clip_db": np.nan}, InvalidInputError, "clip_db must lie within"),
        ({"fading": "rice"}, InvalidInputError, "rayleigh, awgn, ofdm"),
        ({"fading": "awgn", "channel": np.eye(2)}, InvalidInputError, "them or a channel"),
        ({"channel": noise(3, 2, 2)}, InvalidInputError, r"\(1 or 1 tiles"),
        ({"ratio": "1/0"}, InvalidInputError, "fraction"),
        ({"model": "vit-mimo-12", "ratio": "1/6"}, InvalidInputError, "has the ratio 1/12"),
        ({"channel": [[1, np.nan], [0, 1]]}, InvalidInputError, "NaN"),
        ({"channel": [[1, 1]]}, InvalidInputError, "at least 2 antennas"),
        ({"channel": FedBack(noise(1, 32, 32))}, InvalidInputError, "UE-antenna axis"),
        (
            {"channel": FedBack(noise(1, 2, 32, 32), codec="etype2")},
            InvalidInputError,
            "no channel",
        ),
    ],
)
def test_bad_requests_name_their_cause(link, photograph, options, error, cause):
    with pytest.raises(error, match=cause):
        link.send_image(photograph[:8, :8], **options)


def test_the_ue_tiles_a_whole_image_itself_up_to_a_limit(pair, photograph):
    def call(image):
        tensor = {"dtype": "D_TYPE_UINT8", "shape": image.shape, "data": image.tobytes()}
        return ue.SendImage.future(ue_pb2.SendImageRequest(image=tensor, snr_db=20, seed=1))

    with connect(pair[0].address) as channel:
        ue, image = ue_pb2_grpc.UeServiceStub(channel), photograph[:50, :70]
        arrived = call(image).result().image
        assert psnr_db(image, np.frombuffer(arrived.data, np.uint8).reshape(arrived.shape)) > 30
        assert (
            call(np.zeros((1, 32 * 2049, 3), np.uint8)).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        )


def test_what_a_request_holds_counts_against_the_queue_whatever_its_header_says(catalogue):
    queue, model = Queue(8), catalogue.images.models()[0]
    request = image_pb2.DecodeImageRequest(header=header_of(model, (2, 32, 32, 3)))
    put_tensor(request.received, noise(2, 2, 2**16))
    decode = ImageHalves(catalogue, queue).decode
    with queue.place(MOST_HELD_BYTES - 2**20), pytest.raises(LimitExceededError, match="queue"):
        asyncio.run(decode(request, image_pb2.DecodeImageResponse()))

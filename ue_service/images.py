"""An image the whole way, over a channel that the UE simulates."""

from collections.abc import Callable

import numpy as np

from mimolink.core.parallel import IMAGE_POOL
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError
from mimolink.image.codec import Decoded, ImageCodec
from mimolink.image.fed_back import NMSE_BITS, at_unit_power, reported_nmse_db
from mimolink.image.metrics import psnr_db
from mimolink.image.tiling import Pixels, tile_count
from mimolink.link import images
from mimolink.link.images import Air
from mimolink.rpc.images.known_channel import get_known, get_route
from mimolink.rpc.images.messages import (
    get_fading,
    get_faults,
    get_finite,
    get_image,
    get_waveform,
    header_of,
    symbol_bytes,
)
from mimolink.rpc.messages import (
    get_codewords,
    get_report,
    get_tensor,
    optional,
    put_codewords,
    put_outcome,
    put_tensor,
)
from mimolink.rpc.server.admission import Work
from mimolink.rpc.server.serve import Host
from mimolink.v1 import image_pb2, ue_pb2
from ue_service.base_station import BaseStation, first_known
from ue_service.csi import CsiCalls


class ImageCalls:
    def __init__(self, host: Host, base_station: BaseStation, csi: CsiCalls) -> None:
        self._host, self._base_station, self._csi = host, base_station, csi

    async def send(
        self, request: ue_pb2.SendImageRequest, response: ue_pb2.SendImageResponse
    ) -> None:
        image, simulation = get_image(request.image), request.simulation
        blocks = tile_count(image.shape)
        codecs = self._host.images.codecs(request.model, image.shape)
        known = image_pb2.KnownChannel(snr_db=request.snr_db, streams=simulation.streams)
        fed_back, antennas = None, max(request.matrices.shape[1:], default=simulation.antennas)
        if request.HasField("feed_back"):
            csi, layout = get_report(request.feed_back.report)
            fed_back, antennas = (at_unit_power(csi, layout), layout), layout.most_antennas
            await self._feed_back(request, *fed_back, known.fed_back, response)

        async def attempt(codec: ImageCodec) -> Decoded:
            drawn = antennas or images.usual_antennas(codec, simulation.streams)
            with self._host.queue.place(
                max(symbol_bytes(codec, blocks, drawn), request.ByteSize())
            ):

                def make_air() -> Air:
                    air = self._air(request, known, fed_back, drawn, blocks)
                    response.simulation.received_snr_db = air.known.received_snr_db
                    return air

                downlink = get_route(known.fed_back).downlink
                way = self._downlink if downlink else self._uplink
                decoded, streams = await way(codec, image, known, make_air)
            response.header.CopyFrom(header_of(codec, image.shape, streams))
            response.channel_uses = blocks * codec.uses
            return decoded

        seconds = blocks * (codecs[0].encoding_seconds + codecs[0].decoding_seconds)
        with self._host.queue.relaying(Work(IMAGE_POOL, seconds)):
            arrived, response.simulation.thumbnail_only = await first_known(attempt, codecs)
        put_tensor(response.image, arrived)
        response.psnr_db = psnr_db(image[None], arrived[None])[0]

    async def _feed_back(
        self,
        request: ue_pb2.SendImageRequest,
        csi: Csi,
        layout: Layout,
        fed_back: image_pb2.FedBackChannel,
        response: ue_pb2.SendImageResponse,
    ) -> None:
        """Fill in `fed_back`: by sending the report, unless an earlier part has."""
        given = request.feed_back
        if request.simulation.HasField("reported"):
            fed_back.CopyFrom(request.simulation.reported)
        else:
            sent = await self._csi.feed_back(given.report, csi, layout)
            if (nmse_db := sent.outcome.nmse_db) is None:
                raise InvalidInputError(
                    f"{sent.outcome.codec} returns no channel to send an image on."
                )
            put_outcome(response.feedback, sent.outcome)
            response.feedback.bits_per_sample += NMSE_BITS
            put_codewords(fed_back.codewords, sent.codewords.header, sent.codewords.packed)
            fed_back.nmse_db = reported_nmse_db(nmse_db)
        fed_back.direction, fed_back.first_subcarrier = given.direction, given.first_subcarrier
        response.simulation.reported.CopyFrom(fed_back)

    def _air(
        self,
        request: ue_pb2.SendImageRequest,
        known: image_pb2.KnownChannel,
        fed_back: tuple[Csi, Layout] | None,
        antennas: int,
        blocks: int,
    ) -> Air:
        """Also puts the matrices in `known`, unless it holds a report."""
        seed = np.random.SeedSequence(optional(request, "seed")).entropy
        noise = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[request.part]))
        faults = get_faults(request.simulation.faults)
        fading = get_fading(request.simulation.fading)
        route, ofdm = get_route(known.fed_back), bool(fed_back) or fading == "ofdm"
        if fed_back:
            if (
                get_codewords(known.fed_back.codewords).header.layout != fed_back[1]
                or faults.channel_error_db is not None
            ):
                raise InvalidInputError(
                    "a fed-back channel's error is its report's: it takes no channel_error_db, "
                    "and no report of another channel."
                )
            true = route.channels(*fed_back, blocks)
        else:
            rng = noise if request.draw_for_each_tile else np.random.default_rng(seed)
            if request.HasField("matrices"):
                true = get_finite(request.matrices, "the channel")
            else:
                true = images.draw(fading, antennas, blocks, request.draw_for_each_tile, rng)
            known.ClearField("matrices")
            put_tensor(known.matrices, faults.estimate(true, rng))
        both_ends = get_known(self._host.catalogue, known, blocks)
        return Air(true, both_ends, noise, faults, ofdm, measured=route.downlink)

    async def _uplink(
        self,
        codec: ImageCodec,
        image: Pixels,
        known: image_pb2.KnownChannel,
        make_air: Callable[[], Air],
    ) -> tuple[Decoded, int]:
        request = image_pb2.DecodeImageRequest(header=header_of(codec, image.shape))

        def transmit() -> int:
            air = make_air()
            symbols, streams = images.encode(codec, image, air.known)
            put_tensor(request.received, air.carry(symbols, streams))
            request.channel.CopyFrom(known)
            return streams

        seconds = tile_count(image.shape) * codec.encoding_seconds
        streams = await self._host.images.run(transmit, seconds)
        reply = await self._base_station.decode_image(request)
        arrived = get_tensor(reply.image, np.uint8, "the BS's reply")
        return Decoded(arrived, reply.thumbnail_only), streams

    async def _downlink(
        self,
        codec: ImageCodec,
        image: Pixels,
        known: image_pb2.KnownChannel,
        make_air: Callable[[], Air],
    ) -> tuple[Decoded, int]:
        choice = image_pb2.ImageModelChoice(name=codec.name, id=codec.id, ratio=str(codec.ratio))
        request = image_pb2.EncodeImageRequest(model=choice, channel=known)
        put_tensor(request.image, image)
        reply = await self._base_station.encode_image(request)
        streams, decoder = reply.header.streams, codec.for_waveform(get_waveform(reply.header))

        def receive() -> Decoded:
            sent = get_finite(reply.symbols, "the BS's reply")
            return images.receive(decoder, sent, streams, make_air(), image.shape)

        seconds = tile_count(image.shape) * codec.decoding_seconds
        return await self._host.images.run(receive, seconds), streams

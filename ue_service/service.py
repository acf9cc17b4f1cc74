"""The UE's own calls, and its connection to the BS."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import grpc

from mimolink.rpc.server.serve import Host
from mimolink.rpc.transport import Channels, connect
from mimolink.v1 import ue_pb2, ue_tracking_pb2
from ue_service.base_station import BaseStation
from ue_service.csi import CsiCalls
from ue_service.decoders import BsDecoders
from ue_service.images import ImageCalls
from ue_service.settings import UeSettings
from ue_service.tracking import TrackingCalls


@asynccontextmanager
async def service(settings: UeSettings, host: Host) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        channels = Channels(settings.bs, host.tls, grpc.aio)
        asking = connect(settings.bs, host.tls, grpc.aio, retries=False)
        for channel in (*channels.all, asking):
            await stack.enter_async_context(channel)
        decoders = BsDecoders(asking, host.catalogue, settings.max_nmse_db)
        base_station = BaseStation(channels, decoders)
        csi = CsiCalls(settings, host, base_station)
        images = ImageCalls(host, base_station, csi)
        tracking = TrackingCalls(host, channels, base_station.decoders)
        stack.callback(asyncio.create_task(tracking.publish_worst()).cancel)
        host.methods.add(ue_tracking_pb2, TrackCsi=tracking.track)
        host.methods.add(
            ue_pb2, EncodeCsi=csi.encode, FeedbackCsi=csi.feedback, SendImage=images.send
        )
        yield

"""The Python client."""

from typing import Unpack

from mimolink.client.csi import CsiClient
from mimolink.client.images import ImageClient
from mimolink.client.stream import CsiStream
from mimolink.client.track import Track
from mimolink.csi.codecs.request import Coding, Options


class Link(CsiClient, ImageClient):
    """A connection to a UE, for `feedback`, `encode` and `send_image`, or to a BS, for `decode`.

    Both offer `encode_image`, `decode_image` and `models`. Threads may share one Link.
    """

    def stream(self) -> CsiStream:
        """The CSI calls over lasting streams, for one sample at a time. Close it after use."""
        return CsiStream(self)

    def track(
        self,
        codec: str | None = None,
        bits: int | None = None,
        *,
        ue: str | None = None,
        **options: Unpack[Options],
    ) -> Track:
        """One UE's stream of reports. Close it after use. ue: its name, for the metrics."""
        coding, reading = Coding.split(codec, bits, {"track": True, **options})
        return Track(self, coding, ue, reading)

"""From a request's channel, as matrices or as a codeword, to what both ends know of it."""

from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.errors import InvalidInputError
from mimolink.image.fed_back import LARGEST_NMSE_DB
from mimolink.link.images import KnownChannel, Route
from mimolink.registry.catalogue import Catalogue
from mimolink.rpc.images.messages import get_finite
from mimolink.rpc.messages import get_codewords
from mimolink.v1 import image_pb2


def antennas_of(known: image_pb2.KnownChannel) -> int:
    """At the larger end."""
    if known.HasField("fed_back"):
        return get_codewords(known.fed_back.codewords).header.layout.most_antennas
    return max(known.matrices.shape[1:], default=0)


def get_route(fed_back: image_pb2.FedBackChannel) -> Route:
    return Route(fed_back.direction == image_pb2.DIRECTION_DOWNLINK, fed_back.first_subcarrier)


def get_known(catalogue: Catalogue, known: image_pb2.KnownChannel, blocks: int) -> KnownChannel:
    streams, fed_back = known.streams or None, known.fed_back
    if not known.HasField("fed_back"):
        return KnownChannel(get_finite(known.matrices, "the channel"), known.snr_db, streams)
    codewords = get_codewords(fed_back.codewords)
    codec, header = catalogue.decoding(codewords.header)
    if len(codewords) != 1 or codec.quantity != CHANNEL or abs(fed_back.nmse_db) > LARGEST_NMSE_DB:
        raise InvalidInputError(
            "a fed-back channel is one codeword, of a codec that returns the channel, "
            f"with an NMSE within {LARGEST_NMSE_DB} dB of zero."
        )
    csi = codec.unpack(codewords.packed, header)
    recovered = get_route(fed_back).channels(csi, header.layout, blocks)
    return KnownChannel.fed_back(recovered, fed_back.nmse_db, known.snr_db, streams)

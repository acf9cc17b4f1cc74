"""The channel that each block crosses, when the link runs on a channel that was fed back."""

import numpy as np

from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import frequency_response, norms, scaled, subcarriers_of
from mimolink.errors import InvalidInputError
from mimolink.image.streams import Matrices

NMSE_BITS = 8  # the report's NMSE travels beside it, in whole dB
LARGEST_NMSE_DB = 2 ** (NMSE_BITS - 1) - 1


def reported_nmse_db(nmse_db: float) -> int:
    return min(max(round(nmse_db), -LARGEST_NMSE_DB), LARGEST_NMSE_DB)


def at_unit_power(csi: Csi, layout: Layout) -> Csi:
    """One sample, scaled so that its frequency response has a mean power of one an entry."""
    if len(csi) != 1 or not csi.any():
        raise InvalidInputError("the channel to feed back must be one sample, and not all zeros.")
    entries = layout.ue_antennas * subcarriers_of(layout) * layout.antennas
    return scaled(csi, np.sqrt(entries) / norms(csi))


def block_channels(
    csi: Csi, layout: Layout, first_subcarrier: int, blocks: int, downlink: bool
) -> Matrices:
    """(blocks, receive antennas, transmit antennas). The uplink is the downlink's transpose."""
    response = frequency_response(csi, layout)[0].swapaxes(0, 1)  # (subcarriers, UE, BS antennas)
    channels = response.take(first_subcarrier + np.arange(blocks), axis=0, mode="wrap")
    return channels if downlink else channels.mT

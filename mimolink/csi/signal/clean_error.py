"""How far a reconstruction is from the clean channel, when only a noisy input is known.

Against the input, a codec that passes more of the noise looks the better. Mallows's Cp undoes that:

    ‖ĥ − h‖² ≈ ‖ĥ − y‖² − ‖n‖² + 2·p·‖n‖²,   for an input y = h + n with white n,

where p is the share of the sample's dimensions that the reconstruction was free to follow.
Mallows, "Some Comments on Cp", Technometrics, 1973.
"""

from typing import TypeVar

from mimolink.csi.signal.metrics import Ratios

Share = TypeVar("Share", float, Ratios)


def clean_error(error: Share, noise: Share, passed: Share) -> Share:
    """error, noise: as shares of the input's energy. passed: p."""
    return error - noise + 2 * noise * passed

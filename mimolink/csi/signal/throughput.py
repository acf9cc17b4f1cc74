"""What precoders are worth on their channel, by Shannon's formula, in bits/s/Hz.

A response is (samples, UE antennas, subcarriers, ports), at any scale. The SNR is that of one pair
of antennas on average, if one port had all the power: so it leaves out the gain of beamforming.
"""

import numpy as np

from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.precoders import subband_edges
from mimolink.csi.signal.transforms import unit_norm, unit_vectors


def single_user_rates(response: Csi, precoders: Csi, snr_db: float, bwp_start: int = 0) -> Ratios:
    """(samples,): with equal power on each column that is not zero, and a linear MMSE receiver."""
    layers = np.maximum(precoders.any((1, 2)).sum(-1), 1)[:, None, None, None]
    received = _received(response, precoders, bwp_start) * np.sqrt(10 ** (snr_db / 10) / layers)
    errors = np.linalg.inv(np.eye(precoders.shape[-1]) + received.mT.conj() @ received)
    return -np.log2(errors.diagonal(axis1=-2, axis2=-1).real).sum(-1).mean(1)


def zero_forcing_sum_rates(response: Csi, precoders: Csi, users: int, snr_db: float) -> Ratios:
    """(groups,): each run of `users` samples is served at once, one layer and equal power each.

    The BS nulls what it can see, which is the reported first layers. Each UE has a linear MMSE
    receiver that knows its interference.
    """
    groups = len(response) // users
    reported = precoders[: groups * users, ..., 0].reshape(groups, users, *precoders.shape[1:3])
    beams = unit_vectors(np.linalg.pinv(reported.swapaxes(1, 2).conj()).mT).mT
    received = _received(response[: groups * users], beams.repeat(users, 0))
    received *= np.sqrt(10 ** (snr_db / 10) / users)  # (samples, subcarriers, UE antennas, users)
    errors = np.linalg.inv(np.eye(users) + received.mT.conj() @ received)
    own = np.arange(groups * users) % users
    rates = -np.log2(errors[np.arange(len(own)), :, own, own].real).mean(1)
    return rates.reshape(groups, users).sum(1)


def _received(response: Csi, precoders: Csi, bwp_start: int = 0) -> np.ndarray:
    """(samples, subcarriers, UE antennas, layers): H·w, for H of unit mean power."""
    widths = np.diff(subband_edges(response.shape[2], precoders.shape[1], bwp_start))
    channel = unit_norm(response).swapaxes(1, 2)
    return (channel @ precoders.repeat(widths, 1)).astype(np.complex128) * response[0].size ** 0.5

"""The simulated uplink, as it is after the BS has combined its antennas and equalised."""

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.request import Uplink
from mimolink.radio.qam import Symbols

RECEIVE_ANTENNAS = 2  # with maximum-ratio combining of Rayleigh draws, the gain is Gamma(2, 1/2)


def cross(symbols: Symbols, uplink: Uplink, first_sample: int = 0) -> tuple[Symbols, Float32Array]:
    """The received symbols, and each report's noise variance.

    A report's draws follow from the seed and its place in the input, whatever its batch.
    """
    snr_db = uplink.snr_db if uplink.true_snr_db is None else uplink.true_snr_db
    seed = np.random.SeedSequence(uplink.seed).entropy
    received, variances = symbols.copy(), np.full(len(symbols), 10 ** (-snr_db / 10), np.float32)
    for index, report in enumerate(received):
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[first_sample + index]))
        if uplink.channel == "fading":
            variances[index] /= rng.gamma(RECEIVE_ANTENNAS, 1 / RECEIVE_ANTENNAS)
        report += rng.normal(0, np.sqrt(variances[index] / 2), 2 * len(report)).view(complex)
    return received, variances

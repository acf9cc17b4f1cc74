"""How often the polar code loses a word in white noise: a model, for choosing a rate.

It is the normal approximation of Polyanskiy, Poor and Verdú, with the capacity C and dispersion V
of bit-interleaved QAM: a block of K bits in n symbols fails with probability Q((nC − K) / √(nV)).
The SNR is first lowered by a gap, fitted to simulations of the list decoder.
"""

import math
from functools import cache

import numpy as np
from scipy.special import logsumexp, ndtr

from mimolink.core.arrays import Float64Array
from mimolink.radio.list_decoder import LIST_SIZE
from mimolink.radio.polar import block_sizes
from mimolink.radio.qam import axis_levels

TABLE_SNRS_DB = np.arange(-40, 40.1, 0.5)
# The gap at 32 QPSK symbols, and its rise with each doubling of those and with each further bit.
GAP_DB, GAP_DB_PER_OCTAVE, GAP_DB_PER_BIT = -0.35, 0.25, 0.17


def block_error_rate(
    payload_bits: int, symbols: int, symbol_bits: int, snr_db: Float64Array
) -> Float64Array:
    blocks, own_bits, crc_bits, _ = block_sizes(payload_bits, symbols * symbol_bits)
    length = symbols / blocks
    gap = GAP_DB + GAP_DB_PER_OCTAVE * math.log2(length / 32) + GAP_DB_PER_BIT * (symbol_bits - 2)
    capacity, dispersion = (
        np.interp(snr_db - gap, TABLE_SNRS_DB, table) for table in _information(symbol_bits)
    )
    bits = own_bits + crc_bits - math.log2(LIST_SIZE)  # the CRC picks among the list
    return 1 - ndtr((length * capacity - bits) / np.sqrt(length * dispersion + 1e-6)) ** blocks


@cache
def _information(symbol_bits: int) -> tuple[Float64Array, Float64Array]:
    """The mean and variance of a symbol's information density, in bits, at the table's SNRs."""
    labels, levels = axis_levels(symbol_bits)
    noise, weights = np.polynomial.hermite_e.hermegauss(16)
    deviations = np.sqrt(10 ** (-TABLE_SNRS_DB / 10) / 2)[:, None, None, None]
    # (SNRs, level sent, noise, level supposed)
    logs = -(((levels[:, None, None] - levels) / deviations + noise[:, None]) ** 2) / 2
    alike = (logsumexp(logs, -1, b=(bit[:, None] == bit)[:, None]) for bit in labels.T)
    density = sum(1 + (part - logsumexp(logs, -1)) / math.log(2) for part in alike)
    mean, square = (
        (moment @ weights).mean(1) / weights.sum() for moment in (density, np.square(density))
    )
    return 2 * mean, 2 * np.maximum(square - mean**2, 0)

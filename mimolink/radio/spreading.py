"""Spreading: a fixed orthonormal transform that gives every real value a share of every symbol.

The symbols come out Gaussian, however uneven the values. Clipping and phase error then act as a
little more noise on all values, and not as a large error on a few.
"""

from scipy.fft import dct, idct

from mimolink.core import cancellation
from mimolink.core.arrays import Float32Array
from mimolink.radio.sequences import fixed_signs


def spread(values: Float32Array) -> Float32Array:
    """Two rounds of sign changes and a DCT, along the last axis."""
    for signs in fixed_signs("spreading", 2, values.shape[-1]):
        cancellation.check()
        values = dct(values * signs, norm="ortho", overwrite_x=True)
    return values


def despread(values: Float32Array) -> Float32Array:
    for signs in fixed_signs("spreading", 2, values.shape[-1])[::-1]:
        cancellation.check()
        values = idct(values, norm="ortho") * signs
    return values

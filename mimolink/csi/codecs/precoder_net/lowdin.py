"""Löwdin's orthogonalisation. True layers are orthogonal, so their overlaps are all error.

The nearest orthonormal matrix is U Vᴴ, of a singular value decomposition by one-sided Jacobi.
"""

import math

import numpy as np

from mimolink.core.arrays import Complexes
from mimolink.csi.signal.devices import Stream
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.teams import (
    carve,
    compiled_kernel,
    compiled_step,
    inner,
    lanes,
    own_samples,
    own_scratch,
    room_for,
)

LATER_WEIGHT = 0.7  # how far a layer is trusted, beside the one before
MOST_SWEEPS = 10
ORTHOGONAL = 1e-7  # the cosine below which two vectors count as so


def orthonormalise_on(stream: Stream, precoders: Csi) -> None:
    """(samples, subbands, ports, rank), in place. The layers must be linearly independent."""
    _, subbands, ports, rank = precoders.shape
    scratch = room_for(subbands * rank * (ports + rank)), np.complex128
    stream.run(_orthonormalise, scratch, precoders)


@compiled_kernel
def _orthonormalise(scratch: Complexes, precoders: Csi) -> None:
    samples, subbands, ports, rank = precoders.shape
    team, start = own_scratch(scratch)
    memory = carve(scratch[team, start:], subbands * rank, ports + rank)[0]
    for sample in own_samples(samples):
        for subband in lanes(subbands):
            # Each layer is followed by a column of the identity, which its rotations make V's.
            own, vectors = precoders[sample, subband], memory[rank * subband : rank * (subband + 1)]
            for layer in range(rank):
                for i in range(ports + rank):
                    vectors[layer, i] = own[i, layer] if i < ports else i - ports == layer
                _scale_to(vectors[layer, :ports], LATER_WEIGHT**layer)
            _jacobi(vectors, ports)
            for layer in range(rank):
                _scale_to(vectors[layer, :ports], 1.0)
            for port in range(ports):
                for layer in range(rank):
                    total = 0j
                    for other in range(rank):
                        total += vectors[other, port] * vectors[other, ports + layer].conjugate()
                    own[port, layer] = total


@compiled_step
def _scale_to(vector: Complexes, norm: float) -> None:
    energy = inner(vector, vector).real
    factor = norm / math.sqrt(energy) if energy else 0.0
    for i in range(len(vector)):
        vector[i] *= factor


@compiled_step
def _jacobi(vectors: Complexes, ports: int) -> None:
    """Rotate pairs of rows, until their first columns are orthogonal."""
    for _ in range(MOST_SWEEPS):
        rotated = False
        for second in range(len(vectors)):
            for first in range(second):
                rotated |= _rotate(vectors[first], vectors[second], ports)
        if not rotated:
            return


@compiled_step
def _rotate(first: Complexes, second: Complexes, ports: int) -> bool:
    """One Jacobi rotation. Returns False if the pair is already orthogonal."""
    a, b = first[:ports], second[:ports]
    energy_a, energy_b, overlap = inner(a, a).real, inner(b, b).real, inner(a, b)
    size = abs(overlap)
    if size <= ORTHOGONAL * math.sqrt(energy_a * energy_b):
        return False
    angle, turn = math.atan2(2 * size, energy_a - energy_b) / 2, overlap * (1 / size)
    cosine, sine = math.cos(angle), math.sin(angle)
    for i in range(len(first)):
        x, y = first[i], turn * second[i]
        first[i], second[i] = cosine * x + sine * y, cosine * y - sine * x
    return True

"""The precoders that a channel calls for: each subband's strongest eigenvectors.

Precoders are (samples, subbands, ports, rank). A column w is received as H·w, with no conjugate,
for H of (UE antennas, ports).
"""

from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Complex128Array
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import unit_norm, unit_response, unit_vectors

SUBBANDS = 13  # where TS 38.214 sets no size
MOST_RANK = 4
MOST_SUBBANDS = 64
# TS 38.214, Table 5.2.1.4-2: a bandwidth part's resource blocks, and its two subband sizes.
SUBBAND_SIZES = {range(24, 73): (4, 8), range(73, 145): (8, 16), range(145, 276): (16, 32)}
BLOCK_SUBCARRIERS, MOST_BLOCKS = 12, 275
LEAST_EIGENVALUE = 1e-12  # of a subband's largest. Below it lies only float32's rounding.
LATER_WEIGHT = 0.75  # how far a reported layer is trusted, beside the one before


def subband_count(subcarriers: int, bwp_start: int = 0) -> int:
    """The default: that of TS 38.214's smaller subband size, if it sets one."""
    splits = standard_edges(subcarriers, bwp_start)
    return len(splits[0]) - 1 if splits else min(SUBBANDS, subcarriers)


def subband_edges(subcarriers: int, subbands: int, bwp_start: int = 0) -> list[int]:
    """Each subband's first subcarrier, and the end. TS 38.214's, if it has so many; else even."""
    for edges in standard_edges(subcarriers, bwp_start):
        if len(edges) == subbands + 1:
            return edges
    size, wider = divmod(subcarriers, subbands)
    return [band * size + min(band, wider) for band in range(subbands + 1)]


def subband_blocks(subcarriers: int, subbands: int) -> int:
    """The resource blocks of a subband, or 0 if these are not TS 38.214's."""
    edges = subband_edges(subcarriers, subbands)
    if edges not in standard_edges(subcarriers):
        return 0
    return edges[1] if subcarriers <= MOST_BLOCKS else edges[1] // BLOCK_SUBCARRIERS


def standard_edges(subcarriers: int, bwp_start: int = 0) -> list[list[int]]:
    """For each subband size, of a response with one subcarrier in each resource block, or twelve.

    bwp_start: the bandwidth part's first resource block. Subbands are aligned to block 0 (5.2.1.4).
    """
    return [
        [0, *range((size - bwp_start % size) * step, subcarriers, size * step), subcarriers]
        for step in (1, BLOCK_SUBCARRIERS)
        for blocks, sizes in SUBBAND_SIZES.items()
        for size in sizes
        if subcarriers % step == 0 and subcarriers // step in blocks
    ]


def split_subbands(response: Csi, subbands: int, bwp_start: int = 0) -> list[Csi]:
    """(..., subcarriers, ports) to a view of each subband."""
    edges = subband_edges(response.shape[-2], subbands, bwp_start)
    return [response[..., first:end, :] for first, end in pairwise(edges)]


def eigenvectors(csi: Csi, layout: Layout, rank: int, subbands: int, bwp_start: int = 0) -> Csi:
    """The ideal precoders: eigenvectors of each subband's HᴴH, strongest first.

    A layer that the channel does not have is zeros.
    """
    bands = split_subbands(unit_response(csi, layout), subbands, bwp_start)
    alike = (np.stack([*same], 1, dtype=np.complex128) for _, same in groupby(bands, np.shape))
    rows = (each.reshape(*each.shape[:2], -1, layout.antennas) for each in alike)
    return np.concatenate([_strongest_layers(each, rank) for each in rows], 1)


def given_precoders(csi: Csi, layout: Layout, rank: int) -> Csi:
    """The first layers of input that is precoders already, as `eigenvectors` would give them."""
    layers = unit_norm(csi).reshape(len(csi), -1, *layout.shape[-2:])[:, :rank]
    return np.moveaxis(unit_vectors(layers), 1, -1)


def _strongest_layers(rows: Complex128Array, rank: int) -> Csi:
    """(..., rows, ports) to (..., ports, rank)."""
    *batch, count, ports = rows.shape
    wide = count < ports  # the smaller Gram matrix has the same eigenvalues
    values, vectors = np.linalg.eigh(rows @ rows.mT.conj() if wide else rows.mT.conj() @ rows)
    values, vectors = values[..., : -rank - 1 : -1], vectors[..., : -rank - 1 : -1]
    vectors = unit_vectors((rows.mT.conj() @ vectors if wide else vectors).mT)
    present = values > LEAST_EIGENVALUE * values[..., :1]
    precoders = np.zeros((*batch, ports, rank), np.complex64)
    precoders[..., : values.shape[-1]] = (vectors * present[..., None]).mT
    return precoders


def each_layer(precoders: Csi) -> Csi:
    """(samples, subbands, ports, rank) to (samples * rank, subbands, ports)."""
    return np.moveaxis(precoders, -1, 1).reshape(-1, *precoders.shape[1:3])


def layer_sgcs(ideal: Csi, precoders: Csi) -> NDArray[np.float64]:
    """(samples, rank): the squared generalised cosine similarity, averaged over subbands.

    An ideal column of zeros is left out, and a layer with no others is NaN.
    """
    ideal, precoders = unit_vectors(ideal.mT), unit_vectors(precoders.mT)
    totals = (abs(np.vecdot(precoders, ideal)) ** 2).sum(1, dtype=np.float64)
    counts = ideal.any(-1).sum(1)
    return np.where(counts, totals / np.maximum(counts, 1), np.nan)


def scored_layers(precoders: Csi) -> NDArray[np.bool_]:
    """(samples, rank): those that were sent. A report of nothing but zeros has failed in all."""
    sent = np.asarray(precoders.any((1, 2)))
    return sent | ~sent.any(1, keepdims=True)


def mean_sgcs(ideal: Csi, precoders: Csi) -> NDArray[np.float64]:
    """(samples,): over the layers that were sent and that the channel has, or else NaN."""
    scores = layer_sgcs(ideal, precoders)
    counted = scored_layers(precoders) & ~np.isnan(scores)
    layers = counted.sum(1)
    return np.where(layers, np.where(counted, scores, 0).sum(1) / np.maximum(layers, 1), np.nan)


def orthonormal_layers(precoders: Csi) -> Csi:
    """Gram-Schmidt, from the first layer on. A layer that adds nothing gets a direction unused."""
    basis, triangle = np.linalg.qr(precoders)
    signs = np.where(triangle.diagonal(axis1=-2, axis2=-1).real < 0, -1, 1)
    return np.asarray(basis * signs[..., None, :], np.complex64)


def nearest_orthonormal(precoders: Csi) -> Csi:
    """Löwdin's orthogonalisation, U Vᴴ, with the stronger layers trusted more."""
    if (rank := precoders.shape[-1]) == 1:
        return precoders
    left, _, right = np.linalg.svd(precoders * LATER_WEIGHT ** np.arange(rank), full_matrices=False)
    return np.asarray(left @ right, np.complex64)


def subband_precoders(csi: Csi, layout: Layout) -> Csi:
    """(samples, subbands, antennas): each subband's strongest unit eigenvector, or zeros.

    A precoder w is received as Hw, for H of (UE antennas, antennas).
    """
    response = unit_response(csi, layout)
    precoders = []
    for band in np.array_split(response, min(SUBBANDS, response.shape[2]), axis=2):
        rows = band.reshape(len(csi), -1, layout.antennas)
        if rows.shape[1] < layout.antennas:  # the smaller Gram matrix has the same eigenvalues
            precoder = rows.mT.conj() @ _strongest_eigenvector(rows @ rows.mT.conj())
        else:
            precoder = _strongest_eigenvector(rows.mT.conj() @ rows)
        precoders.append(precoder[..., 0])
    return unit_vectors(np.stack(precoders, axis=1))


def as_channels(precoders: Csi) -> Csi:
    """(samples, rank, subbands, ports): for each layer, the CSI that has it for its precoder.

    Each subband's phase is free, and is turned towards the wideband direction, to make it smooth.
    """
    layers = np.moveaxis(precoders, -1, 1).conj()
    rows = layers.reshape(-1, *layers.shape[2:])
    overlaps = rows @ _strongest_eigenvector(rows.mT.conj() @ rows)
    return (rows * np.exp(-1j * np.angle(overlaps))).reshape(layers.shape)


def _strongest_eigenvector(gram: Csi) -> Csi:
    """As a column, from the matrix's 256th power, which is several times quicker than `eigh`."""
    for _ in range(4):
        trace = np.trace(gram, axis1=1, axis2=2).real
        gram = np.linalg.matrix_power(gram / np.maximum(trace, 1e-30)[:, None, None], 4)
    column = gram.diagonal(axis1=1, axis2=2).real.argmax(1)
    return unit_vectors(gram[np.arange(len(gram)), :, column])[..., None]

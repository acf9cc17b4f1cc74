"""Between reports and their bits."""

import math

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.etype2.codebook import AMPLITUDES, Codebook, Coefficients, Report
from mimolink.csi.coding.bitstream import BitFields, Packed


def write(report: Report, book: Codebook) -> Packed:
    coefficients, samples = report.coefficients, len(report.rotation)
    bitmap = coefficients.present.reshape(samples, book.rank, -1)
    places, strongest = np.arange(bitmap.shape[2]), coefficients.strongest[..., None]
    listed = (bitmap & (places != strongest)).reshape(samples, -1)
    order = np.argsort(~listed, axis=1, stable=True)[:, : book.total_coefficients - book.rank]

    def listing(indices: IntArray) -> IntArray:
        return np.take_along_axis(indices.reshape(samples, -1) * listed, order, 1)

    fields = {
        "count": bitmap.sum((1, 2)) - 1,
        "i11": report.rotation,
        "i12": _index_of(report.beams, book.columns * book.rows),
        "i16": _index_of(report.taps[..., 1:], book.subbands),
        "i17": bitmap.reshape(samples, -1),
        # Rank 1 counts only the non-zero coefficients before the strongest.
        "i18": ((bitmap | (book.rank > 1)) & (places < strongest)).sum(2),
        "i110": np.maximum(report.shift - 1, 0),
        "i23": coefficients.reference,
        "i24": listing(coefficients.amplitudes),
        "i25": listing(coefficients.phases),
    }
    return _bit_fields(book).pack(np.column_stack([fields[name] for name in book.widths]))


def read(packed: Packed, book: Codebook) -> Report:
    """Bits that no UE would send are read as some valid report."""
    ends = np.cumsum([len(widths) for widths in book.widths.values()])
    parts = np.split(_bit_fields(book).unpack(packed), ends[:-1], axis=1)
    fields = dict(zip(book.widths, parts, strict=True))
    shape = (len(packed), book.rank, book.taps, book.tap_coefficients)

    bitmap = fields["i17"].astype(bool).reshape(*shape[:2], -1)
    count = np.minimum(fields["count"] + 1, book.total_coefficients)
    if book.rank == 1:
        bitmap[..., 0] |= ~bitmap[..., : shape[3]].any(-1)
        bitmap &= bitmap.cumsum(-1) <= count[..., None]
        counted = bitmap[..., : shape[3]].cumsum(-1)
        strongest = (counted > np.minimum(fields["i18"][..., None], counted[..., -1:] - 1)).argmax(
            -1
        )
    else:
        strongest = np.minimum(fields["i18"], shape[3] - 1)
    is_strongest = np.arange(bitmap.shape[2]) == strongest[..., None]
    listed = (bitmap & ~is_strongest).reshape(len(packed), -1)
    listed &= listed.cumsum(1) <= count - book.rank

    def spread(listing: IntArray, of_strongest: int) -> IntArray:
        table = np.insert(listing, 0, of_strongest, axis=1)
        return np.take_along_axis(table, listed.cumsum(1) * listed, 1).reshape(shape)

    later_taps = 1 + _subset_at(fields["i16"], book.subbands - 1, book.taps - 1)
    return Report(
        rotation=fields["i11"][:, 0],
        beams=_subset_at(fields["i12"][:, 0], book.columns * book.rows, book.beams),
        taps=np.insert(later_taps, 0, 0, axis=-1),
        shift=np.minimum(fields["i110"] + 1, book.slots - 1),
        coefficients=Coefficients(
            present=listed.reshape(shape) | is_strongest.reshape(shape),
            amplitudes=spread(fields["i24"], len(AMPLITUDES) - 1),
            phases=spread(fields["i25"], 0),
            strongest=strongest,
            reference=fields["i23"],
        ),
    )


def bits_used(packed: Packed, book: Codebook) -> IntArray:
    """Each report's size over the air, where it is not padded to the longest."""
    counts = read(packed, book).coefficients.present.sum((1, 2, 3))
    return np.array([book.bits_with(count) for count in counts.tolist()])


def _bit_fields(book: Codebook) -> BitFields:
    return BitFields([width for widths in book.widths.values() for width in widths], book.bits)


def _index_of(subsets: IntArray, choices: int) -> IntArray:
    """The combinatorial index of each row, whose members ascend and are less than `choices`."""
    size = subsets.shape[-1]
    terms = _binomials(choices, size)[size - np.arange(size), choices - 1 - subsets]
    return np.asarray(terms.sum(-1))


def _subset_at(indices: IntArray, choices: int, size: int) -> IntArray:
    """Undo `_index_of`, giving (..., size)."""
    rest = np.minimum(indices, math.comb(choices, size) - 1)
    subsets = np.empty((*indices.shape, size), np.int64)
    for member, binomials in enumerate(_binomials(choices, size)[:0:-1]):
        largest = np.searchsorted(binomials, rest, side="right") - 1
        subsets[..., member] = choices - 1 - largest
        rest -= binomials[largest]
    return subsets


def _binomials(choices: int, size: int) -> IntArray:
    """Entry [k, n] is n choose k."""
    return np.array([[math.comb(n, k) for n in range(choices)] for k in range(size + 1)], np.int64)

import numpy as np
import pytest

import mimolink
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.type1 import Type1Codec
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import InvalidInputError


def beam(columns, rows, across, up):
    """TS 38.214's v, with four times oversampling."""
    return np.kron(
        np.exp(2j * np.pi * across * np.arange(columns) / (4 * columns)),
        np.exp(2j * np.pi * up * np.arange(rows) / (4 * rows)),
    )


def blocks(*rows):
    matrix = np.vstack([np.column_stack(row) for row in rows])
    return matrix / np.sqrt(len(matrix))


V, NEXT, UP = beam(8, 2, 6, 4), beam(8, 2, 7, 4), beam(8, 2, 6, 8)
HALF, TURN = beam(4, 2, 3, 5), np.exp(3j * np.pi / 4)
SMALL, OTHER = beam(3, 2, 5, 1), beam(3, 2, 13, 1)
REPORTS = [  # panel, rank, i1 and one subband's i2, and that entry of Tables 5.2.2.2.1-5 to -8
    ("2x8x2", 1, "00110 100 11", blocks([V], [-1j * V])),
    ("2x8x2", 1, "0011 10 0110", blocks([NEXT], [-NEXT])),
    ("2x8x2", 2, "00110 100 10 1", blocks([V, UP], [1j * V, -1j * UP])),
    ("2x3x2", 3, "0101 001 11 0", blocks([SMALL, OTHER, SMALL], [SMALL, OTHER, -SMALL])),
    (
        "2x8x2",
        4,
        "0011 101 11 1",
        blocks(
            [HALF * sign for sign in (1, 1, 1, 1)],
            [HALF * TURN * sign for sign in (1, -1, 1, -1)],
            [HALF * 1j * sign for sign in (1, 1, -1, -1)],
            [HALF * 1j * TURN * sign for sign in (1, -1, -1, 1)],
        ),
    ),
]


@pytest.mark.parametrize(("panel", "rank", "fields", "expected"), REPORTS)
def test_reports_decode_by_the_tables_and_are_found(panel, rank, fields, expected):
    *wideband, subband = fields.split()
    bits = [int(bit) for bit in "".join(wideband) + 5 * subband]
    codec = Type1Codec().for_quantity(Precoders(rank))
    layout = Layout((rank, 5, len(expected)), Domain.FREQUENCY, Panel.parse(panel))
    header = codec.header(layout, len(bits))
    decoded = codec.unpack(np.packbits([bits], axis=1), header)
    np.testing.assert_allclose(decoded[0], np.tile(expected, (5, 1, 1)), atol=1e-6)

    csi = np.tile(expected.conj().T[None, :, None], (1, 1, 5, 1)).astype(np.complex64)
    found = codec.unpack(codec.pack(csi, header), header)
    assert (abs(expected.conj().T @ found) ** 2).sum() == pytest.approx(5 * rank, rel=1e-5)


def test_a_panel_that_the_specification_does_not_list_is_refused():
    with pytest.raises(InvalidInputError, match="2x4x4 or 2x8x2 or 2x16x1, not 2x2x8"):
        mimolink.codec("type1").encode(np.ones((1, 52, 32), complex), panel="2x2x8")

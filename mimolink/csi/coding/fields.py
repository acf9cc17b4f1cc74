"""`BitFields` as kernels, so that a GPU takes and gives packed bits."""

from collections.abc import Sequence

import numpy as np

from mimolink.core.arrays import Floats, Integers
from mimolink.core.compiled import read_only
from mimolink.csi.coding.bitstream import Packed, bytes_for
from mimolink.csi.signal.devices import NO_SCRATCH, Device, Stream
from mimolink.csi.signal.teams import compiled_kernel, lanes, own_samples


class RowFields:
    """Codewords of `bits` bits that hold, from bit `start` on, `rows` rows of these fields."""

    def __init__(
        self, widths: Sequence[int], rows: int, start: int, bits: int, device: Device
    ) -> None:
        self.row_fields, self._rows, self._bytes = len(widths), rows, bytes_for(bits)
        edges = np.cumsum([start, *[*widths] * rows])  # where each field starts, and the last ends
        if edges[-1] > bits:
            raise ValueError(f"these fields do not fit in {bits} bits")
        first_fields = np.searchsorted(edges[1:], 8 * np.arange(self._bytes), side="right")
        self._edges, self._first_fields = device.constant(edges), device.constant(first_fields)

    def pack_on(self, stream: Stream, fields: Integers) -> Packed:
        """Pack (samples * rows, fields), and download."""
        packed = stream.empty((len(fields) // self._rows, self._bytes), np.uint8)
        stream.run(_pack, NO_SCRATCH, packed, fields, self._edges, self._first_fields)
        return stream.download(packed)

    def unpack_on(self, stream: Stream, packed: Packed) -> Integers:
        """Upload, and unpack."""
        if packed.shape[1:] != (self._bytes,):  # the kernel checks no bounds
            raise ValueError(f"codewords of {self._bytes} bytes cannot be {packed.shape}")
        fields = stream.empty((len(packed) * self._rows, self.row_fields), np.int64)
        stream.run(_unpack, NO_SCRATCH, stream.upload(read_only(packed)), fields, self._edges)
        return fields


@compiled_kernel
def _pack(
    _: Floats, packed: Packed, rows: Integers, edges: Integers, first_fields: Integers
) -> None:
    fields = rows.reshape(len(packed), len(edges) - 1)
    for sample in own_samples(len(packed)):
        for byte in lanes(packed.shape[1]):
            field, end, bits = first_fields[byte], 8 * byte + 8, 0
            while field < fields.shape[1] and edges[field] < end:
                value = fields[sample, field] & ((1 << (edges[field + 1] - edges[field])) - 1)
                bits |= (value << 8) >> (edges[field + 1] - end + 8)
                field += 1
            packed[sample, byte] = bits & 0xFF


@compiled_kernel
def _unpack(_: Floats, packed: Packed, rows: Integers, edges: Integers) -> None:
    fields = rows.reshape(len(packed), len(edges) - 1)
    for sample in own_samples(len(packed)):
        for field in lanes(fields.shape[1]):
            start, end, bits = edges[field], edges[field + 1], np.int64(0)
            for byte in range(start >> 3, (end + 7) >> 3):
                bits = bits << 8 | np.int64(packed[sample, byte])
            fields[sample, field] = (bits >> (-end & 7)) & ((1 << (end - start)) - 1)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mimolink.csi.coding.bitstream import BitFields


@given(st.lists(st.tuples(st.integers(0, 32), st.integers(0, 2**32 - 1)), min_size=1, max_size=40))
def test_fields_are_their_binary_digits_in_a_row(draws):
    widths, values = [width for width, _ in draws], [value % 2**width for width, value in draws]
    digits = "".join(f"{v:0{w}b}" for v, w in zip(values, widths, strict=True) if w) + "0" * 9
    fields = BitFields(widths, len(digits))
    packed = fields.pack(np.array([values]))
    assert "".join(f"{byte:08b}" for byte in packed[0]) == digits + "0" * (-len(digits) % 8)
    assert fields.unpack(packed).tolist() == [values]

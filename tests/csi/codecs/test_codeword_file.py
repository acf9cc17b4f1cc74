import json
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Local

from mimolink.client.local import LocalCodec
from mimolink.csi.codecs.codeword_file import CodewordFile, StoredHeader, write_codewords
from mimolink.csi.codecs.codewords import Codewords
from mimolink.errors import InvalidInputError, MimolinkError

JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3),
)


def read(path):
    return Codewords.join(list(CodewordFile.open(path).blocks()))


@pytest.fixture(scope="module")
def sample_file(tmp_path_factory, catalogue, indoor):
    path = tmp_path_factory.mktemp("codewords") / "sample.cw"
    write_codewords(path, [Local(catalogue.fallback).encode(indoor[:3], 200, target_nmse_db=-12)])
    return path


@pytest.mark.parametrize(
    ("name", "bits", "target"), [("transnet-indoor-16", 301, None), ("paths", 99, -6)]
)
def test_a_file_is_the_bits_and_a_small_header(tmp_path, catalogue, indoor, name, bits, target):
    codewords = Local(catalogue.codecs_named(name)[0]).encode(indoor, bits, target_nmse_db=target)
    write_codewords(tmp_path / "a", [codewords[:101], codewords[101:]])
    assert 0 < (tmp_path / "a").stat().st_size - codewords.total_bits / 8 < 200
    assert read(tmp_path / "a").header == codewords.header
    np.testing.assert_array_equal(read(tmp_path / "a").packed, codewords.packed)


def test_every_flipped_bit_and_every_cut_is_refused(sample_file, tmp_path):
    content = sample_file.read_bytes()
    for place in range(len(content)):
        flipped = content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        for damaged in (flipped, content[:place]):
            (tmp_path / "a").write_bytes(damaged)
            with pytest.raises(InvalidInputError, match=r"damaged|not a codeword file"):
                read(tmp_path / "a")


@given(
    field=st.sampled_from(list(StoredHeader.model_fields)),
    value=JSON_VALUES,
    tail=st.binary(max_size=40),
)
def test_a_strange_header_under_a_good_checksum_gives_an_error_or_csi(
    sample_file, catalogue, field, value, tail
):
    content = sample_file.read_bytes()
    end = 11 + int.from_bytes(content[7:11], "little")
    text = json.dumps(json.loads(content[11:end]) | {field: value}).encode()
    body = content[:7] + len(text).to_bytes(4, "little") + text + (tail or content[end:-4])
    (path := sample_file.with_name("strange")).write_bytes(
        body + zlib.crc32(body).to_bytes(4, "little")
    )
    try:
        codewords = read(path)
        assert np.isfinite(LocalCodec(catalogue, None).decode(codewords)).all()
    except MimolinkError as error:
        assert len(str(error)) > 20

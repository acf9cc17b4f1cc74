"""Whatever a parser is given, it gives a finite result or one of our errors.

To look further, and with numba's bounds checks, give an empty NUMBA_CACHE_DIR and:
NUMBA_BOUNDSCHECK=1 pytest tests/test_parsers.py --hypothesis-profile long
"""

import io
import json
import shutil
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import noise

from mimolink.csi.codecs.codeword_file import CodewordFile, StoredHeader
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.coding.archive import to_npz
from mimolink.csi.compose.site.codec import SiteCodec
from mimolink.csi.compose.tracking.ends import decoding
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import MimolinkError, OutOfStepError
from mimolink.image.photo import digital
from mimolink.image.photo.allocation import Stack
from mimolink.image.symbol_files import SymbolHeader, open_recording, read_header, write_symbols
from mimolink.link import images, sdr
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime.folder import ModelFolder

STORED = Path(__file__).parent / "stored/format-2"
SITES = STORED / "site/models"
FILES = sorted(STORED.rglob("*.cw"))

seeds = st.integers(0, 2**32)
numbers = st.sampled_from([-1, 0, 1, 2, 3, 4, 5, 13, 32, 33, 64, 300, 4096, 10**6, 2**63, 10**400])
scalars = st.none() | st.booleans() | numbers | st.floats() | st.text(max_size=4)
values = scalars | st.lists(scalars, max_size=4)


def joined(words, by=","):
    return st.lists(st.sampled_from(words.split(" ")), min_size=1, max_size=7).map(by.join)


AXES = "sample time ue part angle delay subcarrier antenna row column polarisation sionna  ²"
TEXTS = {
    "axes": joined(AXES) | st.sampled_from(["sionna", "deepmimo", "nr-toolbox"]),
    "panel": joined("0 1 2 4 8 999 ²", "x"),
    "subcarriers": joined("fft 0 1 -4..3 0..7 7..0 -4..-1 1..4 0..999999:9 1..8:0 .. ²"),
    "shape": joined("-1 0 1 2 4 8 99999999999999999999 ²"),
    "dtype": st.sampled_from(["int8", "int16", "complex64", "complex128", "O"]),
    "domain": st.sampled_from(["frequency", "angle-delay"]),
}


@contextmanager
def refused_or_right():
    try:
        yield
    except MimolinkError as error:
        assert len(str(error)) > 20


def any_bytes(seed, *shape):
    """Random, and from some point on perhaps all zeros or all ones."""
    rng = np.random.default_rng(seed)
    packed = rng.integers(0, 256, shape, np.uint8)
    if seed % 3:
        packed[..., rng.integers(shape[-1]) :] = 255 * (seed % 3 - 1)
    return packed


def decoded(catalogue, path):
    stored = CodewordFile.open(path)
    decode = decoding(catalogue.decoding(stored.header))
    return np.concatenate([decode(block.packed) for block in stored.blocks()])


@pytest.fixture(scope="module")
def sites():
    return Catalogue(SITES, "cpu")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@st.composite
def layouts(draw):
    panel = Panel.parse(draw(st.sampled_from(["1x1x1", "1x3x1", "2x2x1", "2x4x2", "1x32x1"])))
    rows, antennas = draw(st.sampled_from([1, 2, 13, 52, 64])), int(np.prod(panel))
    if draw(st.booleans()):
        return Layout((draw(st.sampled_from([1, 2, 4])), antennas, rows), panel=panel)
    nulls = {"null_rows": (0,) * (rows > 1), "dead_antennas": (1,) * (antennas > 2)}
    grid = draw(st.none() | st.just(Grid(tuple(row + row // 5 for row in range(rows)), **nulls)))
    return Layout((draw(st.sampled_from([1, 2, 4])), rows, antennas), Domain.FREQUENCY, panel, grid)


@pytest.mark.parametrize("name", ["paths", "etype2", "type1"])
@given(
    layout=layouts(),
    bits=st.sampled_from([None, 12, 17, 48, 64, 300, 2000]),
    rank=st.sampled_from([None, 1, 2, 3, 4, "auto"]),
    track=st.booleans(),
    seed=seeds,
)
def test_any_bits_are_a_codeword(catalogue, name, layout, bits, rank, track, seed):
    with refused_or_right():
        coding = Coding(name, bits, precoders=rank and Precoders(rank), track=track)
        (codec, header), state = catalogue.plan(layout, coding), None
        for report in any_bytes(seed, 12 if track else 2, 1, header.row_bytes):
            if track:  # an update or not, but in its turn
                number = (state.memory.reports - 1) % 7 + 1 if state else 0
                report[0, 0] = report[0, 0] & (0x8F if state else 0x0F) | number << 4
            with suppress(OutOfStepError):
                _, recovered, state = codec.unpack_next(report, header, state)
                assert np.isfinite(recovered).all()


@given(
    path=st.sampled_from(FILES),
    field=st.sampled_from([None, *StoredHeader.model_fields]),
    data=st.data(),
    seed=seeds,
)
def test_any_codeword_file_under_a_good_checksum(sites, scratch, path, field, data, seed):
    """A field is strange, or another file's."""
    content, other = (p.read_bytes() for p in (path, data.draw(st.sampled_from(FILES))))
    (header, body), (others, _) = _parts(content), _parts(other)
    if field:
        header[field] = data.draw(values | st.just(others.get(field)) | TEXTS.get(field, values))
    text = json.dumps(header).encode()
    content = content[:7] + len(text).to_bytes(4, "little") + text
    content += body if field and seed % 2 else any_bytes(seed, len(body)).tobytes()
    (scratch / "a.cw").write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    with refused_or_right():
        assert np.isfinite(decoded(sites, scratch / "a.cw")).all()


def _parts(content):
    end = 11 + int.from_bytes(content[7:11], "little")
    return json.loads(content[11:end]), content[end:-4]


CHANGES = {
    "cut": lambda array: array[1:],
    "empty": lambda array: array[:0],
    "narrow": lambda array: array[..., :1],
    "flat": np.ravel,
    "scalar": lambda array: array.flat[0],
    "real": lambda array: array.real.astype(float),
    "text": lambda array: array.astype("S4"),
    "zeros": np.zeros_like,
    "negative": np.negative,
    "large": lambda array: array + 2**40,
    "huge": lambda array: array * 2**24,
    "absent": lambda array: None,
}


@given(name=st.sampled_from(["roof", "link"]), change=st.sampled_from([*CHANGES]), data=st.data())
def test_any_site_archive(name, change, data):
    """The store turns what a loader raises into an error that names the folder."""
    folder, stored = (
        ModelFolder.open(SITES / name),
        CodewordFile.open(SITES.with_name(f"{name}.cw")),
    )
    files = folder.read()
    file = data.draw(st.sampled_from([file for file in files if files[file]]))
    arrays = dict(np.load(io.BytesIO(files[file])))
    key = data.draw(st.sampled_from(sorted(arrays)))
    files[file] = to_npz(arrays | {key: CHANGES[change](arrays[key])})
    try:
        codec = SiteCodec(name, folder.manifest.spec, files, PathCodec(), {})
    except (ValueError, TypeError, IndexError, MimolinkError):
        return
    with refused_or_right():
        csi = noise(2, *stored.header.layout.shape)
        packed = np.vstack(
            [codec.pack(csi, stored.header), any_bytes(0, 4, stored.header.row_bytes)]
        )
        assert np.isfinite(codec.unpack(packed, stored.header)).all()


@given(data=st.data(), value=values | TEXTS["panel"] | TEXTS["subcarriers"])
def test_any_site_manifest(scratch, data, value):
    folder = shutil.copytree(SITES / "roof", scratch / "models/roof", dirs_exist_ok=True)
    manifest = json.loads((folder / "manifest.json").read_text())
    spec, curve = manifest["spec"], manifest["validation"]
    record = data.draw(st.sampled_from([manifest, spec, spec["array"], curve]))
    record[data.draw(st.sampled_from(sorted(record)))] = value
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with refused_or_right():
        assert np.isfinite(decoded(Catalogue(folder.parent, "cpu"), STORED / "site/roof.cw")).all()


@example(options={}, shape=[2], suffix=".npy", dtype="f4")
@given(
    options=st.fixed_dictionaries({}, optional=TEXTS),
    shape=st.lists(st.sampled_from([1, 2, 4, 8]), min_size=1, max_size=6),
    suffix=st.sampled_from([".npy", ".sc16", ".cfile", ".bin"]),
    dtype=st.sampled_from(["c8", "f4", "i2"]),
)
def test_any_options_for_any_file(scratch, options, shape, suffix, dtype):
    array, path = 9 * noise(*shape), scratch / f"a{suffix}"
    array = (array if dtype == "c8" else array.real).astype(dtype)
    if suffix == ".npy":
        np.save(path, array)
        options = {key: text for key, text in options.items() if key not in ("shape", "dtype")}
    else:
        array.tofile(path)
    with refused_or_right():
        source = CsiSource.open(path, **options)
        assert np.isfinite(source.arrangement.restore(source.read())).all()


@pytest.fixture(scope="module")
def sent(catalogue, photograph):
    image = photograph[:40, :50]
    codec = catalogue.images.models(None, None, image.shape)[0]
    known = images.KnownChannel(np.eye(2, dtype=np.complex64)[None], 10)
    return codec, images.encode_in_parts(codec, image, known)


@given(data=st.data(), value=values | st.sampled_from(["ci8", "cu16_be", "rf32_le", [[[[1, 0]]]]]))
def test_any_sigmf_recording_of_symbols(catalogue, sent, scratch, data, value):
    write_symbols(path := scratch / "a.sigmf-meta", sent[1])
    meta = json.loads(path.read_text())
    record, keys = data.draw(
        st.sampled_from(
            [
                (meta, [*meta]),
                (meta["global"], [*meta["global"], "core:trailing_bytes", "core:offset"]),
                (meta["captures"][0], ["core:sample_start", "core:header_bytes"]),
                *[(meta["global"]["mimolink:image"], [*SymbolHeader.model_fields])] * 3,
            ]
        )
    )
    record[data.draw(st.sampled_from(keys))] = value
    path.write_text(json.dumps(meta))
    with refused_or_right():
        encoded, amplitude = read_header(path)
        recording = open_recording(path, encoded.channel.shape[1], amplitude)
        codec = catalogue.images.with_id(encoded.model_id, encoded.model, str(encoded.ratio))
        assert sdr.decode_recording(codec, encoded, recording).image.shape == encoded.shape


@given(seed=seeds, length=st.sampled_from([48, 400, 4000]))
def test_any_digital_layer_under_a_good_crc(sent, seed, length):
    codec, encoded = sent
    with pytest.MonkeyPatch.context() as patch:
        bits = np.unpackbits(any_bytes(seed, length // 8))
        patch.setattr(digital, "extract", lambda *_: (bits, Stack(80, (1,), 0)))
        assert images.decode_in_parts(codec, encoded, encoded.symbols).image.shape == encoded.shape

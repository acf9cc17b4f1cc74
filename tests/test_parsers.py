"""Whatever a parser is given, it gives a finite result or one of our errors.

To look further, and with numba's bounds checks, give an empty NUMBA_CACHE_DIR and:
NUMBA_BOUNDSCHECK=1 pytest tests/test_parsers.py --hypothesis-profile long
"""

import io
import json
import shutil
import zlib
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import noise

from mimolink.csi.codecs.codeword_file import CodewordFile, StoredHeader
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.nesting import parse_nesting
from mimolink.csi.codecs.paths.codec import PathCodec
from mimolink.csi.codecs.quantity import CHANNEL, Precoders
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.coding.archive import to_npz
from mimolink.csi.compose.site.codec import SiteCodec
from mimolink.csi.compose.tracking.codec import TRACKER
from mimolink.csi.compose.tracking.ends import decoding
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Domain, Layout, Panel
from mimolink.errors import InvalidInputError, MimolinkError, OutOfStepError
from mimolink.image.photo import digital
from mimolink.image.photo.allocation import LINK_BITS, MOST_WORDS, Stack
from mimolink.image.symbol_files import SymbolHeader, open_recording, read_header, write_symbols
from mimolink.link import images, sdr
from mimolink.link.dataset import Attributes, read_dataset
from mimolink.registry.catalogue import Catalogue
from mimolink.rpc.messages import get_received, put_received
from mimolink.runtime.folder import ModelFolder
from mimolink.uplink.adaptation import SCHEMES
from mimolink.uplink.streams import StreamReceiver
from mimolink.v1 import csi_pb2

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


@example(names="type1", wrappers=[TRACKER], quantity=CHANNEL, slack=0, seed=0)
@given(
    names=st.sampled_from(["paths", "type1", "etype2-doppler", "type1+paths", "paths+paths"]),
    wrappers=st.lists(st.sampled_from(["crc6", "crc24", "crc7", "periodic", TRACKER]), max_size=3),
    quantity=st.sampled_from([CHANNEL, Precoders(1), Precoders(1), Precoders("auto")]),
    slack=st.sampled_from([0, 0, 0, 0, -1, 1, 10**6]),
    seed=seeds,
)
def test_any_nesting_of_real_codecs(catalogue, names, wrappers, quantity, slack, seed):
    """In any order, and mostly with the bits that each wrapper takes."""
    layout, modes = Layout((2, 52, 8), Domain.FREQUENCY, Panel(2, 4, 1)), []
    with refused_or_right():
        for name in names.split("+"):
            coding = Coding(name, 200, precoders=Precoders(1), track=name == "etype2-doppler")
            header = catalogue.plan(layout, coding).header
            modes.append(header.nesting.report if coding.track else header.as_nested)
        ids = [f"{mode.nesting.id}:{mode.bits}" for mode in modes]
        text = "+".join(ids) if len(modes) > 1 else modes[0].nesting.id
        bits = max(mode.bits for mode in modes) + len(modes) - 1
        for wrapper in wrappers:
            text = f"{wrapper}/{bits}/{text}"
            bits += {"periodic": 2, TRACKER: 4}.get(wrapper) or int(wrapper[3:])
        header = Header(parse_nesting(names, text), layout, bits + slack, quantity=quantity)
        packed = any_bytes(seed, 3, header.row_bytes)
        packed[0] = 0  # which passes a CRC, and starts a sequence
        assert np.isfinite(decoding(catalogue.decoding(header))(packed)).all()


SIZES = st.sampled_from([0, 1, 2, 4, 6, 11, 12, 20, 64, 65, 2000, 2**31])
REALS = st.sampled_from([1e-30, 2e-6, 0.5, 1 - 1e-9, 9e5]) | st.floats(width=32)
FORMAT = {"scheme": st.sampled_from([*SCHEMES]), "analogue_power": REALS, "expected_error": REALS}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scheme", ["separate", "joint"])
@given(
    field=st.sampled_from([None, *csi_pb2.SymbolFormat.DESCRIPTOR.fields_by_name]),
    precoders=st.sampled_from([None, Precoders(1)]),
    track=st.booleans(),
    gains=st.lists(st.sampled_from([1, 1, 0, -1, 1e-30, 1e7, 1e30]), min_size=2, max_size=2),
    variance=st.sampled_from([0, 1e-40, 0.1, 0.1, 1e38, np.inf, np.nan]),
    data=st.data(),
)
def test_any_message_of_symbols(catalogue, scheme, field, precoders, track, gains, variance, data):
    """Real reports, so that their CRCs pass, with one strange field and at any scale."""
    coding = Coding("paths", precoders=precoders, track=track, uplink=Uplink(64, 10, scheme=scheme))
    sender, message = catalogue.scheme(Layout((8, 8)), coding), csi_pb2.Symbols()
    sent = sender.transmission(sender.transmit(noise(2, 8, 8)))
    put_received(message, sent, sent.symbols * np.float32(gains)[:, None], np.array([variance]))
    if field:
        setattr(message.format, field, data.draw(FORMAT.get(field, SIZES)))
    with refused_or_right():
        arrived, variances = get_received(message)
        receiver = catalogue.receiving(arrived.header, arrived.format)
        receiver = StreamReceiver(receiver) if track else receiver
        assert np.isfinite(receiver.receive(arrived.symbols, variances).csi).all()


def test_symbols_of_precoders_under_a_channels_header_are_refused(catalogue):
    layout = Layout((52, 8), Domain.FREQUENCY, Panel(2, 4, 1))
    sender = catalogue.scheme(layout, Coding("type1", uplink=Uplink(64, 10)))
    with pytest.raises(InvalidInputError, match="mix channels and precoders"):
        catalogue.receiving(replace(sender.plan.header, quantity=CHANNEL), sender.format)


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


@given(
    nulls=joined("none 0 1 7 8 -1 0..7 6..1:2 1:3 [2 3] 0..999999 .. ²", ",")
    | joined("0 2..4 7")
    | st.text(max_size=6)
)
def test_any_nulls(nulls):
    csi = noise(2, 8, 4)
    with refused_or_right():
        source = CsiSource.of(csi, axes="sample,subcarrier,antenna", nulls=nulls)
        live = source.layout.grid_or_plain.live(4)
        np.testing.assert_array_equal(source.read(), csi * live)
        assert live.any()


DATASET = {"pairing_id": 16 * "a", "n1": 2, "n2": 1, "rank": 1, "payloads": "12x2"}


@given(change=st.sampled_from([*CHANGES]), value=values, data=st.data())
def test_any_exchanged_dataset(scratch, change, value, data):
    arrays = {"target_csi": noise(4, 3, 4, 1), "latents": np.full((4, 1, 12), 0.3)}
    key = data.draw(st.sampled_from([*arrays] * 4 + [*Attributes.model_fields]))
    with h5py.File(path := scratch / "a.h5", "w") as file, np.errstate(invalid="ignore"):
        file.attrs.update(DATASET)
        for name, array in arrays.items():
            if (array := CHANGES[change](array) if name == key else array) is not None:
                file[name] = array
        with suppress(TypeError, ValueError):  # HDF5 cannot hold it
            file.attrs[key] = value
    with refused_or_right():
        attributes, targets, latents = read_dataset(path)
        assert targets.size and targets.shape[2:] == (np.prod(attributes.panel), attributes.rank)
        assert np.isfinite(targets).all() and latents.shape[:2] == (len(targets), attributes.rank)


@pytest.mark.parametrize(("samples", "subbands"), [(0, 3), (4, 0), (2**50, 3)])
def test_a_dataset_that_is_empty_or_past_any_memory_is_refused(scratch, samples, subbands):
    with h5py.File(path := scratch / "a.h5", "w") as file:
        file.attrs.update(DATASET)
        file.create_dataset("target_csi", (samples, subbands, 4, 1), np.complex64)
        file.create_dataset("latents", (samples, 1, 12), np.float32)
    with pytest.raises(InvalidInputError):
        read_dataset(path)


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


DAMAGE = {
    "cut": lambda samples, at: samples[:at],
    "late": lambda samples, at: samples[at:],
    "overflow": lambda samples, at: np.delete(samples, slice(at, at + 333), 0),
    "silence": lambda samples, at: samples * (np.arange(len(samples)) < at)[:, None],
    "padded": lambda samples, at: np.pad(samples, [(4 * at, at), (0, 0)]),
    "spike": lambda samples, at: samples + 1e8 * (np.arange(len(samples)) == at)[:, None],
    "dead antenna": lambda samples, _: samples * np.arange(samples.shape[1]),
    "one antenna twice": lambda samples, _: samples[:, [0] * samples.shape[1]],
    "no Q": lambda samples, _: samples.real,
    "one bit": lambda samples, _: np.sign(samples.real) + 1j * np.sign(samples.imag),
    "constant": lambda samples, _: np.ones_like(samples),
    "huge": lambda samples, _: 1e25 * samples,
    "tiny": lambda samples, _: 1e-25 * samples,
}


@pytest.mark.parametrize("name", ["bursts/photo-burst.cs8", "images-waveform-2/photograph.sc16"])
@settings(max_examples=settings().max_examples // 6)
@given(damage=st.sampled_from([*DAMAGE]), share=st.floats(0, 1))
def test_any_damage_to_a_radios_recording(catalogue, name, damage, share):
    encoded, amplitude = read_header(STORED / name)
    samples = open_recording(STORED / name, encoded.channel.shape[2], amplitude)[:]
    samples = DAMAGE[damage](samples, max(int(share * len(samples)), 1)).astype(np.complex64)
    codec = catalogue.images.with_id(encoded.model_id, encoded.model, str(encoded.ratio))
    with refused_or_right():
        heard = sdr.decode_recording(codec.for_waveform(encoded.waveform), encoded, samples)
        assert heard.image.shape == encoded.shape
        assert np.isfinite([value for value in heard.measured if value is not None]).all()


@given(
    seed=seeds,
    length=st.sampled_from([48, 400, 4000]),
    ends=st.lists(st.integers(1, 2**LINK_BITS - 1), min_size=1, max_size=MOST_WORDS),
)
def test_any_digital_layer_under_a_good_crc(sent, seed, length, ends):
    codec, encoded = sent
    with pytest.MonkeyPatch.context() as patch:
        bits = np.unpackbits(any_bytes(seed, length // 8))
        patch.setattr(digital, "extract", lambda *_: (bits, Stack(80, tuple(ends), 0)))
        assert images.decode_in_parts(codec, encoded, encoded.symbols).image.shape == encoded.shape

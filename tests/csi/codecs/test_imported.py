"""Users' own networks: the convention is found, the bits are counted, and faults are refused."""

import numpy as np
import onnx
import pytest
from autoencoders import Autoencoder, parts, peak_images, save_graph
from support import Local, copy_model, nmse_db, noise, to_frequency

import mimolink
from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.imported.fitting import fit_network
from mimolink.csi.codecs.imported.onnx_file import OnnxFile
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, MimolinkError

VALUES = 48
LAYOUT = Layout((8, 4))


@pytest.fixture(scope="module")
def csi():
    """(600, 8 angles, 4 taps) of rank 20 and a little noise, with levels that spread over 6 dB."""
    spans = noise(600, 20) * 0.85 ** np.arange(20)
    channels = (spans @ noise(20, 32, seed=1) + 0.1 * noise(600, 32, seed=2)).reshape(600, 8, 4)
    return (channels * 2 ** np.random.default_rng(3).random((600, 1, 1))).astype(np.complex64)


@pytest.fixture(scope="module")
def network(csi):
    return Autoencoder(peak_images(csi), VALUES, offset=0.5)


def imported(paths, csi, layout=LAYOUT):
    """The codec, fitted on all but the last 100 samples, and its float NMSE on those."""
    fit = fit_network(*map(OnnxFile, paths), csi[:-100], csi[-100:], layout)
    return Local(ImportedCodec("own", fit.spec, fit.files, {})), fit.float_nmse_db


def error_db(codec, csi, bits=None, **options):
    options.setdefault("domain", "angle-delay")
    return nmse_db(csi, codec.decode(codec.encode(csi, bits, **options)))


def unit_norm(csi):
    return csi / np.linalg.norm(csi, axis=(1, 2), keepdims=True)


def flat(inputs):
    return inputs.reshape(len(inputs), -1)


CONVENTIONS = {
    "CsiNet": (peak_images, 0.5, {"axes": ("part", "angle", "delay"), "offset": 0.5}),
    "zero-centred": (lambda h: peak_images(h, 1), 0, {"offset": 0}),
    "Keras": (
        lambda h: np.moveaxis(peak_images(h), 1, -1),
        0.5,
        {"axes": ("angle", "delay", "part")},
    ),
    "flat, delay first": (
        lambda h: flat(peak_images(h).mT),
        0.5,
        {"axes": ("part", "delay", "angle")},
    ),
    "tokens": (
        lambda h: peak_images(h).transpose(0, 3, 1, 2).reshape(-1, 4, 16),
        0,
        {"axes": ("delay", "part", "angle")},
    ),
    "unit norm": (lambda h: parts(unit_norm(h)), 0, {"scaling": "norm"}),
    "tiny": (lambda h: parts(1e-4 * unit_norm(h)), 0, {"scaling": "norm"}),
    "min-max over the set": (lambda h: parts(h) / 100, 0.42, {}),
    "uncentred, inverse DFT": (
        lambda h: peak_images(np.fft.ifft(np.fft.ifft(np.fft.ifftshift(h, 1), axis=1), axis=1)),
        0.5,
        {"centred": False, "mirrored": True},
    ),
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_the_convention_is_found_and_does_as_well_as_the_true_one(tmp_path, csi, name):
    prepare, offset, found = CONVENTIONS[name]
    inputs = prepare(csi)
    network = Autoencoder(inputs, VALUES, offset)
    codec, float_db = imported(network.save(tmp_path), csi)
    assert codec.spec.convention.model_dump(include=set(found)) == found
    assert float_db < nmse_db(inputs[-100:], network(inputs[-100:])) + 0.1 < -20
    assert error_db(codec, csi[-100:]) == pytest.approx(float_db, abs=0.3)


EXPORTS = {
    "a batch of one": {"batch": 1},
    "a batch of five": {"batch": 5},
    "no batch axis": {"batch": None},
    "float64": {"kind": "double"},
    "float16": {"kind": "float16"},
    "external weights": {"external": True},
    "a latent image": {"latent": [3, 4, 4]},
    "a sigmoid": {
        "encoding": "y = Sigmoid(v)",
        "decoding": "a = Sub(one, x) b = Div(x, a) v = Log(b)",
        "weights": {"one": 1.0},
    },
    "dropout left on": {
        "encoding": "y = Dropout(v, rate, on)",
        "weights": {"rate": 0.5, "on": True},
    },
    "batch normalisation left in training": {
        "encoding": "y, mean, variance = BatchNormalization<training_mode=1>(v, ones, zeros, "
        "zeros, ones)",
        "weights": {"ones": np.ones(VALUES), "zeros": np.zeros(VALUES)},
    },
    "the same, by an old exporter": {
        "encoding": "y, a, b, d, e = BatchNormalization(v, ones, zeros, zeros, ones)",
        "weights": {"ones": np.ones(VALUES), "zeros": np.zeros(VALUES)},
        "opset": 12,
    },
    "attention across the batch": {
        "encoding": "a = ReduceMean<axes=[0]>(v) b = Add(v, a) y = Mul(b, half)",
        "weights": {"half": 0.5},
        "opset": 13,
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_any_export_serves_each_sample_as_it_would_alone(tmp_path, csi, network, name):
    codec, _ = imported(network.save(tmp_path, **EXPORTS[name]), csi)
    inputs = peak_images(csi[-100:])
    assert error_db(codec, csi[-100:]) < nmse_db(inputs, network(inputs)) + 0.3
    together = codec.decode(codec.encode(csi[:7], domain="angle-delay"))
    assert nmse_db(together[3:4], codec.decode(codec.encode(csi[3:4], domain="angle-delay"))) < -50
    assert (codec.spec.encoder_input[0] != -1) == ("across" in name or "no batch" in name)


def test_free_sizes_are_filled_in(tmp_path, csi, network):
    paths = network.save(tmp_path)
    for path in paths:
        model = onnx.load(path)
        for number, dim in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
            dim.dim_param = f"size {number}"
        onnx.save(model, path)
    assert imported(paths, csi)[1] < -20


@pytest.mark.parametrize(
    ("depth", "export"),
    [
        # A straight-through estimator leaves rounding errors in the signs.
        (
            1,
            {"encoding": "s = Sign(v) d = Sub(s, v) y = Add(d, v)", "decoding": "v = Mul(x, step)"},
        ),
        (
            3,
            {
                "encoding": "d = Div(v, step) e = Floor(d) k = Clip(e, low, top) y = Cast<to=7>(k)",
                "decoding": "f = Cast<to=1>(x) h = Add(f, half) v = Mul(h, step)",
                "latent_kind": "int64",
            },
        ),
    ],
)
def test_a_networks_own_quantiser_costs_just_its_bits(tmp_path, csi, depth, export):
    network = Autoencoder(peak_images(csi), 16, offset=0.5)
    weights = {"step": 0.05, "low": -4.0, "top": 3.0, "half": 0.5}
    codec, float_db = imported(network.save(tmp_path, weights=weights, **export), csi)
    full = codec.header(LAYOUT).bits
    assert full == 12 + depth * 16
    assert error_db(codec, csi[-100:]) == pytest.approx(float_db, abs=1e-3)
    assert error_db(codec, csi[-100:], full - 1) < float_db + 0.5 < -1.5


@pytest.mark.parametrize(("entries", "width"), [(256, 8), (600, 10)])
def test_codebook_indices_are_sent_exactly(tmp_path, csi, entries, width):
    network = Autoencoder(peak_images(csi), 16, offset=0.5)
    # In no order, so that a neighbour of an index is no guess at it. The last ones are never used.
    table = np.random.default_rng(0).permutation(np.linspace(-0.3, 0.3, 100))
    halves = network.save(
        tmp_path,
        weights={"table": np.pad(table, (0, entries - 100), constant_values=9), "last": [2]},
        encoding="u = Unsqueeze(v, last) d = Sub(u, table) a = Abs(d) "
        "y = ArgMin<axis=2, keepdims=0>(a)",
        decoding="v = Gather(table, x)",
        latent_kind="int64",
    )
    codec, float_db = imported(halves, csi)
    assert (codec.spec.indices, codec.budgets(LAYOUT)) == (entries, [12 + width * 16])
    assert error_db(codec, csi[-100:]) == pytest.approx(float_db, abs=1e-3)
    junk = np.full((1, (header := codec.header(LAYOUT)).row_bytes), 255, np.uint8)
    assert np.isfinite(codec.unpack(junk, header)).all()
    with pytest.raises(InvalidInputError, match="at least"):
        codec.header(LAYOUT, 11 + width * 16)


def test_a_network_that_needs_the_datas_own_scale_is_sent_none(tmp_path, csi):
    """It adds back what every sample has in common, which no scaled sample would match."""
    csi = 1e-6 * (csi + 3 * noise(1, 8, 4, seed=9))
    network = Autoencoder(parts(csi - csi.mean(0)), VALUES)
    network.offset = parts(csi).mean(0)
    paths = network.save(tmp_path)
    codec, float_db = imported(paths, csi)
    assert (codec.spec.convention.scaling, codec.spec.convention.gain) == ("none", 1)
    assert codec.header(LAYOUT).bits == 8 * VALUES and float_db < -20


def test_every_budget_works_and_more_bits_do_better(tmp_path, csi, network):
    codec, _ = imported(network.save(tmp_path), csi)
    for bits in range(13, 12 + 8 * VALUES + 1):
        assert codec.encode(csi[:1], bits, domain="angle-delay").header.bits == bits
    errors = [error_db(codec, csi[-100:], bits) for bits in (13, 30, 60, 108, 204, 396)]
    assert errors == sorted(errors, reverse=True)
    assert errors[3] < -13  # two bits a value: no scalar quantiser of these values gives 10 dB
    with pytest.raises(InvalidInputError, match="at least 13 bits"):
        codec.header(LAYOUT, 12)


def test_any_scale_silence_and_any_bits(tmp_path, csi, network):
    codec, _ = imported(network.save(tmp_path), csi)
    for factor in (1e-30, 1e30):
        assert error_db(codec, csi[:50] * factor) == pytest.approx(
            error_db(codec, csi[:50]), abs=0.3
        )
    header = codec.header(LAYOUT)
    assert not codec.unpack(codec.pack(0 * csi[:1], header), header).any()
    junk = np.random.default_rng(0).integers(0, 256, (500, header.row_bytes), np.uint8)
    assert np.isfinite(codec.unpack(junk, header)).all()


def test_a_network_of_taps_takes_frequency_responses_and_ue_antennas(tmp_path, csi, network):
    response = to_frequency(csi, 24).reshape(300, 2, 24, 8)
    layout = CsiSource.of(response, domain="frequency").layout
    codec, float_db = imported(network.save(tmp_path), response, layout)
    assert codec.header(layout).bits == 2 * (12 + 8 * VALUES)
    assert error_db(codec, response[-100:], domain="frequency") < float_db + 0.3 < -20
    assert error_db(codec, csi[-200:]) == pytest.approx(float_db, abs=0.3)
    response[..., [0, 12], :] = 0
    assert error_db(codec, response[-100:], domain="frequency", subcarriers="ascending") < -20


def test_a_fixed_batch_is_not_taken_for_more_subcarriers(tmp_path, csi, network):
    response = to_frequency(csi, 20)
    layout = CsiSource.of(response, domain="frequency").layout
    assert imported(network.save(tmp_path, batch=5), response, layout)[1] < -20


def test_a_network_of_a_whole_frequency_response(tmp_path, csi):
    response = csi.reshape(-1, 2, 4, 4)
    network = Autoencoder(peak_images(response).transpose(0, 1, 4, 2, 3), VALUES)
    layout = CsiSource.of(response, axes="sample,ue,subcarrier,antenna").layout
    codec, float_db = imported(network.save(tmp_path), response, layout)
    assert codec.spec.convention.axes == ("part", "antenna", "ue", "subcarrier")
    assert codec.header(layout).bits == 12 + 8 * VALUES and float_db < -20
    with pytest.raises(InvalidInputError, match="takes 2 UE antennas by 4 subcarriers by 4 ant"):
        codec.header(LAYOUT)


def test_what_is_no_pair_for_this_csi_is_refused(tmp_path, csi, network):
    def other(name, inputs, values, **export):
        (folder := tmp_path / name).mkdir()
        return Autoencoder(inputs, values, 0.5).save(folder, **export)

    encoder, decoder = network.save(tmp_path)
    unrelated = other("unrelated", peak_images(noise(600, 8, 4)), VALUES)
    (text := tmp_path / "weights.pt").write_bytes(b"PK\x03\x04 not ONNX")
    (empty := tmp_path / "empty.onnx").touch()
    model = onnx.load(encoder)
    model.graph.initializer[1].dims[0] += 1
    onnx.save(model, damaged := tmp_path / "damaged.onnx")
    noisy = {"encoding": "a = RandomNormalLike<scale=0.001>(v) y = Add(v, a)"}
    for paths, message in [
        ((decoder, encoder), "Give the encoder first"),
        ((encoder, other("short", peak_images(csi), 8)[1]), "gives 48 values, but decoder.onnx"),
        ((encoder, other("wide", parts(noise(99, 8, 8)), VALUES)[1]), "but decoder.onnx gives 128"),
        (other("narrow", parts(csi[:, :3]), 8), r"takes \(any, 2, 3, 4\)"),
        ((encoder, unrelated[1]), "does not reconstruct"),
        (unrelated, "does not reconstruct"),  # though a projection keeps three quarters
        (other("noisy", peak_images(csi), VALUES, **noisy), "other results each time"),
        (other("custom", peak_images(csi), 8, encoding="y = Mine(v)"), "cannot run encoder.onnx"),
        ((text, decoder), "weights.pt is not an ONNX file"),
        ((damaged, decoder), "holds a damaged tensor"),
        ((empty, decoder), "must have one input"),
        ((tmp_path, decoder), "is not a file"),
    ]:
        with pytest.raises(MimolinkError, match=message):
            imported(paths, csi)


@pytest.mark.parametrize("location", ["../secret", "{secret}", "link", "linked/secret"])
@pytest.mark.parametrize("place", ["initializer", "subgraph", "sparse"])
def test_a_graph_reads_no_file_outside_its_folder(tmp_path, location, place):
    (secret := tmp_path / "secret").write_bytes(bytes(16))
    (folder := tmp_path / "graphs").mkdir()
    (folder / "link").symlink_to(secret)
    (folder / "linked").symlink_to(tmp_path)
    path = save_graph(folder / "a.onnx", "float[n,4]", "float[n,4]", "y = Add(x, w)", {})
    model = onnx.load(path)
    tensor = onnx.TensorProto(name="w", dims=[4], data_type=1, data_location=1)
    tensor.external_data.add(key="location", value=location.format(secret=secret))
    if place == "sparse":
        model.graph.sparse_initializer.add(values=tensor)
    else:
        graph = model.graph if place == "initializer" else model.graph.node[0].attribute.add().g
        graph.initializer.append(tensor)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InvalidInputError, match="lies outside its folder"):
        OnnxFile(path)


def test_too_few_samples_and_a_folder_of_graphs_are_refused(tmp_path, csi, network):
    paths = network.save(tmp_path)
    with pytest.raises(InvalidInputError, match="at least 100 samples"):
        mimolink.import_model(*paths, csi[:99], tmp_path / "own", domain="angle-delay")
    with pytest.raises(InvalidInputError, match="already holds a model"):
        mimolink.import_model(*paths, csi, tmp_path, name="own", domain="angle-delay")
    assert not (tmp_path / "own").exists()


def test_the_ratio_counts_latent_values_and_the_bits_count_the_scale_too(tmp_path, csi, network):
    codec, _ = imported(network.save(tmp_path), csi)
    assert codec.validated(codec.header(LAYOUT)).values == VALUES
    assert codec.budget(LAYOUT, None) == 8 * VALUES + 12


def test_a_folder_of_models_is_refused_as_a_models_own(tmp_path, csi, network):
    copy_model("transnet-indoor-64", tmp_path / "models" / "a")
    with pytest.raises(InvalidInputError, match=r"Give --out \S*models/NAME"):
        mimolink.import_model(*network.save(tmp_path), csi, tmp_path / "models")


def test_an_unknown_codec_is_pointed_to_the_models_folder():
    with pytest.raises(MimolinkError, match=r"no codec is named 'csinet'.*--models"):
        mimolink.codec("csinet")

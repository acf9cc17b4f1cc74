"""TransNet+'s whole graphs, through the buffers and threads of a GPU, against the CPU's loops."""

import shutil

import numpy as np
import onnx
import pytest
from support import ROOT, Local, nmse_db, noise, to_frequency

import mimolink
from mimolink.csi.codecs.transnet import graphs
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.coding.quantiser import Quantiser
from mimolink.csi.signal.layout import Layout
from mimolink.registry import SHIPPED
from mimolink.registry.catalogue import Catalogue
from mimolink.runtime import sessions
from mimolink.runtime.manifests.transnet import CsiSpec

CHANNEL_MODELS = sorted(path.name for path in SHIPPED.glob("transnet-*door-*"))
HAS_CUDA = sessions.CUDA in sessions.ort.get_available_providers()
DEVICE = "cuda" if HAS_CUDA else "cpu-graphs"
OPSET = '<ir_version: 10, opset_import: ["": 20]>'
LARGEST = np.finfo(np.float32).max


@pytest.fixture(scope="module", autouse=True)
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphs, "LARGE_BATCH", graphs.LARGE_BATCH if HAS_CUDA else 4)
        yield


@pytest.fixture(scope="module")
def bound(small_batches):
    return Catalogue(device=DEVICE)


def assert_twins(loops, whole, csi, bits=None, **options):
    """The same bytes, but for a rare value at the edge of a cell, and the same from those."""
    ours, theirs = (codec.encode(csi, bits, **options) for codec in (loops, whole))
    assert ours.header == theirs.header and (ours.packed == theirs.packed).mean() > 0.995
    for true, recovered in zip(loops.decode(theirs), whole.decode(theirs), strict=True):
        assert nmse_db(true[None], recovered[None]) < -90 if true.any() else not recovered.any()


def twins(catalogue, bound, name="transnet-indoor-16"):
    return (Local(each.codecs_named(name)[0]) for each in (catalogue, bound))


@pytest.mark.parametrize("name", CHANNEL_MODELS)
def test_the_loops_give_the_graphs_bytes_at_any_budget(catalogue, bound, request, name):
    loops, whole = twins(catalogue, bound, name)
    csi, least = request.getfixturevalue(name.split("-")[1]), loops.aligner.least_bits
    for bits, samples in ((None, 19), (least, 1), (loops.spec.bits // 3, 8), (None, 1)):
        assert_twins(loops, whole, csi[:samples], bits, axes="sample,angle,delay")


def test_over_the_whole_range_of_float32(catalogue, bound, indoor):
    unit = indoor[:8] / abs(indoor[:8].view(np.float32)).max((1, 2), keepdims=True)
    scales = np.float32([0, 1e-44, 1e-38, 1e-20, 1e20, 1e37, LARGEST, LARGEST])
    csi = (unit.view(np.float32).clip(-1, 1) * scales[:, None, None]).view(np.complex64)
    csi[7] = np.sign(noise(32, 32).view(np.float32)).view(np.complex64) * LARGEST
    loops, whole = twins(catalogue, bound)
    assert_twins(loops, whole, csi, axes="sample,angle,delay")
    recovered = whole.decode(whole.encode(csi, axes="sample,angle,delay"))
    assert np.isfinite(recovered).all() and nmse_db(csi[2:7], recovered[2:7]) < -22


@pytest.mark.parametrize("subcarriers", [32, 52])
def test_responses_of_several_ue_antennas(catalogue, bound, indoor, subcarriers):
    csi = to_frequency(indoor[:9], subcarriers).reshape(3, 3, -1, 32)
    assert_twins(*twins(catalogue, bound), csi, 1001, axes="sample,ue,subcarrier,antenna")


def test_the_ue_scores_what_the_bs_will_decode(catalogue, bound, indoor):
    loops, whole = twins(catalogue, bound)
    header = loops.header(Layout((32, 32)), 300)
    ours, theirs = (codec.pack_scored(indoor[:5], header) for codec in (loops, whole))
    np.testing.assert_allclose([ours.errors, ours.passed], [theirs.errors, theirs.passed], 1e-3)


def linear_model(spec):
    """The files of a model of this shape, with random weights."""
    values, tokens = spec.latent_values, f"float[batch, {spec.tokens}, {2 * spec.taps}]"
    weights = np.linalg.qr(noise(spec.tokens * 2 * spec.taps, values).real).Q

    def network(ports, steps, weights):
        model = onnx.parser.parse_model(f"{OPSET} g {ports} {steps}")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        return model.SerializeToString()

    order = np.tile(np.arange(spec.bits, dtype=np.uint16) % values, (spec.beams + 1, 1))
    beams = np.minimum(1 + np.arange(spec.bits + 1) // 60, spec.beams).astype(np.uint16)
    quantiser = Quantiser(np.zeros(values, "f"), np.ones((values, 15), "f"), beams, order)
    shape = f"<int64[3] shape = {{0, {spec.tokens}, {2 * spec.taps}}}>"
    return {
        "quantiser.npz": quantiser.to_bytes(),
        "encoder.onnx": network(
            f"({tokens} x) => (float[batch, {values}] y)",
            "{ flat = Flatten(x) y = MatMul(flat, w) }",
            weights,
        ),
        "decoder.onnx": network(
            f"(float[batch, {values}] y) => ({tokens} x) {shape}",
            "{ flat = MatMul(y, w) x = Reshape(flat, shape) }",
            weights.T,
        ),
    }


@pytest.mark.parametrize(
    "shape",
    [
        {"antennas": 7, "taps": 5, "beams": 3},
        {"antennas": 12, "taps": 9, "beams": 4, "shifted": False, "phase_bits": 12},
        {"antennas": 6, "taps": 6, "beams": 0},
        {"antennas": 64, "taps": 12, "beams": 1, "phase_bits": 1},
    ],
)
def test_users_shapes_and_any_bytes(shape):
    spec = CsiSpec(values=28, **shape)
    loops, whole = (
        Local(TransNetCodec("own", spec, linear_model(spec), sessions.Runtime(device), {}))
        for device in ("cpu", DEVICE)
    )
    for bits in (None, 77):
        assert_twins(loops, whole, noise(8, spec.antennas, spec.taps), bits, domain="angle-delay")
    header = loops.header(Layout((spec.antennas, spec.taps)))
    junk = np.random.default_rng(0).integers(256, size=(16, 28), dtype=np.uint8)
    junk[:, 0] = 128  # a scale near one
    assert nmse_db(loops.unpack(junk, header), whole.unpack(junk, header)) < -90


def test_a_users_calibrated_model(tmp_path):
    stored = ROOT / "tests/stored/format-2/nested"
    shutil.copytree(stored / "models/calibrated", tmp_path / "calibrated")
    loops, whole = (mimolink.codec("calibrated", tmp_path, device) for device in ("cpu", DEVICE))
    csi = np.load(stored / "results.npz")["calibrated"]
    assert_twins(loops, whole, csi, axes="sample,subcarrier,antenna")


@pytest.fixture
def loaded(monkeypatch):
    """The graphs that have been put on the device."""
    networks, load = [], sessions.BoundNetwork.load

    def counted(network):
        networks.append(network)
        load(network)

    monkeypatch.setattr(sessions.BoundNetwork, "load", counted)
    return networks


def test_only_the_graphs_in_use_take_the_devices_memory(loaded, indoor):
    codec = mimolink.codec("transnet-outdoor-64", device="cpu-graphs")
    codec.catalogue.warm()
    assert len(loaded) == 2  # the default model's
    codec.encode(indoor[:2], 100), codec.encode(indoor[:2], 200)
    assert len(loaded) == 3


def test_a_tracker_builds_its_state_on_the_cpu(loaded):
    walk = mimolink.generate("indoor", 1, seed=3, steps=4)
    loops, whole = (mimolink.codec("transnet-indoor-64", device=d) for d in ("cpu", "cpu-graphs"))
    codewords = whole.encode(walk, 256, track=True, axes="sample,time,angle,delay")
    station = mimolink.codec(device="cpu-graphs")
    loaded.clear()
    np.testing.assert_array_equal(loops.decode(codewords), station.decode(codewords))
    assert not loaded


def read_cuda_kernels():
    lines = (ROOT / "tests/runtime/cuda_kernels.txt").read_text().splitlines()
    return {name: types for name, *types in (x.split() for x in lines if not x.startswith("#"))}


def nodes_left_to_the_cpu(graph):
    model, kernels = onnx.shape_inference.infer_shapes(graph, strict_mode=True), read_cuda_kernels()
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 20)]
    graph = model.graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    typed = {(node.op_type, types[node.input[node.op_type == "Where"]]) for node in graph.node}
    names = {(op, onnx.TensorProto.DataType.Name(each).lower()) for op, each in typed}
    return {(op, name) for op, name in names if name not in kernels.get(op, ())}


def test_cuda_has_a_kernel_for_every_node(catalogue):
    for model in catalogue.store.models:
        files = model.folder.read()
        every = [content for name, content in files.items() if name.endswith(".onnx")]
        if isinstance(codec := model.loaded, TransNetCodec):
            form = codec.format(codec.spec.bits)
            builds = graphs.encoder_graph, graphs.decoder_graph
            every = [build(codec.aligner, files, form, any_budget=True) for build in builds]
        assert not set().union(*map(nodes_left_to_the_cpu, every)), model.manifest.name


def test_that_check_finds_an_operator_or_a_type_that_cuda_lacks():
    text = f"{OPSET} g (float[2] x) => (int64[1] best) "
    text += "{ angle = Atan(x) whole = Cast<to = 7>(angle) best = ArgMax(whole) }"
    graph = onnx.parser.parse_model(text).SerializeToString()
    assert nodes_left_to_the_cpu(graph) == {("Atan", "float"), ("ArgMax", "int64")}

import numpy as np
import onnx
import pytest

from mimolink.registry import SHIPPED
from mimolink.runtime.fusion import fused
from mimolink.runtime.sessions import CpuNetwork


@pytest.mark.parametrize(
    ("graph", "attentions"),
    [
        ("transnet-indoor-16/encoder.onnx", 2),
        ("transnet-outdoor-64/decoder.onnx", 4),
        ("vit-mimo-12/decoder.onnx", 0),  # its scores have a learned addition
    ],
)
def test_a_fused_graph_gives_what_the_stored_one_gives(graph, attentions):
    stored = (SHIPPED / graph).read_bytes()
    plain, quick = CpuNetwork(stored), fused(stored)
    operators = [node.op_type for node in onnx.load_from_string(quick).graph.node]
    assert operators.count("Attention") == attentions
    assert ("Softmax" in operators) == (not attentions)
    inputs = plain.example(3)
    expected = plain(*inputs)
    np.testing.assert_allclose(CpuNetwork(quick)(*inputs), expected, atol=1e-5 * expected.std())


def test_another_trainers_graph_is_left_alone():
    stored = (SHIPPED / "transnet-indoor-16/encoder.onnx").read_bytes()
    foreign = stored.replace(b"weights/", b"tensors/")
    assert fused(foreign) == foreign != fused(stored)

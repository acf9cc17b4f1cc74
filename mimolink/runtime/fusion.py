"""Rewrites a graph as it loads, into one that gives the same results sooner on a CPU.

On a dozen short tokens, ONNX Runtime spends as long moving values about as multiplying them. The
stored file, and so the model's id, stay as they are. Other trainers' graphs are left alone.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

STORED = "weights/"  # starts the names of the weights in a graph from our trainer
EXPORTED_OPSET, ATTENTION_OPSET = 20, 23  # no operator of those graphs differs between the two
BY_HEAD = [0, 2, 1, 3]  # between (batch, tokens, heads, width) and (batch, heads, tokens, width)
BY_HEAD_TRANSPOSED = [0, 2, 3, 1]


class _NoMatchError(Exception):
    pass


def fused(content: bytes) -> bytes:
    """With each multi-head attention as one operator, and each bias repeated for every token."""
    model = onnx.load_from_string(content)
    opsets = [opset for opset in model.opset_import if not opset.domain]
    is_ours = any(tensor.name.startswith(STORED) for tensor in model.graph.initializer)
    if not is_ours or [opset.version for opset in opsets] != [EXPORTED_OPSET]:
        return content
    graph = _Graph(model.graph)
    for node in model.graph.node:
        for rewrite in (_fuse_attention, _repeat_bias):
            with suppress(_NoMatchError):
                rewrite(graph, node)
    graph.finish()
    opsets[0].version = ATTENTION_OPSET
    return model.SerializeToString()


class _Graph:
    """Look-ups by a value's name, which raise _NoMatchError for what is not there."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._makers = {name: node for node in graph.node for name in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._shapes = {value.name: value.type.tensor_type.shape for value in graph.value_info}

    def maker(self, name: str, operator: str, **attributes: Any) -> NodeProto:
        node = self._makers.get(name)
        if node is None or node.domain or node.op_type != operator:
            raise _NoMatchError
        own = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if any(own.get(key) != value for key, value in attributes.items()):
            raise _NoMatchError
        return node

    def constant(self, name: str) -> np.ndarray:
        """Weights are stored in float16, and cast."""
        if name in self._constants:
            return numpy_helper.to_array(self._constants[name])
        cast = self.maker(name, "Cast", to=onnx.TensorProto.FLOAT)
        return self.constant(cast.input[0]).astype(np.float32)

    def sizes(self, name: str, axes: int) -> list[int]:
        """Of each axis after the batch's."""
        sizes = [axis.dim_value for axis in self._shapes[name].dim] if name in self._shapes else []
        if len(sizes) != axes or not all(sizes[1:]):
            raise _NoMatchError
        return sizes[1:]

    def add_constant(self, name: str, values: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def finish(self) -> None:
        """Drop the nodes that no output needs any more, which ONNX Runtime would still run."""
        nodes, needed = self._graph.node, {output.name for output in self._graph.output}
        for index in reversed(range(len(nodes))):
            if needed.isdisjoint(nodes[index].output):
                del nodes[index]
            else:
                needed.update(nodes[index].input)


def _fuse_attention(graph: _Graph, node: NodeProto) -> None:
    """`node` joins the heads of softmax(scale · query @ keyᵀ) @ value."""
    if node.op_type != "Reshape":
        return
    mixed = graph.maker(graph.maker(node.input[0], "Transpose", perm=BY_HEAD).input[0], "MatMul")
    scaled = graph.maker(graph.maker(mixed.input[0], "Softmax", axis=-1).input[0], "Mul")
    scores, scale = graph.maker(scaled.input[0], "MatMul"), graph.constant(scaled.input[1])
    tokens, heads, width = graph.sizes(node.input[0], 4)

    def unsplit(name: str, order: list[int]) -> str:
        split = graph.maker(graph.maker(name, "Transpose", perm=order).input[0], "Reshape")
        shapes = graph.sizes(split.input[0], 3), graph.sizes(split.output[0], 4)
        if shapes != ([tokens, heads * width], [tokens, heads, width]):
            raise _NoMatchError
        return split.input[0]

    query, key = unsplit(scores.input[0], BY_HEAD), unsplit(scores.input[1], BY_HEAD_TRANSPOSED)
    inputs = [query, key, unsplit(mixed.input[1], BY_HEAD)]
    if scale.size == 1 and scale > 0 and graph.sizes(node.output[0], 3) == [tokens, heads * width]:
        settings = {"q_num_heads": heads, "kv_num_heads": heads, "scale": scale.item()}
        node.CopyFrom(helper.make_node("Attention", inputs, list(node.output), **settings))


def _repeat_bias(graph: _Graph, node: NodeProto) -> None:
    """ONNX Runtime then adds it a sample at a time, and not a token at a time."""
    if node.op_type == "Add" and (bias := graph.constant(node.input[1])).ndim == 1:
        repeated = np.broadcast_to(bias, graph.sizes(node.output[0], 3))
        node.input[1] = graph.add_constant(f"{node.output[0]}/bias", repeated)

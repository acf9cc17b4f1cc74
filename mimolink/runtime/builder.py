"""Writes an ONNX graph as arithmetic: `graph.ArgMax(x @ table + 1.0, axis=1)`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, helper, numpy_helper

BATCH = "batch"  # the one free axis, as in our trainer's networks


def _operator(name: str) -> Callable[["Value", Any], "Value"]:
    return lambda value, other: value.graph.node(name, value, other)


class Value:
    """A tensor in a graph. Beside one, a float is a float64 constant, and an int an int64."""

    def __init__(self, graph: "GraphBuilder", name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__, __matmul__, __gt__ = _operator("Div"), _operator("MatMul"), _operator("Greater")

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.graph.node("Cast", self, to=_element_type(dtype))

    def reshape(self, *sample_shape: int) -> "Value":
        """Each sample of the batch."""
        return self.graph.node("Reshape", self, [0, *sample_shape])

    def sliced(self, axis: int, start: int, stop: int, step: int = 1) -> "Value":
        return self.graph.node("Slice", self, [start], [stop], [axis], [step])

    @property
    def mT(self) -> "Value":
        """Of a batch of matrices."""
        return self.graph.node("Transpose", self, perm=[0, 2, 1])


class GraphBuilder:
    """A graph around a network, whose opset it takes. Each ONNX operator is a method."""

    def __init__(self, name: str, network: bytes) -> None:
        self._network = onnx.load_from_string(network)
        self._graph = helper.make_graph([], name, [], [])
        self._constants: dict[tuple[Any, ...], Value] = {}

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return partial(self.node, operator)

    def node(self, operator: str, *inputs: Value | ArrayLike, **attributes: Any) -> Value:
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in inputs]
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [name], name, **attributes))
        return Value(self, name)

    def constant(self, values: ArrayLike) -> Value:
        array = np.asarray(values)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._constants:
            self._constants[key] = value = Value(self, f"constant_{len(self._constants)}")
            self._graph.initializer.append(numpy_helper.from_array(array, value.name))
        return self._constants[key]

    def input(self, name: str, dtype: DTypeLike, *shape: int | str) -> Value:
        self._graph.input.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Value(self, name)

    def network(self, value: Value) -> Value:
        """Its one output, for this as its one input."""
        inner = compose.add_prefix_graph(self._network.graph, "network/")
        self._graph.node.append(helper.make_node("Identity", [value.name], [inner.input[0].name]))
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        return Value(self, inner.output[0].name)

    def finish(self, value: Value, name: str, dtype: DTypeLike, *shape: int | str) -> bytes:
        """The model, with `value` cast to be its output."""
        element_type, network = _element_type(dtype), self._network
        self._graph.node.append(helper.make_node("Cast", [value.name], [name], to=element_type))
        self._graph.output.append(helper.make_tensor_value_info(name, element_type, shape))
        model = helper.make_model(
            self._graph, ir_version=network.ir_version, opset_imports=network.opset_import
        )
        return model.SerializeToString()


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

"""What lies inside an ONNX graph."""

from collections.abc import Iterator
from typing import Any

import onnx
from onnx.external_data_helper import uses_external_data


def parts(message: Any) -> Iterator[Any]:
    """Every message in it, however deep: in attributes, subgraphs, functions and sparse tensors."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from parts(child)


def external_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """Those whose values lie in other files."""
    return [p for p in parts(model) if isinstance(p, onnx.TensorProto) and uses_external_data(p)]


def check_self_contained(graph: bytes) -> None:
    """ONNX Runtime would look for external weights in the working directory."""
    if external_tensors(onnx.load_from_string(graph)):
        raise ValueError("a graph in it names other files, which its id does not cover")

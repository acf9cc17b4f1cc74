"""A user's ONNX file, made into a graph that stands alone, in float32 and in inference mode."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

from mimolink.core import limits
from mimolink.errors import InvalidInputError, LimitExceededError
from mimolink.runtime.graphs import external_tensors, parts

FLOAT = TensorProto.FLOAT
OTHER_FLOATS = (TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
TYPE_ATTRIBUTES = ("to", "dtype")


class OnnxFile:
    """`dims` are those of its one input, with None for a free one. Its first output counts."""

    def __init__(self, path: Path) -> None:
        self.name, self._model = path.name, _load(path)
        self.changes: set[str] = set()  # in words
        try:
            for part in list(parts(self._model)):
                if _make_float32(part):
                    self.changes.add("converted to float32")
                if isinstance(part, onnx.NodeProto) and _end_training(part):
                    self.changes.add(f"{part.op_type} set for inference")
        except (KeyError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"{self.name} holds a damaged tensor ({str(error)[:100]}). Export it again."
            ) from error
        graph = self._model.graph
        # Old exporters list the weights among the inputs.
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [port for port in graph.input if port.name not in weights]
        if len(inputs) != 1 or not graph.output or not inputs[0].type.tensor_type.shape.dim:
            names = ", ".join(repr(port.name[:32]) for port in inputs[:4]) or "none"
            raise InvalidInputError(
                f"{self.name} must have one input, of a stated shape, and an output. Its inputs "
                f"are: {names}. Export the encoder and the decoder apart, each with one input."
            )
        self._input = inputs[0]
        self.dims = [
            max(dim.dim_value, 0) or None for dim in self._input.type.tensor_type.shape.dim
        ]
        if self._input.type.tensor_type.elem_type != FLOAT:
            self._take_floats()
        del graph.output[1:]
        del graph.value_info[:]  # shapes that would go stale

    def as_exported(self) -> bytes:
        return bytes(self._model.SerializeToString())

    def with_free_batch(self) -> bytes:
        """A guess, which the caller must check: a fixed batch size is also baked into reshapes."""
        model = deepcopy(self._model)
        graph = model.graph
        port = next(port for port in graph.input if port.name == self._input.name)
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
        graph.output[0].type.tensor_type.ClearField("shape")
        constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute[0].name == "value"
        }
        for node in graph.node:
            if node.op_type == "Reshape" and node.input[-1] in constants:
                shape = numpy_helper.to_array(constants[node.input[-1]]).tolist()
                if shape[:1] == self.dims[:1]:
                    node.input[-1] = f"{node.output[0]}/free shape"
                    free = np.array([0, *shape[1:]], np.int64)  # a zero copies the input's size
                    graph.initializer.append(numpy_helper.from_array(free, node.input[-1]))
                    del node.attribute[:]  # allowzero
        return bytes(model.SerializeToString())

    def _take_floats(self) -> None:
        """A decoder of integers or booleans is given the nearest ones."""
        own, tensor = self._input.name, self._input.type.tensor_type
        self._input.name, rounded = f"{own}/float", f"{own}/rounded"
        nodes = self._model.graph.node
        nodes.insert(0, helper.make_node("Cast", [rounded], [own], to=tensor.elem_type))
        nodes.insert(0, helper.make_node("Round", [self._input.name], [rounded]))
        tensor.elem_type = FLOAT


def _load(path: Path) -> onnx.ModelProto:
    """With its external weights read in, so that ONNX Runtime will open no file."""
    if not path.is_file():
        raise InvalidInputError(f"{path} is not a file.")
    size = _within_limit(path.stat().st_size, path)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except Exception as error:  # protobuf's own
        raise InvalidInputError(
            f"{path.name} is not an ONNX file. Export the network with torch.onnx.export, or with "
            "Keras's model.export."
        ) from error
    folder = path.absolute().parent.resolve()
    for tensor in external_tensors(model):
        try:
            stored = external_data_helper.ExternalDataInfo(tensor)
            weights = (folder / stored.location).resolve()
            if not weights.is_relative_to(folder):
                raise ValueError(f"{stored.location[:64]!r} lies outside its folder")
            size = _within_limit(size + (stored.length or weights.stat().st_size), path)
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, RuntimeError, ValueError, onnx.checker.ValidationError) as error:
            raise InvalidInputError(
                f"the weights of {path.name} cannot be read: {error}. Keep their files beside "
                "it, under the names that they were exported with, and not as links."
            ) from error
    return model


def _within_limit(size: int, path: Path) -> int:
    if size > limits.GRAPH_BYTES:
        most = limits.GRAPH_BYTES // limits.MIB
        raise LimitExceededError(f"{path.name} is past the limit of {most} MiB, with its weights.")
    return size


def _make_float32(part: Any) -> bool:
    """ONNX Runtime has few CPU kernels for the other floats."""
    match part:
        case TensorProto():
            values = numpy_helper.to_array(part)  # which checks a tensor of any type
            if part.data_type not in OTHER_FLOATS:
                return False
            with np.errstate(over="ignore"):
                part.CopyFrom(numpy_helper.from_array(values.astype(np.float32), part.name))
        case onnx.TypeProto.Tensor() if part.elem_type in OTHER_FLOATS:
            part.elem_type = FLOAT
        case onnx.AttributeProto() if part.name in TYPE_ATTRIBUTES and part.i in OTHER_FLOATS:
            part.i = FLOAT
        case _:
            return False
    return True


def _end_training(node: onnx.NodeProto) -> bool:
    """Batch normalisation takes its running statistics, and dropout drops nothing."""
    if node.op_type == "BatchNormalization" and node.output[1:]:
        del node.output[1:]
        for attribute in node.attribute:
            if attribute.name == "training_mode":
                attribute.i = 0
    elif node.op_type == "Dropout" and node.input[2:]:
        del node.input[2:]
    else:
        return False
    return True

"""An ONNX graph as a frozen torch module, so that gradients reach its input."""

import math
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from mimolink.errors import InvalidInputError

FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    name: getattr(torch, name.lower())
    for name in (
        *("Abs", "Add", "Cos", "Erf", "Exp", "Greater", "Less", "Log", "MatMul", "Mul", "Neg"),
        *("Pow", "Reciprocal", "Relu", "Sigmoid", "Sin", "Sqrt", "Sub", "Tanh", "Where"),
    )
}


def _reduce(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(
        x: Tensor, given: Any = None, axes: Any = None, keepdims: int = 1, **_: Any
    ) -> Tensor:
        return function(x, axes if given is None else given.tolist(), bool(keepdims))

    return reduce


def _gemm(
    a: Tensor, b: Tensor, c: Any = 0, alpha: float = 1, beta: float = 1, **flips: int
) -> Tensor:
    return (
        alpha * ((a.T if flips.get("transA") else a) @ (b.T if flips.get("transB") else b))
        + beta * c
    )


def _conv(x: Tensor, weight: Tensor, bias: Any = None, group: int = 1, **given: Any) -> Tensor:
    count = x.ndim - 2
    pads = given.get("pads", [0] * 2 * count)
    x = functional.pad(x, [pad for axis in reversed(range(count)) for pad in pads[axis::count]])
    strides, dilations = (given.get(name, [1] * count) for name in ("strides", "dilations"))
    return torch.convolution(
        x, weight, bias, strides, [0] * count, dilations, False, [0] * count, group
    )


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape([n if n or allowzero else x.shape[at] for at, n in enumerate(shape.tolist())])


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Any = None, steps: Any = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for at, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        step = 1 if steps is None else int(steps[at])
        index[at if axes is None else int(axes[at])] = slice(start, end, step)
    return x[tuple(index)]


def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted(axis % (x.ndim + axes.numel()) for axis in axes.flatten().tolist()):
        x = x.unsqueeze(axis)
    return x


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    before = [slice(None)] * (axis % x.ndim)
    return x[(*before, indices if indices.ndim else int(indices))]


def _layer_norm(
    x: Tensor, scale: Tensor, bias: Any = None, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return functional.layer_norm(x, scale.shape, scale, bias, epsilon)


def _batch_norm(x: Tensor, *fitted: Tensor, epsilon: float = 1e-5, **_: Any) -> Tensor:
    scale, bias, mean, variance = fitted
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


OPERATORS: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to, **_: x.to(getattr(torch, helper.tensor_dtype_to_np_dtype(to).name)),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": lambda a, b: a / b if a.is_floating_point() else a // b,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, tuple(shape.tolist()))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "Gelu": lambda x, approximate=b"none": functional.gelu(x, approximate=approximate.decode()),
    "Gemm": _gemm,
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "ReduceMean": _reduce(torch.mean),
    "ReduceSum": _reduce(torch.sum),
    "Reshape": _reshape,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Split": lambda x, sizes=None, axis=0, num_outputs=2: (
        x.chunk(num_outputs, axis) if sizes is None else x.split(sizes.tolist(), axis)
    ),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}


class OnnxModule(nn.Module):
    """Of one input and one output. Its caller checks it against ONNX Runtime."""

    def __init__(self, name: str, graph: bytes) -> None:
        super().__init__()
        model = onnx.load_from_string(graph).graph
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.initializer}
        self.input = next(port.name for port in model.input if port.name not in constants)
        self.output, self.nodes = model.output[0].name, []
        for node in model.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant":
                (value,) = attributes.values()
                is_tensor = isinstance(value, onnx.TensorProto)
                constants[node.output[0]] = numpy_helper.to_array(value) if is_tensor else value
            elif node.op_type in OPERATORS:
                self.nodes.append((node.op_type, [*node.input], [*node.output], attributes))
            else:
                raise InvalidInputError(
                    f"no gradient is known for {node.op_type[:64]}, in {name}. "
                    "Have its vendor write a dataset, and train with --from-dataset."
                )
        # Weights follow the module to its device. Shapes stay on the CPU.
        tensors = {name: torch.tensor(value) for name, value in constants.items()}
        self.shapes = {name: t for name, t in tensors.items() if not t.is_floating_point()}
        self.weights = [name for name in tensors if name not in self.shapes]
        for number, weight in enumerate(self.weights):
            self.register_buffer(f"weight{number}", tensors[weight], persistent=False)

    def forward(self, given: Tensor) -> Tensor:
        weights = {name: self.get_buffer(f"weight{n}") for n, name in enumerate(self.weights)}
        values: dict[str, Any] = {"": None, self.input: given} | self.shapes | weights
        for operator, inputs, outputs, attributes in self.nodes:
            result = OPERATORS[operator](*(values[name] for name in inputs), **attributes)
            values.update(
                zip(outputs, result if isinstance(result, tuple) else [result], strict=False)
            )
        return values[self.output]

"""Networks to ONNX graphs and back. Each weight is stored once, in float16, by its torch name."""

import io
import logging
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from mimolink.errors import MimolinkError
from mimolink.runtime.fusion import STORED
from mimolink.runtime.sessions import CpuNetwork

OPSET = 20
CHECKED_BATCHES = (1, 2, 7, 33)
TOLERANCE = 1e-4


def round_weights(network: nn.Module) -> None:
    """Make the network the one that will be stored."""
    network.half().float().eval()


def export(network: nn.Module, example: Callable[[int], dict[str, Tensor]], output: str) -> bytes:
    """A graph with a free batch size, checked against torch. example: named inputs for a batch."""
    inputs = example(3)  # a batch of one would be taken for a constant
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=[{0: "batch"}] * len(inputs),
            opset_version=OPSET,
            optimize=False,
        )
    if program is None:
        raise MimolinkError("torch exported no graph.")
    graph: bytes = _compact(program.model_proto, network.state_dict()).SerializeToString()
    _check(graph, network, example)
    return graph


def stored_weights(graph: bytes) -> dict[str, Tensor]:
    """The state of the network that a graph was exported from."""
    return {
        tensor.name.removeprefix(STORED): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in onnx.load_from_string(graph).graph.initializer
        if tensor.name.startswith(STORED)
    }


def _compact(model: onnx.ModelProto, weights: dict[str, Tensor]) -> onnx.ModelProto:
    # The weights pose as inputs while the graph is simplified, so that none is folded or renamed.
    inputs = len(model.graph.input)
    constants = [tensor for tensor in model.graph.initializer if tensor.name not in weights]
    del model.graph.initializer[:]
    model.graph.initializer.extend(constants)
    model.graph.input.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, weight.shape)
        for name, weight in weights.items()
    )
    model = onnxscript.optimizer.optimize(model)
    graph = model.graph
    del graph.input[inputs:]
    graph.initializer.extend(
        numpy_helper.from_array(weight.half().numpy(), STORED + name)
        for name, weight in weights.items()
    )
    # ONNX Runtime folds these casts as it loads, and computes in float32.
    casts = [helper.make_node("Cast", [STORED + n], [n], to=TensorProto.FLOAT) for n in weights]
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")  # it holds the paths of the source files
    return model


@torch.no_grad()
def _check(graph: bytes, network: nn.Module, example: Callable[[int], dict[str, Tensor]]) -> None:
    exported = CpuNetwork(graph)
    for batch in CHECKED_BATCHES:
        inputs = example(batch).values()
        expected = network(*inputs).numpy()
        error = np.linalg.norm(exported(*(values.numpy() for values in inputs)) - expected)
        if not error <= TOLERANCE * np.linalg.norm(expected):
            raise MimolinkError(f"the exported graph differs from torch at a batch of {batch}.")

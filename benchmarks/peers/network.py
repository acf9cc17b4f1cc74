"""An ONNX file, or our whole codec, as the peers run it: on one thread, in sub-batches."""

import os
from collections.abc import Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort

SUB_BATCH = 32


def load(path: str, device: str) -> Callable[[np.ndarray], np.ndarray]:
    if not path.endswith(".onnx"):
        return _whole_codec(path, device)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # the server has one core
    session = ort.InferenceSession(path, options, providers=[f"{device.upper()}ExecutionProvider"])

    def run(tokens: np.ndarray) -> np.ndarray:
        if len(tokens) <= SUB_BATCH or device == "cuda":
            return session.run(None, {"tokens": tokens})[0]
        return np.concatenate(
            [run(tokens[at : at + SUB_BATCH]) for at in range(0, len(tokens), SUB_BATCH)]
        )

    return run


def _whole_codec(name: str, device: str) -> Callable[[np.ndarray], np.ndarray]:
    """From CSI as pairs of floats to the codewords' bytes."""
    import mimolink  # noqa: PLC0415 (only one peer can)

    codec = mimolink.codec(name, device=device)
    sample = codec.encode(np.ones((32, 32), np.complex64), domain="angle-delay")
    model, header = codec.catalogue.decoding(sample.header)
    return lambda pairs: model.pack(pairs.view(np.complex64), header).astype(np.float32)

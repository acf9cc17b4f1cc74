"""An ONNX file as the peers run it: on one thread, in sub-batches, with nothing of ours."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort

SUB_BATCH = 32


class Network:
    """From float32 to a row of float32, or of bytes."""

    def __init__(self, path: str, device: str) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1  # the server has one core
        provider, self._on_gpu = f"{device.upper()}ExecutionProvider", device == "cuda"
        self._session = ort.InferenceSession(path, options, providers=[provider])
        (port,), (output,) = self._session.get_inputs(), self._session.get_outputs()
        self._name, self.sample_shape = port.name, tuple(port.shape[1:])
        self.gives_bytes = output.type == "tensor(uint8)"

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) <= SUB_BATCH or self._on_gpu:
            return self._session.run(None, {self._name: rows})[0]
        starts = range(0, len(rows), SUB_BATCH)
        return np.concatenate([self(rows[start : start + SUB_BATCH]) for start in starts])

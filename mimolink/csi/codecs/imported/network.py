"""One half of a user's autoencoder, as a function of rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mimolink.core.arrays import Floats
from mimolink.errors import CodecError
from mimolink.runtime.sessions import CpuNetwork, ort  # type: ignore[attr-defined]

QUIET = ort.RunOptions()
QUIET.log_severity_level = 4  # a failure is raised, and may be only that of a guess at a batch size


class Network(CpuNetwork):
    """It runs on the CPU: any graph may come, and few can be captured as a CUDA graph."""

    def __init__(self, name: str, graph: bytes, shape: tuple[int, ...]) -> None:
        """shape: of its input. Unless that starts with -1, samples go through one at a time."""
        self.name, self.graph, self.shape = name, graph, shape
        with self._blamed():
            super().__init__(graph)

    def __call__(self, rows: Floats) -> Floats:  # type: ignore[override]
        """(samples, values) to (samples, values)."""
        batches = [rows] if self.shape[0] == -1 else rows
        return np.array([self.run(batch) for batch in batches], np.float32).reshape(len(rows), -1)

    def run(self, batch: Floats) -> Floats:
        """The result, in the graph's own shape and type."""
        with self._blamed():
            return self._session.run(None, {self._names[0]: batch.reshape(self.shape)}, QUIET)[0]

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = " ".join(str(error).split())[:400]
            raise CodecError(f"ONNX Runtime cannot run {self.name}: {cause}") from error

"""One half of a user's autoencoder, as a function of rows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.errors import CodecError, SetupError
from mimolink.runtime.sessions import (  # type: ignore[attr-defined]
    CHECKED_ROWS,
    CUDA_BATCHES,
    BoundNetwork,
    CpuNetwork,
    Example,
    Runtime,
    ort,
)

QUIET = ort.RunOptions()
QUIET.log_severity_level = 4  # a failure is raised, and may be only that of a guess at a batch size

log = logging.getLogger(__name__)


class Network(CpuNetwork):
    """Any graph may come, so one that cannot be captured as a CUDA graph stays on the CPU."""

    def __init__(
        self, name: str, graph: bytes, shape: tuple[int, ...], runtime: Runtime | None = None
    ) -> None:
        """shape: of its input. Unless that starts with -1, samples go through one at a time."""
        self.name, self.graph, self.shape, self._runtime = name, graph, shape, runtime
        self._bound: BoundNetwork | None = None
        with self._blamed():
            super().__init__(graph)

    def __call__(self, rows: Float32Array) -> Float32Array:  # type: ignore[override]
        """(samples, values) to (samples, values)."""
        if self._runtime and self._runtime.is_bound_here and self.shape[0] == -1:
            batch = rows.reshape(self.shape)
            example = Example([batch[:CHECKED_ROWS]], {})
            self._bound = self._bound or self._runtime.bind(self.graph, CUDA_BATCHES, example)
            try:
                return self._bound(batch).astype(np.float32).reshape(len(rows), -1)
            except SetupError as error:
                log.warning("%s stays on the CPU: %s", self.name, error)
                self._runtime = None
        return self.on_cpu(rows)

    def on_cpu(self, rows: Float32Array) -> Float32Array:
        batches = [rows] if self.shape[0] == -1 else rows
        return np.array([self.run(batch) for batch in batches], np.float32).reshape(len(rows), -1)

    def run(self, batch: Float32Array) -> Float32Array:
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

"""What both services need for tracked UEs: bounded state for each stream, and its metrics."""

import heapq
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from mimolink.core import limits
from mimolink.errors import LimitExceededError
from mimolink.rpc.server.allowances import Allowance, Task, current_task

State = TypeVar("State")

STREAM_BYTES = 128 * limits.MIB
WORST = 10
SHARING_SECONDS = 1

STREAMS = Gauge("mimolink_tracked_streams", "UEs being tracked.", multiprocess_mode="livesum")
STATE_BYTES = Gauge("mimolink_tracked_bytes", "Their state.", multiprocess_mode="livesum")
RESTARTS = Counter("mimolink_tracking_restarts", "Streams that started afresh.", ["cause"])
AGE = Histogram(
    "mimolink_report_age_seconds",
    "From the time that a report states to its decoding.",
    buckets=[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 5],
)


class StreamStates(Generic[State]):
    """The state of each stream, which its own task asks for, and which ends with that task."""

    def __init__(self, room: Allowance) -> None:
        self._states: dict[Task, State] = {}
        self._room = room

    def __iter__(self) -> Iterator[State]:
        return iter(list(self._states.values()))

    def get(self) -> State | None:
        return self._states.get(current_task())

    def put(self, state: State, size: int) -> State:
        """size: the most bytes that it will take."""
        if size > STREAM_BYTES:
            raise LimitExceededError(
                f"tracking these samples takes {size:,} bytes, and the limit for a stream is "
                f"{STREAM_BYTES:,}. Send fewer subcarriers, or predict fewer periods."
            )
        self._room.take_for_task(size)
        if (stream := current_task()) not in self._states:
            stream.add_done_callback(self._free)
        self._states[stream] = state
        self._publish()
        return state

    def _free(self, stream: Task) -> None:
        del self._states[stream]
        self._publish()

    def _publish(self) -> None:
        STREAMS.set(len(self._states))
        STATE_BYTES.set(self._room.used)


class WorstUes(Collector):
    """The ten named UEs with the largest errors. Workers share theirs through files."""

    errors: dict[str, float] = {}  # noqa: RUF012 (this process's, replaced whole)

    def __init__(self, workers_folder: str | None) -> None:
        self._folder = workers_folder

    @classmethod
    def publish(cls, errors: dict[str, float]) -> None:
        cls.errors = _worst(errors)
        if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            draft = Path(folder, f"{os.getpid()}.draft")
            draft.write_text(json.dumps(cls.errors))
            draft.replace(draft.with_suffix(".worst"))

    def collect(self) -> Iterator[Metric]:
        errors = dict(self.errors)
        for path in Path(self._folder).glob("*.worst") if self._folder else ():
            with suppress(OSError):  # its worker has died
                os.kill(int(path.stem), 0)
                errors |= json.loads(path.read_text())
        about = "The recent NMSE ratio, or 1 - SGCS, of the ten worst named UEs."
        gauge = GaugeMetricFamily("mimolink_worst_ue_error", about, labels=["ue"])
        for name, error in _worst(errors).items():
            gauge.add_metric([name], error)
        yield gauge


def _worst(errors: dict[str, float]) -> dict[str, float]:
    return {name: errors[name] for name in heapq.nlargest(WORST, errors, errors.__getitem__)}

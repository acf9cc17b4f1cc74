"""All that a service has only so much of, under one rule: what does not fit is refused at once."""

import asyncio
import time
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

from mimolink.core import limits
from mimolink.core.parallel import cores
from mimolink.errors import OverloadedError

Task = asyncio.Task[Any]

MOST_CALLS = 2048
MOST_STREAMS = 1024
MOST_SLOW_READS = 32
MOST_HELD_BYTES = 2 * limits.TENSOR_BYTES
MOST_TRACKED_BYTES = 500 * 10**6
LONGEST_WAIT_SECONDS = 1.4  # for work's turn
IDLE_SECONDS = 1  # with no message, after which a stream gives up its room to one that needs it


class Allowances:
    """Those of one process."""

    def __init__(self, most_jobs: int) -> None:
        self.idle_streams = idle = IdleStreams()
        self.calls = Allowance(MOST_CALLS, f"it has {MOST_CALLS} calls")
        self.streams = Allowance(MOST_STREAMS, f"it has {MOST_STREAMS} streams", idle)
        self.slow_reads = Allowance(MOST_SLOW_READS, "too many requests are arriving")
        self.held_bytes = Allowance(MOST_HELD_BYTES, "its queue has no room for more data")
        self.tracked_bytes = Allowance(MOST_TRACKED_BYTES, "it has no room to track a UE", idle)
        self.jobs = Allowance(most_jobs, "its queue is full")
        self.relayed_seconds = Allowance(LONGEST_WAIT_SECONDS * cores(), "its queue is full")


class IdleStreams:
    """The streams that wait for a message. Each is a task, which is cancelled to end it."""

    def __init__(self) -> None:
        self.since: dict[Task, float] = {}  # by time.monotonic, the earliest first

    def end(self, stream: Task) -> None:
        del self.since[stream]
        stream.cancel()

    def end_idlest(self, among: Container[Task]) -> Task | None:
        """None if none of those has been idle for long."""
        latest = time.monotonic() - IDLE_SECONDS
        idlest = next((stream for stream in self.since if stream in among), None)
        if idlest is None or self.since[idlest] > latest:
            return None
        self.end(idlest)
        return idlest


class Allowance:
    """An amount, of which some is taken for a block of code, or for the life of a task."""

    def __init__(self, most: float, cause: str, idle: IdleStreams | None = None) -> None:
        """cause: what a refusal says. idle: streams that give way, in place of a refusal."""
        self.used: float = 0
        self.by_task: dict[Task, float] = {}
        self._most, self._cause, self._idle = most, cause, idle

    def refusal(self) -> OverloadedError:
        return OverloadedError(f"{self._cause}. Try again later.")

    def check(self, amount: float) -> None:
        """Refuse this much more, unless it fits once idle streams have given way."""
        while self.used + amount > self._most:
            if not (ended := self._idle and self._idle.end_idlest(self.by_task)):
                raise self.refusal()
            self._release(ended)

    @contextmanager
    def taking(self, amount: float, force: bool = False) -> Iterator[None]:
        """force: it is never refused, and only holds back others."""
        if not force:
            self.check(amount)
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount

    def queueing(self, amount: float) -> AbstractContextManager[None]:
        """As `taking`, but only what is ahead of it counts against it."""
        self.check(0)
        return self.taking(amount, force=True)

    def take_for_task(self, amount: float) -> None:
        """Until the current task ends, and in place of what it took before."""
        task = current_task()
        self.check(growth := amount - self.by_task.get(task, 0))
        if task not in self.by_task:
            task.add_done_callback(self._release)
        self.by_task[task], self.used = amount, self.used + growth

    def _release(self, task: Task) -> None:
        self.used -= self.by_task.pop(task, 0)


def current_task() -> Task:
    return cast(Task, asyncio.current_task())

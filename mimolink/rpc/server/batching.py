"""Joins the small requests of many clients into one batch, with no timer and no wait when idle."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.codecs.plan import Plan
from mimolink.rpc.server.methods import deadline
from mimolink.rpc.server.reading import let_calls_in
from mimolink.rpc.server.scheduling import SchedulingPolicy

Rows = tuple[Any, ...]  # arrays that share their first axis, or None in place of one
Process = Callable[..., Awaitable[Rows]]

# After so many lone requests we stop waiting for others, except once in so many.
LONE_ENOUGH, LOOK_EVERY = 4, 16
MANY_CLIENTS = 3


@dataclass
class _Batch:
    rows: int = 0
    deadline: float = 0
    members: list[tuple[Rows, asyncio.Future[Rows]]] = field(default_factory=list)
    task: asyncio.Task[None] | None = None


class Batcher:
    """While one batch is computed, requests pile up for the next, so batches grow with the load.

    A large request is a batch already.
    """

    _policy = SchedulingPolicy()

    def __init__(self, process: Process) -> None:
        """process(plan, *arrays) gives arrays with a row for each row that it is given."""
        self._process = process
        self._open: dict[Plan, _Batch] = {}
        self._lone_batches = 0  # in a row

    async def __call__(self, plan: Plan, *arrays: NDArray[Any]) -> Rows:
        rows, most_rows = len(arrays[0]), plan.cost.batchable
        if rows > most_rows:
            return await self._process(plan, *arrays)
        if self._lone_batches >= LONE_ENOUGH and self._lone_batches % LOOK_EVERY:
            self._lone_batches += 1
            return await self._process(plan, *arrays)
        batch = self._open.get(plan)
        if batch is None or batch.rows + rows > most_rows:
            batch = self._open[plan] = _Batch()
            batch.task = asyncio.create_task(self._run(plan, batch))
        result: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        batch.members.append((arrays, result))
        batch.rows += rows
        batch.deadline = max(batch.deadline, deadline.get())
        try:
            return await result
        except asyncio.CancelledError:
            if batch.task and all(other.cancelled() for _, other in batch.members):
                self._close(plan, batch)
                batch.task.cancel()
            raise

    def _close(self, plan: Plan, batch: _Batch) -> None:
        if self._open.get(plan) is batch:
            del self._open[plan]

    async def _run(self, plan: Plan, batch: _Batch) -> None:
        await let_calls_in(lambda: batch.rows, lambda: self._open.get(plan) is batch)
        self._close(plan, batch)
        deadline.set(batch.deadline)
        parts = [arrays for arrays, _ in batch.members]
        self._lone_batches = 0 if parts[1:] else self._lone_batches + 1
        if len(parts) >= MANY_CLIENTS:
            self._policy.favour_event_loop()
        try:
            joined = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
            outputs = await self._process(plan, *joined)
        except Exception as error:
            for _, result in batch.members:
                if not result.done():
                    result.set_exception(error)
            return
        finally:
            batch.task = None
        start = 0
        for arrays, result in batch.members:
            own = slice(start, start := start + len(arrays[0]))
            if not result.done():
                result.set_result(tuple([None if part is None else part[own] for part in outputs]))

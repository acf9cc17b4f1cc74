"""The queue of work: it takes on what can start soon, and refuses the rest at once."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple, Self, TypeVar

from numpy.typing import NDArray

from mimolink.core import cancellation, parallel
from mimolink.core.parallel import cores, lower_thread_priority
from mimolink.csi.codecs.plan import Plan
from mimolink.errors import DeadlineExceededError
from mimolink.rpc.server.allowances import LONGEST_WAIT_SECONDS, Allowances

Result = TypeVar("Result")

SMALL_BYTES = 2**16  # neither counted nor refused: the limit on calls bounds these
JOBS_PER_CORE = 4  # that take turns at once. The others start in order.
LEARNING_SECONDS = 0.5  # of measured work, over which a pool's pace is averaged
MOST_SLOWING = 4  # that one job can teach, since it may only have been stalled
DECODING_SHARE = 0.1  # a guess at decoding's time over encoding's, for codecs that search

_UNCOUNTED = nullcontext()


class Work(NamedTuple):
    """What a request asks of one of the thread pools of `core.parallel`."""

    pool: str
    seconds: float  # on one core, roughly: each pool learns how far off these are
    chunks: int = 1
    in_chunks: bool = False  # whether all of it is done through `in_chunks`

    @classmethod
    def encoding(cls, plan: Plan, samples: int) -> Self:
        cost = plan.cost
        return cls(cost.pool, samples * cost.seconds, -(-samples // cost.chunk), in_chunks=True)

    @classmethod
    def decoding(cls, plan: Plan, samples: int) -> Self:
        _, seconds, chunks, in_chunks = cls.encoding(plan, samples)
        return cls(plan.cost.decoding_pool, seconds * DECODING_SHARE, chunks, in_chunks)

    def in_sequence(self) -> Self:
        """For reports that each build on the last, and so cannot be shared among threads."""
        return self._replace(chunks=1, in_chunks=False)


# Where the current call, if it is a large one, lists the work that it asks for.
asked_work: ContextVar[list[Work] | None] = ContextVar("asked_work", default=None)
# The work that it was admitted for before it was read.
admitted_work: ContextVar[Work | None] = ContextVar("admitted_work", default=None)


class _Pool:
    """The jobs that take turns in one thread pool, each with a thread to hand out chunks."""

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(JOBS_PER_CORE * cores(), "request", lower_thread_priority)
        self.jobs: dict[cancellation.Cancellation, Work] = {}
        self.unread: list[Work] = []  # the likely work of the calls that wait to be read
        self.pace = 1.0  # seconds taken, over seconds expected

    def expected_wait(self, work: Work, unread: Sequence[Work] = ()) -> float:
        """Round robin: a job delays a new one by the new one's own time, and a few chunks."""
        jobs = [*self.jobs.values(), *unread]
        if sum(job.chunks for job in jobs) < cores():
            return 0
        delays = (
            min(job.seconds, work.seconds + (cores() + 1) * job.seconds / job.chunks)
            for job in jobs
        )
        return self.pace * sum(delays) / cores()

    def learn(self, work: Work, seconds: float) -> None:
        weight = min(max(seconds, self.pace * work.seconds) / LEARNING_SECONDS, 1)
        self.pace += weight * (min(seconds / work.seconds, MOST_SLOWING * self.pace) - self.pace)


class Queue:
    """The large requests in hand: the bytes that they hold, and the work that they wait for."""

    def __init__(self, most_jobs: int) -> None:
        self.allowances = Allowances(most_jobs)
        self._pools: dict[str, _Pool] = defaultdict(_Pool)

    def place(self, size: int, force: bool = False) -> AbstractContextManager[None]:
        """Count bytes as held. force: they are in use already, and can only hold back others."""
        return _UNCOUNTED if size <= SMALL_BYTES else self.allowances.held_bytes.taking(size, force)

    def relaying(self, work: Work) -> AbstractContextManager[None]:
        """Count both ends' work as ours, so as not to start much that the other end must refuse."""
        return self.allowances.relayed_seconds.queueing(self._pools[work.pool].pace * work.seconds)

    def admit(self, work: Work, patience: float = LONGEST_WAIT_SECONDS) -> None:
        """Refuse this work, unless it was admitted unread, or could start within `patience`."""
        if (asked := asked_work.get()) is not None:
            asked.append(work)
        self.allowances.jobs.check(1)
        if work != admitted_work.get() and self._pools[work.pool].expected_wait(work) > patience:
            raise self.allowances.jobs.refusal()

    @contextmanager
    def expecting(self, work: Work) -> Iterator[None]:
        """Admit the likely work of a call that waits to be read, behind that of the others."""
        pool = self._pools[work.pool]
        if pool.expected_wait(work, pool.unread) > LONGEST_WAIT_SECONDS:
            raise self.allowances.jobs.refusal()
        pool.unread.append(work)
        try:
            yield
        finally:
            pool.unread.remove(work)

    async def run_codec(
        self,
        work: Callable[[Plan, int], Work],
        function: Callable[..., Result],
        plan: Plan,
        *arrays: NDArray[Any],
    ) -> Result:
        """function(plan, *arrays): on the event loop, if a thread would cost as much as it does."""
        if (samples := len(arrays[0])) <= plan.cost.inline:
            return function(plan, *arrays)
        return await self.run(work(plan, samples), function, plan, *arrays)

    async def run(
        self,
        work: Work,
        function: Callable[..., Result],
        *arguments: Any,
        patience: float = LONGEST_WAIT_SECONDS,
    ) -> Result:
        """Call the function in a thread. It is cancelled when its request is, or expires.

        patience: the longest wait worth having. With no end to it, the work is never refused.
        """
        pool, job, jobs = self._pools[work.pool], cancellation.Cancellation(), self.allowances.jobs
        if patience < math.inf:
            self.admit(work, patience)

        # One chunk needs no thread to hand it out, unless it must first wait for its turn.
        direct = work.in_chunks and work.chunks == 1 and len(pool.jobs) < JOBS_PER_CORE * cores()
        clock = time.perf_counter if direct else time.thread_time

        def timed() -> tuple[Result, float]:
            cancellation.current.set(job)
            cancellation.check()
            started = clock()
            result = function(*arguments)
            return result, job.seconds_in_pools + clock() - started

        def finish(done: asyncio.Future[tuple[Result, float]]) -> None:
            jobs.used -= 1
            del pool.jobs[job]
            if not done.exception():
                pool.learn(work, done.result()[1])

        jobs.used, pool.jobs[job] = jobs.used + 1, work
        threads = parallel.pool(work.pool) if direct else pool.threads
        running = asyncio.get_running_loop().run_in_executor(threads, copy_context().run, timed)
        running.add_done_callback(finish)
        try:
            return (await asyncio.shield(running))[0]  # it counts until its thread has stopped
        except asyncio.CancelledError:
            job.cancel(DeadlineExceededError("the request has ended."))
            raise

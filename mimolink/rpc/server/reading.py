"""Backpressure on what arrives. gRPC reads a message whole, at any size, once it is asked to.

So messages that may be large take turns, and flow control keeps the others at their clients.
"""

import asyncio
import os
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc

from mimolink.errors import OverloadedError
from mimolink.rpc.server.admission import SMALL_BYTES, Queue, Work, admitted_work, asked_work

Context = grpc.aio.ServicerContext[Any, Any]
Callback = Callable[[], None]
Step = Callable[[], Awaitable[None]]

MOST_READS = 4
SLOW_READ_SECONDS = 0.1  # after which a slow or silent sender holds up no others
LONGEST_COUNT_SECONDS = 0.2  # after which a read starts, though calls are still arriving
QUIET_TURNS = 10  # of the event loop


async def let_calls_in(arrived: Callable[[], int], wanted: Callable[[], bool]) -> None:
    """While more are wanted, and their count rises: gRPC hands over one in every few turns."""
    quiet = 0
    while quiet < QUIET_TURNS and wanted():
        before = arrived()
        os.sched_yield()  # to gRPC's own threads, if they share this core
        await asyncio.sleep(0)
        quiet = quiet + 1 if arrived() == before else 0


@dataclass
class Sender:
    """A connection, for as long as it has calls in hand."""

    calls: int = 0
    last_sizes: tuple[int, int] = (0, 0)
    last_asked: deque[list[Work]] = field(default_factory=lambda: deque([[], []], maxlen=2))

    @property
    def likely_work(self) -> Work | None:
        """The lighter of what its last two calls first asked for."""
        if not all(self.last_asked):
            return None
        return min((asked[0] for asked in self.last_asked), key=lambda work: work.seconds)


class CallReader:
    """Reading a large request costs much of what serving it does, so a flood is refused unread.

    Its size and its work are unknown until then, and are guessed from its sender's last two calls.
    """

    def __init__(self, queue: Queue) -> None:
        self._queue, self._usual_turns, self._large_turn = queue, Turns(), Turns(1)
        self._senders: dict[str, Sender] = defaultdict(Sender)
        self._large_calls = 0  # so far

    @contextmanager
    def sender_of(self, context: Context) -> Iterator[Sender]:
        """For the length of a call."""
        sender = self._senders[peer := context.peer()]
        sender.calls += 1
        try:
            yield sender
        finally:
            sender.calls -= 1
            if not sender.calls:
                del self._senders[peer]

    async def read(self, context: Context, sender: Sender) -> Any:
        if (expected := min(sender.last_sizes)) > SMALL_BYTES:
            data = await self._read_large(context, expected, sender.likely_work)
        else:
            data = await self._read_in_turn(self._usual_turns, context)
        sender.last_sizes = sender.last_sizes[1], 0 if data is grpc.aio.EOF else len(data)
        if sender.last_sizes[1] > SMALL_BYTES:
            sender.last_asked.append(asked := list[Work]())
            asked_work.set(asked)
        return data

    async def _read_large(self, context: Context, expected: int, work: Work | None) -> Any:
        """It has a place in the queue while it waits, but loses that if it is slow to arrive."""
        self._large_calls += 1

        def lose_place() -> None:
            nonlocal work
            work = None
            place.close()

        with ExitStack() as place:
            place.enter_context(self._queue.place(expected))
            if work:
                place.enter_context(self._queue.expecting(work))
            data = await self._read_in_turn(
                self._large_turn, context, self._count_the_waiting, lose_place
            )
        admitted_work.set(work)  # a second verdict would make for a slow refusal
        return data

    async def _count_the_waiting(self) -> None:
        """Let pending calls register, so that admission can count them."""
        until = time.monotonic() + LONGEST_COUNT_SECONDS
        await let_calls_in(lambda: self._large_calls, lambda: time.monotonic() < until)

    async def _read_in_turn(
        self,
        turns: "Turns",
        context: Context,
        first: Step | None = None,
        if_slow: Callback | None = None,
    ) -> Any:
        """Refused, if it is slow to arrive and many others are."""
        slow_reads = self._queue.allowances.slow_reads

        def went_slow() -> None:
            if if_slow:
                if_slow()
            try:
                counted.enter_context(slow_reads.taking(1))
            except OverloadedError:
                limit.reschedule(0)

        try:
            with ExitStack() as counted:
                async with asyncio.timeout(None) as limit:
                    return await turns.read(context, first, went_slow)
        except TimeoutError:
            raise slow_reads.refusal() from None


class Turns:
    """A few reads at a time. One that is slow gives up its turn."""

    def __init__(self, reads: int = MOST_READS) -> None:
        self._free = asyncio.Semaphore(reads)

    async def read(
        self, context: Context, first: Step | None = None, if_slow: Callback | None = None
    ) -> Any:
        """first: what to do in its turn, before it is read."""

        def give_up_turn() -> None:
            turn.close()
            if if_slow:
                if_slow()

        with ExitStack() as turn:
            await self._free.acquire()
            turn.callback(self._free.release)
            if first:
                await first()
            timer = asyncio.get_running_loop().call_later(SLOW_READ_SECONDS, give_up_turn)
            turn.callback(timer.cancel)
            return await context.read()

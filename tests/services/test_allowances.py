"""The one rule by which a service admits things."""

import asyncio
import time
from collections import deque
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from mimolink.core.parallel import cores
from mimolink.errors import OverloadedError
from mimolink.rpc.server.admission import Queue, Work
from mimolink.rpc.server.allowances import (
    IDLE_SECONDS,
    LONGEST_WAIT_SECONDS,
    Allowance,
    IdleStreams,
    current_task,
)
from mimolink.rpc.server.reading import SLOW_READ_SECONDS, CallReader, Sender


def test_only_streams_that_are_long_idle_and_hold_the_room_give_it_up():
    idle = IdleStreams()
    room = Allowance(10, "it is full", idle)

    async def stream(amount, idle_for):
        if amount:
            room.take_for_task(amount)
        idle.since[current_task()] = time.monotonic() - idle_for * IDLE_SECONDS
        await asyncio.Event().wait()

    async def crowd():
        streams = [asyncio.create_task(stream(*each)) for each in ((0, 9), (3, 8), (3, 7), (4, -9))]
        await asyncio.sleep(0)
        room.take_for_task(2)
        assert [bool(each.cancelling()) for each in streams] == [False, True, False, False]
        with pytest.raises(OverloadedError, match="it is full"):
            room.take_for_task(7)
        room.take_for_task(6)
        assert room.used == 10 and not streams[3].cancelling()

    asyncio.run(crowd())
    assert room.used == 0


def test_a_slow_machine_relays_less_at_once():
    queue, image = Queue(8), Work("image", 0.7 * LONGEST_WAIT_SECONDS * cores())

    def slower_than_expected():
        started = time.thread_time()
        while time.thread_time() < started + 0.2:
            pass

    with queue.relaying(image), queue.relaying(image):
        asyncio.run(queue.run(Work("image", 0.05), slower_than_expected))
    with queue.relaying(image), pytest.raises(OverloadedError):
        queue.relaying(image)


@pytest.mark.parametrize("arrival_seconds", [0, 2 * SLOW_READ_SECONDS])
def test_a_call_that_was_admitted_unread_is_judged_again_only_if_it_was_slow(arrival_seconds):
    queue, work = Queue(8), Work("paths", 1)
    sender = Sender(1, (2**20, 2**20), deque([[work], [work]]))

    async def arrive():
        if arrival_seconds:
            await asyncio.sleep(arrival_seconds)
        return bytes(2**20)

    async def call():
        await CallReader(queue).read(SimpleNamespace(read=arrive), sender)
        with pytest.raises(OverloadedError):  # with no patience, as if the queue had filled
            queue.admit(work._replace(seconds=2), patience=-1)
        with pytest.raises(OverloadedError) if arrival_seconds else nullcontext():
            queue.admit(work, patience=-1)

    asyncio.run(call())

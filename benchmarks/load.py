"""The load generator. It sends ready-made bytes and parses nothing, to stay the cheap end."""

import asyncio
import gc
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
import psutil

from mimolink.rpc.transport import MESSAGE_OPTIONS

Exchange = Callable[[], Awaitable[bytes]]

WARM_UP_CALLS = 3


@dataclass(frozen=True)
class Way:
    """One way of asking one server for one thing."""

    server: str
    settings: str
    process: psutil.Process
    address: str
    method: str
    streaming: bool
    request: bytes
    samples: int
    is_right: Callable[[bytes], bool]
    policy: int = os.SCHED_OTHER  # of the server's threads

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(member.cpu_times()[:2]) for member in self.family())

    def set_policy(self) -> None:
        for member in self.family():
            with suppress(psutil.NoSuchProcess):  # a peer has passing helpers as it starts
                for thread in member.threads():
                    with suppress(ProcessLookupError):
                        os.sched_setscheduler(thread.id, self.policy, os.sched_param(0))


@dataclass(frozen=True)
class Run:
    samples_per_s: float
    median_ms: float
    p99_ms: float
    server_cpu_us: float  # for each sample
    generator_busy: float  # its share of a core


@asynccontextmanager
async def _clients(way: Way, count: int) -> AsyncIterator[list[Exchange]]:
    """Each on a connection of its own, warmed up, with its reply checked."""
    async with AsyncExitStack() as stack:
        clients = []
        for _ in range(count):
            options = [*MESSAGE_OPTIONS, ("grpc.use_local_subchannel_pool", 1)]
            channel = await stack.enter_async_context(
                grpc.aio.insecure_channel(way.address, options)
            )
            clients.append(_exchange(way, channel))
        for _ in range(WARM_UP_CALLS if way.samples == 1 else 1):
            if not all(map(way.is_right, await asyncio.gather(*(client() for client in clients)))):
                raise RuntimeError(f"{way.server} ({way.settings}) gave a wrong reply")
        yield clients


def _exchange(way: Way, channel: grpc.aio.Channel) -> Exchange:
    if not way.streaming:
        method: Any = channel.unary_unary(way.method)
        return lambda: method(way.request)
    stream: Any = channel.stream_stream(way.method)()

    async def exchange() -> bytes:
        await stream.write(way.request)
        return await stream.read()

    return exchange


async def measure(way: Way, clients: int, seconds: float, rate: float | None = None) -> Run:
    """Clients that send back to back or, with a rate, at fixed times whatever the replies do."""
    latencies: list[float] = []

    async def back_to_back(client: Exchange) -> None:
        while (sent := time.perf_counter()) < started + seconds:
            await client()
            latencies.append(time.perf_counter() - sent)

    async def when_due(client: Exchange, queue: asyncio.Queue[float]) -> None:
        while due := await queue.get():
            await client()
            latencies.append(time.perf_counter() - due)  # with any wait for the reply before

    async def keep_time(queues: list[asyncio.Queue[float]], rate: float) -> None:
        for number in range(int(rate * seconds)):
            while time.perf_counter() < (due := started + number / rate):
                os.sched_yield()  # or our own gRPC threads would wait for milliseconds
                await asyncio.sleep(0)  # timers are too coarse
            queues[number % len(queues)].put_nowait(due)
        for queue in queues:
            queue.put_nowait(0)

    way.set_policy()
    async with _clients(way, clients) as exchanges:
        gc.freeze()  # a full collection here would be charged to the server
        server_cpu, own_cpu, started = way.cpu_seconds(), time.process_time(), time.perf_counter()
        if rate:
            queues: list[asyncio.Queue[float]] = [asyncio.Queue() for _ in exchanges]
            await asyncio.gather(keep_time(queues, rate), *map(when_due, exchanges, queues))
        else:
            await asyncio.gather(*map(back_to_back, exchanges))
        elapsed, busy = time.perf_counter() - started, time.process_time() - own_cpu
        samples, server_cpu = len(latencies) * way.samples, way.cpu_seconds() - server_cpu
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    return Run(samples / elapsed, median, p99, 1e6 * server_cpu / samples, busy / elapsed)

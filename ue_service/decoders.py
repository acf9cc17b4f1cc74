"""Which models every BS replica can decode, so that a rollout may reach either end first."""

import asyncio
import math
import time
from dataclasses import replace

import grpc

from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Layout
from mimolink.registry.catalogue import Catalogue
from mimolink.uplink.schemes import Scheme
from mimolink.v1 import models_pb2, models_pb2_grpc

TIMEOUT_SECONDS = 0.5
MOST_REPLICAS = 64
# How long an answer is trusted: one that lacks a model, one that has them all, and none in time.
LACKING_SECONDS, COMPLETE_SECONDS, SILENT_SECONDS = 0.02, 1.0, 5.0


class BsDecoders:
    """It asks only when a request needs to know, over a channel of its own."""

    def __init__(
        self, channel: grpc.aio.Channel, catalogue: Catalogue, max_nmse_db: float | None
    ) -> None:
        self._catalogue, self._max_nmse_db = catalogue, max_nmse_db
        self._stub = models_pb2_grpc.ModelServiceStub(channel)
        self._ids: frozenset[str] | None = None
        self._asked_at, self._silent_until = -math.inf, -math.inf
        self._asking: asyncio.Task[None] | None = None

    async def plan(self, layout: Layout, coding: Coding) -> Plan:
        """With models that the BS has too. Both ends always have the shipped ones."""
        return self._catalogue.plan(layout, *await self._terms(coding))

    async def scheme(self, layout: Layout, coding: Coding) -> Scheme:
        """The same, for a coding with an uplink."""
        return self._catalogue.scheme(layout, *await self._terms(coding))

    async def _terms(self, coding: Coding) -> tuple[Coding, frozenset[str] | None]:
        if coding.max_nmse_db is None and self._max_nmse_db is not None:
            coding = replace(coding, max_nmse_db=self._max_nmse_db)
        own = self._catalogue.store.own_ids
        return coding, await self._known_ids(own) if own else None

    async def _known_ids(self, wanted: frozenset[str]) -> frozenset[str] | None:
        """None if no BS has ever answered. wanted: the models that may be missing."""
        now, complete = time.monotonic(), self._ids is not None and wanted <= self._ids
        stale = now - self._asked_at > (COMPLETE_SECONDS if complete else LACKING_SECONDS)
        if stale and now > self._silent_until:
            self._asking = self._asking or asyncio.create_task(self._ask())
            if not complete:
                await asyncio.shield(self._asking)
        return self._ids

    def forget(self) -> None:
        self._ids, self._asked_at, self._silent_until = None, -math.inf, -math.inf

    async def _ask(self) -> None:
        """Calls go round the replicas, so all have answered once one answers again."""
        answers: dict[str, frozenset[str]] = {}
        try:
            while len(answers) < MOST_REPLICAS:
                request = models_pb2.ListModelsRequest()
                reply = await self._stub.ListModels(request, timeout=TIMEOUT_SECONDS)
                if reply.replica in answers:
                    break
                listed = (model.id for model in reply.models)
                answers[reply.replica] = frozenset((*listed, *reply.decoder_ids))
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                self._silent_until = time.monotonic() + SILENT_SECONDS
            if self._ids is not None:  # it stands for the replicas that were not reached
                answers[""] = self._ids
        if answers:
            self._ids = frozenset.intersection(*answers.values())
        self._asked_at, self._asking = time.monotonic(), None

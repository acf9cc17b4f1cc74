"""Keeps the true CSI that the BS is sent, in files that the trainer reads."""

import asyncio
import logging
import os
import shutil
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np

from mimolink.core import limits
from mimolink.core.files import DRAFT_PREFIX, replacing
from mimolink.csi.io.notes import write_note
from mimolink.csi.io.options import COLLECTED_PREFIX, ReadOptions
from mimolink.csi.signal.grid import Grid
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import SetupError

FLUSH_SECONDS = 2
FILE_BYTES = 8 * limits.MIB
MOST_HELD_BYTES = 64 * limits.MIB  # past this the disk is behind, and samples are let go
STALE_SECONDS = 60
MOST_FILES = 10_000

log = logging.getLogger(__name__)


class Collector:
    """Writes FOLDER/32x32/collected-v1-TIME-PID.angle-delay.npy, and deletes only such files."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise SetupError(f"cannot collect CSI in {folder}: {error.strerror}.") from error
        for draft in folder.glob(f"*/{DRAFT_PREFIX}*/{COLLECTED_PREFIX}*"):  # left by a kill
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > STALE_SECONDS:
                    shutil.rmtree(draft.parent)
        self._folder, self._most_bytes = folder, most_bytes
        self._held: dict[Layout, list[Csi]] = defaultdict(list)
        self._held_bytes = 0
        self._due, self._stopping = asyncio.Event(), False

    async def __aenter__(self) -> Self:
        self._writer = asyncio.create_task(self._write_until_stopped())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stopping = True
        self._due.set()
        await self._writer

    def add(self, csi: Csi, layout: Layout) -> None:
        if self._held_bytes + csi.nbytes <= MOST_HELD_BYTES:
            self._held[layout].append(csi)
            self._held_bytes += csi.nbytes
        if self._held_bytes >= FILE_BYTES:
            self._due.set()

    async def _write_until_stopped(self) -> None:
        while self._held or not self._stopping:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), FLUSH_SECONDS)
            if not self._stopping:
                self._due.clear()
            held, self._held, self._held_bytes = self._held, defaultdict(list), 0
            try:
                for layout, batches in held.items():
                    await asyncio.to_thread(self._write, layout, batches)
            except OSError as error:
                log.warning("collected CSI was lost: %s", error)

    def _write(self, layout: Layout, batches: list[Csi]) -> None:
        csi = np.concatenate(batches)
        stated = _geometry(layout)
        kind = ["x".join(map(str, layout.shape)), stated.get("panel")]
        if subcarriers := stated.get("subcarriers"):
            kind.append(f"grid{zlib.crc32(subcarriers.encode()):08x}")
        folder = self._folder / "-".join(filter(None, kind))
        folder.mkdir(exist_ok=True)
        step = max(min(FILE_BYTES, self._most_bytes // 4) // layout.sample_bytes, 1)
        for start in range(0, len(csi), step):
            part = csi[start : start + step]
            if self._make_room(part.nbytes + np.lib.format.ARRAY_ALIGN * 2):
                name = f"{COLLECTED_PREFIX}{time.time_ns()}-{os.getpid()}.{layout.domain}.npy"
                with replacing(folder / name) as draft:
                    np.save(draft, part)
                    if stated:
                        write_note(draft, False, stated)

    def _make_room(self, size: int) -> bool:
        if size > self._most_bytes:
            return False
        newest_first = sorted(
            self._folder.glob(f"*/{COLLECTED_PREFIX}*.npy"), key=lambda f: f.name, reverse=True
        )
        for count, file in enumerate(newest_first, 1):
            with suppress(FileNotFoundError):  # another worker has removed it
                size += file.stat().st_size
                if size > self._most_bytes or count >= MOST_FILES:
                    file.unlink()
        return True


def _geometry(layout: Layout) -> ReadOptions:
    """What the values do not show: a panel, or subcarriers that are not ascending and even."""
    stated = ReadOptions(panel=str(layout.panel)) if layout.panel else ReadOptions()
    if layout.grid and not (rows := Grid(layout.grid.subcarriers)).is_plain:
        stated["subcarriers"] = str(rows)
    return stated

"""While there is a crowd to serve, gRPC's own threads wait their turn behind the event loop.

They wake for every message. On a core that they share with the loop, that costs eight context
switches a message, where one will do. At other times they keep their right to interrupt, since
without it they also wait for other programs.
"""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

SPELL_SECONDS = 0.25


class Crowds:
    def __init__(self) -> None:
        # A policy that the user has chosen, such as a real-time one, is left alone.
        self._ready = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER

    def notice(self) -> None:
        """Start a spell of waiting, unless one is under way."""
        if self._ready:
            self._ready = False
            _schedule_other_threads(os.SCHED_BATCH)
            asyncio.get_running_loop().call_later(SPELL_SECONDS, self._end_spell)

    def _end_spell(self) -> None:
        _schedule_other_threads(os.SCHED_OTHER)
        self._ready = True


def _schedule_other_threads(policy: int) -> None:
    threads = {int(path.name) for path in Path("/proc/self/task").iterdir()}
    for thread in threads - {threading.get_native_id()}:
        with suppress(OSError):  # it has ended, or a sandbox forbids this
            os.sched_setscheduler(thread, policy, os.sched_param(0))

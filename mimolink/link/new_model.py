"""What every model that is fitted without the trainer needs: a name, a folder and a record."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from mimolink.errors import InvalidInputError
from mimolink.registry.untrained import registered_codecs
from mimolink.runtime.folder import MARKERS, find_model_folders
from mimolink.runtime.manifests.base import NAME_PATTERN, Training


def model_name(out: Path, name: str | None = None) -> str:
    """Its folder's, by default. Refuses a folder whose model or graphs would be lost."""
    source, name = "--name" if name else "the end of --out", name or out.resolve().name
    if not re.fullmatch(NAME_PATTERN, name) or name in registered_codecs():
        raise InvalidInputError(
            f"{name!r} cannot name a model. Make {source} up to 48 letters, digits, dots, dashes "
            "and underscores, and not a built-in codec's name."
        )
    if out.is_file() or any((out / file).exists() for file in MARKERS):
        raise InvalidInputError(f"{out} already holds a model, or is a file. Give another --out.")
    if out.is_dir() and find_model_folders(out):
        raise InvalidInputError(
            f"{out} holds model folders, and --out is the new model's own folder. "
            f"Give --out {out / 'NAME'}, and then serve it with --models {out}."
        )
    return name


def start_record() -> Callable[[str, int], Training]:
    """Starts the clocks. The result stops them, given the data's name and the samples fitted."""
    started, started_cpu = time.perf_counter(), time.process_time()
    return lambda data, samples: Training(
        data=data,
        samples=samples,
        schedule={},
        started_from=None,
        steps=0,
        seconds=round(time.perf_counter() - started, 1),
        cpu_seconds=round(time.process_time() - started_cpu, 1),
        device="cpu",
        finished=datetime.now(UTC),
    )

"""The model folders on disk, shipped and the user's, as they come, change and go."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mimolink.errors import SetupError, UnknownModelError
from mimolink.registry import SHIPPED
from mimolink.registry.kinds import Model, load, versions_of
from mimolink.runtime.cpu_only import on_cpu
from mimolink.runtime.folder import ModelFolder, find_model_folders
from mimolink.runtime.graphs import check_self_contained
from mimolink.runtime.manifests import Manifest
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.sessions import Runtime

MOST_RETIRED = 8

log = logging.getLogger(__name__)


@dataclass(eq=False)
class StoredModel:
    folder: ModelFolder
    runtime: Runtime
    retired: bool = False  # its folder has gone or changed, but its codewords may still arrive

    @property
    def manifest(self) -> Manifest:
        return self.folder.manifest

    @cached_property
    def shipped(self) -> bool:
        return self.folder.path.parent == SHIPPED

    @cached_property
    def loaded(self) -> Model:
        manifest, files = self.manifest, self.folder.read()
        try:
            for name in () if self.shipped else files.keys() & {ENCODER, DECODER}:
                check_self_contained(files[name])
            with on_cpu():  # its checks take no GPU memory
                return load(manifest, files, self.runtime)
        except Exception as error:  # whatever is wrong with one model, the others must go on
            raise SetupError(
                f"the model in {self.folder.path} cannot be loaded: {error}"
            ) from error


class Store:
    """`models` is in order of preference: live before retired, the user's first, newest first."""

    def __init__(self, root: Path | None, runtime: Runtime) -> None:
        self._root, self._runtime = root, runtime
        self._stamps = self._last_look = self._look()
        paths = [*find_model_folders(SHIPPED), *self._stamps]
        self.models = _ranked([model for path in paths for model in self._open(path)])
        self.own_ids = _own_ids(self.models)  # of the user's own live models

    def live(self, family: str) -> list[StoredModel]:
        return [m for m in self.models if m.manifest.family == family and not m.retired]

    def versions(self, name: str, family: str) -> list[StoredModel]:
        versions = [
            m for m in self.models if m.manifest.name == name and m.manifest.family == family
        ]
        return versions if versions and not versions[0].retired else []

    def with_id(self, model_id: str, name: str, family: str) -> Model:
        same = [m for m in self.models if m.manifest.id == model_id and m.manifest.family == family]
        if not same:
            raise UnknownModelError(
                f"there is no decoder for model {model_id[:32]} ({name[:64]}). "
                "Give the decoding end the same --models and MIMOLINK_CODECS as the encoding end."
            )
        return min(same, key=lambda model: model.manifest.name != name).loaded

    def refresh(self, warm: Callable[[StoredModel], None]) -> list[SetupError]:
        """Take in what has changed, once two looks find it the same, and so no longer being copied.

        A folder that fails is reported once, and changes nothing.
        """
        try:
            stamps, last_look = self._look(), self._last_look
        except (SetupError, OSError):  # the root is being replaced: look again next time
            return []
        self._last_look = stamps
        if stamps == self._stamps or stamps != last_look:
            return []
        failures, arrivals, outdated = [], [], self._stamps.keys() - stamps.keys()
        for path in (path for path, stamp in stamps.items() if stamp != self._stamps.get(path)):
            try:
                for model in (versions := self._open(path)):
                    warm(model)
            except SetupError as error:
                failures.append(error)
                continue
            log.info("loaded model %s (%s)", model.manifest.name, model.manifest.id)
            arrivals += versions
            outdated.add(path)
        leaving = [m for m in self.models if not m.retired and m.folder.path in outdated]
        staying = [m for m in self.models if not m.retired and m not in leaving] + arrivals
        live_ids = {model.manifest.id for model in staying}
        retired = [
            m
            for m in (*leaving, *(m for m in self.models if m.retired))
            if m.manifest.id not in live_ids
        ]
        self.own_ids = _own_ids(staying)  # first, so that no model is used before it is known
        # One assignment, so that readers need no lock.
        self.models = _ranked(staying) + retired[:MOST_RETIRED]
        for model in leaving:
            model.retired = True
        self._stamps = stamps
        return failures

    def _open(self, path: Path) -> list[StoredModel]:
        return [StoredModel(each, self._runtime) for each in versions_of(ModelFolder.open(path))]

    def _look(self) -> dict[Path, list[tuple[str, int, int]]]:
        return {
            path: sorted(
                (file.name, (status := file.stat()).st_ctime_ns, status.st_size)
                for file in path.glob("[!.]*.*")
                if file.is_file()
            )
            for path in (find_model_folders(self._root) if self._root else [])
        }


def _own_ids(models: list[StoredModel]) -> frozenset[str]:
    return frozenset(model.manifest.decoder_id for model in models if not model.shipped)


def _ranked(models: list[StoredModel]) -> list[StoredModel]:
    return sorted(models, key=lambda m: (not m.shipped, m.manifest.training.finished), reverse=True)

"""A model folder: a manifest, and the files whose hash is the model's id."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from mimolink.core.files import replacing
from mimolink.errors import SetupError, first_problem
from mimolink.runtime.manifests import MANIFEST, Manifest
from mimolink.runtime.manifests.base import Spec
from mimolink.runtime.manifests.transnet import CsiManifest

MANIFEST_FILE = "manifest.json"
MARKERS = (MANIFEST_FILE, *CsiManifest.files)  # any one of which makes a folder a model's

Files = dict[str, bytes]


def content_id(spec: Spec, files: Files) -> str:
    """A hash of all that gives a codeword its meaning."""
    digest = hashlib.sha256(spec.identity().encode())
    for name in sorted(files):
        digest.update(hashlib.sha256(files[name]).digest())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "ModelFolder":
        try:
            return cls(path, MANIFEST.validate_json(_read(path, MANIFEST_FILE)))
        except ValidationError as error:
            raise _damaged(path, f"{MANIFEST_FILE}: {first_problem(error)}") from error

    def read(self) -> Files:
        files = {name: _read(self.path, name) for name in self.manifest.files}
        if content_id(self.manifest.spec, files) != self.manifest.id:
            raise _damaged(self.path, "its files do not match its id")
        return files

    def write(self, files: Files) -> None:
        manifest = self.manifest.model_dump_json(indent=2).encode() + b"\n"
        self.path.mkdir(parents=True, exist_ok=True)
        for name, content in (files | {MANIFEST_FILE: manifest}).items():  # the manifest last
            with replacing(self.path / name) as draft:
                draft.write_bytes(content)


def find_model_folders(root: Path) -> list[Path]:
    """The model folders in `root`, which may be one itself. A run in progress is not yet one."""
    if not root.is_dir():
        raise SetupError(f"the model folder {root} does not exist.")
    return [
        path
        for path in (root, *sorted(root.glob("[!.]*/")))
        if any((path / name).exists() for name in MARKERS)
    ]


def _read(path: Path, name: str) -> bytes:
    try:
        return (path / name).read_bytes()
    except OSError as error:
        raise _damaged(path, f"{name}: {error.strerror}") from error


def _damaged(path: Path, cause: str) -> SetupError:
    return SetupError(
        f"the model in {path} is damaged or half copied ({cause}). Copy it again, or remove it."
    )

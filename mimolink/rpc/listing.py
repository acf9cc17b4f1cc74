"""Codecs and models, described for people."""

from collections.abc import Iterable

from mimolink.csi.codecs.interface import Codec
from mimolink.runtime.manifests import Manifest
from mimolink.runtime.manifests.base import ScoredManifest, natural_order
from mimolink.v1.models_pb2 import ModelInfo


def describe(manifests: Iterable[Manifest], codecs: Iterable[Codec]) -> list[ModelInfo]:
    untrained = (ModelInfo(name=c.name, id=c.id, kind="csi", summary=c.summary) for c in codecs)
    listed = [*map(_describe, manifests), *untrained]
    return sorted(listed, key=lambda info: (info.kind, natural_order(info.name)))


def _describe(manifest: Manifest) -> ModelInfo:
    info = ModelInfo(
        name=manifest.name,
        id=manifest.id,
        kind=manifest.family,
        summary=manifest.summary,
        trained_on=manifest.training.data,
        measured_on="test" if manifest.test else "validation",
    )
    if isinstance(manifest, ScoredManifest):  # a model of precoders has no NMSE
        figures = info.nmse_db if manifest.family == "csi" else info.psnr_db
        figures.update(manifest.test or manifest.validation)
    return info

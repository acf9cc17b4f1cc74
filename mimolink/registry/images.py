"""Which image model answers to a name, an id or a ratio."""

import re
from fractions import Fraction
from typing import cast

from mimolink.core.ratio import parse_ratio
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.image.codec import ImageCodec
from mimolink.image.model import ImageModel
from mimolink.image.tiling import TILE_VALUES, Shape, tile_count
from mimolink.registry.store import Store, StoredModel
from mimolink.runtime.manifests.image import PHOTO_RATIOS, ImageSpec

DEFAULT_RATIO = "1/12"


class ImageCatalogue:
    def __init__(self, store: Store) -> None:
        self._store = store

    def models(
        self, name: str | None = None, ratio: str | None = None, shape: Shape | None = None
    ) -> list[ImageCodec]:
        """The one to use, then those that stand in while the other end does not have it.

        With no name: a model marked as the default, then a photograph model if the image is larger
        than a tile, and a tile model if not. shape: the image's; by default, a batch of tiles.
        """
        wanted = parse_ratio(ratio or DEFAULT_RATIO)
        if name:
            versions = self._store.versions(name, "image")
            if not versions:
                raise self._unknown(f"is named {name[:64]!r}")
            newest = _at_ratio(cast(ImageCodec, versions[0].loaded), ratio, shape)
            chosen, wanted = versions, newest.ratio
        else:
            chosen = self._unnamed(wanted, shape)
            if not chosen:
                raise self._unknown(f"has the ratio {wanted} for this image")
        return [
            _at_ratio(cast(ImageCodec, model.loaded), str(wanted), shape)
            for model in chosen
            if _serves(model, wanted)
        ]

    def find(self, choice: str | None, name: str | None = None) -> ImageCodec:
        """choice: a ratio, or a name."""
        if choice and not name and re.search("[A-Za-z]", str(choice)):
            choice, name = None, choice
        return self.models(name, choice)[0]

    def with_id(
        self, model_id: str, name: str, ratio: str | None = None, shape: Shape | None = None
    ) -> ImageCodec:
        codec = cast(ImageCodec, self._store.with_id(model_id, name, "image"))
        return _at_ratio(codec, None if isinstance(codec, ImageModel) else ratio, shape)

    def tile_models(self) -> list[ImageModel]:
        """The newest of each name, in order of ratio."""
        return sorted(
            (c for c in self._newest() if isinstance(c, ImageModel)), key=lambda c: c.uses
        )

    def photo_models(self) -> list[ImageCodec]:
        return [codec for codec in self._newest() if not isinstance(codec, ImageModel)]

    def _newest(self) -> list[ImageCodec]:
        names = sorted({model.manifest.name for model in self._store.live("image")})
        return [cast(ImageCodec, self._store.versions(name, "image")[0].loaded) for name in names]

    def _unnamed(self, ratio: Fraction, shape: Shape | None) -> list[StoredModel]:
        is_batch = shape is None or len(shape) == 4
        is_large = shape is not None and not is_batch and tile_count(shape) > 1

        def preference(model: StoredModel) -> tuple[bool, ...]:
            suits = _is_for_tiles(model) != is_large
            is_default = model.manifest.default and (suits or is_large)
            return not is_default, not suits, not model.shipped

        fitting = [model for model in self._store.live("image") if _serves(model, ratio)]
        return [
            version
            for model in sorted(fitting, key=preference)
            for version in self._store.versions(model.manifest.name, "image")
            if _is_for_tiles(version) or not is_batch
        ]

    def _unknown(self, asked: str) -> UnknownModelError:
        live = self._store.live("image")
        choices = {f"{model.manifest.name} ({_ratios(model.manifest.spec)})" for model in live}
        return UnknownModelError(f"no image model {asked}. There are {', '.join(sorted(choices))}.")


def _is_for_tiles(model: StoredModel) -> bool:
    return isinstance(model.manifest.spec, ImageSpec)


def _serves(model: StoredModel, ratio: Fraction) -> bool:
    spec, (least, most) = model.manifest.spec, PHOTO_RATIOS
    return spec.ratio == ratio if isinstance(spec, ImageSpec) else least <= ratio <= most


def _ratios(spec: object) -> str:
    return str(spec.ratio) if isinstance(spec, ImageSpec) else "{} to {}".format(*PHOTO_RATIOS)


def _at_ratio(codec: ImageCodec, ratio: str | None, shape: Shape | None) -> ImageCodec:
    """Refuses a ratio or a shape that this codec does not take."""
    wanted, (least, most) = parse_ratio(ratio) if ratio else codec.ratio, PHOTO_RATIOS
    if isinstance(codec, ImageModel):
        if wanted != codec.ratio:
            raise InvalidInputError(f"{codec.name} has the ratio {codec.ratio}, not {wanted}.")
        return codec
    if not least <= wanted <= most:
        raise InvalidInputError(f"{codec.name} has the ratios {least} to {most}, not {wanted}.")
    if shape and len(shape) == 4:
        raise InvalidInputError(f"{codec.name} takes one image, not a batch of tiles.")
    return codec.with_uses(int(wanted * TILE_VALUES))

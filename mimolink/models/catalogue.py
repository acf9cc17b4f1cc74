"""Which codec or image model answers to a name, an id, a shape or a ratio."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from mimolink.csi.codec import Codec
from mimolink.csi.codewords import Header
from mimolink.csi.layout import Layout
from mimolink.csi.registry import FALLBACK, registered_codecs
from mimolink.csi.transnet.codec import TransNetCodec, fits
from mimolink.errors import InvalidInputError, SetupError, UnknownModelError
from mimolink.image.model import ImageModel
from mimolink.models.manifest import CsiSpec, ImageSpec, natural_order
from mimolink.models.runtime import Runtime
from mimolink.models.store import Store, StoredModel
from mimolink.ratio import parse_ratio

DEFAULT_CODEC = "transnet-indoor-16"
DEFAULT_RATIO = "1/12"
CACHED = 256

Plan = tuple[Codec, Header]


class Catalogue:
    """Names are only ever compared with those in manifests: none is taken for a path.

    Where a method gives a list, the first is the one to use, and the rest stand in for it while the
    other end of the link does not yet have it.
    """

    def __init__(self, folder: Path | None = None, device: str = "auto") -> None:
        self.runtime = Runtime(device)
        self.store = Store(folder, self.runtime)
        self.registered = registered_codecs()
        self._forget()

    def _forget(self) -> None:
        """Every request asks one of these two, so answers are kept until the models change."""
        self.plans = lru_cache(CACHED)(self._plans)  # ways to encode: for a name, or for none
        self.decoder = lru_cache(CACHED)(self._decoder)  # the very model that made some codewords

    @property
    def fallback(self) -> Codec:
        return self.registered[FALLBACK]

    def fallback_for(self, header: Header) -> Plan:
        """At the same bits."""
        return self.plans(FALLBACK, header.layout, header.bits, None)[0]

    def names(self, kind: str) -> list[str]:
        """Of the trained models of one kind: csi or image."""
        return sorted({model.manifest.name for model in self._live(kind)}, key=natural_order)

    def codecs_named(self, name: str) -> list[Codec]:
        if name in self.registered:
            return [self.registered[name]]
        if versions := self._versions(name, "csi"):
            return [cast(Codec, model.loaded) for model in versions]
        names = [*self.names("csi"), *self.registered]
        raise UnknownModelError(f"no codec is named {name[:64]!r}. There are {', '.join(names)}.")

    def _codecs_for(
        self, layout: Layout, bits: int | None, target_nmse_db: float | None
    ) -> list[Codec]:
        """For a request that names none: a default model, any of the user's, and then paths."""
        if target_nmse_db is not None:
            return [self.fallback]
        fitting = [m for m in self._live("csi") if fits(cast(CsiSpec, m.manifest.spec), layout)]
        names = [model.manifest.name for model in fitting if model.manifest.default]
        if not layout.panel and any(model.manifest.name == DEFAULT_CODEC for model in fitting):
            names.append(DEFAULT_CODEC)
        names += [model.manifest.name for model in fitting if not model.shipped]
        codecs = [
            cast(TransNetCodec, c) for name in dict.fromkeys(names) for c in self.codecs_named(name)
        ]
        return [
            *(
                c
                for c in codecs
                if fits(c.spec, layout) and (bits is None or bits >= c.least_bits(layout))
            ),
            self.fallback,
        ]

    def _plans(
        self, name: str | None, layout: Layout, bits: int | None, target_nmse_db: float | None
    ) -> list[Plan]:
        first, *others = (
            self.codecs_named(name) if name else self._codecs_for(layout, bits, target_nmse_db)
        )
        plans = [(first, first.header(layout, bits, target_nmse_db))]
        for codec in others:
            with suppress(InvalidInputError):
                plans.append((codec, codec.header(layout, bits, target_nmse_db)))
        return plans

    def _decoder(self, header: Header) -> Codec:
        codec = self.registered.get(header.codec)
        if codec is None or codec.id != header.model_id:
            codec = cast(Codec, self._with_id(header.model_id, header.codec, "csi"))
        codec.check(header)
        return codec

    def image_models(self, name: str | None = None, ratio: str | None = None) -> list[ImageModel]:
        live = self._live("image")
        ratios = {m: cast(ImageSpec, m.manifest.spec).ratio for m in live}
        wanted = parse_ratio(ratio or DEFAULT_RATIO)
        if name:
            chosen = self._versions(name, "image")
            if chosen and ratio and ratios[chosen[0]] != wanted:
                raise InvalidInputError(f"{name} has the ratio {ratios[chosen[0]]}, not {wanted}.")
        else:
            fitting = [model for model in live if ratios[model] == wanted]
            fitting.sort(key=lambda model: (not model.manifest.default, not model.shipped))
            chosen = [
                v
                for model in fitting
                for v in self._versions(model.manifest.name, "image")
                if ratios.get(v, wanted) == wanted
            ]
        if not chosen:
            asked = f"is named {name[:64]!r}" if name else f"has the ratio {wanted}"
            choices = ", ".join(sorted({f"{m.manifest.name} ({ratios[m]})" for m in live}))
            raise UnknownModelError(f"no image model {asked}. There are {choices}.")
        return [cast(ImageModel, model.loaded) for model in chosen]

    def image_decoder(self, model_id: str, name: str) -> ImageModel:
        return cast(ImageModel, self._with_id(model_id, name, "image"))

    def warm(self) -> None:
        """Load every model, and run every codec once."""
        for model in self.store.models:
            self._warm(model)
        for codec in self.registered.values():
            _run_once(codec, Layout((32, 32)))

    def refresh(self) -> list[SetupError]:
        before, failures = self.store.models, self.store.refresh(self._warm)
        if self.store.models is not before:
            self._forget()
        return failures

    def _warm(self, model: StoredModel) -> None:
        if model.manifest.name in self.registered:
            raise SetupError(f"the model in {model.folder.path} has a built-in codec's name.")
        if isinstance(codec := model.loaded, TransNetCodec):
            _run_once(codec, Layout((codec.spec.antennas, codec.spec.taps)))

    def _live(self, kind: str) -> list[StoredModel]:
        return [m for m in self.store.models if m.manifest.kind == kind and not m.retired]

    def _versions(self, name: str, kind: str) -> list[StoredModel]:
        versions = [
            m for m in self.store.models if m.manifest.name == name and m.manifest.kind == kind
        ]
        return versions if versions and not versions[0].retired else []

    def _with_id(self, model_id: str, name: str, kind: str) -> TransNetCodec | ImageModel:
        same = [
            m for m in self.store.models if m.manifest.id == model_id and m.manifest.kind == kind
        ]
        if not same:
            raise UnknownModelError(
                f"there is no decoder for model {model_id[:32]} ({name[:64]}). "
                "Give the decoding end the same --models and MIMOLINK_CODECS as the encoding end."
            )
        return min(same, key=lambda model: model.manifest.name != name).loaded


def _run_once(codec: Codec, layout: Layout) -> None:
    try:
        header = codec.header(layout)
    except InvalidInputError:  # a user's codec that takes other shapes
        return
    csi = np.ones((1, *layout.shape), np.complex64)
    codec.measure(csi, codec.pack(csi, header), header)

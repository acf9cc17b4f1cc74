"""Which codec answers to a name, an id or a shape."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.nesting import Named
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Quantity
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.compose.tracking.codec import warm_tracking
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, SetupError, UnknownModelError
from mimolink.registry import SHIPPED
from mimolink.registry.images import ImageCatalogue
from mimolink.registry.nesting import form_of, plan_decoding, plan_default, plan_named, plan_payload
from mimolink.registry.store import Store, StoredModel
from mimolink.registry.untrained import FALLBACK, registered_codecs, untrained_versions
from mimolink.runtime.manifests.base import ENCODER, natural_order
from mimolink.runtime.sessions import Runtime
from mimolink.uplink.adaptation import choose_scheme, scheme_of
from mimolink.uplink.schemes import Scheme
from mimolink.uplink.transmission import SymbolFormat

DEFAULT_MODEL = "transnet-indoor-16"
CACHED = 256

Ids = frozenset[str]


class Catalogue:
    """Names are only ever compared with those in manifests: none is taken for a path."""

    def __init__(self, folder: Path | None = None, device: str = "auto") -> None:
        self.runtime = Runtime(device, SHIPPED / DEFAULT_MODEL / ENCODER)
        self.store = Store(folder, self.runtime)
        self.images = ImageCatalogue(self.store)
        self.registered = registered_codecs()
        self._clear_caches()

    def _clear_caches(self) -> None:
        """Every request asks one of these, so answers are kept until the models change."""
        self.plan = lru_cache(CACHED)(self._plan)
        self.decoding = lru_cache(CACHED)(self._decoding)
        self._schemes = lru_cache(CACHED)(self._scheme)
        self.receiving = lru_cache(CACHED)(self._receiving)

    @property
    def fallback(self) -> Codec:
        return self.registered[FALLBACK]

    def names(self, family: str) -> list[str]:
        """Of the trained models of one family: csi or image."""
        return sorted({model.manifest.name for model in self.store.live(family)}, key=natural_order)

    def codecs_named(self, name: str) -> list[Codec]:
        """Its versions, newest first."""
        if name in self.registered:
            return [self.registered[name]]
        if versions := self.store.versions(name, "csi"):
            return [cast(Codec, model.loaded) for model in versions]
        names = [*self.names("csi"), *self.registered]
        raise UnknownModelError(
            f"no codec is named {name[:64]!r}. There are {', '.join(names)}. "
            "For your own, give its folder as --models, to the services if you started them."
        )

    def _plan(self, layout: Layout, coding: Coding, decodable: Ids | None = None) -> Plan:
        """How to encode. decodable: the trained models that the BS has, if that is known."""
        coding = coding.for_layout(layout)
        if coding.codec:
            versions = self.codecs_named(coding.codec)
            codec = _among(versions, decodable) or versions[0]
            if layout.panel and coding.panel_is_found:
                with suppress(InvalidInputError):
                    return plan_named(codec, layout, coding)
                layout = replace(layout, panel=None)
            return plan_named(codec, layout, coding)
        models = self._default_models(layout, decodable)
        return plan_default(models, self.fallback, layout, coding)

    def scheme(self, layout: Layout, coding: Coding, decodable: Ids | None = None) -> Scheme:
        """How to transmit, for a coding with an uplink."""
        told = cast(Uplink, coding.uplink).as_told
        return self._schemes(
            layout, replace(coding.for_layout(layout), uplink=None), told, decodable
        )

    def _scheme(
        self, layout: Layout, coding: Coding, told: Uplink, decodable: Ids | None
    ) -> Scheme:
        return choose_scheme(lambda own: self._plan(layout, own, decodable), coding, told)

    def _receiving(self, header: Header, format: SymbolFormat) -> Scheme:
        return scheme_of(plan_payload(header, self._with_id), format)

    def _default_models(self, layout: Layout, decodable: Ids | None) -> Iterator[Codec]:
        """The user's, newest first, and then ours, which is for a line of antennas."""
        names = [model.manifest.name for model in self.store.live("csi") if model.manifest.default]
        for name in dict.fromkeys(names if layout.panel else [*names, DEFAULT_MODEL]):
            if codec := _among(self.codecs_named(name), decodable):
                yield codec

    def _decoding(self, header: Header) -> Plan:
        return plan_decoding(header, self._with_id)

    def _with_id(self, named: Named, quantity: Quantity) -> Codec:
        """The very codec that made some codewords."""
        for codec in untrained_versions(named.name):
            if form_of(codec, quantity).id == named.id:
                return codec
        return cast(Codec, self.store.with_id(named.id, named.name, "csi"))

    def warm(self) -> None:
        """Load every model, and compile every codec's loops."""
        for model in self.store.models:
            self._load(model)
        for codec in (*self.codecs_named(DEFAULT_MODEL), *self.registered.values()):
            codec.warm()
            with suppress(InvalidInputError):  # a user's codec may take other shapes
                csi, header = np.ones((1, 32, 32), np.complex64), codec.header(Layout((32, 32)))
                codec.unpack(codec.pack_scored(csi, header).packed, header)
        warm_tracking(self.plan(Layout((8, 8)), Coding(FALLBACK, track=True)))

    def refresh(self) -> list[SetupError]:
        before, failures = self.store.models, self.store.refresh(self._load)
        if self.store.models is not before:
            self._clear_caches()
        return failures

    def _load(self, model: StoredModel) -> None:
        if model.loaded.name in self.registered:
            raise SetupError(f"the model in {model.folder.path} has a built-in codec's name.")
        if isinstance(model.loaded, Codec):
            model.loaded.warm()


def _among(versions: list[Codec], decodable: Ids | None) -> Codec | None:
    return next((codec for codec in versions if decodable is None or codec.id in decodable), None)

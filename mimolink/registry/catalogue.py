"""Which codec answers to a name, an id or a shape."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from mimolink.csi.codecs.codewords import MOST_MODES, Header
from mimolink.csi.codecs.interface import Codec, Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.fallback import FallbackCodec, plan_fallback
from mimolink.csi.compose.tracking.codec import TrackingCodec, warm_tracking
from mimolink.csi.compose.tracking.naming import header_alone
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, SetupError, UnknownModelError
from mimolink.registry import SHIPPED
from mimolink.registry.images import ImageCatalogue
from mimolink.registry.store import Store, StoredModel
from mimolink.registry.untrained import FALLBACK, registered_codecs, retired_codecs
from mimolink.runtime.manifests.base import ENCODER, natural_order
from mimolink.runtime.sessions import Runtime

DEFAULT_CODEC = "transnet-indoor-16"
LINEAR_CODEC = "transnet-indoor-linear"  # stands in for it at its full budget, where it is as good
LEAST_SNR_DB = -5  # below it, our models pass on nearly as much noise as there is channel
CACHED = 256

Ids = frozenset[str]


class Catalogue:
    """Names are only ever compared with those in manifests: none is taken for a path."""

    def __init__(
        self, folder: Path | None = None, device: str = "auto", max_nmse_db: float | None = None
    ) -> None:
        """max_nmse_db: the error past which a sample falls back, in place of each model's own."""
        self.runtime = Runtime(device, SHIPPED / DEFAULT_CODEC / ENCODER)
        self.store = Store(folder, self.runtime)
        self.images = ImageCatalogue(self.store)
        self.registered = registered_codecs()
        self._max_nmse_db = max_nmse_db
        self._clear_caches()

    def _clear_caches(self) -> None:
        """Every request asks one of these two, so answers are kept until the models change."""
        self.plan = lru_cache(CACHED)(self._plan)
        self.decoder = lru_cache(CACHED)(self._decoder)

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

    def _plan(
        self, layout: Layout, coding: Coding, decodable: Ids | None = None, tracked: bool = False
    ) -> Plan:
        """How to encode. decodable: the trained models that the BS has, if that is known.

        tracked: for a tracker's fresh reports, which are too few for their speed to matter.
        """
        if coding.track:
            return TrackingCodec.planned(
                lambda own: self._plan(layout, own, decodable, tracked=True), coding
            )
        if coding.codec:
            versions = self.codecs_named(coding.codec)
            return (_among(versions, decodable) or versions[0]).plan(layout, coding)
        models = []
        for name in self._default_names(layout, coding):
            codec = _among(self.codecs_named(name), decodable)
            if codec and codec.is_default_for(coding) and _has_every_rank(codec, layout, coding):
                with suppress(InvalidInputError):  # it does not fit
                    models.append(codec.plan(layout, coding))
        if not models or coding.target_nmse_db is not None:
            return self.fallback.plan(layout, coding)
        del models[MOST_MODES - 2 : -1]  # the newest ones stay, and the first default of all
        budgets = [model.header.bits for model in models]
        if all(model.codec.name != DEFAULT_CODEC for model in models):  # paths served this before
            budgets.append(self.fallback.plan(layout, coding).header.bits)
        if not tracked:
            models = [self._stand_in(model, coding, decodable) for model in models]
        return plan_fallback(models, self.fallback, coding, max(budgets), self._max_nmse_db)

    def _stand_in(self, model: Plan, coding: Coding, decodable: Ids | None) -> Plan:
        """Our linear model for our default at its full budget. Users' namesakes take no part."""
        codec, header = model
        is_ours = codec.name == DEFAULT_CODEC and codec.id not in self.store.own_ids
        if not is_ours or header.bits < codec.budget(header.layout, None):
            return model
        versions = self.store.versions(LINEAR_CODEC, "csi")
        linear = _among([cast(Codec, each.loaded) for each in versions if each.shipped], decodable)
        return linear.plan(header.layout, replace(coding, bits=header.bits)) if linear else model

    def _default_names(self, layout: Layout, coding: Coding) -> list[str]:
        """The user's defaults, and then ours. Where ours does not fit, any of the user's."""
        live = self.store.live("csi")
        names = [model.manifest.name for model in live if model.manifest.default]
        if not layout.panel and self.codecs_named(DEFAULT_CODEC)[0].fits(layout):
            if coding.snr_db is None or coding.snr_db >= LEAST_SNR_DB:
                names.append(DEFAULT_CODEC)
        else:
            names += [model.manifest.name for model in live if not model.shipped]
        return list(dict.fromkeys(names))

    def decoding(self, header: Header) -> Plan:
        return Plan(self.decoder(header), header)

    def _decoder(self, header: Header) -> Codec:
        """The very model that made some codewords."""
        return self._maker(header_alone(header) or header).decoder_for(header)

    def _maker(self, header: Header) -> Codec:
        """The codec that a header names, with no tracker round it."""
        if len(header.modes) > 1:
            modes = [self.decoding(mode) for mode in header.modes]
            if any(codec.quantity != header.quantity for codec, _ in modes):
                raise InvalidInputError("the codewords mix channels and precoders.")
            return FallbackCodec(modes)
        for codec in (*self.registered.values(), *retired_codecs()):
            if (
                codec.name == header.codec
                and codec.for_quantity(header.quantity).id == header.model_id
            ):
                return codec
        return cast(Codec, self.store.with_id(header.model_id, header.codec, "csi"))

    def warm(self) -> None:
        """Load every model, and compile every codec's loops."""
        for model in self.store.models:
            self._load(model)
        for codec in (*self.codecs_named(DEFAULT_CODEC), *self.registered.values()):
            codec.warm()
            if codec.fits(layout := Layout((32, 32))):
                csi, header = np.ones((1, *layout.shape), np.complex64), codec.header(layout)
                codec.unpack(codec.pack_scored(csi, header)[0], header)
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


def _has_every_rank(codec: Codec, layout: Layout, coding: Coding) -> bool:
    """Where the rank is to be chosen, a model that lacks some would cap it in silence."""
    if not (asked := coding.precoders) or asked.rank != "auto":
        return True
    return codec.for_quantity(replace(asked, rank=asked.layers(layout))).fits(layout)


def _among(versions: list[Codec], decodable: Ids | None) -> Codec | None:
    return next((codec for codec in versions if decodable is None or codec.id in decodable), None)

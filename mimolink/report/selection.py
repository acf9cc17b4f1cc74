"""Which codecs and image models the report shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from mimolink.csi.codecs.etype2.doppler import DopplerCodec
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.request import Coding
from mimolink.csi.signal.layout import Layout
from mimolink.errors import InvalidInputError, UnknownModelError
from mimolink.image.codec import ImageCodec
from mimolink.registry.catalogue import Catalogue
from mimolink.registry.nesting import plan_named
from mimolink.report.styles import CODECS


class Fitting(NamedTuple):
    models: list[Any]  # codecs, or image models
    left_out: dict[str, str]  # why, by name


class Selection:
    """Those that were named, of each family: CSI or images. Of a family with none named, all."""

    def __init__(self, catalogue: Catalogue, names: Sequence[str] = ()) -> None:
        self.catalogue = catalogue
        self._csi = [*catalogue.names("csi"), *catalogue.registered]
        images = catalogue.names("image")
        if unknown := [name for name in names if name not in (*self._csi, *images)]:
            raise UnknownModelError(
                f"no codec is named {str(unknown[0])[:64]!r}. There are "
                f"{', '.join((*self._csi, *images))}. For your own, give its folder as --models."
            )
        self.own = [name for name in (*self._csi, *images) if name not in CODECS]
        self._named_csi = [name for name in dict.fromkeys(names) if name in self._csi]
        self._named_images = [name for name in dict.fromkeys(names) if name in images]
        self._unshown = dict.fromkeys(
            names, "Give CSI for a codec, and --images or --photos for an image model."
        )

    def codecs(
        self, layout: Layout, but: tuple[str, ...] = (), precoders: Precoders | None = None
    ) -> Fitting:
        """Those that fit. but: how the names start, of our codecs that need naming to be shown."""
        usual = [name for name in self._csi if name in self.own or not name.startswith(but)]
        usual.remove(DopplerCodec.name)  # the section on moving UEs has it, at equal bit rates
        fitting, reasons = [], {}
        for name in self._named_csi or usual:
            codec = self.catalogue.codecs_named(name)[0]
            try:
                codec = self._with_decoder(codec)
                plan_named(codec, layout, Coding(precoders=precoders))
            except (InvalidInputError, UnknownModelError) as error:
                if precoders or name in (*self._named_csi, *self.own, *self.catalogue.registered):
                    reasons[name] = str(error)
                if name in self._unshown:
                    self._unshown[name] = str(error)
            else:
                fitting.append(codec)
        if precoders and not self._named_csi:
            reasons |= {f"{start}*": "It is shown here only if --codec names it." for start in but}
        return Fitting(fitting, reasons)

    def _with_decoder(self, codec: Codec) -> Codec:
        """An encoder alone is scored through the decoder that it was trained for."""
        if not isinstance(codec, TwoSidedCodec) or codec.has_decoder:
            return codec
        decoder = self.catalogue.store.with_id(codec.id, codec.name, "csi")
        return codec.with_decoder_of(cast(TwoSidedCodec, decoder))

    def image_models(self, models: Sequence[ImageCodec]) -> Fitting:
        named = self._named_images
        return Fitting([model for model in models if model.name in named or not named], {})

    def show(self, models: Sequence[Codec | ImageCodec]) -> None:
        """Record that a section has these."""
        for model in models:
            self._unshown.pop(model.name, None)

    def check_all_shown(self) -> None:
        for name, reason in self._unshown.items():
            raise InvalidInputError(f"no section of this report can show {name}. {reason}")

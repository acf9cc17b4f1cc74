"""Which sections the report has, on which data, and with which models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from mimolink.core.arrays import evenly_spaced
from mimolink.csi.codecs.quantity import CHANNEL, Precoders
from mimolink.csi.codecs.request import Uplink
from mimolink.csi.io.options import ReadOptions, check_options
from mimolink.csi.io.source import CsiSource
from mimolink.errors import InvalidInputError
from mimolink.image.datasets import image_files, read_tiles
from mimolink.image.files import PHOTOGRAPH, read_image
from mimolink.registry.catalogue import Catalogue
from mimolink.report.csi import csi_section
from mimolink.report.csi_sets import CsiSet
from mimolink.report.images import tiles_section
from mimolink.report.joint import joint_layout, joint_section
from mimolink.report.page import Section, write_page
from mimolink.report.photographs import photograph_models, photographs_section
from mimolink.report.precoding import precoding_section
from mimolink.report.selection import Fitting, Selection
from mimolink.report.tracking import moving_layout, tracking_section
from mimolink.report.uplink import uplink_section

MOST_TILES = 10_000
INDOOR, OUTDOOR = "transnet-indoor-", "transnet-outdoor-"

File = str | PathLike[str]
Channels = File | ArrayLike | CsiSource


def write_report(
    out: File,
    *,
    data: Channels | None = None,
    indoor: Channels | None = None,
    outdoor: Channels | None = None,
    precoding: Channels | None = None,
    subbands: int | None = None,
    uplink_symbols: int | None = None,
    moving: str | None = None,
    images: File | None = None,
    linear_fit: File | None = None,
    photos: File | None = None,
    codec: str | Sequence[str] = (),
    samples: int | None = None,
    models: File | None = None,
    device: str = "auto",
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Do what `mimolink report` does, and return the tables of its report.json.

    The keywords are its flags. CSI may be an array, and `options` say how to read `data` and
    `precoding`. Every input is read before any is scored, so that a bad one is refused at once.
    """
    check_options(options)
    if samples is not None and samples < 2:
        raise InvalidInputError(f"a report needs at least 2 samples, not {samples}.")
    if subbands is not None and precoding is None:
        raise InvalidInputError("--subbands is for --precoding. Give that too, or leave it out.")
    if uplink_symbols is not None:
        Uplink(uplink_symbols, 0)  # refuses a bad count
        if all(x is None for x in (data, indoor, outdoor, precoding)):
            raise InvalidInputError(
                "--uplink-symbols needs --precoding, --data, --indoor or --outdoor."
            )
    catalogue = Catalogue(Path(models) if models else None, device)
    selection = Selection(catalogue, [codec] if isinstance(codec, str) else codec)
    contents = _Contents(selection, samples, uplink_symbols)
    drawn = all(x is None for x in (data, indoor, outdoor, precoding, moving, images, photos))
    for scenario, given, other in (("indoor", indoor, OUTDOOR), ("outdoor", outdoor, INDOOR)):
        if drawn or given is not None:
            channels = CsiSet.of_scenario(scenario, None if drawn else _source(given), samples)
            fitting = selection.codecs(channels.layout, but=(other,))
            contents.add(partial(csi_section, channels), fitting, None if drawn else scenario)
            contents.add_uplink(channels, fitting)
    if data is not None:
        channels = CsiSet.read(_source(data, **options), samples)
        fitting = selection.codecs(channels.layout)
        contents.add(partial(csi_section, channels), fitting, "data")
        contents.add_uplink(channels, fitting)
    if precoding is not None:
        channels = CsiSet.read(_source(precoding, **options), samples)
        fitting = selection.codecs(channels.layout, (INDOOR, OUTDOOR), Precoders(1, subbands))
        contents.add(partial(precoding_section, channels, subbands=subbands), fitting, "precoding")
        contents.add_uplink(channels, fitting, Precoders(1, subbands))
    if moving is not None:
        fitting = selection.codecs(moving_layout(moving), ("transnet-", "type1"), Precoders(1))
        contents.add(partial(tracking_section, moving, samples), fitting, "moving")
    if drawn or images is not None:
        contents.add_tiles(images, linear_fit)
    if photos is not None:
        contents.add_photographs(Path(photos))
    selection.check_all_shown()
    Path(out).mkdir(parents=True, exist_ok=True)
    return write_page(contents.measure(), Path(out), selection.own)


class _Contents:
    """Sections that are ready to be measured."""

    def __init__(self, selection: Selection, samples: int | None, symbols: int | None) -> None:
        self._selection, self._samples, self._symbols = selection, samples, symbols
        self._planned: list[tuple[Callable[[], Section], dict[str, str]]] = []

    def add(self, section: Callable[..., Section], fitting: Fitting, flag: str | None) -> None:
        """flag: the one that asked for it. With none, a section that nothing fits is left out."""
        if fitting.models:
            self._selection.show(fitting.models)
            self._planned.append((partial(section, fitting.models), fitting.left_out))
        elif flag:
            reasons = fitting.left_out.values()
            raise InvalidInputError(
                " ".join([f"nothing that --codec names fits --{flag}.", *reasons])
            )

    def add_uplink(
        self, data: CsiSet, fitting: Fitting, precoders: Precoders | None = None
    ) -> None:
        if self._symbols:
            self.add(partial(uplink_section, data, self._symbols, precoders), fitting, None)

    def add_tiles(self, images: File | None, linear_fit: File | None) -> None:
        path, selection = Path(images or PHOTOGRAPH), self._selection
        tiles = read_tiles(path, test=True)
        tiles = tiles[evenly_spaced(len(tiles), self._samples or MOST_TILES)]
        others = read_tiles(Path(linear_fit)) if linear_fit else None
        fitting = selection.image_models(selection.catalogue.images.tile_models())
        section = partial(tiles_section, tiles, path.resolve().name, others)
        self.add(section, fitting, "images" if images else None)
        if fitting.models:
            usual = selection.catalogue.images.models()[0]
            model = usual if usual in fitting.models else fitting.models[0]
            codecs, left_out = selection.codecs(joint_layout(model), but=(OUTDOOR,))
            of_channels = [codec for codec in codecs if codec.quantity == CHANNEL]
            self.add(partial(joint_section, tiles, model), Fitting(of_channels, left_out), None)

    def add_photographs(self, path: Path) -> None:
        files = image_files(path) if path.is_dir() else [path]
        if not files:
            raise InvalidInputError(f"{path} holds no images.")
        photographs = [read_image(file)[0] for file in files[: self._samples]]
        fitting = self._selection.image_models(photograph_models(self._selection.catalogue.images))
        self.add(partial(photographs_section, photographs, path.resolve().name), fitting, "photos")

    def measure(self) -> list[Section]:
        return [replace(section(), left_out=left_out) for section, left_out in self._planned]


def _source(csi: Any, **options: Unpack[ReadOptions]) -> CsiSource:
    is_file = isinstance(csi, str | PathLike)
    return CsiSource.open(csi, **options) if is_file else CsiSource.of(csi, **options)

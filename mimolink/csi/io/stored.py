"""Opens a file or a folder of CSI with its format's own library. Nothing is unpickled."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from mimolink.csi.io.arrangement import SAMPLE_AXES
from mimolink.csi.io.axes import PART
from mimolink.csi.io.notes import note_in_npy
from mimolink.csi.io.options import ReadOptions, overridden, stated_by_name
from mimolink.csi.io.raw import RAW_SUFFIXES, SIGMF_SUFFIXES, is_sigmf, read_raw, read_sigmf
from mimolink.csi.io.stored_array import NUMBERS, Index, Stored, Variables, unreadable
from mimolink.csi.io.variables import choose
from mimolink.errors import InvalidInputError, MimolinkError

# Files that are mistaken for CSI: their first bytes, and what to tell the user.
LOOKALIKES = {
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Run: git lfs pull",
    rb"# Created by Octave|# name: |Octave-1-[LB]": (
        "in Octave's own format. Save it again, as in: save -v7 csi.mat H"
    ),
    rb"\x80[\x02-\x05]\x8a\x0al\xfc|PK\x03\x04.{26}[^/]*/data\.pkl": (
        "from torch.save, which is a pickle, and is never read. Convert it with: python -c "
        "\"import numpy, torch; numpy.save('csi.npy', torch.load('{path}', 'cpu', "
        'weights_only=True).numpy(force=True))"'
    ),
    rb"\x80[\x02-\x05][\x95c\]}(]": "a pickle, which is never read. Use numpy.save instead.",
    rb"\x1f\x8b\x08": "compressed with gzip. Unpack it first.",
    rb"\s*<(?i:!doctype|html)": "a web page, and not the data. Download it again.",
}


def open_arrays(path: Path, options: ReadOptions) -> list[Stored]:
    """The CSI of a file, or of the files in and below a folder: one array or many, in order."""
    if not path.is_dir():
        return _along_first_axis(
            _open_file(path, path.name, options), path.name, options.get("axes")
        )

    @lru_cache(1)  # so that only one file is open, or in memory
    def opened(file: Path) -> list[Stored]:
        return _open_file(file, str(file.relative_to(path)), options)

    def read(file: Path, element: int, at: Index) -> NDArray[Any]:
        return opened(file)[element].read(at)

    by_folder = stated_by_name(path)
    arrays = [
        replace(
            array, read=partial(read, file, element), stated=overridden(by_folder, array.stated)
        )
        for file in natsorted(find_csi_files(path, options.get("dtype")))
        for element, array in enumerate(opened(file))
    ]
    return _along_first_axis(arrays, path.name, options.get("axes"))


def _along_first_axis(arrays: list[Stored], origin: str, axes: str | None) -> list[Stored]:
    """As one array, if the axes name one more than each has, and it is not one of samples."""
    first, names = arrays[0], [name.strip() for name in (axes or "").split(",")]
    has_unnamed_part = not first.is_complex and PART not in names
    if len(names) + has_unnamed_part != len(first.shape) + 1 or not arrays[1:]:
        return arrays
    if {names[0], names[-1]} & {*SAMPLE_AXES}:
        return arrays
    if other := next((each for each in arrays if each.shape != first.shape), None):
        raise InvalidInputError(
            f"each array of {origin} is one {names[0]}, but {first.origin} has the shape "
            f"{first.shape}, and {other.origin} has {other.shape}."
        )

    def read(at: Index) -> NDArray[Any]:
        return np.stack([array.read(at[1:]) for array in arrays[at[0]]])

    shape = (len(arrays), *first.shape)
    return [replace(first, shape=shape, read=read, origin=origin, may_lack=None)]


def open_stored(
    path: Path, variable: str | None = None, shape: str | None = None, dtype: str | None = None
) -> Stored:
    """The one array of a file, whatever its axes. shape: for a raw or SigMF file."""
    first, *others = _open_file(
        path, path.name, {"variable": variable, "shape": shape, "dtype": dtype}
    )
    if others:
        raise InvalidInputError(f"{path.name} holds a cell of arrays. Save them as one.")
    return first


def find_csi_files(path: Path, raw_dtype: str | None = None) -> list[Path]:
    """`path` itself, or the CSI files in and below that folder."""
    if not path.is_dir():
        return [path]
    suffixes = {*SUFFIXES, *UNTYPED_SUFFIXES * bool(raw_dtype), *PICKLE_SUFFIXES} - {".sigmf-data"}
    files = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().endswith(tuple(suffixes))
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise InvalidInputError(f"{path} holds no CSI files ({', '.join(SUFFIXES)}).")
    return files


def _open_file(path: Path, origin: str, options: ReadOptions) -> list[Stored]:
    if not path.is_file():
        raise InvalidInputError(f"{path} is not a file.")
    with explaining(path, origin):
        arrays = choose(_variables(path, options), options.get("variable"), origin)

    def read(array: Stored, at: Index) -> NDArray[Any]:
        with explaining(path, origin):
            return array.read(at)

    return [
        replace(
            array,
            read=partial(read, array),
            origin=f"element {number} of {origin}" if arrays[1:] else origin,
            stated=overridden(stated_by_name(path), array.stated),
            may_lack="sample" if arrays[1:] else array.may_lack,
        )
        for number, array in enumerate(arrays, 1)
    ]


def _variables(path: Path, options: ReadOptions) -> Variables:
    suffix, shape, dtype = path.suffix.lower(), options.get("shape"), options.get("dtype")
    with path.open("rb") as file:
        start = file.read(256)
    if is_sigmf(path):
        return {"array": [read_sigmf(path, shape)]}
    if suffix in RAW_SUFFIXES or (suffix not in READERS and (shape or dtype)):
        return {"array": [read_raw(path, shape, dtype)]}
    for signature, advice in LOOKALIKES.items():
        if re.match(signature, start, re.DOTALL):
            raise InvalidInputError(f"{path.name} is {advice.format(path=path)}")
    if suffix not in READERS:
        raise InvalidInputError(
            f"{path.name} is not a CSI file: use {', '.join(SUFFIXES)}. "
            "For raw values under another name, give --dtype and --shape."
        )
    if shape or dtype:
        raise InvalidInputError(
            f"{path.name} states its own shape and dtype. --shape and --dtype are for raw files."
        )
    return READERS[suffix](path)


@contextmanager
def explaining(path: Path, origin: str) -> Iterator[None]:
    try:
        yield
    except (MimolinkError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise InvalidInputError(
            f"{origin} is damaged, or is not a {path.suffix} file of numbers: {error}"
        ) from error


def _npy(path: Path) -> Variables:
    open_map = partial(np.lib.format.open_memmap, path, "r")
    array = open_map()
    with path.open("rb") as file:
        file.seek(array.offset + array.nbytes)
        stated = note_in_npy(file)
    if stated is None:
        raise InvalidInputError(
            f"{path.name} holds several arrays, saved one after another. Save them as one, or "
            "each in a file of its own."
        )
    return {"array": [replace(Stored.mapped(open_map).with_fields_joined(), stated=stated)]}


def _npz(path: Path) -> Variables:
    """Only the array that is used is loaded, and then whole."""

    @cache
    def loaded(name: str) -> NDArray[Any]:
        with np.load(path, allow_pickle=False) as archive:
            return archive[name]

    def read(name: str, at: Index) -> NDArray[Any]:
        return loaded(name)[at]

    variables = {}
    with ZipFile(path) as archive:
        for member in archive.infolist():
            if (name := member.filename.removesuffix(".npy")) == member.filename:
                continue
            with archive.open(member) as file:
                is_first_version = np.lib.format.read_magic(file) == (1, 0)
                shape, _, dtype = (
                    np.lib.format.read_array_header_1_0(file)
                    if is_first_version
                    else np.lib.format.read_array_header_2_0(file)
                )
            stored = Stored(shape, dtype, partial(read, name)).with_fields_joined()
            if stored.dtype.kind in NUMBERS:
                variables[name] = [stored]
            elif dtype.kind in "OV":
                variables[name] = [unreadable(member.file_size)]
    return variables


def _mat_or_hdf5(path: Path) -> Variables:
    from mimolink.csi.io import matlab  # noqa: PLC0415 (h5py is slow to import)

    return matlab.read_hdf5(path) if matlab.is_hdf5(path) else matlab.read_mat(path)


def _safetensors(path: Path) -> Variables:
    import ml_dtypes  # noqa: F401, PLC0415 (gives NumPy bfloat16)
    from safetensors import safe_open  # noqa: PLC0415

    def read(name: str, at: Index) -> NDArray[Any]:
        with safe_open(path, "numpy") as file:
            tensor = file.get_slice(name)
            within = tuple(
                slice(*span.indices(n)) for span, n in zip(at, tensor.get_shape(), strict=False)
            )
            values = tensor[within]
        return values.astype(np.float32) if values.dtype.kind == "V" else values

    with safe_open(path, "numpy") as file:
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    return {
        name: [Stored(shape, read(name, (slice(1),) * len(shape)).dtype, partial(read, name))]
        for name, shape in shapes.items()
        if shape and all(shape)
    }


READERS: dict[str, Callable[[Path], Variables]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _mat_or_hdf5,
    ".h5": _mat_or_hdf5,
    ".hdf5": _mat_or_hdf5,
    ".safetensors": _safetensors,
}
SUFFIXES = (*READERS, *SIGMF_SUFFIXES, *RAW_SUFFIXES)
UNTYPED_SUFFIXES = (".bin", ".dat", ".raw", ".iq")
PICKLE_SUFFIXES = (".pt", ".pth")  # refused, and not passed over, in a folder

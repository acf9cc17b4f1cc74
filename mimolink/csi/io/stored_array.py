"""Arrays that are read a piece at a time, and a file's variables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.io.axes import Lack, part_axes
from mimolink.csi.io.options import ReadOptions

Index = tuple[slice, ...]
NUMBERS = "iufc"  # NumPy's kinds


@dataclass(slots=True)
class Stored:
    """An array in a file or in memory. `read` takes a slice for each axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], NDArray[Any]]
    origin: str = "the CSI"  # its name in messages
    stated: ReadOptions = field(default_factory=ReadOptions)  # by its file
    may_lack: Lack | None = None
    from_parts: bool = False  # complex, but stored as two real arrays
    full_scale: int = 1  # of a radio's integers

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        return cls(array.shape, array.dtype, array.__getitem__)

    @classmethod
    def mapped(cls, open_map: Callable[[], NDArray[Any]]) -> "Stored":
        """A fresh memory map for each piece, so that the pages of earlier pieces leave memory."""
        array = open_map()
        return cls(array.shape, array.dtype, lambda at: np.array(open_map()[at]))

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def part_axes(self) -> list[int | None]:
        """Where the real and imaginary parts could be. None stands for complex values."""
        return [None] if self.is_complex else [*part_axes(self.shape)]

    def whole(self) -> NDArray[Any]:
        return self.read((slice(None),) * len(self.shape))

    def read_complex(self, at: Index, part: int | None) -> NDArray[Any]:
        """`at` indexes the axes other than `part`, which holds the real and imaginary parts."""
        if part is None:
            return self.read(at)
        values = self.read((*at[:part], slice(None), *at[part:]))
        return values.take(0, part) + 1j * values.take(1, part)

    def as_complex(self) -> "Stored":
        return replace(self, dtype=np.result_type(self.dtype, np.complex64))

    def transposed(self) -> "Stored":
        return replace(self, shape=self.shape[::-1], read=lambda at: self.read(at[::-1]).T)

    def with_fields_joined(self) -> "Stored":
        """A compound of a real and an imaginary part as complex numbers, and others unchanged."""
        if not self.dtype.names:
            return self
        names = {name.lower(): name for name in self.dtype.names}
        for pair in (("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")):
            if names.keys() == {*pair} and self.dtype[0].kind in NUMBERS:
                break
        else:
            return self

        def read(at: Index) -> NDArray[Any]:
            values = self.read(at)
            return values[names[pair[0]]] + 1j * values[names[pair[1]]]

        return replace(self, dtype=np.dtype(complex), read=read)


# Each variable's arrays: one, or those of a cell or a struct array, in order.
Variables = dict[str, list[Stored]]


def unreadable(size: int) -> Stored:
    """Stands for an object of so many bytes, such as a pickle, that is never read."""
    return Stored((size,), np.dtype(object), lambda at: np.empty(0))


def merged(elements: Iterable[Variables]) -> Variables:
    """The variables of a cell's elements, with the arrays of each name in a row."""
    variables: Variables = {}
    for element in elements:
        for name, arrays in element.items():
            variables.setdefault(name, []).extend(arrays)
    return variables

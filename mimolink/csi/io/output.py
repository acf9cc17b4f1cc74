"""Writes CSI a block at a time, as .npy or .mat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mimolink.core.files import replacing
from mimolink.csi.io.notes import write_note
from mimolink.csi.io.options import ReadOptions
from mimolink.csi.signal.layout import Csi
from mimolink.errors import LimitExceededError

MAT_BYTES = 2**31 - 2**10  # of one variable in a MATLAB v5 file


class CsiWriter:
    """Blocks go to disk as they come.

    `arrange`, if set, then gives the whole array its axes. `stated`, if set, is noted in the file,
    which is then read with those options.
    """

    def __init__(self, path: Path, samples: int, as_mat: bool) -> None:
        self.arrange: Callable[[Csi], Csi] | None = None
        self.stated: ReadOptions | None = None
        self._path, self._samples, self._as_mat = path, samples, as_mat

    def write(self, block: Csi) -> None:
        if self._as_mat and self._samples * block[0].nbytes > MAT_BYTES:
            raise LimitExceededError("the result is past the 2 GB of a .mat file. Write a .npy.")
        with self._path.open("ab") as file:
            if not file.tell():
                header = {
                    "descr": "<c8",
                    "fortran_order": False,
                    "shape": (self._samples, *block.shape[1:]),
                }
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(block).data)


@contextmanager
def writing_csi(path: Path, samples: int) -> Iterator[CsiWriter]:
    """`path` is replaced only if the block succeeds."""
    as_mat = path.suffix.lower() == ".mat"
    with replacing(path, (".npy", ".mat")) as draft:
        in_order = draft.with_name(f"{draft.name}.blocks")
        writer = CsiWriter(in_order, samples, as_mat)
        yield writer
        if not _rewrite(in_order, draft, writer.arrange, as_mat):
            in_order.rename(draft)
        if writer.stated:
            write_note(draft, as_mat, writer.stated)


def _rewrite(
    in_order: Path, draft: Path, arrange: Callable[[Csi], Csi] | None, as_mat: bool
) -> bool:
    """False if the file is right as it is. Its map ends here: Windows moves no mapped file."""
    stored = np.lib.format.open_memmap(in_order, "r")
    csi = arrange(stored) if arrange else stored
    if as_mat:
        from scipy.io import savemat  # noqa: PLC0415 (slow to import)

        savemat(draft, {"csi": csi}, appendmat=False)
    elif csi.shape == stored.shape and csi.flags.c_contiguous:
        return False
    else:
        with draft.open("wb") as file:
            np.save(file, csi)
    return True

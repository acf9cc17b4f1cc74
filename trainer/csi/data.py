"""CSI for training: read or drawn a block at a time, aligned once, and kept on disk."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mimolink.channels.cost2100 import ANTENNAS, TAPS, generate_blocks
from mimolink.core.arrays import evenly_spaced
from mimolink.core.progress import stderr, with_progress
from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.io.source import CsiSource
from mimolink.csi.io.stored import find_csi_files
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.window import cut_windows
from mimolink.errors import InvalidInputError
from trainer.csi.recipe import CsiRecipe
from trainer.engine.checkpoint import run_format
from trainer.engine.split import validation_mask

SCENARIO_SEED = 1
MOST_VALIDATION_BYTES = 2**27


@dataclass(frozen=True)
class Channels:
    description: str
    layout: Layout
    count: int
    blocks: Iterator[Csi]
    source: CsiSource | None = None  # of the blocks, if they are a file's own


def open_channels(recipe: CsiRecipe, path: Path | None) -> Channels:
    """The CSI at `path`, or with none, the recipe's scenario."""
    if path is None:
        if recipe.scenario is None:
            raise InvalidInputError("there is nothing to train on. Give --data or --scenario.")
        return Channels(
            f"COST 2100 {recipe.scenario}, seed {SCENARIO_SEED}",
            Layout((ANTENNAS, TAPS)),
            recipe.samples,
            generate_blocks(recipe.scenario, recipe.samples, SCENARIO_SEED),
        )

    options = recipe.read_options
    source = CsiSource.open(path, **options)
    if source.layout.of_precoders:
        raise InvalidInputError(
            f"{source.origin} holds precoders. Use `autoencoder --payload`, or `precoder`."
        )
    blocks = source.blocks()
    if run_format(recipe.out) == 1:  # such a run took a folder's files in alphabetical order
        files = (CsiSource.open(file, **options) for file in find_csi_files(path))
        blocks = (block for file in files for block in file.blocks())
    read = ", ".join(f"{key} {value}" for key, value in source.summary.items() if value)
    stderr.print(f"{source.origin}: {read}")
    return Channels(path.resolve().name, source.layout, len(source), blocks, source)


def held_out_mask(channels: Channels, out: Path) -> NDArray[np.bool_]:
    return validation_mask(
        channels.count, out, MOST_VALIDATION_BYTES // channels.layout.sample_bytes
    )


class CsiData:
    """Training tokens in a scratch file, so that memory does not grow with the data."""

    def __init__(
        self,
        channels: Channels,
        held_out: NDArray[np.bool_],
        correction: Correction | None,
        aligner: Aligner,
        scratch: IO[bytes],
    ) -> None:
        self._layout = correction.layout if correction else channels.layout
        self._correction, self._aligner, self._file = correction, aligner, scratch
        spec = aligner.spec
        self._record = np.dtype(
            [("tokens", "f4", (spec.tokens, 2 * spec.taps)), ("unaligned", "f4")]
        )
        validation, digest, start = [], hashlib.sha256(), 0
        for block in with_progress(channels.blocks, channels.count, "aligning"):
            mask = held_out[start : start + len(block)]
            validation.append(block[mask])
            scratch.write(self._records(block[~mask]).tobytes())
            digest.update(block[:, 0].tobytes())
            start += len(block)
        self.validation: Csi = np.concatenate(validation)
        self.samples = scratch.tell() // self._record.itemsize
        self.fingerprint = digest.hexdigest()
        if not self.samples or not self.validation.any():
            raise InvalidInputError("the training data holds little or nothing but zeros.")

    def batch(self, indices: NDArray[np.int64]) -> tuple[Tensor, ...]:
        records = np.empty(len(indices), self._record)
        rows = records.view(np.uint8).reshape(len(indices), -1)
        for row, index in zip(rows, indices.tolist(), strict=True):
            self._file.seek(index * self._record.itemsize)
            self._file.readinto(row)  # type: ignore[attr-defined]
        return _tensors(records)

    def spread(self, most: int) -> tuple[Tensor, ...]:
        """A batch from all over the training set."""
        return self.batch(evenly_spaced(self.samples, most))

    def validation_batch(self) -> tuple[Tensor, ...]:
        return _tensors(self._records(self.validation))

    def _records(self, csi: Csi) -> NDArray[np.void]:
        if not len(csi):
            return np.empty(0, self._record)
        spec = self._aligner.spec
        if self._correction:
            csi = self._correction.apply(csi)
        channels = cut_windows(csi, self._layout, spec.taps)[1].reshape(
            -1, spec.antennas, spec.taps
        )
        records = np.empty(len(channels), self._record)
        tokens, side = self._aligner.align(channels)
        records["tokens"] = tokens
        records["unaligned"] = nmse_ratios(
            channels, self._aligner.restore(tokens, side, spec.beams)
        )
        return records[~np.isnan(records["unaligned"])]  # silence teaches nothing


def _tensors(records: NDArray[np.void]) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(records[field].copy()) for field in ("tokens", "unaligned"))

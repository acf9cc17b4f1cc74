"""The eigenvectors that are trained on: of a user's file, or of channels drawn on every core."""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from mimolink.channels import tr38901
from mimolink.core.parallel import cores
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Domain, Layout, Panel
from mimolink.csi.signal.precoders import MOST_RANK, eigenvectors, subband_count
from trainer.engine.recipe import Reading
from trainer.precoder.multipath import draw_multipath
from trainer.precoder.recipe import MULTIPATH

FIRST_SEED = 1000  # each part has the next
PART = 1024


def read_eigenvectors(path: Path, reading: Reading, subbands: int | None) -> tuple[str, Panel, Csi]:
    """At the file's highest rank."""
    source = CsiSource.open(path, **reading.read_options)
    layout, quantity = source.layout, Precoders("auto", subbands)
    ideal = np.concatenate([quantity.ideal(csi, layout) for csi in source.blocks()])
    return source.origin, layout.panel or Panel(1, layout.antennas, 1), ideal


def draw_eigenvectors(scenario: str, count: int, panel: Panel, subbands: int | None) -> Csi:
    """At rank 4. scenario: one of TR 38.901, or random multipath."""
    subbands = subbands or subband_count(tr38901.RESOURCE_BLOCKS)
    sizes = np.diff([*range(0, count, PART), count]).tolist()
    parts = Parallel(min(cores(), len(sizes)))(
        delayed(_draw)(scenario, size, FIRST_SEED + part, panel, subbands)
        for part, size in enumerate(sizes)
    )
    return np.concatenate(parts)


def _draw(scenario: str, count: int, seed: int, panel: Panel, subbands: int) -> Csi:
    if scenario == MULTIPATH:
        csi = draw_multipath(panel, subbands, count, np.random.default_rng(seed))
    else:
        bs = tr38901.BsArray(panel)
        csi = np.concatenate([*tr38901.generate_blocks(scenario, count, seed, MOST_RANK, bs=bs)])
    return eigenvectors(csi, Layout(csi.shape[1:], Domain.FREQUENCY, panel), MOST_RANK, subbands)

"""The default codec beside `paths`, against the clean channel, at each SNR and budget.

    python -m benchmarks.default_rule indoor outdoor uma CLEAN.npy[=SUBCARRIERS] ...

A file holds frequency responses, as (samples, [UE antennas,] subcarriers, antennas).
"""

import argparse
from pathlib import Path

import numpy as np

import mimolink
from mimolink.cli.results import show_table
from mimolink.core.arrays import evenly_spaced
from mimolink.csi.compose.default import MAX_NMSE_DB
from mimolink.csi.signal.nmse import nmse_ratios

SNRS_DB = (0, 10, 20, 30, np.inf)
BUDGETS = (64, 128, 256, 512, 1012, 1024, 2048, 4096)
SEED = 25


def read(name: str, samples: int) -> mimolink.CsiSource:
    file, _, subcarriers = name.partition("=")
    if Path(file).is_file():
        csi = np.load(file)
        axes = "sample," + "ue," * (csi.ndim - 3) + "subcarrier,antenna"
        some = csi[evenly_spaced(len(csi), samples)]
        return mimolink.CsiSource.of(some, axes=axes, subcarriers=subcarriers or None)
    panel = None if name.endswith("door") else "2x8x2"
    return mimolink.CsiSource.of(mimolink.generate(name, samples, SEED), panel=panel)


def measure(source: mimolink.CsiSource, snr_db: float) -> dict[str, float]:
    """The worst over the budgets, with any error under the default's limit counted as that."""
    clean, layout = source.read(), source.layout
    power = (abs(clean) ** 2).mean(tuple(range(1, clean.ndim)), keepdims=True)
    noise = np.random.default_rng(SEED).normal(size=(*clean.shape, 2)) @ [1, 1j] * (clean != 0)
    noisy = (clean + np.sqrt(power / 2 / 10 ** (snr_db / 10)) * noise).astype(np.complex64)
    sent = mimolink.CsiSource.of(noisy, **source.stated | {"axes": ",".join(layout.axes)})

    def curve(name: str | None) -> np.ndarray:
        codec = mimolink.codec(name)
        errors = [nmse_ratios(clean, codec.decode(codec.encode(sent, bits))) for bits in BUDGETS]
        return 10 * np.log10(np.maximum(errors, 10 ** (MAX_NMSE_DB / 10)).mean(1))

    default, paths = curve(None), curve("paths")
    return {
        "behind_paths_db": float((default - paths).max()),
        "cost_of_more_bits_db": float((default - np.minimum.accumulate(default)).max()),
        "at_1024_bits_db": float(default[BUDGETS.index(1024)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", help="scenarios, or .npy files")
    parser.add_argument("--samples", type=int, default=64)
    arguments = parser.parse_args()
    for name in arguments.sets:
        source, label = read(name, arguments.samples), Path(name.partition("=")[0]).stem
        show_table([{"set": label, "snr": snr} | measure(source, snr) for snr in SNRS_DB])


if __name__ == "__main__":
    main()

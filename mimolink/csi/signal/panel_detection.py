"""Finds the panel of an array from the seams in the order of its ports.

Pairs of ports with the same baseline are correlated alike. On a line, all neighbours are such a
pair. On a panel, the pairs that span two columns differ from the others, and so do the pairs of
columns that span the two polarisations. Evidence is the logarithm of a ratio of variances,
averaged over the samples.
"""

import numpy as np

from mimolink.core.arrays import Float32Array, IntArray
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.transforms import unit_norm, unit_vectors

LEAST_ANTENNAS, MANY_ANTENNAS = 8, 32
LEAST_VARIANCE = 0.0025  # of correlations: a smaller difference is no seam
LEAST_EVIDENCE, LEAST_AGREEMENT = 0.3, 0.5
# Paths of one delay beat along a line, and in a single channel can pass for a seam this evident.
CHANCE_EVIDENCE = 3.3


def find_panel(csi: Csi) -> Panel | None:
    """The panel of (samples, ..., antennas), or None for a line. A dead antenna holds zeros."""
    antennas = csi.shape[-1]
    if antennas < LEAST_ANTENNAS:
        return None
    matrices = unit_norm(csi).reshape(len(csi), -1, antennas)
    ports, live = unit_vectors(matrices.mT), np.asarray(matrices.any((0, 1)))
    neighbours, seconds = _correlations(ports, live, 1)
    inner = 2 * seconds != antennas  # the middle pair may span two polarisations
    by_rows = {
        rows: _evidence_of_groups(neighbours[:, inner], seconds[inner] % rows == 0)
        for rows in range(2, antennas // 3 + 1)
        if antennas % rows == 0
    }
    rows = max(by_rows, key=by_rows.__getitem__, default=1)
    if (evidence := by_rows.get(rows, 0)) < LEAST_EVIDENCE:
        rows, evidence = 1, 0
    agreement = _agreement(neighbours[:, inner & ((seconds % rows > 0) | (rows == 1))])
    columns, polarisations = antennas // rows, 1
    if columns % 2 == 0:
        pairs, seconds = _correlations(ports, live, rows)
        seams = (seconds >= antennas / 2) & (seconds < antennas / 2 + rows)
        # Few pairs lie close to their own mean, so a seam must then lie farther.
        if (seam := _evidence_of_outliers(pairs, seams)) > LEAST_EVIDENCE / 2 + 1.6 / columns:
            polarisations, evidence = 2, evidence + seam
    evidence *= min(antennas / MANY_ANTENNAS, 1) ** 0.75  # chance does more among few pairs
    if evidence < LEAST_EVIDENCE or agreement < LEAST_AGREEMENT:
        return None
    if evidence < LEAST_EVIDENCE + CHANCE_EVIDENCE * _likeness(matrices):
        return None
    return Panel(polarisations, columns // polarisations, rows)


def _correlations(ports: Csi, live: Mask, lag: int) -> tuple[Csi, IntArray]:
    """(samples, pairs) of live ports so far apart, and the second port of each pair."""
    both = live[lag:] & live[:-lag]
    return np.vecdot(ports[:, :-lag], ports[:, lag:])[:, both], lag + np.flatnonzero(both)


def _evidence_of_groups(pairs: Csi, seams: Mask) -> float:
    """The variance of all pairs, over that within the seams and within the others."""
    if min(seams.sum(), (~seams).sum()) < 2:
        return 0
    within = np.add(*(group.sum() * pairs[:, group].var(1) for group in (seams, ~seams)))
    return _mean_log_ratio(pairs.var(1, ddof=1), within / (len(seams) - 2), LEAST_VARIANCE)


def _evidence_of_outliers(pairs: Csi, seams: Mask) -> float:
    """How much farther the seams lie from the others' mean than the others do."""
    if not seams.any() or (~seams).sum() < 2:
        return 0
    squares = abs(pairs - pairs[:, ~seams].mean(1, keepdims=True)) ** 2
    return _mean_log_ratio(
        squares[:, seams].mean(1), squares[:, ~seams].mean(1), 4 * LEAST_VARIANCE
    )


def _agreement(pairs: Csi) -> float:
    """The share of their power that lies in their mean. An uncalibrated array has little."""
    if not pairs.size:
        return 0
    return float((abs(pairs.mean(1)) ** 2).sum() / ((abs(pairs) ** 2).mean(1).sum() + 1e-30))


def _mean_log_ratio(above: Float32Array, below: Float32Array, floor: float) -> float:
    return float(np.log((above + floor) / (below + floor)).mean())


def _likeness(matrices: Csi) -> float:
    """One over the number of independent samples, judged by their fading: 1 for a UE at rest."""
    sizes = abs(matrices).reshape(len(matrices), -1)
    sizes = sizes[:, sizes.any(0)]
    fading = sizes - sizes.mean(1, keepdims=True)
    fading /= np.linalg.norm(fading, axis=1, keepdims=True) + 1e-4
    return float(((fading @ fading.T) ** 2).mean())

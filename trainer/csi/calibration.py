"""Calibrates a site's array before training, so that the aligner's beams suit it.

The aligner knows only a line of antennas. Any other array is given a unitary matrix that makes it
look as much like a line as it can, found by sparsifying-transform learning.
"""

from dataclasses import replace

import numpy as np

from mimolink.csi.codecs.transnet.alignment import Aligner
from mimolink.csi.compose.site.autofocus import calibrate
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Csi, Layout, Panel
from mimolink.csi.signal.nmse import nmse_db
from mimolink.csi.signal.transforms import angle_matrix, norms, to_angles, to_antennas, unit_norm
from mimolink.csi.signal.window import cut_windows
from mimolink.runtime.manifests.transnet import CsiSpec

LEAST_ANTENNAS, LEAST_SAMPLES = 4, 16
MARGIN_DB = 0.5  # which a step must gain to be kept
TRIAL_ROUNDS, ROUNDS = 3, 24


def calibration_for(reports: Csi, layout: Layout, spec: CsiSpec) -> Calibration | None:
    """None if the array is as good a line already. It is judged on reports that it has not seen."""
    reports = reports[norms(reports) > 0]
    if not spec.beams or spec.antennas < LEAST_ANTENNAS or len(reports) < LEAST_SAMPLES:
        return None
    known, unseen = np.split(reports, [len(reports) * 4 // 5])
    # With nearly as many beams as antennas, every array would look alike.
    aligner = Aligner(spec.model_copy(update={"beams": min(spec.beams, spec.antennas // 4)}))

    def windows(csi: Csi, calibration: Calibration) -> Csi:
        correction = calibration.for_layout(layout)
        cut = cut_windows(correction.apply(csi), correction.layout, spec.taps)[1]
        return unit_norm(cut.reshape(-1, spec.antennas, spec.taps))

    calibrated = calibrate(known, layout)
    mixing = _learn_mixing(windows(known, calibrated), calibrated.panel, aligner)
    choices = [Calibration.ideal(layout), calibrated, replace(calibrated, mixing=mixing)]
    errors = [_missed_db(windows(unseen, choice), aligner) for choice in choices]
    best = int(np.argmin(errors + MARGIN_DB * np.arange(len(choices))))
    return choices[best] if best else None


def _learn_mixing(windows: Csi, panel: Panel | None, aligner: Aligner) -> Csi:
    """windows: (samples, angles, taps). The matrix multiplies a row of antennas from the right."""
    rows = to_antennas(windows).mT

    def mixed(mixing: Csi) -> Csi:
        return np.ascontiguousarray(to_angles((rows @ mixing).mT))

    def refined(mixing: Csi, rounds: int) -> Csi:
        """Orthogonal Procrustes, towards what the beams keep."""
        for _ in range(rounds):
            kept = to_antennas(_within_beams(mixed(mixing), aligner)).mT
            left, _, right = np.linalg.svd(np.tensordot(rows.conj(), kept, ([0, 1], [0, 1])))
            mixing = left @ right
        return mixing

    trials = [refined(start.astype(np.complex64), TRIAL_ROUNDS) for start in _starts(rows, panel)]
    return refined(min(trials, key=lambda mixing: _missed_db(mixed(mixing), aligner)), ROUNDS)


def _starts(rows: Csi, panel: Panel | None) -> list[np.ndarray]:
    """The ports as they come; eigenvectors as beams; and a panel's, ordered by each axis."""
    antennas = rows.shape[2]
    identity = np.eye(antennas)
    eigenvectors = np.linalg.eigh(np.tensordot(rows.conj(), rows, ([0, 1], [0, 1]))).eigenvectors
    starts = [identity, eigenvectors @ angle_matrix(antennas).conj()]
    if panel:  # with the columns slowest, a plane wave is as many beams as a column has ports
        ports = np.arange(antennas).reshape(panel)
        starts += [
            identity[:, ports.transpose(axes).ravel()] for axes in ((1, 0, 2), (2, 0, 1), (2, 1, 0))
        ]
    return starts


def _within_beams(windows: Csi, aligner: Aligner) -> Csi:
    return aligner.restore(*aligner.align(windows), aligner.spec.beams)


def _missed_db(windows: Csi, aligner: Aligner) -> float:
    return nmse_db(windows, _within_beams(windows, aligner)) or 0

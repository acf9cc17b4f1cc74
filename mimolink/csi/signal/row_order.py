"""Tells whether the rows of a frequency response are in FFT order, and whether DC is cut out."""

import numpy as np

from mimolink.core import limits
from mimolink.csi.signal.grid import Mask
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import unit_norm

PROBE_COLUMNS = 32
PREDICTOR_TAPS = 4
LEAST_WINDOWS = 8
COARSE_ROWS = 32
FLOOR = 1e-6  # of the prediction error, over the mean power
GAP_SAMPLES = 8
CENTRE_GAPS = (1, 3, 5)  # as in 802.11 and LTE
EVIDENT_DB = 6  # of a jump in one sample


def find_subcarriers(probe: Csi, live: Mask, finds_gap: bool) -> str:
    """As `parse_subcarriers` takes them. probe: with zeros at the rows that are not live."""
    if finds_gap and (gap := _centre_gap(probe[:GAP_SAMPLES], live)):
        nearest, farthest = (gap + 1) // 2, (gap + len(live)) // 2
        return f"{-farthest}..{-nearest},{nearest}..{farthest}"
    return "fft" if _in_fft_order(probe, live) else "ascending"


def _in_fft_order(probe: Csi, live: Mask) -> bool:
    """Whether the band's edges meet in the middle of the rows, and its centre lies at their ends.

    The edges are where the wider gap of nulls is, or else where the response jumps.
    """
    rows = len(live)
    places, middle = np.flatnonzero(live), (rows + 1) // 2
    first, second = places[places < middle], places[places >= middle]
    if not len(first) or not len(second):
        return False
    inner, outer = (first[-1], second[0] - first[-1]), (second[-1], first[0] + rows - second[-1])
    if outer[1] > max(inner[1], 2):
        return False
    if inner[1] > outer[1] > 1:
        return True
    response = _columns(probe)
    # A response that was once cut to its first taps has a soft edge, which shows at a wider stride.
    strides = {1, max(rows // COARSE_ROWS, 1)}

    def jump_db(last: int, gap: int) -> float:
        return sum(_jump_db(response, live, last, gap, stride) for stride in strides)

    excess_db = jump_db(*inner) - EVIDENT_DB / np.sqrt(len(probe))
    return bool(excess_db > 0 and excess_db > 2 * jump_db(*outer))


def _centre_gap(probe: Csi, live: Mask) -> int:
    """The subcarriers that are missing from the middle of ascending rows, as Wi-Fi's DC is."""
    response, last = _columns(probe), len(live) // 2 - 1
    has_room = len(live) < limits.SUBCARRIERS * 0.99 and probe[0].size < limits.SAMPLE_VALUES / 2
    if len(live) % 2 or not has_room or not _jump_db(response, live, last, 1, 1) > 2 * EVIDENT_DB:
        return 0
    if _jump_db(response, live, len(live) - 1, 1, 1) < EVIDENT_DB:  # the middle is the band's edge
        return 0
    for gap in CENTRE_GAPS:  # the shortest first: across a longer one, any prediction is vague
        if _jump_db(response, live, last, gap + 1, 1, cut_rows=gap) < EVIDENT_DB:
            return gap
    return 0


def _columns(probe: Csi) -> Csi:
    """(samples, some antennas, rows)."""
    return unit_norm(probe).mT.reshape(len(probe), -1, probe.shape[-2])[:, :PROBE_COLUMNS]


def _jump_db(
    response: Csi, live: Mask, last: int, gap: int, stride: int, cut_rows: int = 0
) -> float:
    """How much worse a linear predictor does across one seam than elsewhere, or NaN.

    response: (samples, columns, rows). Each sample has a predictor of its own. last: the live row
    before the seam. gap: the steps from there to the next, of which `cut_rows` have no row.
    """
    rows, lead = len(live), stride // 2
    pattern = np.append(stride * np.arange(1 - PREDICTOR_TAPS, 1) - lead, gap + lead)
    windows = np.arange(0, rows, stride)[:, None] + pattern
    windows = windows[(windows[:, 0] >= 0) & (windows[:, -1] < rows)]
    in_one_half = (2 * windows[:, 0] < rows) == (2 * windows[:, -1] < rows)
    windows, seam = windows[in_one_half & live[windows].all(1)], (last + pattern) % rows
    seam[-1] -= cut_rows
    if len(windows) < LEAST_WINDOWS or not live[seam].all():
        return np.nan
    windows = windows[:: -(-len(windows) // COARSE_ROWS)]
    usual = response[..., windows].reshape(len(response), -1, len(pattern)).astype(complex)
    gram = usual.mT.conj() @ usual / usual.shape[1]
    gram += FLOOR / response[0].size * np.eye(len(pattern))
    # The last column of the inverse is the prediction-error filter, over its mean squared error.
    filters = np.linalg.inv(gram)[..., -1:]
    errors = (abs(response[..., seam] @ filters) ** 2).mean((1, 2)) / filters[:, -1, 0].real
    return float(10 * np.log10(np.maximum(errors, 0.1)).mean())

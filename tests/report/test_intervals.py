"""The intervals, against SciPy's, and their coverage of means that are known in closed form."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import ttest_1samp

from mimolink.report.intervals import FRACTION, derived, mean, mean_db

TRIALS = 1000


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def coverage(intervals, truth):
    low, high = np.array(list(intervals)).T
    return np.mean((low < truth) & (truth < high))


def naive_coverage(scores):
    return coverage(zip(*ttest_1samp(scores, 0, axis=1).confidence_interval(), strict=True), 0)


@pytest.mark.parametrize("each", [1, 30])
def test_a_plain_mean_has_students_interval_of_its_stretches_means(each):
    scores = normal(10, each)
    expected = ttest_1samp(scores.mean(1), 0).confidence_interval()
    assert mean(scores.ravel()).interval == pytest.approx(tuple(expected))


def test_nmse_covers_the_mean_of_log_normal_ratios():
    spread = 6 * np.log(10) / 10  # 6 dB, as COST 2100's errors have
    truth_db = 10 * np.log10(np.exp(spread**2 / 2))  # 4.1 dB above the mean in dB
    ratios = np.exp(spread * normal(TRIALS, 256))
    assert 0.92 < coverage((mean_db(row).interval for row in ratios), truth_db) < 0.96


def test_the_reports_of_one_ue_count_as_one():
    draws = normal(TRIALS, 13, 51)
    scores, ues = (draws[..., :1] + draws[..., 1:]).reshape(TRIALS, -1), np.arange(13).repeat(50)
    assert 0.93 < coverage((mean(row, ues).interval for row in scores), 0) < 0.97
    assert naive_coverage(scores) < 0.4


@pytest.mark.parametrize("ues", [None, np.zeros(1000, int)])
def test_one_slowly_changing_capture_is_covered_with_or_without_a_time_axis(ues):
    scores = lfilter([1], [1, -0.9], normal(TRIALS, 1100))[:, 100:]
    assert 0.92 < coverage((mean(row, ues).interval for row in scores), 0) < 0.96
    assert naive_coverage(scores) < 0.4


def test_a_difference_is_paired():
    common, own = normal(2, 10)
    difference = derived(np.subtract, mean(100 * common + own), mean(100 * common))
    assert difference.interval == pytest.approx(tuple(ttest_1samp(own, 0).confidence_interval()))


def test_too_little_data_has_no_interval_and_a_fraction_stays_one():
    assert mean(np.array([np.nan, np.nan])) is None
    assert mean(np.array([0.5])).interval == mean(np.array([0.5, np.nan])).interval == (None, None)
    assert mean(np.array([0.5, 0.9]), bounds=FRACTION).interval == (0, 1)

from itertools import product

import numpy as np
import pytest

from mimolink.csi.coding.viterbi import ANY, best_windows

WIDTH = 3


@pytest.mark.parametrize(("first", "last"), [(0, ANY), (ANY, ANY), (5, 5)])
def test_no_bits_come_nearer_than_those_found(first, last):
    rng = np.random.default_rng(0)
    (targets, gains), levels = rng.normal(size=(2, 6)).astype("f"), rng.normal(size=16).astype("f")
    ends, starts = np.array([0, 2, 2, 3, 6, 7]), rng.integers(8, size=6)

    def error(windows):
        return ((targets - gains * levels[starts + windows[ends]]) ** 2).sum()

    paths = [np.convolve(bits, [1, 2, 4], "valid") for bits in product((0, 1), repeat=WIDTH + 7)]
    allowed = [path for path in paths if first in (ANY, path[0]) and last in (ANY, path[-1])]
    found = best_windows(targets, gains, ends, starts, levels, WIDTH, first, last)
    assert any((found == path).all() for path in allowed)
    assert error(found) == pytest.approx(min(map(error, allowed)))

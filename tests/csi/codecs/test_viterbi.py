from itertools import product

import numpy as np
import pytest

from mimolink.csi.coding.viterbi import ANY, best_windows, new_bits

WIDTH = 3


@pytest.mark.parametrize(("first", "last"), [(0, ANY), (ANY, ANY), (5, 5)])
@pytest.mark.parametrize("parts", [1, 2])
def test_no_bits_come_nearer_than_those_found(first, last, parts):
    rng = np.random.default_rng(0)
    targets, gains, levels = (rng.normal(size=n).astype("f") for n in ((6, parts), 6, (parts, 16)))
    shifts, starts = np.array([0, 2, 0, 1, 3, 1]), rng.integers(8, size=6)
    errors = {}
    for bits in product((0, 1), repeat=WIDTH + shifts.sum()):
        path = np.convolve(bits, [4, 2, 1], "valid")
        if first in (ANY, path[0]) and last in (ANY, path[-1]):
            windows = path[shifts.cumsum()]
            misses = targets.T - gains * levels[:, starts + windows]
            errors[tuple(windows), bits[WIDTH:]] = (misses**2).sum()
    found = best_windows(targets, gains, shifts, starts, levels, WIDTH, first, last)
    own = errors[tuple(found), tuple(new_bits(found, shifts, WIDTH))]
    assert own == pytest.approx(min(errors.values()))

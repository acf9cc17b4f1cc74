"""Grids: their text, their limits, and what is detected of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimolink.csi.signal.grid import Grid, parse_subcarriers
from mimolink.csi.signal.grid_detection import check_nulls, find_grid
from mimolink.errors import InvalidInputError, LimitExceededError


def multipath(samples=16, rows=64, antennas=8, seed=0):
    rng = np.random.default_rng(seed)
    delays = rng.uniform(0, 6, (samples, 1, 5))
    gains = rng.normal(size=(samples, 5, antennas, 2)) @ [1, 1j]
    return (np.exp(-2j * np.pi * np.arange(rows)[:, None] * delays / rows) @ gains).astype("F")


def test_subcarriers_are_named_or_listed():
    assert parse_subcarriers("fft", 5) == tuple(np.fft.fftfreq(5, 1 / 5).round())
    assert parse_subcarriers("ascending", 4) == (-2, -1, 0, 1)
    assert parse_subcarriers("-6..-2:2, -1,3..1", 7) == (-6, -4, -2, -1, 3, 2, 1)


def test_a_grid_reads_as_it_is_documented():
    grid = Grid(parse_subcarriers("fft", 64), (0, *range(29, 36)), (7,))
    assert str(grid) == "0..31,-32..-1;null=0,29..35;dead=7"
    assert grid.live_rows.tolist() == [*range(36, 64), *range(1, 29)]
    assert grid.live(8).sum() == 56 * 7
    assert Grid((30, 0, 6)).positions.tolist() == [5, 0, 1]


@given(st.lists(st.integers(-20, 20), min_size=2, unique=True), st.sets(st.integers(0, 9)))
def test_the_text_of_any_grid_parses_back(subcarriers, dead):
    grid = Grid(tuple(subcarriers), (1,), tuple(sorted(dead)))
    assert Grid.parse(str(grid)) == grid


@pytest.mark.parametrize(
    "text",
    ["", "fft", "1,1", "0..3:0", "0..3;null=4", "0..3;null=0..3", "0..3;null=2,1", "0..3;dead=-1"],
)
def test_a_wrong_grid_is_refused(text):
    with pytest.raises(InvalidInputError):
        Grid.parse(text)


@pytest.mark.parametrize("text", ["0..999999", "0,1,5000"])
def test_a_grid_is_bounded(text):
    with pytest.raises(LimitExceededError):
        Grid.parse(text)


def test_a_grid_must_fit_its_samples():
    with pytest.raises(InvalidInputError, match="56 subcarriers are listed, but a sample has 64"):
        find_grid([multipath()], "-28..-1,1..28")
    with pytest.raises(InvalidInputError, match="dead antennas"):
        Grid.parse("0..3;dead=2").check((4, 2))


@pytest.mark.parametrize("rows", [32, 63, 256])
@pytest.mark.parametrize("samples", [1, 16])
def test_fft_order_is_evident_with_no_nulls(rows, samples):
    csi = multipath(samples, rows)
    assert find_grid([csi]) is None
    assert find_grid([np.fft.ifftshift(csi, axes=1)]) == Grid(parse_subcarriers("fft", rows))


def test_nulls_and_their_order_are_evident():
    csi = multipath()
    csi[:, [0, 1, 2, 32, 62, 63]] = csi[:, :, 5] = 0
    assert str(find_grid([csi])) == "-32..31;null=0..2,32,62,63;dead=5"
    found = find_grid([np.fft.ifftshift(csi, axes=1)])
    assert str(found) == "0..31,-32..-1;null=0,30..34;dead=5"
    assert find_grid([csi], "fft").subcarriers[0] == 0
    assert find_grid([csi * 0]) is None


def test_what_is_null_only_in_early_samples_is_never_lost():
    early, late = multipath(), multipath(seed=1)
    early[:, :, 2] = early[:, 0] = late[:, 0] = 0
    assert str(find_grid([early * 0, early, late])) == "-32..31;null=0"
    check_nulls(early, grid := find_grid([early]))
    with pytest.raises(InvalidInputError, match="sample 16 is not zero"):
        check_nulls(np.concatenate([early, late]), grid)

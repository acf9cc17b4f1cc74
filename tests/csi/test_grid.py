"""Grids: their text and their limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimolink.csi.signal.grid import Grid, parse_nulls, parse_subcarriers
from mimolink.errors import InvalidInputError, LimitExceededError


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
        Grid.parse("-28..-1,1..28").check((64, 8))
    with pytest.raises(InvalidInputError, match="dead antennas"):
        Grid.parse("0..3;dead=2").check((4, 2))


LISTED = [*range(-28, 0), *range(1, 29)]


@pytest.mark.parametrize(
    "text",
    ["-28:-1,1:28", "[-28:1:-1 1:28]", str(LISTED), repr(np.array(LISTED)), str(np.array(LISTED))],
)
def test_subcarriers_may_be_spelt_as_matlab_or_python_does(text):
    assert parse_subcarriers(text, 56) == tuple(LISTED)


def test_matlabs_step_comes_second_and_names_take_any_case():
    assert parse_subcarriers("-6:2:-2, 3:-1:1", 6) == (-6, -4, -2, 3, 2, 1)
    assert parse_subcarriers("FFT", 4) == (0, 1, -2, -1)
    with pytest.raises(InvalidInputError, match="'1:28:2' is no index or range"):
        parse_subcarriers("1:28:2", 14)  # Python's slice, which MATLAB would read as 1 alone


def test_nulls_are_rows_of_the_array():
    assert parse_nulls("29..31, 0,1", 64) == (0, 1, 29, 30, 31)
    assert parse_nulls("None", 64) == ()
    for text in ("-7,7", "64", "0..63"):
        with pytest.raises(InvalidInputError, match="from 0 to 63"):
            parse_nulls(text, 64)

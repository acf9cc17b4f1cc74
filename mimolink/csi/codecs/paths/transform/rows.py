"""Writes and reads coefficients a row at a time, each in the context of those before it."""

import numpy as np

from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled, compiled_large
from mimolink.csi.codecs.paths.transform.context import (
    directions,
    forecast_row,
    learn_row,
    new_context,
    reflect,
)
from mimolink.csi.codecs.paths.transform.priors import STEP, Priors
from mimolink.csi.codecs.paths.transform.trellis import read_or_write_row, viterbi
from mimolink.csi.coding.arithmetic import Bits, bits_used, code_by_table, code_uniform, finish

FIRST_MAGNITUDE, FIRST_LEVELS = (
    100,
    8,
)  # the first row's is this, in fixed point, times a power of 4


@compiled_large
def write_rows(
    rows: Float64Array, price: float, coder: IntArray, bits: Bits, priors: Priors, cancelled: Flag
) -> tuple[int, int, float, bool]:
    """Write as many rows as are worth `price` a bit, and fit. Their values are in steps.

    Returns the length, the count of rows, the energy that they remove, and whether room ran out.
    """
    ports, mean = rows.shape[1] // 2, 1e-9
    for value in rows[0]:
        mean += abs(value) * STEP / (2 * ports * FIRST_MAGNITUDE)
    level = int(min(max(np.log2(mean) / 2 + 0.5, 0), FIRST_LEVELS - 1))
    code_uniform(coder, bits, level, FIRST_LEVELS)
    context = new_context(ports, FIRST_MAGNITUDE << 2 * level)
    best, best_count, best_removed, most_profit = coder.copy(), 0, 0.0, -np.inf
    removed, full = 0.0, False
    for row in range(len(rows)):
        if row:
            _goes_on(coder, bits, len(bits), True)
        wanted, forecast = rows[row].copy(), forecast_row(context, row)
        for direction in range(directions(context)):
            reflect(wanted, context, direction)
        indices = viterbi(wanted, forecast, priors, price)
        values = read_or_write_row(coder, bits, indices, forecast, priors)
        for position, value in enumerate(values):
            removed += value * (2 * wanted[position] - value)
        ending = coder.copy()
        _goes_on(ending, bits[:0], len(bits), False)
        length = finish(ending, bits[:0])
        profit = removed - price * length
        if profit > most_profit:
            full = length > len(bits)
            if full:
                break
            best, best_count, best_removed, most_profit = coder.copy(), row + 1, removed, profit
        if length > 1.5 * len(bits) or cancelled[0]:
            break
        learn_row(context, values, forecast, row)
    _goes_on(best, bits, len(bits), False)
    return finish(best, bits), best_count, best_removed, full


@compiled_large
def read_rows(coder: IntArray, bits: Bits, priors: Priors, rows: Float64Array) -> int:
    """Fill the first of `rows`, in steps, and return how many."""
    level = code_uniform(coder, bits, 0, FIRST_LEVELS)
    context = new_context(rows.shape[1] // 2, FIRST_MAGNITUDE << 2 * level)
    unknown = np.zeros(rows.shape[1], np.int64)
    for row in range(len(rows)):
        forecast = forecast_row(context, row)
        values = read_or_write_row(coder, bits, unknown, forecast, priors)
        for position, value in enumerate(values):
            rows[row, position] = value
        for direction in range(directions(context) - 1, -1, -1):
            reflect(rows[row], context, direction)
        if not _goes_on(coder, bits, len(bits), False):
            return row + 1
        learn_row(context, values, forecast, row)
    return len(rows)


@compiled
def _goes_on(coder: IntArray, bits: Bits, room: int, more: bool) -> bool:
    """Write or read whether another row follows, which is unlikely once the room is nearly full."""
    spare, cumulative = room - bits_used(coder), np.zeros(3, np.int64)
    cumulative[1], cumulative[2] = 56 if spare < 8 else 16 if spare < 16 else 1, 64
    return code_by_table(coder, bits, int(more), cumulative) == 1

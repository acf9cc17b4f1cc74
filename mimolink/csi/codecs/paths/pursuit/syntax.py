"""Between a report and its bits: the anchor, then each layer's atoms until its room is used.

A layer's room is an even share of what is left. No scale, count or length is sent, and the first
atom of a layer has no delay or gain: a precoder's subbands each have a free phase.
"""

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_large
from mimolink.csi.codecs.paths.pursuit.dictionary import (
    AZIMUTH,
    ELEVATION,
    LAYER,
    PHASE,
    PLACE,
    POLARISATION,
)
from mimolink.csi.codecs.paths.pursuit.priors import (
    BIT,
    NEVER,
    STEP,
    WEIGHTS,
    Logits,
    ending_costs,
    field_costs,
)
from mimolink.csi.coding.arithmetic import Bits, code_by_table, finish, start


@compiled_large
def read_or_write_fields(
    bits: Bits,
    reading: bool,
    rank: int,
    anchor: IntArray,
    atoms: IntArray,
    anchor_costs: tuple[Logits, Logits],
    sizes: IntArray,
    kernels: Logits,
) -> int:
    """Write the anchor and atoms to `bits`, or read them. Returns the number of atoms.

    To read, `atoms` is zeros, with a row for each bit and layer.
    """
    state, room, new = start(bits, reading), BIT * len(bits), 0
    for axis in range(2):
        anchor[axis] = _code(state, bits, anchor[axis], anchor_costs[axis])
        room -= anchor_costs[axis][anchor[axis]]
    ending = np.zeros(2, np.int32)
    for layer in range(rank):
        kept, place = room - room // (rank - layer), 0  # for the later layers
        while True:
            ending[0], ending[1] = ending_costs(room - kept, place)
            if ending[1] == NEVER:
                break
            goes_on = _code(
                state, bits, int(new < len(atoms) and atoms[new, LAYER] == layer), ending
            )
            room -= ending[goes_on]
            if not goes_on:
                break
            atoms[new, LAYER], atoms[new, PLACE] = layer, place
            for field in range(PHASE + 1):
                if place or field in (AZIMUTH, ELEVATION, POLARISATION):
                    costs = field_costs(field, atoms, new, sizes, kernels)
                    atoms[new, field] = _code(state, bits, atoms[new, field], costs)
                    room -= costs[atoms[new, field]]
            new, place = new + 1, place + 1
    if not reading:
        finish(state, bits)
    return new


@compiled
def _code(state: IntArray, bits: Bits, symbol: int, costs: Logits) -> int:
    cells, least = len(costs), costs[0]
    for cell in range(cells):
        least = min(least, costs[cell])
    cumulative = np.zeros(cells + 1, np.int64)
    for cell in range(cells):
        cumulative[cell + 1] = cumulative[cell] + WEIGHTS[(costs[cell] - least) // STEP]
    return code_by_table(state, bits, symbol, cumulative)

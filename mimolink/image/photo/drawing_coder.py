"""Arithmetic coding of a drawing. Wide contexts come to know a glyph once it has appeared."""

from itertools import product

import numpy as np

from mimolink.core import cancellation
from mimolink.core.arrays import IntArray
from mimolink.core.compiled import compiled, compiled_in_place
from mimolink.image.photo.drawing import BRIGHTNESS, GRADES, Drawing, spread_over_pixels
from mimolink.image.photo.ldpc import Bits
from mimolink.image.photo.mixing import Mixer, code_mixed, joined
from mimolink.image.photo.transform import BLOCK

REACH = 5
# The pixels that are coded before one, as (row, column) offsets, nearest first.
TEMPLATE = np.array(
    sorted(
        (offset for offset in product(range(-REACH, REACH + 1), repeat=2) if offset < (0, 0)),
        key=lambda offset: (offset[0] ** 2 + offset[1] ** 2, -offset[0], offset[1]),
    )
)
LEFT, ABOVE, ABOVE_LEFT, ABOVE_RIGHT, FAR_LEFT, FAR_ABOVE = range(6)  # in the template
ORDERS = np.array([1, 2, 4, 6, 12, 22, 44])  # how much of the template each exact context holds
PATTERN = 12  # pixels, of which a context holds only whether each is as the one to the left
CONTEXTS = len(ORDERS) + 6
AS_LEFT, AS_ABOVE, FIRST_SPLIT, AS_ALL_AROUND, KINDS = 0, 1, 2, 10, 11  # kinds of bit
BAND = 1 << 15  # pixels, between checks for cancellation


def code(state: IntArray, bits: Bits, drawing: Drawing) -> None:
    """Write a drawing, or read into a blank one."""
    mask, colours = drawing.mask, drawing.colours
    blocks = np.pad(mask[::BLOCK, ::BLOCK], 1).astype(np.int64)
    _code_tables(state, bits, blocks, colours, drawing.grades, Mixer.create(4, 3, 4096))
    mask[:] = spread_over_pixels(blocks[1:-1, 1:-1] > 0, mask.shape)

    entries, mixer = np.pad(drawing.entries, REACH), Mixer.create(KINDS, CONTEXTS, mask.size)
    offsets, brightness = TEMPLATE @ (entries.shape[1], 1), colours @ BRIGHTNESS // 10
    places, latest = np.flatnonzero(np.pad(mask, REACH)), np.zeros(len(colours) + 1, np.int64)
    for band in np.split(places, range(BAND, len(places), BAND)):
        cancellation.check()
        _code_entries(state, bits, entries.ravel(), band, offsets, brightness, latest, mixer)
    drawing.entries[:] = entries[REACH:-REACH, REACH:-REACH]


@compiled_in_place
def _code_tables(
    state: IntArray, bits: Bits, blocks: IntArray, colours: IntArray, grades: IntArray, mixer: Mixer
) -> None:
    """Which blocks are drawn; then each entry's colour and grades."""
    contexts = mixer.contexts
    for row in range(1, blocks.shape[0] - 1):
        for column in range(1, blocks.shape[1] - 1):
            contexts[0] = blocks[row, column - 1] + 2 * blocks[row - 1, column]
            contexts[1] = contexts[0] + 4 * blocks[row - 1, column + 1]
            contexts[2] = contexts[1] + 8 * blocks[row - 1, column - 1]
            blocks[row, column] = code_mixed(state, bits, blocks[row, column], mixer, 0, 3)
    for entry in range(len(colours)):
        # Green as its step from the entry before, and red and blue as theirs from green.
        for channel in (1, 0, 2):
            guess = colours[entry, 1] if channel != 1 else colours[entry - 1, 1] if entry else 0
            change, node = (colours[entry, channel] - guess) % 256, 1
            for place in range(7, -1, -1):
                contexts[0] = joined(node, channel & 1)
                contexts[1] = joined(place, (node & 3 == 0) + 2 * (node & 3 == 3))
                node = 2 * node + code_mixed(state, bits, change >> place & 1, mixer, 1, 2)
            colours[entry, channel] = (guess + node) % 256
        for edge in range(2):
            for axis in range(3):
                before = grades[entry - 1, edge, axis] if entry else 0
                other, grade = grades[entry, edge, axis - 1] if axis else -1, 0
                while grade < GRADES - 1:
                    contexts[0] = joined(axis, grade)
                    contexts[1] = joined(min(grade, 1), before - grade)
                    contexts[2] = joined(joined(axis, min(grade, 1)), other - grade)
                    higher = int(grades[entry, edge, axis] > grade)
                    if not code_mixed(state, bits, higher, mixer, 2 + edge, 3):
                        break
                    grade += 1
                grades[entry, edge, axis] = grade


@compiled_in_place
def _beside(pivot: int, first: int, second: int) -> int:
    """A context that holds for any colours: roughly how much brighter two neighbours are."""
    context = 0
    for difference in (first - pivot, second - pivot):
        size = abs(difference)
        octaves = (size > 0) + (size > 24) + (size > 64) + (size > 128)
        context = 10 * context + 2 * octaves + (difference > 0)
    return context


@compiled
def _code_entries(
    state: IntArray,
    bits: Bits,
    entries: IntArray,
    places: IntArray,
    offsets: IntArray,
    brightness: IntArray,
    latest: IntArray,
    mixer: Mixer,
) -> None:
    """Is each as the pixel to its left? As the one above? If not, the palette is halved in turn.

    latest: which way each halving last went; and, at its end, the entry that they last led to.
    """
    contexts, orders = mixer.contexts, len(ORDERS)
    near, hashes = np.empty(ORDERS[-1], np.int64), np.empty(orders, np.int64)
    for place in places:
        entry, left, unlike, kind = entries[place], entries[place - 1], 0, AS_LEFT
        for each in range(len(near)):
            near[each] = entries[place + offsets[each]]
            unlike |= (near[each] != left) << each
        if unlike % (1 << ORDERS[-2]) == 0:  # as for most pixels, which must be quick to tell
            contexts[0], contexts[1] = left, unlike >> ORDERS[-2]
            if code_mixed(state, bits, int(entry == left), mixer, AS_ALL_AROUND, 2):
                entries[place] = left
                continue
            kind = FIRST_SPLIT

        hashed = order = 0
        for each in range(len(near)):
            hashes[order] = hashed = joined(hashed, near[each])
            order += each + 1 == ORDERS[order]
        first, beyond = 0, len(brightness)
        while beyond - first > 1:
            node = (first + beyond) // 2 if kind >= FIRST_SPLIT else 0
            if node:
                bit, pivot = entry >= node, (brightness[node - 1] + brightness[node]) // 2
            else:
                bit, pivot = entry == near[kind], brightness[near[kind]]
            for order in range(orders):
                contexts[order] = joined(hashes[order], node)
            sides = _beside(pivot, brightness[left], brightness[near[ABOVE]])
            corners = _beside(pivot, brightness[near[ABOVE_LEFT]], brightness[near[ABOVE_RIGHT]])
            far = _beside(pivot, brightness[near[FAR_LEFT]], brightness[near[FAR_ABOVE]])
            contexts[orders], contexts[orders + 1] = joined(sides, corners), joined(sides, far)
            contexts[orders + 2] = joined(unlike % (1 << PATTERN), node)
            contexts[orders + 3] = joined(near[ABOVE], node or near[FAR_ABOVE])
            contexts[orders + 4] = joined(latest[node], node)
            contexts[orders + 5] = joined(latest[-1], node)
            bit = code_mixed(state, bits, int(bit), mixer, kind, CONTEXTS)
            if node:
                first, beyond = (node, beyond) if bit else (first, node)
                latest[node] = bit
            elif bit:
                first = near[kind]
                break
            kind += 2 if kind == AS_LEFT and left == near[ABOVE] else 1
        if kind >= FIRST_SPLIT:
            latest[-1] = first
        entries[place] = first

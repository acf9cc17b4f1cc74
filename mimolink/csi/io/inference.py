"""Reads unnamed axes in the documented order, unless the data casts doubt on it.

The domain is the one that gathers the power in few delays. In frequency, no other axis that a
usual order takes for subcarriers may have neighbours as alike as those of the documented one. In
angles and taps, the angles may not look more like taps than the taps do.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.csi.io import benchmark
from mimolink.csi.io.axes import Reading, named_reading
from mimolink.csi.io.orders import asking_for_axes, fitting_orders, misfit, usual_orders
from mimolink.csi.io.probe import Piece, normalised
from mimolink.csi.io.stored_array import Stored
from mimolink.csi.signal.layout import Csi, Domain
from mimolink.errors import InvalidInputError

GATHERED = 1.25  # a concentration
ALIKE = 0.5  # a likeness
CLEARLY = 0.2  # a difference in likeness
EDGE = 1.25  # a band's edge
SMOOTHER = 1.3  # a ratio of roughness
MOST_SUBBANDS = 32
FEW_SAMPLES = SHORT_AXIS = 8
TAPS_FIRST = "its taps seem to come before its angles"


def infer_axes(
    stored: Stored, pieces: list[Piece], domain: Domain | None, panel: str | None
) -> str:
    """The axes of `stored`, given a probe of it. In doubt, it raises with the orders that fit."""
    orders, fitting = usual_orders(stored), fitting_orders(stored, domain, panel)
    parts = stored.part_axes
    shape = tuple(size for axis, size in enumerate(stored.shape) if axis not in parts[:1])
    if not orders:
        cause = "which is not CSI" if parts else "so it is not complex, and has no axis of 2 parts"
        raise InvalidInputError(
            f"{stored.origin} is {stored.dtype} of shape {stored.shape}, {cause}. Give complex "
            "(samples, angles, taps) or (samples, subcarriers, antennas), or name its --axes."
        )
    if parts[1:]:
        doubt = "more than one axis could be the real and imaginary parts"
    elif len(shape) == 7 and shape[-1] > 1 and orders[0] in fitting:
        return orders[0]
    elif len(shape) > 4:
        doubt = misfit(orders[0], stored, panel) or "its axes are not in the documented order"
    else:
        # A panel that has not the documented axis's antennas settles that they come first.
        swapped = bool(panel) and orders[1] not in fitting
        found = domain or _domain([p.mT if swapped else p for p in pieces], shape)
        order = orders[0 if found != Domain.FREQUENCY else 2 if swapped else 1]
        if order not in fitting:
            doubt = f"the documented order does not fit: {misfit(order, stored, panel)}"
        elif found is None:
            doubt = "it is not clearly CSI in the documented order"
        elif rival := _rival(pieces, fitting[order], list(fitting.values()), bool(domain)):
            doubt = f"its axis of {rival} could be the subcarriers"
            likely = [name for name, its in fitting.items() if _subcarriers(its) == rival]
            fitting = _reordered(fitting, likely, order)
        elif not domain and found == Domain.ANGLE_DELAY and _taps_come_first(pieces):
            doubt = TAPS_FIRST
            fitting = _reordered(fitting, [order.replace("angle,delay", "delay,angle")], order)
        else:
            return order
    raise asking_for_axes(stored, doubt, fitting)


def could_be_transposed(csi: Csi, in_frequency: bool) -> bool:
    """Whether a batch's last two axes may be swapped. A few samples are too few to refuse."""
    pieces = normalised([csi.astype(complex)])
    if not in_frequency:
        return min(csi.shape[-2:]) >= SHORT_AXIS and _has_edge_first(pieces[0], EDGE)
    subcarriers, antennas = csi.shape[-2:]
    if antennas < SHORT_AXIS or not _could_swap(subcarriers, antennas):
        return False
    # One direction that is near broadside looks just like one short delay.
    is_one_wave = (
        subcarriers >= min(antennas, MOST_SUBBANDS)
        and abs(_correlation(pieces, -1)) > ALIKE + CLEARLY
    )
    return is_one_wave or _likeness(pieces, -1) > _likeness(pieces, -2) - CLEARLY


def could_be_reshaped(csi: Csi) -> bool:
    """Whether a raw response is far smoother along frequency with its last two sizes swapped."""
    *batch, subcarriers, antennas = csi.shape

    def roughness(values: Csi) -> float:
        return 1 - float(
            np.median(
                [abs(_correlation([each], -2)) for each in normalised([values.astype(complex)])[0]]
            )
        )

    swapped = csi.reshape(*batch, antennas, subcarriers)
    return antennas > 1 and roughness(swapped) < roughness(csi) / SMOOTHER


def check_flat_order(stored: Stored, pieces: list[Piece]) -> None:
    """Refuse flat rows whose last two axes seem swapped. pieces: in the benchmark's order."""
    if stored.is_complex:
        doubt, likely = "its subcarriers seem to come before its antennas", "subcarrier,antenna"
        others = [piece.reshape(len(piece), *piece.shape[:0:-1]) for piece in pieces]
        is_swapped = pieces and _likeness(others, -2) > _likeness(pieces, -1) + CLEARLY
    else:
        doubt, likely, is_swapped = TAPS_FIRST, "part,delay,angle", _taps_come_first(pieces)
    if is_swapped:
        both = (benchmark.unflattened(stored, axes) for axes in (f"sample,{likely}", None))
        fitting = {
            axes: named_reading(axes, array.shape, array.is_complex) for array, axes in both if axes
        }
        raise asking_for_axes(stored, doubt, fitting)


def is_plainly_in_taps(csi: NDArray[Any]) -> bool:
    """A quick test of a complex array, which spares the commonest input a probe."""
    if not benchmark.has_its_form(csi):
        return False
    if csi.ndim == 2 or len(csi) < FEW_SAMPLES:
        return True
    with np.errstate(all="ignore"):
        return not _has_edge_first(csi[:FEW_SAMPLES], 1)


def _reordered(fitting: dict[str, Reading], likely: list[str], refused: str) -> dict[str, Reading]:
    """The likely orders first, and the refused one last."""
    ranked = sorted(fitting, key=lambda order: (order == refused, order not in likely))
    return {order: fitting[order] for order in ranked}


def _subcarriers(reading: Reading) -> int | None:
    return reading.arrangement.counts.get("subcarriers")


def _taps_come_first(pieces: list[Piece]) -> bool:
    if _are_few(pieces) or min(pieces[0].shape[-2:]) < SHORT_AXIS:
        return False
    csi = np.concatenate(pieces)
    return _has_edge_first(csi, EDGE + FEW_SAMPLES / len(csi))  # a few may show one by chance


def _has_edge_first(csi: NDArray[Any], times: float) -> bool:
    """Whether the second-last axis shows a band's edge, so many times as much as the last."""
    return (edge := _band_edge(csi.mT)) > EDGE and edge > times * _band_edge(csi)


def _band_edge(csi: NDArray[Any]) -> float:
    """How badly the first value of the last axis's DFT follows both of its neighbours.

    The DFT of angles is the antennas, of which the first follows the second as any other would,
    which gives about 1. That of a response's first taps starts on the jump between the band's two
    ends, and follows neither (the Gibbs phenomenon).
    """
    values = np.fft.fft(csi).reshape(-1, csi.shape[-1])
    turn = np.exp(1j * np.angle(np.vecdot(values[:, 1:-1], values[:, 2:])))
    misses = np.roll(values, -1, 1) - turn[:, None] * values
    errors = np.vecdot(misses.T, misses.T).real
    return float(min(errors[0], errors[-1]) / max(np.median(errors), 1e-6 * errors.sum(), 1e-30))


def _domain(pieces: list[Piece], shape: tuple[int, ...]) -> Domain | None:
    if not pieces:  # nothing but zeros
        return Domain.ANGLE_DELAY
    together = [np.concatenate(pieces)[None]]  # samples share their taps, but not their angles
    angles, taps = _concentration(pieces, -2), _concentration(together, -1)
    delays = _concentration([np.fft.fft(piece, axis=-2) for piece in pieces], -2)
    if len(shape) == 3 and shape[1:] != benchmark.SHAPE:
        taps_seem_second = shape[0] >= 8 and _concentration(together, -2) > 3 * max(taps, delays)
        if shape[:2] == benchmark.SHAPE or taps_seem_second:  # so the samples could be last
            return None
    if delays > max(angles, taps, GATHERED):
        return Domain.FREQUENCY
    in_taps = min(angles, taps) > max(delays, GATHERED)
    return Domain.ANGLE_DELAY if in_taps or shape[-2] == shape[-1] else None


def _rival(pieces: list[Piece], ours: Reading, readings: list[Reading], is_stated: bool) -> int:
    """The size of an axis that could be the subcarriers instead, or 0."""
    shape, own = ours.arrangement.shape, ours.subcarrier_axis
    if own is None and (is_stated or (pieces and benchmark.has_its_form(pieces[0]))):
        return 0
    for axis in {reading.subcarrier_axis for reading in readings} - {own}:
        if axis is None or not pieces:
            continue
        if own is None:
            most = ALIKE + CLEARLY * (_concentration(pieces, -2) > GATHERED)
        else:
            # Subcarriers usually far outnumber antennas. Where they do not, they must prove it.
            few = shape[own] <= limits.UE_ANTENNAS or (axis == -1 and _could_swap(*shape[-2:]))
            if axis == -1 and few and not is_stated and _has_antennas_first(*shape[-2:]):
                return shape[axis]
            if axis == -1 and shape[own] > SHORT_AXIS and _are_few(pieces):
                continue  # `could_be_transposed` remarks on it
            most = _likeness(pieces, own) + (-CLEARLY if few and not is_stated else CLEARLY)
            if is_stated:  # only a plain contradiction counts, and a static UE is none
                most = max(most + ALIKE * (axis != -1 and not few), 1 - CLEARLY)
        if shape[axis] > 1 and _likeness(pieces, axis) > most:
            return shape[axis]
    return 0


def _could_swap(subcarriers: int, antennas: int) -> bool:
    """Whether these could as well be so many antennas, and so many subbands."""
    return subcarriers <= antennas or (
        antennas > SHORT_AXIS
        and _is_usual_array(subcarriers)
        and (subcarriers <= MOST_SUBBANDS or not _is_usual_array(antennas))
    )


def _is_usual_array(antennas: int) -> bool:
    """Whether it has no prime factor past 7, as the 13 subbands and 52 blocks of 10 MHz have."""
    return pow(2 * 3 * 5 * 7, limits.ANTENNAS.bit_length(), antennas) == 0


def _has_antennas_first(subcarriers: int, antennas: int) -> bool:
    return _is_usual_array(subcarriers) and not _is_usual_array(antennas)


def _are_few(pieces: list[Piece]) -> bool:
    return sum(map(len, pieces)) < FEW_SAMPLES


def _concentration(pieces: list[Piece], axis: int) -> float:
    """How few places along an axis hold a row's power: 1 if all alike, and its length if one."""
    rows = [row.swapaxes(axis, 0) for piece in pieces for row in piece if row.any()]
    powers = [(abs(row) ** 2).reshape(len(row), -1).sum(1) for row in rows]
    return float(np.mean([len(power) * (power @ power) / power.sum() ** 2 for power in powers]))


def _likeness(pieces: list[Piece], axis: int) -> float:
    """The correlation of neighbours along an axis, from 0 for noise to 1 for a constant.

    A steady turn of phase, as from a timing offset or a direction, counts for half.
    """
    correlation = _correlation(pieces, axis)
    return (abs(correlation) + max(correlation.real, 0)) / 2


def _correlation(pieces: list[Piece], axis: int) -> complex:
    lines = [np.moveaxis(piece, axis, 0) for piece in pieces]
    product = sum(np.vdot(line[:-1], line[1:]) for line in lines)
    ends = (sum(np.vdot(line[end], line[end]).real for line in lines) for end in np.s_[:-1, 1:])
    return complex(product) / (math.sqrt(math.prod(ends)) or 1)

"""Works out how to read each of the user's arrays: its axes, and any offset."""

from typing import NamedTuple

from mimolink.csi.io import benchmark
from mimolink.csi.io.axes import Reading, named_reading, parse_domain
from mimolink.csi.io.inference import check_flat_order, infer_axes
from mimolink.csi.io.options import ReadOptions, domain_of, overridden
from mimolink.csi.io.orders import misfit
from mimolink.csi.io.precoder_axes import infer_precoder_axes, refuse_precoders
from mimolink.csi.io.probe import Piece, normalised, probe, without_constants
from mimolink.csi.io.stored_array import NUMBERS, Stored
from mimolink.csi.signal.layout import Domain, Panel
from mimolink.errors import InvalidInputError, LimitExceededError


class Form(NamedTuple):
    stored: Stored
    reading: Reading
    offset: complex = 0


def forms_of(arrays: list[Stored], options: ReadOptions) -> list[Form]:
    """Arrays of which the same is stated, and of one kind, are judged together."""
    stated = [overridden(array.stated, options) if array.stated else options for array in arrays]
    if len(arrays) == 1:
        return _forms_of_kind(arrays, stated[0])
    complex_shapes = {array.shape for array in arrays if array.is_complex}
    kinds: dict[object, dict[int, Stored]] = {}
    for at, array in enumerate(arrays):
        if array.shape in complex_shapes:  # MATLAB stores a sample of zeros as real
            array = array.as_complex()
        kinds.setdefault((len(array.shape), array.is_complex, *stated[at].items()), {})[at] = array
    forms: dict[int, Form] = {}
    for kind in kinds.values():
        forms.update(zip(kind, _forms_of_kind([*kind.values()], stated[min(kind)]), strict=True))
    return [forms[at] for at in range(len(arrays))]


def _forms_of_kind(arrays: list[Stored], options: ReadOptions) -> list[Form]:
    for array in arrays:
        if array.dtype.kind not in NUMBERS:
            raise InvalidInputError(f"{array.origin} has dtype {array.dtype}, but CSI is complex.")
        if 0 in array.shape:
            raise InvalidInputError(f"{array.origin} is empty: its shape is {array.shape}.")
    axes, panel = options.get("axes"), options.get("panel")
    domain = parse_domain(text) if (text := options.get("domain")) else None
    if panel:
        Panel.parse(panel)
    if (domain or domain_of(axes or "")) == Domain.PRECODERS:
        return _precoder_forms(arrays, axes or infer_precoder_axes(arrays[0]), panel)
    if not domain and domain_of(axes or "") == Domain.FREQUENCY:
        refuse_precoders(arrays[0])
    as_stored, is_stated = arrays[0], bool(axes or domain)
    unflattened = [benchmark.unflattened(array, axes) for array in arrays]
    arrays, flat_axes = [array for array, _ in unflattened], unflattened[0][1]
    first, axes, offset, pieces = arrays[0], flat_axes or axes, 0j, []
    has_parts = first.from_parts or not first.is_complex
    if has_parts or not axes:
        parts = [_read_as(first, axes, panel).part] if axes else first.part_axes
        pieces = probe(arrays, parts[0]) if len(parts) == 1 else []
        if has_parts or not domain:
            offset = _offset(pieces, has_parts, first.origin)
        pieces = [piece - offset * (piece != 0) for piece in pieces]
        axes = axes or _inferred(first, pieces, domain, panel)
    if flat_axes and not is_stated:
        check_flat_order(as_stored, normalised(pieces if has_parts else probe(arrays, None)))
    forms = [Form(array, _read_as(array, axes, panel), offset) for array in arrays]
    layout = forms[0].reading.layout
    if domain not in (None, layout.domain):
        raise InvalidInputError(f"{first.origin} has the axes {axes}, which are not {domain}.")
    if offset and layout.in_frequency:
        raise _unknown_offset(offset, first.origin)
    return forms


def _precoder_forms(arrays: list[Stored], axes: str, panel: str | None) -> list[Form]:
    if domain_of(axes) != Domain.PRECODERS:
        raise InvalidInputError(
            f"{axes} are not the axes of precoders. Name subband and port, with any of sample, "
            "time, layer and part."
        )
    return [Form(array, _read_as(array, axes, panel)) for array in arrays]


def _inferred(stored: Stored, pieces: list[Piece], domain: Domain | None, panel: str | None) -> str:
    try:
        return infer_axes(stored, normalised(pieces), domain, panel)
    except InvalidInputError:  # junk can drown the channel. Finding it takes longer than a test.
        return infer_axes(stored, normalised(without_constants(pieces)), domain, panel)


def _read_as(stored: Stored, axes: str, panel: str | None) -> Reading:
    try:
        return named_reading(axes, stored.shape, stored.is_complex, panel, stored.may_lack)
    except LimitExceededError:
        raise LimitExceededError(
            f"{stored.origin} cannot be read as {axes}: {misfit(axes, stored, panel)}. "
            f"Check that those names are in the order of its shape, {stored.shape}."
        ) from None
    except InvalidInputError as error:
        raise InvalidInputError(f"{stored.origin} cannot be read as stated: {error}") from None


def _offset(pieces: list[Piece], has_parts: bool, origin: str) -> complex:
    offset = benchmark.find_offset([row for piece in pieces for row in piece if row.any()])
    if has_parts and offset not in (0, benchmark.OFFSET):
        raise _unknown_offset(offset, origin)
    if not has_parts and offset == benchmark.OFFSET:
        raise InvalidInputError(
            f"{origin} is complex, and seems to have the offset of 0.5 that only the benchmark's "
            "real values have. Subtract 0.5+0.5j, or name its --axes to keep it."
        )
    return offset if has_parts else 0


def _unknown_offset(offset: complex, origin: str) -> InvalidInputError:
    return InvalidInputError(
        f"{origin} has no negative values, so it seems to have an offset, of about "
        f"{offset.real:.3g}. Only the benchmark's is removed, which is 0.5 in every sample of "
        "angles and taps. Subtract yours, and save the CSI as complex values."
    )

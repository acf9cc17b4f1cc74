"""The orders in which tools save CSI, and which of them fit an array."""

from contextlib import suppress

from mimolink.csi.io.axes import PART, PRESETS, Reading, named_reading, part_axes
from mimolink.csi.io.stored_array import Stored
from mimolink.csi.signal.layout import Domain
from mimolink.errors import InvalidInputError, MimolinkError

# By the number of axes. Up to four, the first three are the documented order in each domain, and
# then the same with antennas before subcarriers.
USUAL_ORDERS = {
    2: "angle,delay subcarrier,antenna antenna,subcarrier delay,angle sample,subcarrier "
    "subcarrier,sample",
    3: "sample,angle,delay sample,subcarrier,antenna sample,antenna,subcarrier sample,delay,angle "
    "angle,delay,sample subcarrier,antenna,sample antenna,subcarrier,sample subcarrier,ue,antenna "
    "nr-toolbox",
    4: "sample,ue,angle,delay sample,ue,subcarrier,antenna deepmimo nr-toolbox "
    "sample,time,angle,delay sample,time,subcarrier,antenna sample,subcarrier,ue,antenna "
    "sample,ue,delay,angle subcarrier,antenna,ue,sample ue,antenna,subcarrier,sample",
    5: "sample,time,ue,angle,delay sample,time,ue,subcarrier,antenna sionna deepmimo",
    6: "sionna sample,antenna,sample,ue,time,subcarrier",
    7: "sionna sample,sample,antenna,sample,ue,time,subcarrier",
}


def usual_orders(stored: Stored) -> list[str]:
    """As `--axes` takes them. Those of a real array name its parts, at each axis that could be."""
    axes = len(stored.shape) - (not stored.is_complex)
    orders = USUAL_ORDERS.get(axes, "").split()
    if axes > 4:
        longer = axes - stored.shape.count(1)
        orders += USUAL_ORDERS.get(max(longer, 2), "").split()
    if stored.is_complex:
        return orders
    return [_with_part(order, stored, part) for part in part_axes(stored.shape) for order in orders]


def fitting_orders(stored: Stored, domain: Domain | None, panel: str | None) -> dict[str, Reading]:
    """The usual orders that fit the array's shape, the limits, and what is stated."""
    fitting: dict[str, Reading] = {}
    for order in usual_orders(stored):
        with suppress(MimolinkError):
            reading = named_reading(order, stored.shape, stored.is_complex, panel, stored.may_lack)
            if domain in (None, reading.layout.domain) and reading not in fitting.values():
                fitting[order] = reading
    return fitting


def misfit(order: str, stored: Stored, panel: str | None) -> str | None:
    """The first sentence of why an order does not fit."""
    try:
        named_reading(order, stored.shape, stored.is_complex, panel, stored.may_lack)
    except MimolinkError as error:
        return str(error).split(". ")[0].removesuffix(".")
    return None


def asking_for_axes(stored: Stored, doubt: str, fitting: dict[str, Reading]) -> InvalidInputError:
    width = max(map(len, fitting), default=0)
    flags = "".join(f"\n  --axes {order:<{width}}  {reading}" for order, reading in fitting.items())
    return InvalidInputError(
        f"{stored.origin} is {stored.dtype} of shape {stored.shape}, and {doubt}. "
        + (f"Name its axes. These usual orders fit:{flags}" if flags else "Name them with --axes.")
    )


def _with_part(order: str, stored: Stored, part: int) -> str:
    if order in PRESETS:  # spelt out, for the axes that this array has
        shape = stored.shape[:part] + stored.shape[part + 1 :]
        with suppress(MimolinkError):
            order = named_reading(order, shape, True).axes
    names = order.split(",")
    before = sum(size > 1 for size in stored.shape[:part])
    names.insert(part if len(names) == len(stored.shape) - 1 else before, PART)
    return ",".join(names)

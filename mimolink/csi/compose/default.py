"""The codec of a request that names none.

The default model keeps each sample that it codes to −25 dB. For any other, `paths` is tried too,
and the better is sent.
"""

from collections.abc import Sequence

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Cost
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.modes import numbered
from mimolink.csi.compose.best_of import BestOf, Candidate
from mimolink.csi.compose.checked import CheckedCodec
from mimolink.csi.signal.layout import Layout

MAX_NMSE_DB = -25.0
MODE_BITS = 1
INLINE_BITS = 2**16  # that paths decodes in a few milliseconds


class DefaultCodec(BestOf):
    """It serves the one layout and budget that its plans have: a model's, and then paths'."""

    def __init__(self, plans: Sequence[Plan], max_nmse_db: float | None = None) -> None:
        self.plans = plans
        self.limit = 10 ** ((MAX_NMSE_DB if max_nmse_db is None else max_nmse_db) / 10)
        header = self.own_header = Header.of_modes([plan.header for plan in plans])
        self.name, self.id, self.quantity = header.codec, header.model_id, header.quantity
        self.calibration = plans[0].codec.calibration
        self._modes = [
            Candidate(numbered(number, header.prefix_bits), plan, self.limit)
            for number, plan in enumerate(plans)
        ]

    def modes(self, header: Header) -> Sequence[Candidate]:
        return self._modes

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self.own_header.bits

    def cost(self, header: Header) -> Cost:
        """Of the draft, and of decoding. A service schedules paths' encoding apart."""
        cost = self.plans[0].cost
        return cost._replace(inline=min(cost.inline, INLINE_BITS // header.bits))


def mode_plans(plan: Plan) -> Sequence[Plan]:
    """The plan of each of its header's modes, within any check bits."""
    plan = plan.codec.inner if isinstance(plan.codec, CheckedCodec) else plan
    return plan.codec.plans if isinstance(plan.codec, DefaultCodec) else [plan]

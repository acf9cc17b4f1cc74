"""How the reports of one input went, all together."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.quantity import CHANNEL, Quantity
from mimolink.csi.signal.metrics import Mean, Ratios
from mimolink.registry.untrained import FALLBACK
from mimolink.uplink.transmission import WORST_ERROR, SymbolFormat, Transmission

NOTABLY_UNUSED = 0.1


@dataclass
class Outcome:
    samples: int = 0
    fallback_samples: int = 0  # that paths sent in place of the default model
    fell_back_from: str | None = None  # that model
    bits: float = 0
    model_ids: dict[str, str] = field(default_factory=dict)  # of the codecs used, by name
    quantity: Quantity = CHANNEL
    errors: Mean = field(default_factory=Mean)
    unused_bits: float = 0  # among `bits`: they carry nothing
    uplink: SymbolFormat | None = None  # if the reports crossed one
    failures: list[int] = field(default_factory=list, repr=False)  # the samples that it lost

    @classmethod
    def of(
        cls,
        sent: Codewords | Transmission,
        errors: Ratios | None = None,
        failures: Iterable[int] = (),
    ) -> Self:
        if isinstance(sent, Transmission):
            return cls(
                len(sent),
                bits=len(sent) * sent.format.digital_bits,
                model_ids={mode.codec: mode.model_id for mode in sent.header.unchecked.modes},
                quantity=sent.header.quantity,
                errors=Mean() if errors is None else Mean().add(np.minimum(errors, WORST_ERROR)),
                uplink=sent.format,
                failures=list(failures),
            )
        return cls(
            len(sent),
            sent.fallback_samples,
            sent.fell_back_from,
            sent.total_bits,
            {mode.codec: mode.model_id for mode in sent.used},
            sent.header.quantity,
            Mean() if errors is None else Mean().add(errors),
            sent.unused_bits,
        )

    def add(self, other: "Outcome") -> None:
        self.uplink = other.uplink
        self.failures += [self.samples + sample for sample in other.failures]
        self.samples += other.samples
        self.fallback_samples += other.fallback_samples
        self.fell_back_from = self.fell_back_from or other.fell_back_from
        self.bits += other.bits
        self.unused_bits += other.unused_bits
        if not other.model_ids.keys() <= self.model_ids.keys():
            ids = self.model_ids | other.model_ids
            self.model_ids = {name: ids[name] for name in sorted(ids, key=FALLBACK.__eq__)}
        if other.quantity != CHANNEL:  # a part with no scores may not know
            self.quantity = other.quantity
        self.errors.total += other.errors.total
        self.errors.count += other.errors.count

    @property
    def codec(self) -> str:
        """The name of the codec that was used, or of several, joined by +."""
        return "+".join(self.model_ids)

    @property
    def failed(self) -> NDArray[np.bool_]:
        """For each sample."""
        return np.isin(np.arange(self.samples), self.failures)

    @property
    def bits_per_sample(self) -> float:
        return self.bits / self.samples

    @property
    def unused_bits_per_sample(self) -> float:
        return self.unused_bits / self.samples

    @property
    def stopped_short(self) -> bool:
        """Whether it left much of its budget unused."""
        return self.unused_bits > NOTABLY_UNUSED * self.bits

    @property
    def nmse_db(self) -> float | None:
        """None for precoders, and if every sample is zero."""
        return self.quantity.scores(self.errors).get("nmse_db")

    @property
    def sgcs(self) -> float | None:
        """None for a channel, and if every sample is zero."""
        return self.quantity.scores(self.errors).get("sgcs")

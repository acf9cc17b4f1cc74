"""A batch of reports as symbols, and what the BS makes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mimolink.core import limits
from mimolink.core.arrays import Float32Array
from mimolink.core.parallel import cut
from mimolink.csi.codecs.header import Header
from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.signal.layout import Csi
from mimolink.errors import InvalidInputError, UnavailableError
from mimolink.radio.qam import MODULATIONS, Symbols

WORST_ERROR = 4  # that a right scale can give. A score counts a damaged scale as no worse.
LARGEST_SYMBOL = 1e8  # past the noise at the lowest SNR, and far within float32's range


@dataclass(frozen=True)
class SymbolFormat:
    """How a report becomes symbols. With its header, it is fixed for a batch or a stream."""

    scheme: str  # its id
    symbols: int
    digital_bits: int  # that the polar code carries
    symbol_bits: int = 2
    refresh: int = 0  # on a stream: one report in so many needs no earlier one
    # The joint scheme's refinement:
    analogue_values: int = 0  # complex, and at most one for each symbol
    analogue_power: float = 0  # over the digital layer's, if a codeword's error is as expected
    expected_error: float = 0  # an NMSE ratio, or 1 - SGCS

    def __post_init__(self) -> None:
        if not 1 <= self.symbols <= limits.UPLINK_SYMBOLS or self.symbol_bits not in MODULATIONS:
            raise InvalidInputError("no UE sends symbols in this format.")

    @property
    def modulation(self) -> str:
        return MODULATIONS[self.symbol_bits]


@dataclass(frozen=True, eq=False)
class Transmission:
    """Only `symbols` depends on the CSI: complex64 (samples, N), of unit mean power."""

    header: Header
    format: SymbolFormat
    symbols: Symbols = field(repr=False)
    arrangement: Arrangement | None = None  # the axes of the array that was sent

    def __len__(self) -> int:
        return len(self.symbols)

    def sequences(
        self, received: ArrayLike, noise_variance: ArrayLike
    ) -> list[tuple[Symbols, Float32Array]]:
        """What arrived, checked, for each UE's stream. Reports on no stream stay together."""
        symbols, variances = checked_reception(received, noise_variance, self.format)
        steps = self.arrangement.steps if self.arrangement and self.format.refresh else None
        return [(part, own) for part, own in cut(steps or len(symbols), symbols, variances)]

    @classmethod
    def join(cls, parts: Sequence[Self], arrangement: Arrangement) -> Self:
        first = parts[0]
        if any((part.header, part.format) != (first.header, first.format) for part in parts):
            raise UnavailableError("the UE changed its model part of the way. Send it again.")
        symbols = np.concatenate([part.symbols for part in parts])
        return cls(first.header, first.format, symbols, arrangement)


class Reception(NamedTuple):
    csi: Csi  # or precoders. For a failed report: a stream's last good one, or else zeros.
    failed: NDArray[np.bool_]  # (samples,)

    @property
    def failures(self) -> list[int]:
        return np.flatnonzero(self.failed).tolist()

    @classmethod
    def join(cls, parts: Iterable["Reception"], sent: Transmission) -> Self:
        """With the axes of the array that was sent."""
        csi, failed = map(np.concatenate, zip(*parts, strict=True))
        return cls(sent.header.quantity.restore(csi, sent.arrangement), failed)


def checked_reception(
    received: ArrayLike, noise_variance: ArrayLike, format: SymbolFormat
) -> tuple[Symbols, Float32Array]:
    """A user's equalised symbols as (samples, N), and each sample's noise variance."""
    symbols, variances = np.atleast_2d(received), np.asarray(noise_variance).ravel()
    if symbols.dtype.kind != "c" or symbols.shape[1:] != (format.symbols,) or not symbols.size:
        raise InvalidInputError(
            f"the received symbols must be complex, of shape (samples, {format.symbols}), "
            f"not {symbols.dtype} of shape {symbols.shape}."
        )
    if not (abs(symbols) < LARGEST_SYMBOL).all():
        raise InvalidInputError(
            "the received symbols must be finite, and equalised to the scale that was sent. "
            "Give zeros for those that were lost."
        )
    is_real = variances.dtype.kind in "fiu"
    if not is_real or len(variances) not in (1, len(symbols)) or not (variances >= 0).all():
        raise InvalidInputError(
            "the noise variance must be one number of zero or more, or one for each of the "
            f"{len(symbols)} samples."
        )
    variances = np.broadcast_to(np.minimum(variances, LARGEST_SYMBOL**2), len(symbols))
    return np.ascontiguousarray(symbols, np.complex64), variances.astype(np.float32)

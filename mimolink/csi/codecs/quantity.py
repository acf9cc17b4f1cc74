"""What a report gives the BS: the channel itself, or the precoders that suit it."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Mean, Ratios, sgcs
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.noise import noise_shares
from mimolink.csi.signal.precoders import (
    MOST_RANK,
    MOST_SUBBANDS,
    SUBBANDS,
    eigenvectors,
    given_precoders,
    mean_sgcs,
    orthonormal_layers,
    standard_edges,
    subband_count,
    subband_precoders,
)
from mimolink.csi.signal.transforms import subcarriers_of
from mimolink.errors import InvalidInputError

LAST_BWP_START = 2199 + 274  # TS 38.331: the carrier's offset, and then the part's own

Rank = int | Literal["auto"]


@dataclass(frozen=True)
class Channel:
    """CSI in the shape, domain and scale that it was sent in. Its error is the NMSE."""

    def shape(self, layout: Layout) -> tuple[int, ...]:
        """Of one recovered sample."""
        if layout.of_precoders:
            raise InvalidInputError("this needs a channel, and the input is precoders.")
        return layout.shape

    def restore(self, recovered: Csi, arrangement: Arrangement | None) -> Csi:
        """Recovered samples, with the axes that the user's array had."""
        return arrangement.restore(recovered) if arrangement else recovered

    def errors(self, csi: Csi, recovered: Csi, layout: Layout) -> Ratios:
        """Each sample's error as a ratio, or NaN for a sample of zeros."""
        return nmse_ratios(csi, recovered)

    def noise(self, csi: Csi, layout: Layout, snr_db: float | None) -> Ratios:
        """The part of each error that the input's own white noise accounts for."""
        return noise_shares(csi, layout, snr_db)

    def scores(self, errors: Mean) -> dict[str, float | None]:
        """The mean error, as users quote it."""
        return {"nmse_db": errors.db}

    def sgcs(self, csi: Csi, recovered: Csi, layout: Layout) -> Ratios:
        return sgcs(subband_precoders(csi, layout), subband_precoders(recovered, layout))


@dataclass(frozen=True)
class Precoders:
    """Unit precoders, (subbands, ports, rank), received as H·w. Their error is 1 - SGCS.

    With a rank of auto there is a column for each layer that a UE could take, and those that it
    did not choose are zeros. With no rank they are of rank 1 on 13 subbands, with no axis for it.
    """

    rank: Rank | None = None
    subbands: int | None = None
    bwp_start: int = (
        0  # the bandwidth part's first resource block, which shortens the first subband
    )

    def __post_init__(self) -> None:
        if self.bwp_start not in range(LAST_BWP_START + 1):
            raise InvalidInputError(
                f"--bwp-start is a block from 0 to {LAST_BWP_START}, not {self.bwp_start}."
            )
        if self.rank not in (None, "auto", *range(1, MOST_RANK + 1)):
            raise InvalidInputError(f"the rank is 1 to {MOST_RANK} or auto, not {self.rank!r}.")
        if self.subbands is not None and not 1 <= self.subbands <= MOST_SUBBANDS:
            raise InvalidInputError(
                f"there are 1 to {MOST_SUBBANDS} subbands, not {self.subbands}."
            )

    @classmethod
    def asked(cls, rank: Any, subbands: int | None, bwp_start: int | None = None) -> Self | None:
        """From a user's options, of which any one asks for precoders."""
        if rank is None and subbands is None and bwp_start is None:
            return None
        rank = 1 if rank is None else int(rank) if str(rank).isdecimal() else rank
        return cls(rank, subbands, bwp_start or 0)

    def layers(self, layout: Layout) -> int:
        """The number of columns."""
        most = min(layout.ue_antennas, layout.antennas, MOST_RANK)
        layers = most if self.rank == "auto" else self.rank or 1
        if layers > most and layout.of_precoders:
            raise InvalidInputError(f"precoders of {layout} have no rank {layers}. Ask for less.")
        if layers > most:
            raise InvalidInputError(
                f"rank {layers} needs {layers} antennas at each end, and a sample of {layout} has "
                f"{most} at one. Ask for a lower rank, or for auto."
            )
        return layers

    def bands(self, layout: Layout) -> int:
        """The number of subbands."""
        if layout.of_precoders:
            if self.subbands not in (None, layout.length):
                raise InvalidInputError(
                    f"precoders of {layout} keep their subbands. Leave out --subbands."
                )
            return layout.length
        subcarriers = subcarriers_of(layout)
        if self.rank is None:
            return min(SUBBANDS, subcarriers)
        if (self.subbands or 0) > subcarriers:
            raise InvalidInputError(
                f"{subcarriers} subcarriers do not make {self.subbands} subbands. Ask for fewer."
            )
        bands = self.subbands or subband_count(subcarriers, self.bwp_start)
        if self.bwp_start:
            counts = [len(edges) - 1 for edges in standard_edges(subcarriers, self.bwp_start)]
            if bands not in counts:
                raise InvalidInputError(
                    f"--bwp-start is for TS 38.214's subbands, of which {subcarriers} subcarriers "
                    f"make {' or '.join(map(str, counts)) or 'none'}. Ask for those."
                )
        return bands

    def shape(self, layout: Layout) -> tuple[int, ...]:
        layers = (self.layers(layout),) if self.rank else ()
        return self.bands(layout), layout.antennas, *layers

    def delivered(self, precoders: Csi, layout: Layout) -> Csi:
        """A decoder's (samples, subbands, ports, layers) in this shape, and off any dead port."""
        if layout.grid and layout.grid.dead_antennas:
            live = ~np.isin(np.arange(layout.antennas), layout.grid.dead_antennas)
            layers = orthonormal_layers(precoders[..., live, :])
            precoders = np.zeros_like(precoders)
            precoders[..., live, : layers.shape[-1]] = layers
        return precoders.reshape(len(precoders), *self.shape(layout))

    def restore(self, recovered: Csi, arrangement: Arrangement | None) -> Csi:
        return arrangement.restore_precoders(recovered) if arrangement else recovered

    def ideal(self, csi: Csi, layout: Layout) -> Csi:
        """(samples, subbands, ports, layers): what a perfect report would give."""
        if layout.of_precoders:
            return given_precoders(csi, layout, self.layers(layout))
        if self.rank is None:
            return subband_precoders(csi, layout)[..., None]
        return eigenvectors(csi, layout, self.layers(layout), self.bands(layout), self.bwp_start)

    def errors(self, csi: Csi, recovered: Csi, layout: Layout) -> Ratios:
        return np.maximum(1 - self.sgcs(csi, recovered, layout), 0)

    def noise(self, csi: Csi, layout: Layout, snr_db: float | None) -> Ratios:
        """None is allowed for: a subband's eigenvector averages most of it out."""
        return np.zeros(len(csi))

    def scores(self, errors: Mean) -> dict[str, float | None]:
        return {"sgcs": None if errors.value is None else 1 - errors.value}

    def sgcs(self, csi: Csi, recovered: Csi, layout: Layout) -> Ratios:
        ideal = self.ideal(csi, layout)
        return mean_sgcs(ideal, recovered.reshape(ideal.shape))


Quantity = Channel | Precoders
CHANNEL = Channel()

"""The manifests of the image models: for tiles, and for whole photographs."""

from fractions import Fraction
from typing import Any, Literal

from pydantic import Field

from mimolink.core import limits
from mimolink.runtime.manifests.base import DECODER, ENCODER, ScoredManifest, Spec

TILE = 32
CODEBOOK = "codebook.npz"
PHOTO_STREAMS = range(1, 5)
PHOTO_RATIOS = (Fraction(1, 48), Fraction(1, 6))


def group_size(patch: int) -> int:
    """How many consecutive values share a gain, or a radius if they are on carriers."""
    return min(16, (TILE // patch) ** 2)


def carried_values(share: float, uses: int, group: int) -> int:
    """Whole groups of about this share of the first stream's reals, and one for the scale."""
    groups = round(share * 2 * uses / group)
    return groups * group + (groups > 0)


class ImageSpec(Spec):
    """What surrounds a ViT-MIMO network at run time."""

    hashed = ("antennas", "svd", "uses")

    antennas: int = Field(ge=1, le=limits.ANTENNAS)
    uses: int = Field(ge=1, le=3 * TILE**2)  # of the channel, for one tile
    svd: bool = True

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.uses, 3 * TILE**2)

    def carriers(self, network: dict[str, Any]) -> int:
        """How many values go on carriers, the tile's scale among them, under these settings."""
        share, patch = network.get("carrier_share"), network.get("patch")
        return carried_values(share, self.uses, group_size(patch)) if share and patch else 0


class PhotoSpec(Spec):
    """What surrounds the photograph model's denoiser at run time."""

    hashed = ("window",)

    window: int = Field(ge=2 * TILE, le=32 * TILE, multiple_of=TILE)  # its side, in pixels


class ImageManifest(ScoredManifest):
    """Accuracy is PSNR in dB by SNR in dB, through the exported model."""

    family = "image"
    files = (ENCODER, DECODER)

    kind: Literal["image"] = "image"
    spec: ImageSpec

    @property
    def summary(self) -> str:
        return f"ratio {self.spec.ratio}, {self.spec.antennas} by {self.spec.antennas} antennas"


class PhotoManifest(ScoredManifest):
    """Accuracy is PSNR in dB by SNR in dB, at a ratio of 1/12 on 2 by 2 antennas."""

    family = "image"
    files = (CODEBOOK, DECODER)

    kind: Literal["photo"] = "photo"
    spec: PhotoSpec

    @property
    def summary(self) -> str:
        least, most = PHOTO_RATIOS
        return f"photographs, at ratios {least} to {most}, on 1 to {PHOTO_STREAMS[-1]} streams"

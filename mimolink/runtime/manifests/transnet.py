"""The manifest of a TransNet+ model."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from mimolink.core import limits
from mimolink.runtime.manifests.base import DECODER, ENCODER, ChannelManifest, Spec

BITS_PER_VALUE = 8
QUANTISER = "quantiser.npz"


class CsiSpec(Spec):
    """What surrounds a TransNet+ network at run time."""

    hashed = ("antennas", "beams", "phase_bits", "shifted", "taps", "values")

    antennas: int = Field(ge=1, le=limits.ANTENNAS)
    taps: int = Field(ge=1, le=limits.MODEL_TAPS)
    values: int = Field(ge=2, le=limits.BITS // BITS_PER_VALUE)  # side information included
    beams: int = Field(ge=0)  # with none, the tokens are the angle rows as they come
    shifted: bool = True  # each beam's strongest tap is moved to a fixed place
    phase_bits: int = Field(default=7, ge=1, le=12)

    @property
    def tokens(self) -> int:
        return self.beams or self.antennas

    @property
    def latent_values(self) -> int:
        """What is left for the network, after the scale and each beam's side information."""
        return self.values - 1 - self.beams * (2 + self.shifted)

    @property
    def bits(self) -> int:
        return self.values * BITS_PER_VALUE

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.beams > self.antennas or self.latent_values < 1:
            raise ValueError(
                f"{self.beams} beams are too many for {self.antennas} antennas "
                f"and {self.values} values"
            )
        return self


class CsiManifest(ChannelManifest):
    files = (ENCODER, DECODER, QUANTISER)

    kind: Literal["csi"] = "csi"
    spec: CsiSpec
    eigenvectors: bool = False  # it was trained on subband eigenvectors, and must be given them

    @property
    def summary(self) -> str:
        spec, taken = self.spec, "eigenvectors of " * self.eigenvectors
        return f"{taken}{spec.antennas} angles by {spec.taps} taps, in up to {spec.bits} bits"

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        """Format 1 told of eigenvectors only in the name of its data."""
        match fields:
            case {"format": 1, "training": {"data": str(data)}} if data.startswith(
                "eigenvectors of "
            ):
                return fields | {"eigenvectors": True}
        return fields

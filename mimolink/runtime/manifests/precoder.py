"""The manifest of a TransNet+ model for precoders."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mimolink.core import limits
from mimolink.runtime.manifests.base import DECODER, ENCODER, BaseManifest, Curve, Spec
from mimolink.runtime.manifests.transnet import QUANTISER


class PrecoderSpec(Spec):
    hashed = ("layer_bits", "panel", "subbands", "values")

    # Polarisations, columns and rows.
    panel: tuple[Annotated[int, Field(ge=1, le=2)], PositiveInt, PositiveInt]
    subbands: int = Field(ge=1, le=64)
    values: int = Field(ge=2, le=2048)  # in a layer's summary
    layer_bits: int = Field(ge=16, le=2048)  # the most for one layer

    @property
    def ports(self) -> int:
        return math.prod(self.panel)

    @property
    def cells(self) -> int:
        """Of a layer: each is one tap of one beam and polarisation."""
        return self.ports * self.subbands

    @property
    def quantised_values(self) -> int:
        """The summary, the cells' gain, and each cell's two parts."""
        return self.values + 1 + 2 * self.cells

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ports > limits.ANTENNAS:
            raise ValueError(f"{self.ports} ports are past the limit of {limits.ANTENNAS}")
        return self


class PrecoderManifest(BaseManifest):
    """Accuracy is 1 - SGCS in dB, by rank and then by bits, through the exported model."""

    family = "csi"
    files = (ENCODER, DECODER, QUANTISER)

    kind: Literal["precoder"] = "precoder"
    spec: PrecoderSpec
    validation: dict[int, Curve] = Field(min_length=1)
    test: dict[int, Curve] = Field(default={})
    baseline: dict[int, Curve] = Field(default={})  # of the untrained codec, on the validation data

    @property
    def summary(self) -> str:
        spec, panel = self.spec, "x".join(map(str, self.spec.panel))
        return f"precoders for a {panel} panel, in up to {spec.layer_bits} bits a layer"

"""The settings of TransNet+'s network. No torch here, so that --help is quick."""

from typing import Self

from pydantic import Field, model_validator

from mimolink.runtime.manifests.base import Record

TRANSNET_WIDTH = 64


class TransNetSettings(Record):
    layers: int = Field(default=2, ge=0, description="On each side. With none, it is linear.")
    heads: int = Field(default=4, gt=0, description="Of each attention layer.")
    hidden: int = Field(default=256, gt=0, description="The feed-forward width.")
    as_published: bool = Field(
        default=False, description="Post-norm, masked in the decoder, and started at random."
    )

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if TRANSNET_WIDTH % self.heads:
            raise ValueError(f"the number of heads must divide the width of {TRANSNET_WIDTH}")
        return self

"""The settings of the precoder network. No torch here, so that --help is quick."""

from typing import Self

from pydantic import Field, model_validator

from mimolink.runtime.manifests.base import Record


class NetworkSettings(Record):
    width: int = Field(default=64, gt=0, description="Of a token.")
    heads: int = Field(default=4, gt=0, description="Of each attention layer.")
    hidden: int = Field(default=128, gt=0, description="The feed-forward width.")
    layers: int = Field(default=2, gt=0, description="Among the beams, on each side.")
    prior_width: int = Field(default=256, gt=0, le=1024, description="Of the prior's layers.")

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}")
        return self

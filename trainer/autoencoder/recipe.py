"""The flags of `python -m trainer autoencoder`."""

from fractions import Fraction
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from trainer.engine.recipe import Preset, Ratio, Reading, Recipe

NetworkName = Literal["csinet", "crnet", "transnet", "transnet-plus"]
LAYER_FLAGS = {"rank", "subbands", "mirror"}


class AutoencoderRecipe(Recipe, Reading):
    """Train a plain autoencoder: of channels or, with --payload, of precoders."""

    presets: ClassVar[dict[str, Preset]] = {}

    network: NetworkName = Field(default="transnet-plus", description="Its architecture.")
    scenario: str | None = Field(
        default=None, description="Such as indoor or uma, in place of --data."
    )
    samples: int = Field(default=20_000, gt=0, description="How many of its channels to draw.")
    ratio: Ratio = Field(default=Fraction(1, 16), description="Of channels: values sent, over all.")
    payload: str | None = Field(default=None, description="A layer's VALUESxBITS, a list, or all.")
    rank: int = Field(default=1, ge=1, le=4, description="The layers to train on.")
    subbands: int | None = Field(default=None, gt=0, description="TS 38.214's by default.")
    mirror: bool = Field(default=False, description="Add mirror images: for a symmetric sector.")
    from_dataset: Path | None = Field(default=None, description="Train an encoder from this alone.")
    decoder: Path | None = Field(default=None, description="Train an encoder for this ONNX file.")

    @property
    def of_precoders(self) -> bool:
        return bool(self.payload or self.decoder or self.precoders)

    @model_validator(mode="after")
    def _check_flags(self) -> Self:
        """A flag that would have no effect is refused."""
        if self.from_dataset:
            mode = "with --from-dataset"
            unused = {
                "data",
                "scenario",
                "test",
                "start_from",
                "default",
                "decoder",
                "ratio",
                "payload",
                *LAYER_FLAGS,
            }
        elif not (self.data or self.scenario):
            raise ValueError(
                "there is nothing to train on. Give --data, --scenario or --from-dataset"
            )
        elif self.of_precoders:
            mode, unused = "for precoders", {"ratio", *["default"] * bool(self.decoder)}
        else:
            mode, unused = "without --payload", LAYER_FLAGS
        if given := sorted(unused & self.model_fields_set):
            raise ValueError(f"--{given[0].replace('_', '-')} has no use {mode}. Leave it out")
        return self

"""The flags of `python -m trainer precoder`."""

from pydantic import Field

from trainer.engine.recipe import Preset, Reading, Recipe
from trainer.precoder.settings import NetworkSettings

MULTIPATH = "multipath"
_UMA = {"scenario": "uma", "mix": f"umi,{MULTIPATH}", "mirror": True}
PRESETS: dict[str, Preset] = {
    "transnet-uma": _UMA | {"samples": 20_480, "epochs": 62},
    "transnet-uma-gpu": _UMA
    | {"samples": 100_000, "epochs": 500, "batch": 1024, "rate": 4e-3}
    | {"width": 80, "hidden": 192, "layers": 3},
}


class PrecoderRecipe(Recipe, Reading, NetworkSettings):
    """Train TransNet+ for precoders, on a CSI file or on generated 3GPP channels."""

    presets = PRESETS

    scenario: str | None = Field(default=None, description="Such as uma, in place of --data.")
    samples: int = Field(default=8192, gt=0, description="How many of its channels to draw.")
    mix: str = Field(default="", description=f"Scenarios or {MULTIPATH}, each half as many.")
    subbands: int | None = Field(default=None, gt=0, description="TS 38.214's by default.")
    values: int = Field(default=40, gt=1, description="In a layer's summary.")
    layer_bits: int = Field(default=384, ge=16, description="The largest budget of a layer.")
    mirror: bool = Field(default=False, description="Add mirror images: for a symmetric sector.")
    batch: int = Field(default=256, gt=0, description="Samples in a step, over all processes.")
    rate: float = Field(default=6e-3, gt=0, description="The peak learning rate.")

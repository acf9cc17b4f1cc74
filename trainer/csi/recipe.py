"""The flags of `python -m trainer csi`."""

from fractions import Fraction
from typing import Literal

from pydantic import Field

from trainer.csi.presets import CSI_PRESETS
from trainer.csi.settings import TransNetSettings
from trainer.engine.recipe import Ratio, Reading, Recipe

SCRATCH = "scratch"


class CsiRecipe(Recipe, Reading, TransNetSettings):
    """Train a TransNet+ codec, on a CSI file, a folder of them, or generated channels."""

    presets = CSI_PRESETS

    start_from: str | None = Field(
        default=None, description=f"A shipped model's name, a folder, or {SCRATCH}."
    )
    scenario: Literal["indoor", "outdoor"] | None = Field(
        default=None, description="Draw COST 2100 channels, in place of --data."
    )
    samples: int = Field(default=150_000, gt=0, description="How many of them.")
    calibrate: bool = Field(default=True, description="Calibrate the array first, if that pays.")
    taps: int = Field(default=32, gt=0, description="Kept of a frequency response.")
    ratio: Ratio = Field(default=Fraction(1, 16), description="Real values sent, over all.")
    beams: int | None = Field(default=None, ge=0, description="Tokens; 0 leaves CSI unaligned.")
    shifted: bool = Field(default=True, description="Align each beam in delay.")
    phase_bits: int = Field(default=7, description="For each beam's phase.")

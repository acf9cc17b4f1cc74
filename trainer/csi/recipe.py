"""The flags of `python -m trainer csi`."""

from fractions import Fraction
from typing import Literal

from pydantic import Field

from trainer.csi.presets import CSI_PRESETS
from trainer.csi.settings import TransNetSettings
from trainer.engine.recipe import Ratio, Recipe

SCRATCH = "scratch"


class CsiRecipe(Recipe, TransNetSettings):
    """Train a TransNet+ codec, on a CSI file, a folder of them, or generated channels."""

    presets = CSI_PRESETS

    start_from: str | None = Field(
        default=None, description=f"A shipped model's name, a folder, or {SCRATCH}."
    )
    scenario: Literal["indoor", "outdoor"] | None = Field(
        default=None, description="Draw COST 2100 channels, in place of --data."
    )
    samples: int = Field(default=150_000, gt=0, description="How many of them.")
    variable: str | None = Field(default=None, description="The array, in a file with several.")
    domain: str | None = Field(default=None, description="angle-delay or frequency.")
    axes: str | None = Field(default=None, description="Such as subcarrier,antenna,sample.")
    panel: str | None = Field(default=None, description="Such as 2x8x2. By default, it is found.")
    subcarriers: str | None = Field(default=None, description="ascending, fft, or the indices.")
    nulls: str | None = Field(default=None, description="Rows to leave out, from 0; or none.")
    shape: str | None = Field(default=None, description="Of a raw or SigMF file: -1,64,32.")
    dtype: str | None = Field(default=None, description="Of a raw file, such as int16.")
    calibrate: bool = Field(default=True, description="Calibrate the array first, if that pays.")
    eigenvectors: bool = Field(default=False, description="Train on subband eigenvectors instead.")
    taps: int = Field(default=32, gt=0, description="Kept of a frequency response.")
    ratio: Ratio = Field(default=Fraction(1, 16), description="Real values sent, over all.")
    beams: int | None = Field(default=None, ge=0, description="Tokens; 0 leaves CSI unaligned.")
    shifted: bool = Field(default=True, description="Align each beam in delay.")
    phase_bits: int = Field(default=7, description="For each beam's phase.")

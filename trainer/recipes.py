"""What `python -m trainer` can be asked for: its flags, and the presets that fill them in."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from mimolink.models.manifest import NAME_PATTERN
from trainer.presets import CSI_PRESETS, IMAGE_PRESETS
from trainer.settings import Ratio, Schedule, Snrs, TransNetSettings, VitMimoSettings

Part = TypeVar("Part", bound=BaseModel)

DEFAULT_EPOCHS = 10


class Recipe(Schedule):
    presets: ClassVar[dict[str, dict[str, Any]]]

    out: Path = Field(description="The model folder to write. A run found there is resumed.")
    name: str | None = Field(default=None, description="The model's name; the folder's by default.")
    preset: str | None = Field(default=None, description="A shipped model's name, or paper.")
    data: Path | None = Field(default=None, description="Training data; validation is split off.")
    data_name: str | None = Field(default=None, description="What the manifest calls that data.")
    test: Path | None = Field(default=None, description="Data to score the finished model on.")
    start_from: str | None = Field(default=None, description="A shipped model's name, or a folder.")
    default: bool = Field(default=False, description="Serve it when a request names no model.")
    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="To train on.")
    compile: bool = Field(default=False, description="Use torch.compile, which needs a compiler.")

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: dict[str, Any]) -> dict[str, Any]:
        name = given.get("preset")
        if name is not None and name not in cls.presets:
            raise ValueError(f"no preset is named {name!r}. Use one of {', '.join(cls.presets)}")
        preset = {"epochs": DEFAULT_EPOCHS} | cls.presets.get(name or "", {})
        if given.get("minutes"):
            del preset["epochs"]
        if given.get("data"):
            preset.pop("scenario", None)
        return preset | given

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if not re.fullmatch(NAME_PATTERN, self.model_name):
            raise ValueError(
                f"{self.model_name!r} cannot name a model. Give a --name of up to 48 letters, "
                "digits, dots, dashes and underscores"
            )
        return self

    @property
    def model_name(self) -> str:
        return self.name or self.out.resolve().name

    def part(self, kind: type[Part], inherited: dict[str, Any] | None = None) -> Part:
        """The settings of one kind. `inherited` stands in for those that were not given."""
        own = {name: getattr(self, name) for name in kind.model_fields}
        given = {name: own[name] for name in self.model_fields_set & own.keys()}
        return kind(**own | (inherited or {}) | given)

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed."""
        free = {
            "out",
            "name",
            "preset",
            "data",
            "data_name",
            "test",
            "default",
            "device",
            "compile",
        }
        return self.model_dump(mode="json", exclude=free)


class CsiRecipe(Recipe, TransNetSettings):
    """Train a TransNet+ codec, on a CSI file, a folder of them, or generated channels."""

    presets = CSI_PRESETS

    scenario: Literal["indoor", "outdoor"] | None = Field(
        default=None, description="Draw COST 2100 channels, in place of --data."
    )
    samples: int = Field(default=150_000, gt=0, description="How many of them.")
    variable: str | None = Field(default=None, description="The array, in a file with several.")
    domain: str | None = Field(default=None, description="angle-delay or frequency.")
    axes: str | None = Field(default=None, description="Such as subcarrier,antenna,sample.")
    eigenvectors: bool = Field(default=False, description="Train on subband eigenvectors instead.")
    taps: int = Field(default=32, gt=0, description="Kept of a frequency response.")
    ratio: Ratio = Field(default=Fraction(1, 16), description="Real values sent, over all.")
    beams: int | None = Field(default=None, ge=0, description="Tokens; 0 leaves CSI unaligned.")
    shifted: bool = Field(default=True, description="Align each beam in delay.")
    phase_bits: int = Field(default=7, description="For each beam's phase.")


class ImageRecipe(Recipe, VitMimoSettings):
    """Train ViT-MIMO, on a folder of images, a .npy file or CIFAR-10's binary archive."""

    presets = IMAGE_PRESETS

    min_snr_db: float = Field(default=0, description="The range that SNRs are drawn from.")
    max_snr_db: float = Field(default=22, description="Its upper end.")
    usual_snr_db: float | None = Field(
        default=None, description="Draw most near this one, and fewer towards the ends."
    )
    snr_db: float | None = Field(default=None, description="Train at this one SNR instead.")

    @property
    def snrs(self) -> Snrs:
        if self.snr_db is not None:
            return Snrs(self.snr_db, self.snr_db)
        low, high = sorted((self.min_snr_db, self.max_snr_db))
        return Snrs(low, high, self.usual_snr_db)

    @model_validator(mode="after")
    def _check_snrs(self) -> Self:
        low, high, usual = self.snrs
        if usual is not None and not (low <= usual <= high and low < high):
            raise ValueError(f"the usual SNR must lie in the range from {low} to {high} dB")
        return self

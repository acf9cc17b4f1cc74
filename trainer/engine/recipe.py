"""What `python -m trainer` can be asked for: its flags, and the presets that fill them in."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from mimolink.core.ratio import parse_ratio
from mimolink.runtime.manifests.base import NAME_PATTERN
from trainer.engine.schedule import Schedule

Preset = dict[str, Any]
Ratio = Annotated[Fraction, BeforeValidator(parse_ratio)]
Part = TypeVar("Part", bound=BaseModel)
Workers = Annotated[int, Field(ge=0, description="Processes that make batches, to feed a GPU.")]

DEFAULT_EPOCHS = 10


class Reading(BaseModel):
    """The flags that say how to read CSI."""

    variable: str | None = Field(default=None, description="The array, in a file with several.")
    domain: str | None = Field(default=None, description="angle-delay or frequency.")
    precoders: bool = Field(default=False, description="The data is precoders, not channels.")
    axes: str | None = Field(default=None, description="Such as subcarrier,antenna,sample.")
    panel: str | None = Field(default=None, description="Such as 2x8x2. By default, it is found.")
    subcarriers: str | None = Field(default=None, description="ascending, fft, or the indices.")
    nulls: str | None = Field(default=None, description="Rows to leave out, from 0; or none.")
    shape: str | None = Field(default=None, description="Of a raw or SigMF file: -1,64,32.")
    dtype: str | None = Field(default=None, description="Of a raw file, such as int16.")

    @property
    def read_options(self) -> Any:
        """As `ReadOptions`, which is slow to import."""
        return self.model_dump(include=set(Reading.model_fields))


class Recipe(Schedule):
    presets: ClassVar[dict[str, Preset]]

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
            "workers",
        }
        return self.model_dump(mode="json", exclude=free)

"""manifest.json: what a model is, how it was trained, and how well it did."""

from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,47}$"

Curve = dict[int, float]  # a figure in dB, by bits or by SNR


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Spec(Record):
    """The settings that, with a model's files, give its codewords or symbols their meaning."""

    # The fields of its first format, which the id always covers. Never change these.
    hashed: ClassVar[tuple[str, ...]]

    def identity(self) -> str:
        """The text that the id hashes. A later field counts only where it leaves its default."""
        fields = self.model_dump(include=set(self.hashed)) | self.model_dump(exclude_defaults=True)
        return repr(sorted(fields.items()))


class Training(Record):
    data: str
    samples: int
    schedule: dict[str, Any]  # with the seed
    started_from: str | None
    steps: int
    kept_step: int | None = None  # the one that validated best
    seconds: float
    cpu_seconds: float
    device: str
    finished: AwareDatetime


class BaseManifest(Record):
    family: ClassVar[Literal["csi", "image"]]
    files: ClassVar[tuple[str, ...]]  # beside it in the folder, and hashed into the id

    format: Literal[1, 2] = 2
    id: str
    name: str = Field(pattern=NAME_PATTERN)
    default: bool = False  # chosen for its shape or ratio when no model is named
    network: dict[str, Any]  # the trainer's settings
    training: Training

    @property
    def decoder_id(self) -> str:
        """The id of the model that a BS needs for its codewords."""
        return self.id

    @property
    def summary(self) -> str:
        """What it takes and sends, in words."""
        raise NotImplementedError


class ScoredManifest(BaseManifest):
    """With a curve of accuracy on each set of data."""

    validation: Curve = Field(min_length=1)
    test: Curve = Field(default={})


class ChannelManifest(ScoredManifest):
    """Of a codec of channels. Accuracy is NMSE in dB by bits, through the exported model."""

    family = "csi"

    baseline: Curve = Field(default={})  # of paths, on the validation data


def natural_order(name: str) -> tuple[str, int, str]:
    """So that -8 comes before -16."""
    return name.rstrip("0123456789"), len(name), name

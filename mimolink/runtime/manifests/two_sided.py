"""The manifests of plain autoencoders of precoders, imported or from the trainer."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mimolink.runtime.manifests.base import DECODER, ENCODER, BaseManifest, Curve, Spec
from mimolink.runtime.manifests.imported import MOST_INDICES, MOST_VALUES, Convention

PAIRING_ID_PATTERN = r"^[A-Za-z0-9._-]{1,32}$"


class TwoSidedSpec(Spec):
    """A network of one layer. Its values are sent by one of `payloads`, `levels` and `indices`."""

    hashed = ("convention", "decoder_input", "encoder_input", "panel", "values")

    convention: Convention  # whose subcarriers are the subbands
    real_port: Literal[0, -1] | None = None  # each subband is turned to make this port real
    panel: tuple[Annotated[int, Field(ge=1, le=2)], PositiveInt, PositiveInt]
    pads: bool = False  # it takes fewer subbands, columns and rows, with zeros after them
    values: int = Field(ge=1, le=MOST_VALUES)
    payloads: tuple[tuple[PositiveInt, Annotated[int, Field(ge=1, le=8)]], ...] = ()
    levels: tuple[float, ...] = ()
    indices: int = Field(default=0, ge=0, le=MOST_INDICES)
    encoder_input: tuple[int, ...] = Field(min_length=1)  # as an imported model's
    decoder_input: tuple[int, ...] = ()
    # Of an encoder alone: the id of the model whose decoder it was trained for.
    pairing_id: Annotated[str, Field(pattern=PAIRING_ID_PATTERN)] | None = None

    @property
    def subbands(self) -> int:
        return self.convention.sample_shape[0]

    @property
    def ports(self) -> int:
        return self.convention.sample_shape[1]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.payloads, self.levels, self.indices))) != 1:
            raise ValueError("it needs exactly one of payloads, levels and indices")
        if any(values > self.values for values, _ in self.payloads):
            raise ValueError("a payload has more values than the encoder gives")
        return self


class TwoSidedManifest(BaseManifest):
    """Accuracy is 1 - SGCS in dB, by rank and then by bits, through the exported model."""

    family = "csi"
    files = (ENCODER, DECODER)

    kind: Literal["two-sided"] = "two-sided"
    spec: TwoSidedSpec
    validation: dict[int, Curve] = Field(default={})
    test: dict[int, Curve] = Field(default={})

    @property
    def summary(self) -> str:
        return f"precoders of {self.spec.ports} ports and {self.spec.subbands} subbands, two-sided"


class EncoderManifest(BaseManifest):
    """The UE's half alone. Its accuracy is as for a whole model, if the decoder was at hand."""

    family = "csi"
    files = (ENCODER,)

    kind: Literal["encoder"] = "encoder"
    spec: TwoSidedSpec
    validation: dict[int, Curve] = Field(default={})
    test: dict[int, Curve] = Field(default={})
    latent_nmse_db: float | None = None  # against the held-out part of an exchanged dataset

    @property
    def decoder_id(self) -> str:
        return self.spec.pairing_id or self.id

    @property
    def summary(self) -> str:
        return f"an encoder of precoders, for the decoder {self.spec.pairing_id}"

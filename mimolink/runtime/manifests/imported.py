"""The manifest of a user's own autoencoder, as `mimolink import-model` writes it."""

import math
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mimolink.core import limits
from mimolink.runtime.manifests.base import DECODER, ENCODER, ChannelManifest, Record, Spec
from mimolink.runtime.manifests.transnet import BITS_PER_VALUE, QUANTISER

LATENT = "latent.npz"
MOST_VALUES = limits.BITS // BITS_PER_VALUE
MOST_INDICES = 2**16
PART = "part"  # the axis of real and imaginary parts
USUAL_AXES = ("ue", "angle", "delay", "subcarrier", "antenna", PART)  # in a batch's own order

Scaling = Literal["peak", "norm", "none"]


class Convention(Record):
    """How a network takes CSI: as `gain` * sample / scale + `offset`, with these axes."""

    axes: tuple[str, ...]
    shape: tuple[PositiveInt, ...]
    centred: bool = True  # broadside is the middle angle, and not the first
    mirrored: bool = False  # the angles run the other way
    scaling: Scaling = "peak"  # what a sample's scale is. With none, none is sent.
    gain: float = Field(default=1, gt=0)
    offset: float = 0

    @property
    def in_frequency(self) -> bool:
        return "subcarrier" in self.axes

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """Of the complex CSI that the network takes at once, in a batch's own order."""
        sizes = dict(zip(self.axes, self.shape, strict=True))
        return tuple(sizes[axis] for axis in USUAL_AXES[:-1] if axis in sizes)

    @property
    def takes(self) -> str:
        names = ("subcarriers", "antennas") if self.in_frequency else ("angles", "taps")
        sizes = zip(self.sample_shape[::-1], (*names[::-1], "UE antennas"), strict=False)
        return " by ".join(f"{size} {name}" for size, name in list(sizes)[::-1])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 2 * math.prod(self.sample_shape) != math.prod(self.shape):
            raise ValueError("the axes are not those of CSI")
        return self


class ImportedSpec(Spec):
    hashed = ("convention", "decoder_input", "encoder_input", "values")

    convention: Convention
    values: int = Field(ge=1, le=MOST_VALUES)  # that the encoder gives
    indices: int = Field(default=0, ge=0, le=MOST_INDICES)  # of a codebook, if the values are those
    # Shapes. One that starts with -1 takes any batch, and any other takes one sample at a time.
    encoder_input: tuple[int, ...] = Field(min_length=1)
    decoder_input: tuple[int, ...] = Field(min_length=1)


class ImportedManifest(ChannelManifest):
    """It is validated on the part of the sample data that fitted nothing."""

    files = (ENCODER, DECODER, QUANTISER, LATENT)

    kind: Literal["imported"] = "imported"
    spec: ImportedSpec
    float_nmse_db: float  # with no quantiser
    held_out_samples: int

    @property
    def summary(self) -> str:
        return f"{self.spec.convention.takes}, in up to {max(self.validation)} bits, imported"

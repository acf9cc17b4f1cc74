"""The flags of `python -m trainer photo`, and its presets."""

from pydantic import Field

from trainer.engine.recipe import Preset, Recipe, Workers
from trainer.image.photo.settings import PhotoSettings

PHOTO_PRESETS: dict[str, Preset] = {
    "vit-mimo-photo": {"epochs": 4.5},
    # For a GPU, and thousands of photographs. It takes five times as long to run.
    "large": {"width": 192, "heads": 6, "hidden": 384, "filters": 160, "stages": 4}
    | {"spectra": 512, "batch": 32, "rate": 3e-3, "epochs": 100},
}


class PhotoRecipe(Recipe, PhotoSettings):
    """Train the model for whole photographs, on a folder of them."""

    presets = PHOTO_PRESETS

    batch: int = Field(default=8, gt=0, description="Crops in a step, over all processes.")
    rate: float = Field(default=4e-3, gt=0, description="The peak learning rate.")
    workers: Workers = 0
    screen_share: float = Field(
        default=0.1, ge=0, le=10, description="Screens to render, for each photograph."
    )

"""python -m trainer: train a model, and write a folder that the services load."""

from pkgutil import resolve_name

from pydantic_settings import BaseSettings, CliSubCommand, get_subcommand

from mimolink.core.exits import reporting_errors
from mimolink.core.garbage import collect_seldom
from mimolink.errors import require
from trainer.autoencoder.recipe import AutoencoderRecipe
from trainer.csi.recipe import CsiRecipe
from trainer.image.photo.recipe import PhotoRecipe
from trainer.image.recipe import ImageRecipe
from trainer.precoder.recipe import PrecoderRecipe

# By name, since torch is slow to import.
TRAINERS: dict[type, str] = {
    CsiRecipe: "trainer.csi.train:train_csi",
    PrecoderRecipe: "trainer.precoder.train:train_precoder",
    AutoencoderRecipe: "trainer.autoencoder.train:train_autoencoder",
    ImageRecipe: "trainer.image.train:train_image",
    PhotoRecipe: "trainer.image.photo.train:train_photo",
}


class Arguments(
    BaseSettings,
    cli_prog_name="python -m trainer",
    cli_parse_args=True,
    cli_kebab_case=True,
    cli_implicit_flags=True,
    cli_hide_none_type=True,
    cli_avoid_json=True,
    env_prefix="MIMOLINK_TRAINER_",
):
    """Train a model, and write a folder that the services load."""

    csi: CliSubCommand[CsiRecipe]
    precoder: CliSubCommand[PrecoderRecipe]
    autoencoder: CliSubCommand[AutoencoderRecipe]
    image: CliSubCommand[ImageRecipe]
    photo: CliSubCommand[PhotoRecipe]


def main() -> None:
    collect_seldom()
    with reporting_errors():
        recipe = get_subcommand(Arguments())  # type: ignore[call-arg]
        require("torch", "train")
        if manifest := resolve_name(TRAINERS[type(recipe)])(recipe):
            print(manifest.model_dump_json(indent=2))


if __name__ == "__main__":
    main()

import pytest

from mimolink.errors import InvalidInputError
from trainer.csi.recipe import CsiRecipe
from trainer.csi.train import train_csi
from trainer.image.photo.recipe import PhotoRecipe
from trainer.image.photo.train import train_photo
from trainer.image.recipe import ImageRecipe
from trainer.image.train import train_image
from trainer.precoder.recipe import PrecoderRecipe
from trainer.precoder.train import train_precoder

TRAINERS = {
    "transnet-indoor-64": (train_csi, CsiRecipe),
    "transnet-uma": (train_precoder, PrecoderRecipe),
    "vit-mimo-24": (train_image, ImageRecipe),
    "vit-mimo-photo": (train_photo, PhotoRecipe),
}


@pytest.mark.parametrize("parent", TRAINERS)
@pytest.mark.parametrize("own", TRAINERS)
def test_each_trainer_starts_from_its_own_kind_and_no_other(tmp_path, own, parent):
    train, recipe = TRAINERS[own]
    with pytest.raises((InvalidInputError, OSError)) as refusal:
        train(recipe(start_from=parent, data=tmp_path / "absent.npy", out=tmp_path / "tuned"))
    # With the right parent, it gets as far as the data.
    assert ("absent.npy" if own == parent else "its kind is") in str(refusal.value)

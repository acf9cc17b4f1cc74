import textwrap

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

WORDS = "Each real value of a stream has a noise of its own, and that is the heatmap, as known. "


@pytest.fixture(scope="session")
def page(photograph):
    """Small text, with a photograph set in it."""
    image = Image.new("RGB", (250, 150), "white")
    text = textwrap.fill(9 * WORDS, 48)
    ImageDraw.Draw(image).multiline_text(
        (4, 2), text, "navy", ImageFont.load_default(11), spacing=2
    )
    pixels = np.array(image)
    pixels[24:104, 164:244] = photograph[120:200, 240:320]
    return pixels

"""PSNR on screens and pages of small text, beside HEVC at capacity: python -m benchmarks.text"""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

import mimolink
from mimolink.image.model import reporting_channels
from mimolink.image.tiling import Pixels
from mimolink.report.photographs import Photograph
from trainer.image.photo.screens import FAMILIES, FONTS, LETTERS, render_screen

SNR_DB, EACH = 10, 4
WIDTH, HEIGHT = 512, 384


def render_page(rng: np.random.Generator, oversampling: int = 1) -> Pixels:
    """Full of random letters, 11 to 13 pixels high. Oversampled, they fall between the pixels."""
    size = int(rng.integers(11, 14)) * oversampling
    font = ImageFont.truetype(FONTS / f"{rng.choice(FAMILIES)}.ttf", size)
    page = Image.new("RGB", (WIDTH * oversampling, HEIGHT * oversampling), "white")
    for top in range(size, page.height - 2 * size, size * 3 // 2):
        ImageDraw.Draw(page).text((size, top), "".join(rng.choice(LETTERS, 100)), "black", font)
    return np.asarray(page.reduce(oversampling))


def compressed_page(rng: np.random.Generator) -> Pixels:
    Image.fromarray(render_page(rng)).save(file := io.BytesIO(), "jpeg", quality=90)
    return np.asarray(Image.open(file))


def scanned_page(rng: np.random.Generator) -> Pixels:
    blurred = gaussian_filter(0.85 * render_page(rng, 4) + 20, (0.5, 0.5, 0))
    return np.rint(blurred + rng.normal(0, 2, (HEIGHT, WIDTH, 1))).astype(np.uint8)


KINDS = {
    "screens": render_screen,
    "pages": render_page,
    "pages, off the grid": lambda rng: render_page(rng, 4),
    "pages, as JPEG": compressed_page,
    "pages, blurred and noisy": scanned_page,
}


def main() -> None:
    codec, channels = mimolink.image_model("vit-mimo-photo"), reporting_channels(EACH, 2)[:, None]
    for kind, render in KINDS.items():
        rows = []
        for seed, channel in enumerate(channels):
            picture = Photograph(render(np.random.default_rng(seed)), channel)
            rows.append(picture.ours(codec, SNR_DB) | picture.at_capacity(codec, SNR_DB))
        for key in rows[0]:
            print(f"{kind:26}{key:22}", *(f"{row[key]:6.1f}" for row in rows))


if __name__ == "__main__":
    main()

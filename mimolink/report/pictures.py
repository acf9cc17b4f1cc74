"""Figures of matrices and of images."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from mimolink.csi.signal.layout import Csi
from mimolink.image.tiling import Pixels
from mimolink.report.figures import PAGE_INCHES, Drawing, in_print_style, new_figure

DYNAMIC_RANGE_DB = 50
MOST_ZOOM, LEAST_DETAIL = 8, 96  # pixels, along the longer side
LETTERS_PER_INCH = 16


@in_print_style
def magnitude_maps(maps: Mapping[str, Csi], axes_names: Sequence[str]) -> Drawing:
    """Matrices on one scale, in dB below the first one's peak."""
    side = PAGE_INCHES / max(len(maps) + 0.8, 4)
    figure, rows = new_figure(side * (len(maps) + 0.8), side + 0.7), []
    peak = float(abs(next(iter(maps.values()))).max()) or 1
    panels = figure.subplots(1, len(maps), sharey=True, squeeze=False)[0]
    for axes, (title, matrix) in zip(panels, maps.items(), strict=True):
        level = 20 * np.log10(np.maximum(abs(matrix.astype(complex)) / peak, 1e-6))
        image = axes.imshow(level, vmin=-DYNAMIC_RANGE_DB, vmax=0, aspect="auto")
        image.set_interpolation("nearest")
        axes.set_title(_wrapped(title.replace(", ", "\n"), side))
        axes.set_xlabel(f"{axes_names[1].capitalize()} (index)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        rows += [
            {"panel": title, axes_names[0]: row, axes_names[1]: column, "magnitude_db": value}
            for (row, column), value in np.ndenumerate(level.round(2))
        ]
    panels[0].set_ylabel(f"{axes_names[0].capitalize()} (index)")
    figure.colorbar(image, ax=list(panels), label="Magnitude (dB)", pad=0.02)
    return Drawing(figure, rows)


@in_print_style
def image_strip(rows: Sequence[Sequence[Pixels]], titles: Sequence[str]) -> Figure:
    """A grid of images, with a title over each column."""
    height, width = rows[0][0].shape[:2]
    side = min(PAGE_INCHES / len(titles), 3.2 if width > 64 else 1.2)
    tall = min(side * height / width, 3 * side)
    figure = new_figure(side * len(titles), tall * len(rows) + 0.4)
    grid = figure.subplots(len(rows), len(titles), squeeze=False)
    for axes, image in zip(grid.flat, (image for row in rows for image in row), strict=True):
        axes.imshow(image)
        axes.set_axis_off()
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(_wrapped(title, side))
    return figure


def with_details(images: Sequence[Pixels], titles: Sequence[str]) -> Figure:
    """Versions of one image. If it is too large to show its noise, a busy part is magnified."""
    sides = images[0].shape[:2]
    if (zoom := min(MOST_ZOOM, max(sides) // LEAST_DETAIL, *sides)) < 2:
        return image_strip([images], titles)
    height, width = (side // zoom for side in sides)
    parts = [
        np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        for row, column in np.ndindex(zoom, zoom)
    ]
    part = max(parts, key=lambda part: images[0][part].std((0, 1)).sum())
    figure = image_strip([images, [image[part] for image in images]], titles)
    corner = part[1].start, part[0].start
    figure.axes[0].add_patch(Rectangle(corner, width, height, fill=False, color="yellow"))
    return figure


def _wrapped(title: str, inches: float) -> str:
    letters = max(int(LETTERS_PER_INCH * inches), 8)
    return "\n".join(textwrap.fill(line, letters) for line in title.splitlines())

"""What all figures share: a journal's sizes and type, and their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from mimolink.core.files import replacing
from mimolink.report.rows import Row, write_csv

COLUMN_INCHES, PAGE_INCHES = 3.5, 7.16  # one column of an IEEE paper, and both
DPI = 300
SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "legend.borderpad": 0,
    "lines.linewidth": 1,
    "lines.markeredgewidth": 0.7,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.3,
    "grid.linewidth": 0.5,
    "pdf.fonttype": 42,  # TrueType: publishers refuse the default, Type 3
    "text.parse_math": False,  # labels hold users' names, which must stay text
}

in_print_style = matplotlib.style.context(["default", SETTINGS])


def new_figure(width_inches: float, height_inches: float) -> Figure:
    return Figure(figsize=(width_inches, height_inches), dpi=DPI, layout="constrained")


@dataclass(frozen=True)
class Drawing:
    """A figure, and the numbers that it shows."""

    figure: Figure
    rows: Sequence[Row]

    def write(self, png: Path) -> None:
        """With a PDF and a CSV of the same name beside it."""
        save(self.figure, png, png.with_suffix(".pdf"))
        write_csv(self.rows, png.with_suffix(".csv"))


@in_print_style
def save(figure: Figure, *paths: Path) -> None:
    """It is laid out once, where each `savefig` would lay it out and draw it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for path in paths:
        with replacing(path) as draft:
            figure.savefig(draft)

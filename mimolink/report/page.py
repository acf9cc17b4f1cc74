"""The report as one HTML page, with its tables as JSON and its plots as files beside it."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from mimolink.core.files import replacing
from mimolink.core.progress import with_progress
from mimolink.report import intervals
from mimolink.report.figures import Drawing
from mimolink.report.plots import Plot
from mimolink.report.rows import Row, cell_text, columns, flattened

PAGE, TABLES = "report.html", "report.json"


@dataclass
class Section:
    key: str
    title: str
    text: str
    tables: dict[str, list[Row]] = field(default_factory=dict)
    figures: dict[str, Plot | Drawing] = field(default_factory=dict)  # by names that are ours
    left_out: dict[str, str] = field(default_factory=dict)  # why, for each codec
    settings: dict[str, Any] = field(default_factory=dict)  # of those in the text, for programs


class _Shown(NamedTuple):
    name: str
    stem: str
    inches: float
    png: str  # in base 64, so that the page can travel alone


def write_page(sections: list[Section], folder: Path, own: Sequence[str]) -> dict[str, Any]:
    """Returns what it wrote as JSON. own: the names of the user's codecs."""
    shown = {
        section.key: list(_write_figures(section, folder, own))
        for section in with_progress(sections, len(sections), "plots", lambda _: 1)
    }
    results = {
        section.key: {"about": section.text, "left_out": section.left_out}
        | section.settings
        | {name: flattened(rows) for name, rows in section.tables.items()}
        for section in sections
    }
    template = jinja2.Template(
        files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True
    )
    page = template.render(
        sections=sections, shown=shown, method=intervals.METHOD, cell=cell_text, columns=columns
    )
    for name, text in ((TABLES, json.dumps(results, indent=1)), (PAGE, page)):
        with replacing(folder / name) as draft:
            draft.write_text(text, "utf-8", "replace")  # a file's name need not be Unicode
    return results


def _write_figures(section: Section, folder: Path, own: Sequence[str]) -> Iterator[_Shown]:
    for name, figure in section.figures.items():
        if isinstance(figure, Plot) and not figure.curves:
            continue
        drawing = figure.draw(own) if isinstance(figure, Plot) else figure
        png = folder / (re.sub(r"\W+", "-", f"{section.key} {name}".lower()) + ".png")
        drawing.write(png)
        picture = base64.b64encode(png.read_bytes()).decode()
        yield _Shown(name, png.stem, drawing.figure.get_figwidth(), picture)

"""Rows of results, in the forms that leave the report: JSON, CSV and a table's cells."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mimolink.core.files import replacing
from mimolink.report.intervals import Estimate

Row = dict[str, Any]

# What a spreadsheet would take for a formula, a number, a truth value or a date.
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
NOT_TEXT = re.compile(
    rf"[^a-z]|(true|false)$|({MONTHS})(t|e|y|ch|il|r?uary|ust|\w*ber)?\W?\d", re.I
)


def flattened(rows: Sequence[Row]) -> list[Row]:
    """With the same keys in each, and an estimate's interval as KEY_low and KEY_high."""
    estimated = {key for row in rows for key in row if isinstance(row[key], Estimate)}
    keys, flat = dict.fromkeys(key for row in rows for key in row), []
    for row in rows:
        cells: Row = {}
        for key in keys:
            cells[key], *interval = value_and_interval(row.get(key))
            if key in estimated:
                cells[f"{key}_low"], cells[f"{key}_high"] = interval
        flat.append(cells)
    return flat


def value_and_interval(cell: Any) -> tuple[Any, ...]:
    return (cell.value, *cell.interval) if isinstance(cell, Estimate) else (cell, None, None)


def write_csv(rows: Sequence[Row], path: Path) -> None:
    flat = flattened(rows)
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(flat[0])
        writer.writerows(map(_kept_as_text, row.values()) for row in flat)


def _kept_as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and NOT_TEXT.match(value) else value


def columns(rows: Sequence[Row]) -> list[str]:
    """Those that are not empty."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if any(row.get(key) is not None for row in rows)]


def cell_text(key: str, value: Any) -> str:
    if isinstance(value, Estimate):
        parts = (part for part in (value.value, value.margin) if part is not None)
        return " ± ".join(cell_text(key, part) for part in parts)
    if isinstance(value, float):
        places = 0 if key.endswith("_percent") else 4 if _is_similarity(key) else 2
        return f"{value:z.{places}f}".replace("-", "\N{MINUS SIGN}")
    return "" if value is None else str(value)


def _is_similarity(key: str) -> bool:
    return key.startswith(("sgcs", "layer_", "cosine"))

"""Results on stdout, for people or as JSON."""

import json
from collections.abc import Sequence
from typing import Any


def show(results: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results))
        return
    shown = {key: value for key, value in results.items() if value is not None}
    notes = shown.pop("note", "").splitlines()
    width = max(map(len, shown))
    for key, value in (*shown.items(), *(("note", note) for note in notes)):
        print(f"{key:<{width}}  {_text(key, value)}")


def show_table(rows: Sequence[dict[str, Any]]) -> None:
    """Rows with the same keys, with numbers set to the right."""
    lines = [list(rows[0]), *([_text(key, value) for key, value in row.items()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if any(isinstance(row[key], str) for row in rows) else ">" for key in rows[0]]
    for line in lines:
        cells = (
            f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def show_with_table(
    results: dict[str, Any], key: str, rows: Sequence[dict[str, Any]], as_json: bool
) -> None:
    """The rows follow the results, or in JSON lie among them under this key."""
    show(results | {key: rows} if as_json else results, as_json)
    if not as_json:
        print()
        show_table(rows)


def _text(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if key.endswith(("_db", "_ms", "seconds")) else f"{value:.5g}"
    # Names from files and services must not steer the terminal.
    return "-" if value is None else "".join(filter(str.isprintable, str(value)))

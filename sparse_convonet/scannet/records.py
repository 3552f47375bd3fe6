"""What is kept of each scene: a record that lets a later run skip it, and a row of the table."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from ..atomic import atomic_path

VERSION = 1
Row = dict[str, Any]
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
NOT_TEXT = re.compile(r"\s*([-+=@].*|[-+\d\s.,:/%$()]+(e[-+]?\d+)?|true|false)", re.IGNORECASE | re.DOTALL)


def stamps(files: list[Path]) -> list[list[int] | None]:
    """What changes when a file does."""
    return [[path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None for path in files]


def recall(path: Path, conditions: dict[str, Any]) -> Row | None:
    """The row in a record, if it was made under the same conditions."""
    try:
        record = json.loads(path.read_bytes())
        return dict(record["row"]) if (record["version"], record["conditions"]) == (VERSION, conditions) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remember(path: Path, conditions: dict[str, Any], row: Row) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps({"version": VERSION, "conditions": conditions, "row": row}, indent=1))


def write_table(path: Path, rows: list[Row]) -> None:
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace", newline="") as file:
        table = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
        table.writeheader()
        table.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.5g}")
    return f"'{value}" if isinstance(value, str) and NOT_TEXT.fullmatch(value) else value

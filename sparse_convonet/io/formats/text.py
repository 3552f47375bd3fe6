"""Tables of points as scanners, scripts and spreadsheets save them: XYZ, PTS, CSV and TXT."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..columns import UNIT, find_columns, from_named, from_unnamed
from ..contents import Contents, require_points

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of white space; a comma that loses is a decimal comma
COMMENTS = ("#", "//")
MISSING = ("", "na", "n/a", "#n/a", "null", "none")
NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?((\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)\s*", re.IGNORECASE)
HEAD = 200  # lines in which the table must start


@dataclass(frozen=True)
class Layout:
    start: int  # lines before the first point
    delimiter: str | None
    width: int  # cells in a row
    columns: list[int]  # the cells that are read
    header: list[str] | None = None


def read(path: Path) -> Contents:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        layout = _find_layout(list(islice(file, HEAD)))
        file.seek(0)
        table = _read_table(file, layout, counted=path.suffix.lower() == ".pts")
    if layout.header is None:
        return Contents(from_unnamed(table))
    return Contents(from_named({layout.header[at]: values for at, values in zip(layout.columns, table.T, strict=True)}))


def _find_layout(lines: list[str]) -> Layout:
    """The table starts under a row that names x, y and z, or else at the first row that starts with three numbers."""
    if any("\0" in line for line in lines):
        raise InputError("it is binary or UTF-16, not plain text: save it as UTF-8")
    header: list[str] | None = None
    for start, line in enumerate(lines):
        header = _header(line) or header
        if line.lstrip().startswith(COMMENTS):
            continue
        for delimiter in DELIMITERS:
            cells = _cells(line, delimiter)
            numeric = [at for at, cell in enumerate(cells) if NUMBER.fullmatch(cell)]
            # Without a delimiter, words that do not match the cells one for one are a title, not a header.
            if header and len(numeric) >= 3 and (delimiter or len(header) == len(cells)):
                if numeric[-1] >= len(header):
                    raise InputError(f"line {start + 1} has more values than the header has names")
                columns = [header.index(name) for names in find_columns(header).values() for name in names]
                return Layout(
                    _rewind(lines, start, delimiter), delimiter, max(len(cells), len(header)), columns, header
                )
            if numeric[:3] == [0, 1, 2]:
                above = _cells(lines[start - 1], delimiter) if start and delimiter else []
                if len(above) == len(cells) and all(above) and not any(map(NUMBER.fullmatch, above)):
                    raise InputError(f"no x, y and z among its columns ({', '.join(above)}): rename them")
                if header and len(cells) > 3 and cells[0].isdecimal() and not _names_points(header[:3]):
                    raise InputError(f"its header has {len(header)} words for {len(cells)} columns: give each one word")
                return Layout(_rewind(lines, start, delimiter), delimiter, len(cells), numeric)
    raise InputError(
        "found no points: expected rows that start with x, y and z, or rows under a header that names them"
    )


def _rewind(lines: list[str], start: int, delimiter: str | None) -> int:
    """Step back over rows of the table that hold a missing or misspelt number, lest they pass for titles."""
    width = len(_cells(lines[start], delimiter))
    while start:
        cells = _cells(lines[start - 1], delimiter)
        if len(cells) != width or sum(bool(re.match(r"\W*\d", cell)) for cell in cells) < 2:
            break
        start -= 1
    return start


def _header(line: str) -> list[str] | None:
    """The names in `line`, if x, y and z are among them."""
    line = re.sub(r"^\s*(#|//|%)\s*(\w+:\s)?", "", UNIT.sub("", line))  # also as a comment: "# columns: x y z"
    splits = (_cells(line, delimiter) for delimiter in DELIMITERS)
    return next((names for names in splits if _names_points(names)), None)


def _names_points(names: list[str]) -> bool:
    return "points" in find_columns(names)


def _read_table(lines: Iterable[str], layout: Layout, counted: bool) -> np.ndarray:
    """(N, C) values. In a `counted` file, each block of points follows a line that holds their number."""
    values, promised = array("d"), 0
    pick, width = itemgetter(*layout.columns), layout.width
    for number, cells in enumerate(_rows(lines, layout.delimiter), start=1):
        if len(cells) == width and number > layout.start:
            try:
                values.fromlist([*map(float, pick(cells))])
                continue
            except ValueError:
                pass  # not a plain row: look closer
        filled = [cell.strip() for cell in cells if cell.strip()]
        if counted and len(filled) == 1 and filled[0].isdecimal():
            promised += int(filled[0])
        elif number > layout.start and filled and not filled[0].startswith(COMMENTS) and cells != layout.header:
            if len(cells) <= max(layout.columns) or any(map(NUMBER.fullmatch, cells[width:])):
                raise InputError(f"line {number} is truncated or damaged: it has {len(cells)} of {width} values")
            values.fromlist([_number(cell, number) for cell in pick(cells)])
    table = np.frombuffer(values).reshape(-1, len(layout.columns))
    require_points(promised, len(table))
    return table


def _number(cell: str, line: int) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if cell.strip().lower() in MISSING:
            return np.nan
        raise InputError(f"line {line}: {cell.strip()!r} is not a plain number") from None


def _rows(lines: Iterable[str], delimiter: str | None) -> Iterator[list[str]]:
    return map(str.split, lines) if delimiter is None else csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _cells(line: str, delimiter: str | None) -> list[str]:
    return next(_rows([line], delimiter))

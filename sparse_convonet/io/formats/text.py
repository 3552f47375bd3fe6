"""Tables of points as scanners, scripts and spreadsheets save them: XYZ, PTS, CSV and TXT."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from operator import itemgetter
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..columns import UNIT, find_columns, from_named
from ..contents import Contents, require_points
from ..unnamed import NAME_THEM, from_unnamed
from . import colmap, esri
from .lines import count_lines, open_text

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of white space; a comma that loses is a decimal comma
COMMENTS = ("#", "//")
COMMENT = re.compile(r"^\s*(#|//|%)\s*(\w+:\s)?")  # before a header, as in "# columns: x y z"
MISSING = ("", "na", "n/a", "#n/a", "null", "none")
NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?((\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)\s*", re.IGNORECASE)
HEAD, LONGEST = 200, 1 << 16  # lines in which the table must start, and the letters in one of them


@dataclass(frozen=True)
class TableLayout:
    start: int  # lines before the first point
    delimiter: str | None
    width: int  # cells in a row
    columns: list[int]  # the cells that are read
    header: list[str] | None = None
    titled: bool = False  # the line above has a word for each cell, but none that we know


def read(path: Path, names: list[str] | None) -> Contents:
    pts = path.suffix.lower() == ".pts"
    with open_text(path) as file:
        head = list(islice(iter(lambda: file.readline(LONGEST), ""), HEAD))
        for dialect in () if names else (colmap, esri):
            if dialect.recognises(path, "".join(head[:10])):
                return dialect.read(path)
        if any("\0" in line for line in head):
            raise InputError("it is binary, not text")
        layout = _named_layout(head, names) if names else _find_layout(head)
        reserve(9 * len(layout.columns) * count_lines(path), "reading it")
        file.seek(0)
        table = _read_table(file, layout, counted=pts)
    if _ends_in_totals(table):
        table = table[:-1]
    if layout.header is None:
        return Contents(from_unnamed(table, pts=pts, sure=pts and head[0].strip().isdecimal(), titled=layout.titled))
    return Contents(from_named({layout.header[at]: values for at, values in zip(layout.columns, table.T, strict=True)}))


def _find_layout(lines: list[str]) -> TableLayout:
    """The table starts under a row that names x, y and z, or else at the first row that starts with three numbers."""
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
                return _under(header, lines, start, delimiter)
            if numeric[:3] == [0, 1, 2]:
                above = _cells(COMMENT.sub("", UNIT.sub("", lines[start - 1])), delimiter) if start else []
                titled = len(above) == len(cells) and all(above) and not any(map(NUMBER.fullmatch, above))
                if titled and delimiter and not lines[start - 1].lstrip().startswith(COMMENTS):
                    raise InputError(f"no x, y and z among its columns ({', '.join(above)}): {NAME_THEM}")
                if header and len(cells) > 3 and cells[0].isdecimal() and not _names_points(header[:3]):
                    raise InputError(f"its header has {len(header)} words for {len(cells)} columns: {NAME_THEM}")
                return TableLayout(_rewind(lines, start, delimiter), delimiter, len(cells), numeric, titled=titled)
    raise InputError(f"found no points under a header with x, y and z, or at the start of rows: {NAME_THEM}")


def _named_layout(lines: list[str], names: list[str]) -> TableLayout:
    """The table starts at the first row that has numbers where the user's names put x, y and z."""
    xyz = [names.index(name) for name in find_columns(names)["points"]]
    for (start, line), delimiter in product(enumerate(lines), DELIMITERS):
        cells = _cells(line, delimiter)
        if line.lstrip().startswith(COMMENTS) or len(cells) < len(names) or _is_numbering(cells):
            continue
        if all(NUMBER.fullmatch(cells[at]) for at in xyz):
            return _under(names, lines, start, delimiter)
    raise InputError(f"found no rows of {len(names)} or more values with numbers for x, y and z in {','.join(names)}")


def _is_numbering(cells: list[str]) -> bool:
    """Pandas' header over columns without names."""
    return cells == ["", *map(str, range(len(cells) - 1))]


def _under(header: list[str], lines: list[str], start: int, delimiter: str | None) -> TableLayout:
    columns = [header.index(name) for names in find_columns(header).values() for name in names]
    width = max(len(_cells(lines[start], delimiter)), len(header))
    return TableLayout(_rewind(lines, start, delimiter), delimiter, width, columns, header)


def _rewind(lines: list[str], start: int, delimiter: str | None) -> int:
    """Step back over rows of the table that hold a missing or misspelt number, lest they pass for titles."""
    width = len(_cells(lines[start], delimiter))
    while start:
        cells = _cells(lines[start - 1], delimiter)
        if len(cells) != width or _is_numbering(cells) or sum(bool(re.match(r"\W*\d", cell)) for cell in cells) < 2:
            break
        start -= 1
    return start


def _header(line: str) -> list[str] | None:
    """The names in `line`, if x, y and z are among them."""
    line = COMMENT.sub("", UNIT.sub("", line))
    splits = (_cells(line, delimiter) for delimiter in DELIMITERS)
    return next((names for names in splits if _names_points(names)), None)


def _names_points(names: list[str]) -> bool:
    return "points" in find_columns(names)


def _read_table(lines: Iterable[str], layout: TableLayout, counted: bool) -> np.ndarray:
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


def _ends_in_totals(table: np.ndarray) -> bool:
    """Whether its last row is the sum of the others, as in a spreadsheet."""
    sums = table[:-1, :3].sum(axis=0)
    return len(table) > 4 and np.allclose(table[-1, :3], sums, atol=0) and bool(abs(sums).max() > 0)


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

"""Finding the points, normals and colours among a table's columns, by their names or else by their values."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from ..errors import InputError
from .cloud import Cloud
from .contents import as_cloud

UNIT = re.compile(r"\s*[(\[][^)\]]*[)\]]")  # as in "X (m)" and "X[m]"


def _axes(*patterns: str) -> list[tuple[str, ...]]:
    return [tuple(pattern.format(axis) for axis in "xyz") for pattern in patterns]


# Spellings in lower case without punctuation, most trusted first. ParaView numbers its axes.
SPELLINGS: dict[str, list[tuple[str, ...]]] = {
    "points": [
        *_axes("{}", "{}m", "{}mm", "pos{}", "position{}", "point{}", "{}coord", "coord{}", "{}coordinate"),
        *[(*plan, up) for plan in [("x", "y"), ("easting", "northing")] for up in ("z", "elevation", "height")],
        ("points0", "points1", "points2"),
    ],
    "normals": [*_axes("n{}", "normal{}"), ("normals0", "normals1", "normals2")],
    "colours": [
        ("red", "green", "blue"),
        ("r", "g", "b"),
        ("rf", "gf", "bf"),
        ("diffusered", "diffusegreen", "diffuseblue"),
    ],
}


def find_columns(names: Iterable[str]) -> dict[str, list[str]]:
    """The three names that hold each of "points", "normals" and "colours", for those that are there."""
    plain = {re.sub(r"[^a-z0-9]", "", UNIT.sub("", name).lower()): name for name in reversed(list(names))}
    found: dict[str, list[str]] = {}
    for role, spellings in SPELLINGS.items():
        for spelling in spellings:
            if all(name in plain for name in spelling):
                found.setdefault(role, [plain[name] for name in spelling])
    return found


def from_named(columns: Mapping[str, np.ndarray]) -> Cloud:
    """A cloud from (N,) columns with names."""
    found = find_columns(columns)
    if "points" not in found:
        raise InputError(f"no x, y and z among its fields ({', '.join(columns)})")
    return as_cloud(**{role: np.stack([columns[name] for name in names], axis=1) for role, names in found.items()})


def fields(records: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a structured array."""
    return {name: records[name].reshape(-1) for name in records.dtype.names or ()}


def from_unnamed(table: np.ndarray) -> Cloud:
    """A cloud from an (N, C) table: x, y and z, then normals and colours if any columns look like them."""
    first = table[1:, 0]  # row 0 may be pandas' header of digits
    if min(table.shape) > 3 and (first[1:] > first[:-1]).all() and not (first % 1).any():
        raise InputError("the first column counts the rows, so x, y and z are unclear: name the columns")
    sample = table[:: len(table) // 1000 + 1].astype(np.float64)
    triples = {start: sample[:, start : start + 3] for start in range(3, table.shape[1] - 2)}
    triples = {start: rows[np.isfinite(rows).all(axis=1)] for start, rows in triples.items()}

    normals = next((start for start, rows in triples.items() if _are_normals(rows)), None)
    apart = [start for start in triples if normals is None or abs(start - normals) >= 3]
    # Red, green and blue resemble each other more than an intensity before them or an alpha after them does.
    candidates = [start for start in apart if _are_colours(triples[start])]
    colours = min(candidates, key=lambda start: np.ptp(triples[start], axis=1).mean(), default=None)
    return as_cloud(table[:, :3], *(None if at is None else table[:, at : at + 3] for at in (normals, colours)))


def _are_normals(rows: np.ndarray) -> bool:
    lengths = np.linalg.norm(rows[rows.any(axis=1)], axis=1)
    return bool(np.count_nonzero(abs(lengths - 1) < 0.02) > 0.9 * len(lengths))


def _are_colours(rows: np.ndarray) -> bool:
    if not rows.size or rows.min() < 0:
        return False
    whole = (rows == np.rint(rows)).all()
    return bool(32 <= rows.max() <= 255 if whole else rows.max() <= 1)  # small integers are classes or return numbers
